"""Moving a bundle's probabilities to another share of malignant lesions."""

import numpy as np
from scipy.special import expit, logit

from dermacaps.bundle import Calibration, Classifier, Result, Thresholds
from dermacaps.calibration.probabilities import Classes, malignant_classes


def at_prevalence(classifier: Classifier, classes: Classes, prevalence: float) -> Classifier:
    """A classifier with its probabilities at another prevalence, by Bayes' rule.

    The thresholds move with them, so each image keeps its band.
    """
    old = classifier.calibration
    odds = logit(prevalence) - logit(old.prevalence)
    offsets = (np.array(old.offsets) + odds * malignant_classes(classes)).tolist()
    moved = {band: expit(logit(start) + odds) for band, start in classifier.thresholds}
    return classifier.model_copy(
        update={
            "calibration": Calibration(
                temperature=old.temperature, offsets=offsets, prevalence=prevalence
            ),
            "thresholds": Thresholds(**moved),
            "results": [_without_calibration_error(each) for each in classifier.results],
        }
    )


def _without_calibration_error(old: Result) -> Result:
    """The one figure that a shift changes."""
    figures = {name: value for name, value in old.figures.items() if name != "calibration_error"}
    return old.model_copy(update={"figures": figures})
