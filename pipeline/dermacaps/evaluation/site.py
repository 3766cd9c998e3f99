"""A bundle's probabilities and risk bands, fitted to one site's cases."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Self

import numpy as np

from dermacaps.batch.run import OK, Run
from dermacaps.bundle import (
    Bundle,
    Calibration,
    CalibrationStatus,
    Risk,
    Thresholds,
    Validation,
    derive,
)
from dermacaps.calibration.fitting import fit_calibration, fit_thresholds
from dermacaps.calibration.probabilities import malignancy, malignant_classes, probabilities
from dermacaps.calibration.scores import tabulate
from dermacaps.datasets import Case
from dermacaps.datasets.seen import extended
from dermacaps.errors import BundleError, DatasetError
from dermacaps.evaluation.matching import match, read_truth
from dermacaps.evaluation.record import write_record
from dermacaps.evaluation.results import result
from dermacaps.evaluation.trial import Ratings, Trial, check_enough, cross_validate
from dermacaps.stages.scope import rate

_GUARDED = "mel"  # must reach the sensitivity by itself


@dataclass(frozen=True)
class Site:
    """The labelled, answered cases of a run that its bundle has not seen. Arrays are by case."""

    name: str
    run: Run
    cases: list[Case]
    logits: np.ndarray
    malignant: np.ndarray
    patient: np.ndarray  # or lesion, or image, where the table has no better
    lesion: np.ndarray
    warnings: list[tuple[str, ...]]
    fingerprints: list[str]
    before: Ratings  # as the run rated them
    left_out: Counter[str]

    @classmethod
    def read(
        cls, run: Run, truth: Path, split: str | None = None, labels: Path | None = None
    ) -> Self:
        """Match a run with its truth. Raises `DatasetError` if no case can be used."""
        if not run.record.options.guided:
            raise DatasetError(f"{run.folder} was scored with --unguided. Score it again without.")
        dataset = read_truth(truth, run, labels)
        matching = match(run, dataset, split)
        kept, left_out = [], Counter({"not scored": len(matching.unscored)})
        for each in matching.matches:
            if each.seen:
                left_out["seen by the bundle"] += 1
            elif each.malignant is None:
                left_out["without a known label"] += 1
            elif each.prediction.status != OK or not each.prediction.risk:
                left_out["refused or unreadable"] += 1
            else:
                kept.append(each)
        if not kept:
            reasons = ", ".join(f"{count:,} {why}" for why, count in (+left_out).items())
            raise DatasetError(f"No image is left to calibrate on: {reasons}.")
        logits = run.logits()
        rows, pictures = [each.prediction for each in kept], run.fingerprints()
        malignant = np.array([each.malignant for each in kept])
        probability = np.array([row.malignancy_probability for row in rows])
        risks = np.array([row.risk for row in rows])
        return cls(
            name=dataset.name,
            run=run,
            cases=[each.case for each in kept],
            logits=np.array([logits[row.path] for row in rows]),
            malignant=malignant,
            patient=np.array([each.unit for each in kept]),
            lesion=np.array([each.lesion for each in kept]),
            warnings=[row.warnings for row in rows],
            fingerprints=[pictures.get(row.path, "") for row in rows],
            before=Ratings(probability, risks),
            left_out=+left_out,
        )


def calibrate(
    base: Bundle,
    site: Site,
    out: Path,
    sensitivity: float,
    specificity: float,
    prevalence: float | None = None,
) -> Bundle:
    """Fit the run's classifier to the site. Without a `prevalence`, the cases' own is kept."""
    name, manifest = site.run.record.model.name, base.manifest
    if name not in manifest.classifiers or base.info(name) != site.run.record.model:
        raise BundleError(
            f"{site.run.folder} was not scored with the model in {base.folder}. Name the bundle "
            "that scored it with --bundle, or score the images again."
        )
    reasons = "".join(f" {count:,} were {why}." for why, count in site.left_out.items())
    advice = f"add cases, or leave out the run to use the bundle's own validation data.{reasons}"
    check_enough(site.name, site.lesion, site.malignant, sensitivity, specificity, advice)
    classes = malignant_classes(manifest)
    guarded = site.malignant & np.array([case.label == _GUARDED for case in site.cases])

    def fit(rows: np.ndarray, share: float | None) -> tuple[Calibration, Thresholds, np.ndarray]:
        truth = site.malignant[rows]
        calibration = fit_calibration(site.logits[rows], truth, classes, share or truth.mean())
        found = malignancy(probabilities(site.logits, calibration), manifest)
        thresholds = fit_thresholds(
            found[rows], truth, [guarded[rows]], sensitivity, specificity, cautious=True
        )
        return calibration, thresholds, found

    def rate_held(fitted: np.ndarray, held: np.ndarray) -> Ratings:
        # Measured at the cases' own mix, as a stated prevalence would count as miscalibration.
        _, thresholds, found = fit(fitted, None)
        risks = [rate(thresholds.band(found[row]), site.warnings[row]) for row in held]
        return Ratings(found[held], np.array(risks, object))

    after = cross_validate(rate_held, site.malignant, site.patient)
    measured = result(site.name, "site", *after, site.malignant)
    trial = Trial(
        [site.name], site.malignant, guarded, site.patient, site.before, after, dict(site.left_out)
    )

    calibration, thresholds, probability = fit(np.arange(len(site.cases)), prevalence)
    classifiers = {
        key: other.model_copy(update={"status": CalibrationStatus.NOT_THIS_SITE})
        if other.status is CalibrationStatus.TRAINING
        else other
        for key, other in manifest.classifiers.items()
    }
    changes = {"calibration": calibration, "thresholds": thresholds, "results": [measured]}
    classifiers[name] = classifiers[name].model_copy(
        update=changes | {"status": CalibrationStatus.THIS_SITE}
    )
    step = {"site": site.name, "sensitivity": sensitivity, "specificity": specificity}
    step |= {"classifier": name, "prevalence": calibration.prevalence}
    tuned = extended(base.seen, zip(site.cases, repeat("tuned"), site.fingerprints))
    own = tabulate(
        {name: probability},
        calibration.prevalence,
        cautious=True,
        leeway=None,
        dataset=np.full(len(guarded), site.name),
        split=np.full(len(guarded), "site"),
        clinic=np.zeros(len(guarded), int),
        patient=site.patient,
        lesion=site.lesion,
        malignant=site.malignant,
        guarded=np.where(guarded, _GUARDED, ""),
        least_risk=np.array([rate(Risk.LOW, codes) for codes in site.warnings]),
    )
    return derive(
        base,
        out,
        step,
        tuned,
        validation=[*_without(base.validation(), name), own],
        finish=partial(write_record, base=base, step=step, trial=trial),
        classifiers=classifiers,
        default_classifier=name,
    )


def _without(tables: list[Validation], classifier: str) -> list[Validation]:
    """Without that classifier's scores, which its new calibration makes out of date."""
    return [
        table.model_copy(update={"scores": scores})
        for table in tables
        if (scores := {name: own for name, own in table.scores.items() if name != classifier})
    ]
