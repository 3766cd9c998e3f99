"""Figures by lesion, against the answer that the pipeline gives for several views."""

import csv
import json

import numpy as np
import pytest

from dermacaps.evaluation.evaluate import evaluate_runs
from dermacaps.lesion.context import Context
from dermacaps.stages.scope import Caution, WarningCode


def result(rating):
    names = ("malignancy_probability", "risk", "diagnoses", "logits")
    return {name: getattr(rating, name) for name in names} | {
        "warnings": [warning.code for warning in rating.warnings],
        "image_only_probability": rating.context and rating.context.image_only_probability,
    }


def test_a_lesion_gets_the_pipelines_answer_for_its_views(rater, write_run, tmp_path):
    rng, expected, images, table = np.random.default_rng(0), {}, [], ["image,lesion_id,dx"]
    nevus = 3.0 * (np.array(rater.manifest.labels) == "nv")
    for lesion in range(150):
        context = Context(rng.choice([None, 20, 85]))
        doubts = [Caution(WarningCode.UNFAMILIAR, "")] if lesion % 10 == 0 else []
        logits = rng.normal(nevus, 2.5, (rng.integers(1, 4), len(nevus)))
        views = [rater.one(own, doubts[k:], context) for k, own in enumerate(logits)]
        expected[f"L{lesion}"] = rater.several(logits, [v.risk for v in views], doubts, context)
        table += [
            f"{len(images) + k},L{lesion},{'nv' if lesion % 3 else 'mel'}"
            for k in range(len(views))
        ]
        images += map(result, views)
    (tmp_path / "truth.csv").write_text("\n".join(table))
    found = evaluate_runs([write_run(images)], tmp_path / "truth.csv", out=tmp_path)["per_lesion"]
    with (tmp_path / "cases.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            rating = expected[row["lesion"]]
            assert float(row["lesion_probability"]) == pytest.approx(rating.malignancy_probability)
            assert row["lesion_risk"] == rating.risk
    missed = sum(rating.risk == "low" for rating in list(expected.values())[::3])
    assert (found["lesions"], found["malignant"], found["outcomes"]["missed"]) == (150, 50, missed)


def test_a_high_view_keeps_its_lesion_from_low_and_one_label_makes_it_malignant(
    write_run, tmp_path
):
    (truth := tmp_path / "truth.csv").write_text("image,lesion_id,dx\n0,A,nv\n1,A,mel\n2,A,")
    found = evaluate_runs([write_run([0.6, 0.001, 0.001])], truth)
    assert (found["outcomes"]["missed"], found["per_lesion"]["outcomes"]["missed"]) == (1, 0)
    assert found["per_lesion"]["bands"]["intermediate"]["malignant"] == 1


def test_a_run_of_format_1_is_evaluated_by_lesion_too(write_run, tmp_path):
    run = write_run([0.5, 0.1])
    record = json.loads((run / "run.json").read_text()) | {"format_version": 1}
    (run / "run.json").write_text(json.dumps(record))
    results = [json.loads(line) for line in (run / "results.jsonl").read_text().splitlines()]
    kept = ({key: r[key] for key in ("path", "stamp", "status", "logits")} for r in results)
    (run / "results.jsonl").write_text("\n".join(map(json.dumps, kept)))
    (truth := tmp_path / "truth.csv").write_text("image,lesion_id,dx\n0,A,nv\n1,A,nv")
    # The geometric mean of the odds 1 and 1/9 is 1/3, which is a probability of 1/4.
    brier = evaluate_runs([run], truth)["per_lesion"]["malignancy"]["brier"]
    assert brier["value"] == pytest.approx(1 / 16)


def test_a_patients_lesions_are_resampled_together(write_run, tmp_path):
    """Forty lesions that are copies within ten patients are worth those ten."""
    scores, widths = np.random.default_rng(0).random(10), []
    for copies in (1, 4):
        rows = [f"{k},L{k},P{k // copies},{k // copies % 2}" for k in range(10 * copies)]
        (truth := tmp_path / "truth.csv").write_text(
            "\n".join(["image,lesion,patient,target", *rows])
        )
        found = evaluate_runs([write_run(np.repeat(scores, copies).tolist())], truth)
        auc = found["per_lesion"]["malignancy"]["auc"]
        widths.append(auc["high"] - auc["low"])
    assert found["resampled_by"] == "patient"
    assert widths[1] == pytest.approx(widths[0], abs=0.08)
