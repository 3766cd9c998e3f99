import csv
import json
import re
import shutil

import numpy as np
import PIL.Image
import pytest

from dermacaps.batch.run import Run
from dermacaps.errors import DatasetError
from dermacaps.evaluation.evaluate import evaluate_runs
from dermacaps.evaluation.matching import match, read_truth
from standin import score, write

# Thresholds lie between 0 and 1, whatever the weights, so these are rated low and high.
IMAGES = {
    "=1+1": ("mel,A,,test,histo,modern", {"p": 1.0, "warnings": ["cut_off"]}),
    "missed": ("mel,B,,test,histo,modern", {"p": 0.0}),
    "scc": ("scc,C,,test,histo,modern", {"p": 1.0}),
    "refused": ("mel,D,,test,histo,modern", {"error": "poor_quality"}),
    "broken": ("nv,E,,test,histo,modern", {"error": "unreadable_image"}),
    "alarm": ("nv,F,,test,histo,<script>", {"p": 1.0}),
    "clear1": ("nv,G,,test,follow_up,vidir_molemax", {"p": 0.0, "columns": 10}),
    "clear2": ("benign,G,,test,follow_up,vidir_molemax", {"p": 0.0, "columns": 5}),
    "doubtful": ("indeterminate,H,,test,,", {"p": 0.0}),
    "ISIC_0000001_downsampled": ("mel,I,,train,,", {"p": 1.0}),
    "same_lesion": ("mel,I,,test,,", {"p": 1.0}),
    "same_patient": ("nv,J,P1,val,,", {"p": 0.0}),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory, bundle):
    data, run = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("run")
    for name, (_, script) in IMAGES.items():
        write(data / f"{name}.jpg", **script)
    (data / "labels.csv").write_text(
        "image_id,dx,lesion_id,patient_id,split,dx_type,dataset\n"
        + "\n".join(f"{name},{cells}" for name, (cells, _) in IMAGES.items())
    )
    left_half = np.tile(np.arange(60) < 30, (45, 1))  # of another size and shape than the images
    for name in ("clear1", "clear2", "refused"):
        PIL.Image.fromarray(left_half).save(data / f"{name}_segmentation.png")
    score(data, run, bundle)
    (run / "seen.csv").write_text("image,lesion,patient,role\nISIC_0000001,,,trained\nx,,P1,tuned")
    return data, run


@pytest.fixture(scope="module")
def metrics(scored):
    evaluate_runs([scored[1]], scored[0])
    return json.loads((scored[1] / "metrics.json").read_text())


def test_the_headline_is_of_unseen_answered_labelled_images(metrics):
    assert (metrics["images"], metrics["lesions"], metrics["unlabelled"]) == (9, 8, 1)
    for name in ("auc", "sensitivity", "specificity", "ppv", "npv"):
        figure = metrics["malignancy"][name]
        assert figure["low"] < figure["value"] == pytest.approx(2 / 3)
    assert metrics["malignancy"]["always_benign_accuracy"]["value"] == 0.5
    assert metrics["melanoma"]["sensitivity"]["value"] == 0.5
    assert metrics["melanoma"]["auc"]["value"] == 0.5
    assert metrics["bands"]["low"]["malignant_share"]["value"] == pytest.approx(1 / 3)
    assert metrics["diagnosis"]["images"] == 5
    assert metrics["diagnosis"]["confusion"]["mel"]["nv"] == 1


def test_refused_and_failed_images_stay_in_sight(metrics):
    assert metrics["refused"] == {"images": 1, "malignant": 1}
    assert metrics["failed"] == {"images": 1, "malignant": 0}
    assert metrics["malignancy"]["sensitivity_counting_unanswered"]["value"] == 0.5
    assert metrics["misses"]["mel"] == {"images": 3, "missed": 1, "unanswered": 1}
    assert metrics["statuses"]["poor_quality"]["share"]["value"] == pytest.approx(1 / 9)
    assert metrics["warnings"]["cut_off"]["images"] == 1


def test_masks_are_compared_at_the_true_masks_size(metrics):
    masks = metrics["masks"]
    assert (masks["images"], masks["not_compared"]) == (3, 0)  # a refused image has one too
    assert masks["jaccard"]["value"] == pytest.approx((2 + 0.5) / 3)
    assert masks["dice"]["value"] == pytest.approx((2 + 2 / 3) / 3)
    assert masks["thresholded_jaccard"]["value"] == pytest.approx(2 / 3)


def test_subgroups(metrics):
    assert metrics["by"]["source"]["vidir_molemax"]["malignancy"]["specificity"]["value"] == 1
    assert metrics["by"]["source"]["vidir_molemax"]["malignancy"]["auc"]["value"] is None
    assert metrics["subsets"]["without_vidir_molemax"]["malignancy"]["specificity"]["value"] == 0
    assert metrics["subsets"]["histo"]["images"] == 6
    assert "sex" not in metrics["by"]


def test_seen_lesions_and_patients_are_reported_apart(metrics, scored, tmp_path):
    assert {role: part["images"] for role, part in metrics["seen"].items()} == {
        "tuned": 1,
        "trained": 2,
    }
    data, run = scored
    assert evaluate_runs([run], data, "test", tmp_path)["seen"]["trained"]["images"] == 1
    tuned = evaluate_runs([run], data, "val", tmp_path)
    assert tuned["malignancy"]["specificity"]["value"] is None
    assert tuned["seen"]["tuned"]["malignancy"]["specificity"]["value"] == 1
    assert "No image is unseen" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_report_is_one_file_and_keeps_users_text_as_text(metrics, scored):
    page = (scored[1] / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert page.count("src=") == page.count('src="data:') == 4


def test_every_file_is_listed_with_its_answer_and_why_it_was_left_out(metrics, scored):
    with (scored[1] / "cases.csv").open(encoding="utf-8", newline="") as file:
        rows = {row["image"]: row for row in csv.DictReader(file)}
    assert {image: row["left_out"] or row["outcome"] for image, row in rows.items()} == {
        "'=1+1": "caught",
        "missed": "missed",
        "scc": "caught",
        "refused": "refused",
        "broken": "failed",
        "alarm": "false_alarm",
        "clear1": "spared",
        "clear2": "spared",
        "doubtful": "unlabelled",
        "ISIC_0000001_downsampled": "trained",
        "same_lesion": "trained",
        "same_patient": "tuned",
    }
    assert rows["clear1"]["group"] == rows["clear2"]["group"] != rows["alarm"]["group"]
    refused = [rows["refused"][key] for key in ("malignant", "status", "malignancy_probability")]
    assert refused == ["1", "poor_quality", ""]
    stages = [(stage["images"], stage["malignant"]) for stage in metrics["flow"].values()]
    assert stages == [(12, 6), (12, 6), (9, 4), (7, 3), (6, 3)]


def test_the_flow_counts_each_file_once_wherever_it_is_known(tmp_path, bundle):
    data, copies = tmp_path / "data", ("ISIC_0000002", "b/ISIC_0000002", "c/ISIC_0000002")
    for name in ("kept", "close", "training", "deleted", *copies):
        write(data / f"{name}.jpg")
    score(data, tmp_path / "run", bundle)
    (tmp_path / "run/seen.csv").write_text("image,lesion,patient,role\n")
    data = data.rename(tmp_path / "moved")
    for name in ("deleted", copies[-1]):
        (data / f"{name}.jpg").unlink()
    write(data / "late.jpg")
    (data / "truth.csv").write_text(
        "image,dx,split,image_type\nkept,nv,test,\nclose,nv,test,clinical\ntraining,mel,train,\n"
        "late,mel,test,\nISIC_0000002,mel,test,"
    )
    flow = evaluate_runs([tmp_path / "run"], data, "test")["flow"]
    gone = {why: n["images"] for stage in flow.values() for why, n in stage["left_out"].items()}
    assert (flow["found"]["images"], flow["analysed"]["images"]) == (8, 2)
    assert {why: count for why, count in gone.items() if count} == {
        "not_in_truth": 1,
        "not_dermoscopy": 1,
        "other_split": 1,
        "copy": 2,
        "not_scored": 1,
    }


def test_runs_are_compared_in_pairs(scored, tmp_path):
    data, run = scored
    better = shutil.copytree(run, tmp_path / "better")
    table = (run / "predictions.csv").read_text()
    caught = re.sub(r"missed.jpg,ok,0.0*,low", "missed.jpg,ok,1.0,high", table)
    (better / "predictions.csv").write_text(caught)
    comparison = evaluate_runs([run, better], data, out=tmp_path)["comparison"]
    assert (comparison["images"], comparison["seen"]) == (7, False)
    difference = comparison["runs"][1]["difference"]["malignancy"]
    assert difference["sensitivity"]["value"] == pytest.approx(1 / 3)
    assert difference["specificity"]["value"] == 0


def test_the_truth_may_be_a_table_that_lies_elsewhere(scored, tmp_path):
    (tmp_path / "truth.csv").write_text("image;malignant\n'=1+1;1\nALARM.JPG;0\nclear1;0")
    for truth in (tmp_path / "truth.csv", tmp_path):
        found = evaluate_runs([scored[1]], truth, out=tmp_path / "out")
        assert found["malignancy"]["auc"]["value"] == 0.75
    (tmp_path / "truth.csv").write_text("picture;verdict\nalarm;0")
    with pytest.raises(DatasetError, match="no id column"):
        evaluate_runs([scored[1]], tmp_path)


def test_moved_files_with_one_stem_are_matched_by_folder(tmp_path, bundle):
    for name, p in {
        "mel/1": 0.9,
        "nv/1": 0.1,
        "nv/ISIC_0000002": 0,
        "nv/b/ISIC_0000002": 0,
    }.items():
        write(tmp_path / f"data/{name}.jpg", p=p)
    score(tmp_path / "data", tmp_path / "run", bundle)
    moved = (tmp_path / "data").rename(tmp_path / "moved")
    write(moved / "bcc/1.jpg")
    run = Run.open(tmp_path / "run")
    found = match(run, read_truth(moved, run))
    pairs = [(m.case.label, m.prediction.malignancy_probability) for m in found.matches]
    assert pairs == [("mel", 0.9), ("nv", 0.1), ("nv", 0)]
    assert ([case.label for case in found.unscored], found.copies) == (["bcc"], 1)
    assert found.unmatched == 0


def test_an_image_that_a_warning_keeps_from_low_counts_as_flagged(tmp_path, bundle):
    data, run = tmp_path / "data", tmp_path / "run"
    data.mkdir()
    for name in ("a", "b"):
        write(data / f"{name}.jpg", p=0.0, risk="intermediate", warnings=["unfamiliar"])
    (data / "labels.csv").write_text("image_id,dx\na,mel\nb,nv")
    score(data, run, bundle)
    found = evaluate_runs([run], data)
    assert [found["malignancy"][name]["value"] for name in ("sensitivity", "specificity")] == [1, 0]
    assert found["misses"]["mel"]["missed"] == 0
