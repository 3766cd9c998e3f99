"""Several views of one lesion, and two visits."""

import csv

import cv2
import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

from dermacaps import ImageError, Pipeline, synthetic
from dermacaps.batch.run import RunError
from dermacaps.batch.scoring import score_folder
from dermacaps.lesion import alignment
from dermacaps_service.cli import app
from shapes import visit

IMAGE = synthetic.lesion(3)[0]


@pytest.fixture(scope="module")
def pipeline(bundle):
    return Pipeline.load(bundle, "la", "cpu")


def test_an_unreadable_view_does_not_lose_the_others(pipeline):
    found = pipeline.predict_lesion([IMAGE, b"%PDF", np.rot90(IMAGE)], age=60)
    first, error, last = found.images
    assert error.code == "unreadable_image" and found.context.age == 60
    assert found.logits["mel"] == pytest.approx((first.logits["mel"] + last.logits["mel"]) / 2)
    for images, message in (([b"%PDF"], "PDF"), ([IMAGE] * 9, "1 to 8")):
        with pytest.raises(ImageError, match=message):
            pipeline.predict_lesion(images)


def test_scoring_with_a_table_gives_each_lesion_the_librarys_answer(pipeline, bundle, tmp_path):
    (folder := tmp_path / "images").mkdir()
    views = {"a": IMAGE, "b": np.rot90(IMAGE), "c": synthetic.lesion(4)[0]}
    for name, image in views.items():
        PIL.Image.fromarray(image).save(folder / f"{name}.png")
    table, run = tmp_path / "cases.csv", tmp_path / "run"
    options = {"bundle": bundle, "classifier": "la", "device": "cpu", "workers": 1}
    for age in (30, 80):  # a corrected table is scored again
        table.write_text(f"image,lesion_id,age,site\na,=L,{age},face\nb,=L,{age},face\nc,M,,liver")
        record = score_folder(folder, run, metadata=table, mm_per_pixel=0.02, **options)
    images, lesions = (
        list(csv.DictReader((run / f"{name}.csv").read_text().splitlines()))
        for name in ("predictions", "lesions")
    )
    expected = pipeline.predict_lesion(
        [views["a"], views["b"]], age=80, site="face", mm_per_pixel=0.02
    )
    assert [(row["lesion"], row["rated"]) for row in lesions] == [("'=L", "2"), ("M", "1")]
    assert float(lesions[0]["malignancy_probability"]) == pytest.approx(
        expected.malignancy_probability, rel=1e-4
    )
    assert (images[0]["age"], float(images[0]["long_mm"])) == (
        "80.0",
        expected.images[0].size.long_mm,
    )
    assert record.counts["unknown_sites"] == 1
    with pytest.raises(RunError, match="with --metadata"):
        score_folder(folder, run, mm_per_pixel=0.02, **options)


def test_pictures_that_the_quick_pass_cannot_align_get_the_fine_one(pipeline, monkeypatch):
    monkeypatch.setattr(alignment, "_PASSES", ((64, 5), alignment._PASSES[1]))
    found = pipeline.follow_up(visit(), np.rot90(visit(), 2))
    assert found.transform == pytest.approx(np.array([[-1, 0, 599], [0, -1, 449]]), abs=1.5)
    assert found.area_ratio.value == pytest.approx(1, rel=0.04)


@pytest.mark.parametrize("growth", [1, 1.25])
def test_growth_is_measured_against_the_skin_whatever_the_cameras_zoom(pipeline, growth):
    moved = cv2.getRotationMatrix2D((310, 215), 25, 1.15)
    later = cv2.warpAffine(visit(growth), moved, (600, 450), borderMode=cv2.BORDER_REPLICATE)
    found = pipeline.follow_up(visit(), cv2.resize(later, None, fx=2, fy=2) // 10 * 9)
    assert found.area_ratio.value == pytest.approx(growth, rel=0.04)
    assert (found.area_ratio.low > 1) == (growth > 1)
    assert found.transform @ [*(2 * moved @ [200, 150, 1]), 1] == pytest.approx([200, 150], abs=2)


def test_where_only_the_lesion_matches_there_is_no_area_ratio(pipeline):
    found = pipeline.follow_up(visit(), visit(1.25, skin=1))
    assert found.area_ratio is None and found.aligned.shape == (450, 600, 3)


def test_two_different_lesions_are_not_aligned(pipeline):
    with pytest.raises(ImageError) as refusal:
        pipeline.follow_up(visit(), visit(skin=1, lesion=1))
    assert refusal.value.code == "not_aligned"


def test_the_commands_print_the_change_and_the_views(bundle, tmp_path):
    files = [str(tmp_path / name) for name in ("before.png", "after.png")]
    for file, growth in zip(files, (1, 1.25), strict=True):
        PIL.Image.fromarray(visit(growth)).save(file)
    change, views = (
        CliRunner().invoke(app, [*command, *files, "--bundle", str(bundle), "--age", "60"]).output
        for command in (["follow-up"], ["predict", "--one-lesion"])
    )
    assert "Area: +2" in change and "stable" not in change
    assert "One lesion, in 2 views" in views and "with age 60" in views
