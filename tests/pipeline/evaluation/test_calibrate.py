"""`dermacaps calibrate`, on runs whose logits are drawn from a known law."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss
from typer.testing import CliRunner

from dermacaps import Pipeline, synthetic
from dermacaps.batch.run import Run
from dermacaps.bundle import Bundle
from dermacaps.bundle import write as write_bundle
from dermacaps.calibration.fitting import cases_needed, fit_thresholds
from dermacaps.calibration.probabilities import probabilities
from dermacaps.datasets.seen import SeenIndex
from dermacaps.errors import BundleError, DatasetError
from dermacaps.evaluation import site
from dermacaps.evaluation.adjusting import adjust
from dermacaps_service.cli import app
from dermacaps_service.http.info import Info
from standin import score, write


@pytest.fixture(scope="module")
def two_classifiers(bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    shutil.copytree(bundle, folder, dirs_exist_ok=True)
    manifest = Bundle.open(folder).manifest
    first = manifest.classifiers["la"]
    update = {"classifiers": {"la": first, "twin": first}, "default_classifier": "la"}
    return write_bundle(folder, manifest.model_copy(update=update))


@pytest.fixture(scope="module")
def scored(two_classifiers, tmp_path_factory):
    """600 binary cases of 300 patients, with a refused, an unlabelled and a seen one besides."""
    data, run = tmp_path_factory.mktemp("clinic"), tmp_path_factory.mktemp("run")
    rng = np.random.default_rng(0)
    rows = [("image_id", "patient_id", "malignant")]
    for number, p in enumerate(rng.uniform(0, 1, 600)):
        write(data / f"{number}.jpg", p=p)
        rows.append((number, f"p{number // 2}", int(rng.random() < expit(8 * p - 6))))
    write(data / "refused.jpg", error="poor_quality")
    write(data / "blank.jpg", p=0.5)
    write(data / "known.jpg", p=0.0)
    rows += [("refused", "a", 1), ("blank", "b", ""), ("known", "old", 1)]
    with (data / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    score(data, run, two_classifiers.folder)
    (run / "seen.csv").write_text("image,lesion,patient,role\nother,,old,trained\n")
    return site.Site.read(Run.open(run), data), data


@pytest.fixture(scope="module")
def fitted(two_classifiers, scored, tmp_path_factory):
    return site.calibrate(two_classifiers, scored[0], tmp_path_factory.mktemp("out"), 0.95, 0.9)


def malignancy(bundle, logits):
    shares = probabilities(logits, bundle.manifest.classifiers["la"].calibration)
    return shares[:, np.isin(bundle.manifest.labels, bundle.manifest.malignant)].sum(1)


def test_seen_refused_and_unlabelled_images_are_left_out(scored):
    assert len(scored[0].cases) == 600
    assert sorted(scored[0].left_out.values()) == [1, 1, 1]


def test_binary_labels_give_the_probabilities_that_drew_them(fitted, scored):
    logits = scored[0].logits
    true = expit(8 * logits[:, 0] / 10 - 6)
    assert np.abs(malignancy(fitted, logits) - true).mean() < 0.03
    assert fitted.info("la").prevalence == pytest.approx(scored[0].malignant.mean())


def test_the_new_bundle_serves_probabilities_that_add_up(fitted):
    answer = Pipeline.load(fitted.folder, device="cpu").predict(synthetic.lesion(0)[0])
    assert list(answer.diagnoses) == fitted.manifest.labels
    assert sum(answer.diagnoses.values()) == pytest.approx(1)
    malignant = sum(answer.diagnoses[label] for label in fitted.manifest.malignant)
    assert answer.malignancy_probability == pytest.approx(malignant)


def test_info_has_the_sites_figures_and_marks_the_other_classifier(fitted, two_classifiers):
    info = Info.of(Pipeline.load(fitted.folder, device="cpu")).classifiers
    (result,) = info["la"].results
    assert (result.split, result.images) == ("site", 600)
    assert sum(band.images for band in result.bands.values()) == 600
    assert 0.93 < result.figures["sensitivity"] < 0.99
    assert (info["la"].status, info["twin"].status) == ("this_site", "not_this_site")
    assert info["twin"].version == two_classifiers.info("twin").version != info["la"].version
    assert SeenIndex(fitted.seen).roles("new", patient="p0") == {"tuned"}
    assert ",p0," not in (fitted.folder / "seen.csv").read_text()


def test_no_patient_is_measured_by_a_fit_that_saw_them(
    two_classifiers, scored, tmp_path, monkeypatch
):
    cases, allowed_classes, fit = scored[0], [], site.fit_calibration

    def watched(logits, *arguments):
        allowed_classes.append(np.isin(cases.logits[:, 0], logits[:, 0]))
        return fit(logits, *arguments)

    monkeypatch.setattr(site, "fit_calibration", watched)
    site.calibrate(two_classifiers, cases, tmp_path, 0.95, 0.9)
    *folds, whole = allowed_classes
    assert whole.all()
    assert (np.sum(np.logical_not(folds), 0) == 1).all()
    for used in folds:
        assert not set(cases.patient[used]) & set(cases.patient[~used])


@pytest.mark.parametrize("cases", [19, 20, 38, 39, 100])
def test_a_cautious_threshold_keeps_its_sensitivity_on_new_cases(cases):
    rng, malignant = np.random.default_rng(0), np.arange(cases + 1) < cases
    missed = [  # of uniform probabilities, the share under a threshold is that threshold
        fit_thresholds(np.r_[rng.random(cases), 1], malignant, [], 0.95, 0.9, True).intermediate
        for _ in range(1000)
    ]
    assert 0.02 < np.mean(missed) < 0.055


def test_too_few_malignant_cases_are_told_how_many_are_needed(two_classifiers, scored, tmp_path):
    assert [cases_needed(s) for s in (0.9, 0.95, 0.97, 0.99)] == [9, 19, 33, 99]
    with pytest.raises(DatasetError, match="needs at least 999 malignant lesions"):
        site.calibrate(two_classifiers, scored[0], tmp_path / "out", 0.999, 0.9)
    assert not list(tmp_path.iterdir())


def test_a_run_of_another_model_is_refused(fitted, scored, tmp_path):
    with pytest.raises(BundleError, match="was not scored with"):
        site.calibrate(fitted, scored[0], tmp_path, 0.95, 0.9)


def test_a_prevalence_follows_bayes_rule_and_keeps_every_band(fitted, scored, tmp_path):
    shifted = adjust(fitted, tmp_path, prevalence=0.02)
    old, new = (malignancy(each, scored[0].logits) for each in (fitted, shifted))
    assert logit(new) == pytest.approx(
        logit(old) + logit(0.02) - logit(fitted.info("la").prevalence)
    )
    bands = [each.info("la").thresholds.band for each in (fitted, shifted)]
    assert list(map(bands[0], old)) == list(map(bands[1], new))
    assert shifted.info("twin").prevalence == 0.02


def test_the_bundle_keeps_a_cross_validated_record_of_its_calibration(fitted, scored):
    record, cases = json.loads((fitted.folder / "calibration.json").read_text()), scored[0]
    trial, (result,) = record["trial"], fitted.manifest.classifiers["la"].results
    assert (trial["images"], trial["groups"], trial["folds"]) == (600, 300, 10)
    assert trial["before"]["brier"]["value"] == pytest.approx(
        brier_score_loss(cases.malignant, cases.logits[:, 0] / 10)
    )
    assert trial["change"]["brier"]["high"] < 0
    assert (
        trial["after"]["calibration_slope"]["low"] < 1 < trial["after"]["calibration_slope"]["high"]
    )
    assert trial["after"]["bands"]["low"] == result.bands["low"].model_dump()
    assert record["model"]["after"]["version"] == fitted.info("la").version
    page = (fitted.folder / "calibration.html").read_text(encoding="utf-8")
    assert "1 seen by the bundle" in page and page.count('src="data:image/svg') == 2


def test_a_sites_bundle_moves_along_its_own_cases_and_keeps_each_report(fitted, scored, tmp_path):
    moved = adjust(adjust(fitted, tmp_path / "a", prevalence=0.02), tmp_path / "b", 0.9)
    found = np.sort(malignancy(moved, scored[0].logits)[scored[0].malignant])
    allowed = int(0.1 * (len(found) + 1))  # a new cancer falls below the k-th of n with k / (n + 1)
    assert moved.info("la").thresholds.intermediate == pytest.approx(found[allowed - 1], rel=1e-4)
    assert moved.manifest.classifiers["la"].results[0].split == "site"
    first = (fitted.folder / "calibration.html").read_bytes()
    assert (moved.folder / "calibration.1.html").read_bytes() == first
    assert 'href="calibration.2.html"' in (moved.folder / "calibration.html").read_text("utf-8")


def test_a_folder_in_use_is_not_overwritten(fitted):
    with pytest.raises(BundleError, match="not empty"):
        adjust(fitted, fitted.folder, prevalence=0.1)


def test_the_command_needs_no_torch(two_classifiers, scored, tmp_path):
    program = (
        "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules)); "
        "from dermacaps_service.cli import main; main()"
    )
    arguments = [scored[0].run.folder, "--truth", scored[1], "--bundle", two_classifiers.folder]
    arguments += ["--prevalence", "0.05", "--out", tmp_path]
    done = subprocess.run(
        [sys.executable, "-c", program, "calibrate", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "1 seen by the bundle" in done.stdout and done.stdout.endswith("False\n")
    written = json.loads((tmp_path / "bundle.json").read_text())
    assert written["classifiers"]["la"]["calibration"]["prevalence"] == 0.05


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("--prevalence 0.05", 0),
        ("", 2),
        (". --truth .", 2),
        ("--prevalence observed", 2),
        ("--prevalence 5", 2),
        ("--prevalence nan", 2),
        ("--prevalence 0.05 --sensitivity 0.9", 0),
        ("--sensitivity 0.9 --prevalence observed", 2),
        ("--sensitivity 0.9 --split val", 2),
        ("--sensitivity 97", 2),
        (".", 2),
    ],
)
def test_usage(bundle, tmp_path, arguments, status):
    common = ["calibrate", "--bundle", str(bundle), "--out", str(tmp_path)]
    assert CliRunner().invoke(app, common + arguments.split()).exit_code == status
    assert (tmp_path / "bundle.json").exists() == (status == 0)
