"""Figures of merit, as plain functions of arrays. An undefined figure is NaN."""

import numpy as np

CALIBRATION_BINS = 10
JACCARD_THRESHOLD = 0.65  # ISIC 2018 counts a lower index as 0


def dice(predicted_mask: np.ndarray, true_mask: np.ndarray) -> float:
    """Of two masks of one shape, where anything but 0 is lesion. Two empty masks agree fully."""
    index = jaccard(predicted_mask, true_mask)
    return 2 * index / (1 + index)


def jaccard(predicted_mask: np.ndarray, true_mask: np.ndarray) -> float:
    """Intersection over union. Two empty masks agree fully."""
    union = np.count_nonzero(np.logical_or(predicted_mask, true_mask))
    return (
        float(np.count_nonzero(np.logical_and(predicted_mask, true_mask)) / union) if union else 1.0
    )


def calibration_bins(probability: np.ndarray, bins: int = CALIBRATION_BINS) -> np.ndarray:
    """Each probability's bin, of `bins` equally wide ones."""
    return np.minimum((np.asarray(probability) * bins).astype(int), bins - 1)


def expected_calibration_error(
    truth: np.ndarray, probability: np.ndarray, bins: int = CALIBRATION_BINS
) -> float:
    """The gap between mean probability and malignant share, averaged over bins by their images."""
    gap = np.asarray(truth, float) - probability
    return float(np.abs(np.bincount(calibration_bins(probability, bins), gap)).sum() / len(gap))
