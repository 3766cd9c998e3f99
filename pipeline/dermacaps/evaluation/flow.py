"""What became of every image file: the flow from those found to those analysed."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from dermacaps.batch.run import Prediction, Run, outcome
from dermacaps.datasets import Case
from dermacaps.evaluation.matching import Files, Match, Matching, truth_of


class Exclusion(StrEnum):
    """Why an image is in no headline figure. It gets the first of these that applies."""

    NOT_IN_TRUTH = "not_in_truth"
    NOT_DERMOSCOPY = "not_dermoscopy"
    OTHER_SPLIT = "other_split"
    COPY = "copy"
    NOT_SCORED = "not_scored"
    TRAINED = "trained"
    TUNED = "tuned"
    FAILED = "failed"
    REFUSED = "refused"
    UNLABELLED = "unlabelled"


# Each stage, with its title and the exclusions that follow it.
STAGES: dict[str, tuple[str, dict[Exclusion, str]]] = {
    "found": (
        "Image files found",
        {
            Exclusion.NOT_IN_TRUTH: "scored, but not in the data set",
            Exclusion.NOT_DERMOSCOPY: "not dermoscopy, by the table",
            Exclusion.OTHER_SPLIT: "in another part of the split",
            Exclusion.COPY: "further copies of an ISIC image",
        },
    ),
    "eligible": (
        "Eligible",
        {
            Exclusion.NOT_SCORED: "not scored",
            Exclusion.TRAINED: "seen in training",
            Exclusion.TUNED: "seen in tuning",
        },
    ),
    "unseen": (
        "Scored, and new to the model",
        {Exclusion.FAILED: "unreadable or failed", Exclusion.REFUSED: "refused by the model"},
    ),
    "answered": ("Answered", {Exclusion.UNLABELLED: "with no known label"}),
    "analysed": ("Analysed", {}),
}


@dataclass(frozen=True, slots=True)
class Entry:
    """One image file."""

    case: Case | None  # None for a file that only the run knows
    prediction: Prediction | None
    malignant: bool | None
    left_out: Exclusion | None
    match: Match | None = None  # of an eligible image that was scored


def entries(matching: Matching, run: Run) -> list[Entry]:
    """An entry for each file of the data set, and for each further one of the run."""
    aside: dict[Exclusion, Files] = {
        Exclusion.NOT_IN_TRUTH: matching.strays,
        Exclusion.NOT_DERMOSCOPY: matching.not_dermoscopy,
        Exclusion.OTHER_SPLIT: matching.other_split,
        Exclusion.COPY: matching.repeats,
        Exclusion.NOT_SCORED: [(case, None) for case in matching.unscored],
    }
    return [
        Entry(m.case, m.prediction, m.malignant, _exclusion(m), m) for m in matching.matches
    ] + [
        Entry(case, row, truth_of(case, run) if case else None, reason)
        for reason, files in aside.items()
        for case, row in files
    ]


def flow(files: list[Entry]) -> dict[str, Any]:
    """By stage: the images that reach it, and those that are then `left_out`, by reason."""
    images = Counter(entry.left_out for entry in files)
    cancers = Counter(entry.left_out for entry in files if entry.malignant)
    stages = {}
    for stage, (_, reasons) in STAGES.items():
        stages[stage] = {"images": images.total(), "malignant": cancers.total()} | {
            "left_out": {
                reason.value: {"images": images.pop(reason, 0), "malignant": cancers.pop(reason, 0)}
                for reason in reasons
            }
        }
    return stages


def _exclusion(match: Match) -> Exclusion | None:
    if match.seen:
        return Exclusion(match.seen)
    if (result := outcome(match.prediction.status)) != "ok":
        return Exclusion(result)
    return Exclusion.UNLABELLED if match.malignant is None else None
