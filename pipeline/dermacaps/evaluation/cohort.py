"""Matched images as columns, from which any subgroup can be taken."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import Any, Self

import cv2
import numpy as np

from dermacaps.batch.run import OK, Run
from dermacaps.bundle import Risk
from dermacaps.datasets import read_mask
from dermacaps.datasets.labels import allowed_classes, files_scc_under_akiec, parse
from dermacaps.errors import DatasetError
from dermacaps.evaluation.matching import Match
from dermacaps.evaluation.metrics import jaccard


@dataclass(frozen=True)
class Cohort:
    """Each array has a row for each image, whether it got an answer or not."""

    matches: np.ndarray
    lesion: np.ndarray
    unit: np.ndarray  # that is resampled: the patient, or else the lesion
    answered: np.ndarray
    malignant: np.ndarray  # neither this nor `benign` where the label does not say
    benign: np.ndarray
    melanoma: np.ndarray
    other: np.ndarray  # known not to be a melanoma
    actual: np.ndarray  # the index of the one class that the label fits, or -1
    fitting: np.ndarray  # (images, classes)
    probability: np.ndarray  # NaN without an answer
    flagged: np.ndarray  # answered and not `low`; a warning can raise the band
    diagnoses: np.ndarray  # (images, classes)
    jaccard: np.ndarray  # NaN without both masks

    @classmethod
    def of(cls, run: Run, matches: list[Match]) -> Self:
        """The columns for these matches. It reads each pair of masks."""

        def column(values: Iterable[Any], dtype: type) -> np.ndarray:
            return np.fromiter(values, dtype, len(matches))

        record = run.record
        labels = [match.case.label for match in matches]
        by_label = {
            label: allowed_classes(label, record.labels, record.malignant) for label in set(labels)
        }
        fitting = np.array([by_label[label] for label in labels])
        # SCC trains the sum of the malignant classes, but belongs to none of them.
        if "scc" not in map(parse, record.labels) and len(record.malignant) > 1:
            fitting[column((label == "scc" for label in labels), bool)] = False
        diagnoses = np.array([match.prediction.diagnoses for match in matches])
        classes = [parse(label) for label in record.labels]
        if files_scc_under_akiec(labels) and {"akiec", "scc"} <= set(classes):
            diagnoses[:, classes.index("akiec")] += diagnoses[:, classes.index("scc")]
            diagnoses[:, classes.index("scc")] = 0
        malignant = column((match.malignant is True for match in matches), bool)
        benign = column((match.malignant is False for match in matches), bool)
        overlaps = np.full(len(matches), np.nan)
        masked = [row for row, m in enumerate(matches) if m.case.mask and m.prediction.mask]
        with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as threads:
            overlaps[masked] = list(threads.map(lambda row: _overlap(run, matches[row]), masked))
        return cls(
            matches=column(matches, object),
            lesion=column((match.lesion for match in matches), int),
            unit=column((match.unit for match in matches), int),
            answered=column((match.prediction.status == OK for match in matches), bool),
            malignant=malignant,
            benign=benign,
            melanoma=column((label == "mel" for label in labels), bool),
            other=(malignant | benign)
            & column((label not in ("mel", "malignant") for label in labels), bool),
            actual=np.where(fitting.sum(1) == 1, fitting.argmax(1), -1),
            fitting=fitting,
            probability=column((m.prediction.malignancy_probability for m in matches), float),
            flagged=column(
                (
                    m.prediction.risk != Risk.LOW
                    if m.prediction.risk
                    else m.prediction.malignancy_probability >= record.model.thresholds.intermediate
                    for m in matches
                ),
                bool,
            ),
            diagnoses=diagnoses,
            jaccard=overlaps,
        )

    @property
    def judged(self) -> Self:
        """The images that have both an answer and a known label."""
        return self[self.answered & (self.malignant | self.benign)]

    def __len__(self) -> int:
        return len(self.matches)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


def _overlap(run: Run, match: Match) -> float:
    """The Jaccard index at the true mask's size. NaN if a mask is missing, unreadable or turned."""
    assert match.case.mask
    try:
        predicted = read_mask(run.folder / match.prediction.mask)
        true = read_mask(match.case.mask, (predicted.shape[1], predicted.shape[0]))
    except DatasetError:
        return np.nan
    method = cv2.INTER_AREA if predicted.size > true.size else cv2.INTER_LINEAR
    return jaccard(cv2.resize(predicted, true.shape[::-1], interpolation=method) > 127, true)
