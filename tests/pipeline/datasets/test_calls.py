import pytest

from dermacaps.datasets import read_dataset
from dermacaps.datasets.calls import read_opinions
from dermacaps.datasets.cases import Fault
from dermacaps.errors import DatasetError


def read(folder, rows):
    (folder / "doctor.csv").write_text("\n".join(["image;Dr MM", *rows]), encoding="utf-8")
    images = [f"{number}.jpg" for number in range(9)]
    return read_dataset(folder, (folder, images), opinions=["dr_mm"])


def opinions(folder, cells, terms=None):
    dataset = read(folder, [f"{number};{cell}" for number, cell in enumerate(cells)])
    found = read_opinions(dataset, "dr_mm", terms or {})
    return found.are_calls, list(found.values.values())


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "0,0"],
        ["TRUE", "no", "", "n/a"],
        ["Biopsy", "no biopsy"],
        ["suspicious", "Not suspicious"],
        ["nodular BCC", "seborrhoeic keratosis"],
        ["malignant", "benign"],
    ],
)
def test_calls_are_read_as_clinicians_write_them(tmp_path, cells):
    assert opinions(tmp_path, cells) == (True, [1, 0])


@pytest.mark.parametrize(
    ("cells", "values"),
    [(["0,25", "1"], [0.25, 1]), (["35%", "1 %"], [0.35, 0.01]), (["5", "−1"], [5, -1])],
)
def test_other_numbers_are_scores(tmp_path, cells, values):
    assert opinions(tmp_path, cells) == (False, values)


def test_a_sites_own_terms_are_calls_too(tmp_path):
    terms = {"entfernen": "malignant", "belassen": "benign", "unklar": "indeterminate"}
    assert opinions(tmp_path, ["Entfernen", "unklar", "belassen"], terms) == (True, [1, 0])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["biopsy", "r/o melanoma"], r"'r/o melanoma' \(for 1\.jpg\)"),
        (["biopsy", "biopsy?"], r"'biopsy\?'"),
        (["biopsy", "?"], r"'\?'"),
        (["+", "-"], r"'\+'"),
        (["biopsy", "3"], "both '3' and 'biopsy'"),
        (["35%", "40"], "both '35%' and '40'"),
        (["", "unknown"], "no call or score"),
    ],
)
def test_an_unclear_opinion_is_not_guessed(tmp_path, cells, message):
    with pytest.raises(DatasetError, match=message):
        opinions(tmp_path, cells)


def test_two_different_opinions_of_one_image_are_reported_and_neither_is_used(tmp_path):
    dataset = read(tmp_path, ["0;yes", "0;no", "1;yes", "1;YES", "1;"])
    assert [cell.lower() for cell in dataset.column("dr_mm").values()] == ["", "yes"]
    (conflict,) = (p.detail for p in dataset.problems if p.fault is Fault.CONFLICT)
    assert conflict.startswith("0.jpg has the dr_mm yes and no")
