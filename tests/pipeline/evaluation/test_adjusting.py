"""`calibrate` with no run, and the operating points of `/info`, from a bundle's own scores."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, logit

from dermacaps.bundle import Bundle, Thresholds, derive
from dermacaps.calibration.scores import Scores, tabulate
from dermacaps.errors import BundleError, DatasetError
from dermacaps.evaluation.adjusting import adjust
from dermacaps_service.http.info import Info

RELEASED = Path(__file__).parents[1] / "bundle" / "released"
# `val` has 100 cancers at 0.005, 0.015, … and 100 others at 0.0025, 0.0075, …
# `test` has 20 cancers below them all, and one other lesion.
PROBABILITY = np.r_[np.arange(0.5, 100) / 100, np.arange(0.5, 100) / 200, [0.001] * 21]
MALIGNANT = np.repeat([True, False, True, False], [100, 100, 20, 1])


def info(bundle):
    model = bundle.info(bundle.manifest.default_classifier)
    pipeline = SimpleNamespace(bundle=bundle, device="cpu", model=model)
    return Info.of(pipeline).classifiers[model.name]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    tiny, count = Bundle.open(RELEASED / "format-2"), len(PROBABILITY)
    old = tiny.manifest.classifiers["la"]
    changes = {
        "calibration": old.calibration.model_copy(update={"prevalence": 0.2}),
        "thresholds": Thresholds(intermediate=0.03, high=0.45),
    }
    table = tabulate(
        {"la": PROBABILITY},
        0.2,
        cautious=False,
        leeway=None,
        dataset=np.full(count, "drawn"),
        split=np.where(np.arange(count) < 200, "val", "test"),
        clinic=np.zeros(count, int),
        patient=np.arange(count),
        lesion=np.arange(count),
        malignant=MALIGNANT,
        guarded=np.full(count, ""),
        least_risk=np.where(np.arange(count) == 100, "intermediate", "low"),
    )
    classifiers = {"la": old.model_copy(update=changes)}
    return derive(tiny, tmp_path_factory.mktemp("base"), {}, [], [table], classifiers=classifiers)


def test_info_gives_each_points_cost_at_the_prevalence_in_force(base, tmp_path):
    points = info(adjust(base, tmp_path, prevalence=0.02)).operating_points
    assert [point.target_sensitivity for point in points] == [0.9, 0.95, 0.97, 0.99]
    # Missing 5 cancers puts the threshold at 0.055, above 11 others, one of which has a warning.
    # Of 1,000 lesions, 19 cancers and 882 others are then biopsied.
    point = points[1]
    assert point.threshold == pytest.approx(expit(logit(0.055) + logit(0.02) - logit(0.2)), 1e-4)
    assert (point.sensitivity, point.specificity) == pytest.approx((0.95, 0.1))
    assert (point.biopsies_per_cancer, point.misses_per_1000) == pytest.approx((901 / 19, 1))


def test_a_sensitivity_is_set_on_val_and_the_bands_meanings_follow(base, tmp_path):
    moved = info(adjust(base, tmp_path, sensitivity=0.9))
    assert 0.1049 < moved.thresholds.intermediate <= 0.105 and moved.thresholds.high == 0.45
    assert moved.version != info(base).version
    assert moved.operating_point.threshold == info(base).operating_points[0].threshold
    low = {result.split: result.bands["low"].model_dump() for result in moved.results}
    assert low == {"val": {"images": 30, "malignant": 10}, "test": {"images": 21, "malignant": 20}}
    trial = json.loads((tmp_path / "calibration.json").read_text())["trial"]
    assert (trial["images"], trial["before"]["sensitivity"]["value"]) == (200, 0.97)
    assert 0.85 < trial["after"]["sensitivity"]["value"] < 0.92


def test_a_specificity_moves_only_high(base, tmp_path):
    thresholds = adjust(base, tmp_path, specificity=0.8).info("la").thresholds
    assert thresholds.intermediate == 0.03
    assert np.mean(PROBABILITY[100:200] < thresholds.high) == 0.8


def test_a_sensitivity_beyond_the_validation_data_is_refused(base, tmp_path):
    with pytest.raises(DatasetError, match=r"99\.5% needs at least 199 malignant .* has 100"):
        adjust(base, tmp_path, sensitivity=0.995)


def test_the_shipped_scores_give_the_shipped_thresholds_and_bands():
    shipped = Bundle.open()
    targets, held = shipped.manifest.recipes[-1]["calibration"], Scores.of(shipped)
    for name, classifier in shipped.manifest.classifiers.items():
        prevalence, thresholds = classifier.calibration.prevalence, classifier.thresholds
        again = held[name].tuning.thresholds(
            prevalence, thresholds, targets["sensitivity"], targets["specificity"]
        )
        assert dict(again) == pytest.approx(dict(thresholds), rel=1e-4)
        cases = held[name].rated
        low = np.sum(cases.malignant & (cases.risks(prevalence, thresholds) == "low"))
        assert low == sum(result.bands["low"].malignant for result in classifier.results)


def test_the_shipped_points_range_over_clinics():
    for point in info(Bundle.open()).operating_points:
        least, most = point.ranges["specificity"]
        assert point.sensitivity >= point.target_sensitivity and least < point.specificity < most


@pytest.mark.parametrize("format_", ["format-1", "format-2"])
def test_a_bundle_without_scores_says_so_and_still_takes_a_prevalence(format_, tmp_path):
    old = Bundle.open(RELEASED / format_)
    with pytest.raises(BundleError, match="holds no validation scores"):
        adjust(old, tmp_path, sensitivity=0.9)
    moved = info(adjust(old, tmp_path, prevalence=0.05))
    assert (moved.prevalence, moved.operating_points, moved.operating_point) == (0.05, [], None)
    assert "5% of lesions" in (tmp_path / "calibration.html").read_text(encoding="utf-8")
