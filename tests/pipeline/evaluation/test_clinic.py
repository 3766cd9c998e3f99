"""A clinic's validation study of drawn scores, against scikit-learn, statsmodels and dcurves."""

import csv
import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from dcurves import dca
from scipy.special import expit
from sklearn.metrics import roc_auc_score, roc_curve
from statsmodels.stats.contingency_tables import mcnemar
from typer.testing import CliRunner

from dermacaps.errors import DatasetError
from dermacaps.evaluation.evaluate import evaluate_runs
from dermacaps_service.cli import app

HOSTILE = "=$\\frac{<script>\x01$ 皮膚"


@pytest.fixture(scope="module")
def cases():
    rng, count = np.random.default_rng(0), 240
    probability = expit(rng.normal(-1.2, 1.6, count))
    malignant = rng.random(count) < probability
    hunch = rng.normal(1.5 * malignant)
    return pd.DataFrame(
        {
            "image_id": range(count),
            "p": probability,
            "malignant": malignant.astype(int),
            "Device": rng.choice(["Heine", "heine ", "DermLite", HOSTILE, ""], count),
            "localization": rng.choice(["face", "back"], count),
            "site": rng.choice(["north", "south"], count),
            "depth": rng.random(count).round(2),
            "diagnosis_2": np.where(hunch > 0.5, "Biopsy", "monitor"),
            "grade": np.where(np.arange(count) < 20, np.nan, hunch.round()),
        }
    )


@pytest.fixture(scope="module")
def study(cases, write_run, tmp_path_factory):
    truth = tmp_path_factory.mktemp("clinic") / "truth.csv"
    cases.to_csv(truth, index=False, sep=";", decimal=",")
    return write_run(cases.p.tolist()), truth


@pytest.fixture(scope="module")
def metrics(study):
    arguments = ["evaluate", str(study[0]), "--truth", str(study[1]), "--prevalence", "0.05"]
    arguments += [
        "--by=device",
        "--by=site",
        "--by=depth",
        "--reader=diagnosis_2",
        "--reader=grade",
    ]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.exception
    return json.loads((study[0] / "metrics.json").read_text())


def test_operating_points_lie_on_scikit_learns_roc_curve(metrics, cases):
    alarms, caught, thresholds = roc_curve(cases.malignant, cases.p, drop_intermediate=False)
    for point, aim in zip(metrics["operating_points"], (0.9, 0.95, 0.97, 0.99), strict=True):
        k = np.argmax(caught >= aim)
        found, needless = 50 * caught[k], 950 * alarms[k]  # in 1,000 lesions, 50 of them cancers
        assert (point["target_sensitivity"], point["threshold"]) == (aim, thresholds[k])
        assert point["specificity"]["value"] == pytest.approx(1 - alarms[k])
        assert point["biopsies_per_cancer"]["value"] == pytest.approx((found + needless) / found)
        assert point["misses_per_1000"]["value"] == pytest.approx(50 - found)
        assert point["misses_per_1000"]["high"] > point["misses_per_1000"]["value"]
        assert point["enough_cancers"] == (aim < 0.99)


def test_the_decision_curve_is_that_of_dcurves(metrics, study, cases, tmp_path):
    observed = evaluate_runs([study[0]], study[1], out=tmp_path)
    table = cases.assign(unless_low=(cases.p >= 0.1) * 1.0)
    for found, prevalence in ((metrics, 0.05), (observed, None)):
        curve = found["decision_curve"]
        at = [point["threshold"] for point in curve]
        expected = dca(table, "malignant", ["p", "unless_low"], at, prevalence=prevalence)
        benefits = expected.groupby("model").net_benefit.apply(list)
        assert [point["net_benefit"]["value"] for point in curve] == pytest.approx(benefits["p"])
        for ours, theirs in (("treat_all", "all"), ("treat_none", "none"), ("unless_low",) * 2):
            assert [point[ours] for point in curve] == pytest.approx(benefits[theirs])


def test_any_column_makes_subgroups_whatever_its_case(metrics, cases):
    groups, heine = metrics["by"]["device"], cases[cases.Device.isin(["Heine", "heine "])]
    assert len(groups) == 4 and groups["unknown"]["images"] == np.sum(cases.Device == "")
    (group,) = (group for name, group in groups.items() if name.lower() == "heine")
    assert group["malignancy"]["auc"]["value"] == pytest.approx(
        roc_auc_score(heine.malignant, heine.p)
    )


def test_a_measurement_is_grouped_by_quartile(metrics, cases):
    expected = pd.qcut(cases.depth, 4).value_counts(sort=False).tolist()
    assert [group["images"] for group in metrics["by"]["depth"].values()] == expected


def test_a_column_does_not_take_the_key_of_a_usual_subgroup(metrics):
    assert list(metrics["by"]["site"]) == ["back", "face"]
    assert list(metrics["by"]["site (column)"]) == ["north", "south"]


def test_a_readers_call_is_paired_with_the_models_and_is_never_the_truth(metrics, cases):
    found = metrics["readers"]["diagnosis_2"]
    assert (metrics["unlabelled"], metrics["malignant"]) == (0, cases.malignant.sum())
    for name, kind, sign in (("sensitivity", 1, 1), ("specificity", 0, -1)):
        own = cases[cases.malignant == kind]
        model, reader = own.p >= 0.1, own.diagnosis_2 == "Biopsy"
        expected = mcnemar(pd.crosstab(model, reader), exact=False, correction=False)
        assert found["p_value"][name] == pytest.approx(expected.pvalue)
        change = found["difference"][name]
        assert change["low"] < change["value"] < change["high"]
        assert change["value"] == pytest.approx(sign * (model.mean() - reader.mean()))
    alarms, caught, _ = roc_curve(cases.malignant, cases.p, drop_intermediate=False)
    matched = 1 - alarms[np.argmax(caught >= found["reader"]["sensitivity"]["value"] - 1e-9)]
    assert found["at_readers_sensitivity"]["specificity"]["value"] == pytest.approx(matched)


def test_a_readers_score_is_compared_on_the_images_that_have_one(metrics, cases):
    found, own = metrics["readers"]["grade"], cases.dropna()
    assert (found["kind"], found["images"], found["without_opinion"]) == ("score", 220, 20)
    model, reader = (roc_auc_score(own.malignant, score) for score in (own.p, own.grade))
    assert found["difference"]["auc"]["value"] == pytest.approx(model - reader)


def test_the_report_starts_with_three_answers(metrics, study, cases):
    start = (study[0] / "report.html").read_text(encoding="utf-8").partition("Operating points")[0]
    for kind in (1, 0):
        low = cases.p[cases.malignant == kind] < 0.1
        assert f">{low.sum()} of {len(low)}<" in start
    assert metrics["calibration"]["verdict"] == "too_high"  # for a clinic with 5% of cancers
    assert "No: too high" in start


def test_users_text_stays_text_in_plots_and_in_the_table(metrics, study):
    plots = {path.stem: ElementTree.parse(path).getroot() for path in study[0].glob("*.svg")}
    assert set(plots) == {"flow", "roc", "calibration", "decision", "subgroups"}
    assert HOSTILE.replace("\x01", "\ufffd") in "".join(plots["subgroups"].itertext())
    assert "<script" not in (study[0] / "report.html").read_text(encoding="utf-8")
    with (study[0] / "cases.csv").open(encoding="utf-8", newline="") as file:
        assert "'" + HOSTILE in {row["by_device"] for row in csv.DictReader(file)}


def test_an_earlier_evaluations_plot_does_not_stay(study, tmp_path):
    (tmp_path / "subgroups.svg").write_text("old")
    evaluate_runs([study[0]], study[1], out=tmp_path)
    assert not (tmp_path / "subgroups.svg").exists()


def test_a_users_own_cases_csv_is_not_overwritten(study, tmp_path):
    (tmp_path / "cases.csv").write_text("image,dx\n0,mel")
    with pytest.raises(DatasetError, match="would be overwritten"):
        evaluate_runs([study[0]], tmp_path / "cases.csv", out=tmp_path)


@pytest.mark.parametrize("option", ["by", "readers"])
def test_a_misspelt_column_is_told_which_there_are(study, tmp_path, option):
    with pytest.raises(DatasetError, match=r"column 'devise'.* Device, localization"):
        evaluate_runs([study[0]], study[1], out=tmp_path, **{option: ["devise"]})


@pytest.mark.parametrize("labels", ["1", "0", "10", "11", "1?"])
def test_the_smallest_studies_still_get_a_report(write_run, tmp_path, labels):
    rows = [f"{number},{label},{label == '1'},x" for number, label in enumerate(labels)]
    (truth := tmp_path / "truth.csv").write_text("\n".join(["image,malignant,doctor,room", *rows]))
    run = write_run([0.9, 0.0][: len(labels)])
    found = evaluate_runs([run], truth, by=["room"], readers=["doctor"])
    assert found["calibration"]["verdict"] == "undecided"
    assert found["flow"]["analysed"]["images"] == len(labels.strip("?"))
    assert "nan" not in (run / "flow.svg").read_text().replace("malignant", "")
