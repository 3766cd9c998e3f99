"""One answer for each lesion of a cohort, as `predict --one-lesion` would give it."""

import json
from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from dermacaps.batch.run import OK, RESULTS, Prediction, Run, RunRecord
from dermacaps.bundle import Risk
from dermacaps.calibration.probabilities import log_odds, malignancy, malignant_classes
from dermacaps.evaluation.cohort import Cohort
from dermacaps.evaluation.matching import Match
from dermacaps.stages.scope import rate


def by_lesion(images: Cohort, run: Run) -> Cohort:
    """A cohort with a row for each lesion. It is malignant if any of its images is labelled so."""
    views = defaultdict(list)
    for match in images.matches:
        views[match.lesion].append(match)
    if len(views) == len(images):
        return images
    with (run.folder / RESULTS).open(encoding="utf-8") as file:
        image_only = {r["path"]: r.get("image_only_probability") for r in map(json.loads, file)}

    def joined(matches: list[Match]) -> Match:
        gravest = max(
            matches, key=lambda m: (m.malignant is not None, m.malignant, m.case.label == "mel")
        )
        answer = _combined([match.prediction for match in matches], image_only, run.record)
        return replace(gravest, case=replace(gravest.case, mask=None), prediction=answer)

    return Cohort.of(run, [joined(matches) for matches in views.values()])


def _combined(
    views: list[Prediction], image_only: dict[str, float | None], record: RunRecord
) -> Prediction:
    """`Rater.several`'s answer, from a run alone, which does not hold its bundle's calibration.

    Calibration is linear in the logits, so their mean is that of the log-probabilities.
    """
    answered = [view for view in views if view.status == OK]
    rated = [view for view in answered if view.risk] or answered or views[:1]
    if len(rated) == 1:
        return rated[0]
    classes, thresholds = malignant_classes(record), record.model.thresholds
    served = np.array([view.malignancy_probability for view in rated])
    bare = np.array([image_only.get(view.path) for view in rated], float)
    shifts = log_odds(served) - log_odds(bare)  # what age and site added; NaN without them
    logs = np.log(np.maximum([view.diagnoses for view in rated], np.finfo(float).tiny))
    mean = (logs - np.outer(np.nan_to_num(shifts), classes)).mean(0)
    shares = softmax(mean + next(iter(shifts[~np.isnan(shifts)]), 0) * classes)
    probability, alone = (float(malignancy(each, record)) for each in (shares, softmax(mean)))
    band = thresholds.band(probability)
    if band is Risk.LOW and (
        thresholds.band(alone) is not Risk.LOW or any(view.risk == Risk.HIGH for view in rated)
    ):
        band = Risk.INTERMEDIATE
    warnings = tuple(dict.fromkeys(code for view in rated for code in view.warnings))
    return replace(
        rated[0],
        malignancy_probability=probability,
        risk=rate(band, warnings) or "",
        diagnoses=tuple(shares),
        warnings=warnings,
    )
