"""ISIC folders, label tables and splits, behind one `Dataset` type."""

from dermacaps.datasets.cases import Case, Dataset, Problem
from dermacaps.datasets.files import read_mask
from dermacaps.datasets.reader import read_dataset
from dermacaps.datasets.splits import with_splits

__all__ = ["Case", "Dataset", "Problem", "read_dataset", "read_mask", "with_splits"]
