"""A report's first three answers, in plain words."""

from dataclasses import dataclass
from typing import Any

from dermacaps.evaluation.formatting import counted, percent
from dermacaps.evaluation.reliability import Verdict

_REFIT = " `dermacaps calibrate` fits them to your cases."
_VERDICTS = {
    Verdict.TRUSTED: ("Yes", "They match what was found, within a small margin."),
    Verdict.UNDECIDED: ("Not yet known", "These cases are too few to show it either way."),
    Verdict.TOO_HIGH: ("No: too high", "They overstate the chance of cancer here." + _REFIT),
    Verdict.TOO_LOW: ("No: too low", "They understate the chance of cancer here." + _REFIT),
    Verdict.TOO_EXTREME: (
        "No: too sure",
        "The low ones are too low, and the high ones too high." + _REFIT,
    ),
    Verdict.TOO_TIMID: (
        "No: too timid",
        "The low ones should be lower, and the high ones higher." + _REFIT,
    ),
}


@dataclass(frozen=True)
class Answer:
    """A question, its answer in a few words, and the sentences that explain it."""

    question: str
    short: str
    sentences: list[str]


def answers(part: dict[str, Any], assumed: float, stated: float | None) -> list[Answer]:
    """From one cohort's figures. The model has `assumed` a prevalence, the user `stated` one."""
    return [_missed(part), _spared(part), _trusted(part, assumed, stated)]


def _missed(part: dict[str, Any]) -> Answer:
    caught, unanswered = part["malignancy"]["sensitivity"], _unanswered(part)
    short, sentences = "None to count", ["No image of a cancer got an answer."]
    if caught["value"] is not None:
        short = _share(part, "missed", "caught")
        sentences = [
            f"That is {1 - caught['value']:.1%} rated low. For new cases like these, it could be "
            f"{1 - caught['high']:.1%} to {1 - caught['low']:.1%}."
        ]
        if (mel := part["misses"].get("mel")) and (rated := mel["images"] - mel["unanswered"]):
            sentences.append(f"Of melanomas, {mel['missed']:,} of {rated:,} were missed.")
        sentences += _by_lesion(part, "missed", "caught")
    if unanswered:
        sentences.append(f"{counted(unanswered, 'further image')} of cancer got no answer.")
    return Answer("How many cancers were missed?", short, sentences)


def _spared(part: dict[str, Any]) -> Answer:
    question, spared = "How many harmless lesions were spared?", part["malignancy"]["specificity"]
    if spared["value"] is None:
        return Answer(question, "None to count", ["No image of a harmless lesion got an answer."])
    sentences = [
        f"That is {spared['value']:.1%} rated low, and so spared a biopsy if the rating were "
        f"followed. For new cases like these, it could be {spared['low']:.1%} to "
        f"{spared['high']:.1%}.",
        *_by_lesion(part, "spared", "false_alarm"),
    ]
    return Answer(question, _share(part, "spared", "false_alarm"), sentences)


def _trusted(part: dict[str, Any], assumed: float, stated: float | None) -> Answer:
    calibration, images = part["calibration"], sum(part["outcomes"].values())
    short, meaning = _VERDICTS[Verdict(calibration["verdict"])]
    sentences = [meaning]
    if stated:
        sentences.append(
            f"This is judged for a clinic where {percent(stated)} of lesions are malignant. The "
            f"model assumes {percent(assumed)}."
        )
    elif images:
        sentences.append(
            f"They add up to {counted(round(calibration['expected']), 'cancer')}, against the "
            f"{calibration['observed']:,} found. The model assumes that {percent(assumed)} of "
            f"lesions are malignant, and here it was {percent(calibration['observed'] / images)}."
        )
    return Answer("Can the probabilities be trusted here?", short, sentences)


def _unanswered(part: dict[str, Any]) -> int:
    return int(part["refused"]["malignant"] + part["failed"]["malignant"])


def _share(part: dict[str, Any], outcome: str, opposite: str) -> str:
    found = part["outcomes"]
    return f"{found[outcome]:,} of {found[outcome] + found[opposite]:,}"


def _by_lesion(part: dict[str, Any], outcome: str, opposite: str) -> list[str]:
    if part["lesions"] == part["images"]:
        return []
    combined = _share(part["per_lesion"], outcome, opposite)
    return [f"These count images. With each lesion's images combined, it is {combined} lesions."]
