"""Everything that one evaluation is of, gathered before any figure is taken."""

from dataclasses import dataclass

from dermacaps.batch.run import Run
from dermacaps.datasets import Dataset
from dermacaps.datasets.calls import Opinions
from dermacaps.evaluation.cohort import Cohort
from dermacaps.evaluation.subgroups import GROUPINGS, Grouping

ROLES = {
    "": "Unseen lesions",
    "tuned": "Lesions that the model was tuned on",
    "trained": "Lesions that the model was trained on",
}


@dataclass(frozen=True)
class Study:
    """A run, its truth, and what the user asked to have measured."""

    run: Run
    dataset: Dataset
    images: dict[str, Cohort]  # for each of `ROLES`
    lesions: dict[str, Cohort]  # the same, with each lesion's views combined
    by: dict[str, Grouping]  # the user's own choice of subgroups
    readers: dict[str, Opinions]
    prevalence: float | None  # that the user stated

    @property
    def groupings(self) -> dict[str, Grouping]:
        """The user's subgroups, and then the usual ones."""
        return self.by | {kind: own for kind, own in GROUPINGS.items() if kind not in self.by}
