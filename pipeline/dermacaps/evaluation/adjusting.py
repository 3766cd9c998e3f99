"""A bundle at another sensitivity, specificity or prevalence, from its own validation scores."""

from functools import partial
from pathlib import Path

import numpy as np

from dermacaps.bundle import Bundle, Classifier, Result, Thresholds, derive
from dermacaps.calibration.prevalence import at_prevalence
from dermacaps.calibration.scores import Scores
from dermacaps.errors import BundleError
from dermacaps.evaluation.record import write_record
from dermacaps.evaluation.results import results_by_part
from dermacaps.evaluation.trial import Ratings, Trial, check_enough, cross_validate


def adjust(
    base: Bundle,
    out: Path,
    sensitivity: float | None = None,
    specificity: float | None = None,
    prevalence: float | None = None,
) -> Bundle:
    """Move the thresholds of every classifier that has scores. What is not given stays as it is."""
    manifest, default = base.manifest, base.manifest.default_classifier
    classifiers, trial = dict(manifest.classifiers), None
    if sensitivity or specificity:
        held = Scores.of(base)
        if default not in held:
            raise BundleError(
                f"The bundle in {base.folder} holds no validation scores, as an earlier release "
                "wrote it. Score labelled images with it, and give that run and its --truth."
            )
        for name, scores in held.items():
            tuning, old = scores.tuning, classifiers[name]
            source, advice = f"the validation data of {name}", "give a run and its --truth."
            check_enough(source, tuning.lesion, tuning.malignant, sensitivity, specificity, advice)
            if name == default:
                trial = _trial(tuning, old, sensitivity, specificity)
            classifiers[name] = _moved(old, scores, sensitivity, specificity)
    if prevalence:
        classifiers = {n: at_prevalence(c, manifest, prevalence) for n, c in classifiers.items()}
    asked = {"sensitivity": sensitivity, "specificity": specificity, "prevalence": prevalence}
    step = {name: value for name, value in asked.items() if value}
    finish = partial(write_record, base=base, step=step, trial=trial)
    return derive(base, out, step, base.seen, finish=finish, classifiers=classifiers)


def _moved(
    old: Classifier, scores: Scores, sensitivity: float | None, specificity: float | None
) -> Classifier:
    """With new thresholds, and the results that they give. A site's are cross-validated."""
    cases, prevalence = scores.rated, old.calibration.prevalence
    thresholds = scores.tuning.thresholds(prevalence, old.thresholds, sensitivity, specificity)
    if "site" in cases.split:
        risks = _trial(cases, old, sensitivity, specificity).after.risk
    else:
        risks = cases.risks(prevalence, thresholds)
    probability = cases.probability(prevalence)
    results = results_by_part(cases.dataset, cases.split, probability, risks, cases.malignant)
    return old.model_copy(
        update={"thresholds": thresholds, "results": _with_bands_of(old.results, results)}
    )


def _trial(
    tuning: Scores, old: Classifier, sensitivity: float | None, specificity: float | None
) -> Trial:
    cases, prevalence = tuning.rated, old.calibration.prevalence

    def ratings(scores: Scores, thresholds: Thresholds) -> Ratings:
        return Ratings(scores.probability(prevalence), scores.risks(prevalence, thresholds))

    def rate(fitted: np.ndarray, held: np.ndarray) -> Ratings:
        moved = cases[fitted].thresholds(prevalence, old.thresholds, sensitivity, specificity)
        return ratings(cases[held], moved)

    refused = len(tuning.score) - len(cases.score)
    return Trial(
        datasets=np.unique(cases.dataset).tolist(),
        malignant=cases.malignant,
        melanoma=cases.guarded == "mel",
        patient=cases.patient,
        before=ratings(cases, old.thresholds),
        after=cross_validate(rate, cases.malignant, cases.patient),
        left_out={"refused": refused} if refused else {},
    )


def _with_bands_of(old: list[Result], new: list[Result]) -> list[Result]:
    """The new results, with the figures that no threshold changes kept as they were."""
    earlier = {(each.dataset, each.split): each.figures for each in old}
    return [
        each.model_copy(
            update={
                "figures": earlier.get((each.dataset, each.split), {})
                | {k: v for k, v in each.figures.items() if k in ("sensitivity", "specificity")}
            }
        )
        for each in new
    ]
