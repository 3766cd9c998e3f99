"""A fixed sample of labelled cases, and working through it on every core."""

import random
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from dermacaps.datasets import Case, read_dataset
from dermacaps.datasets.labels import is_malignant
from dermacaps.runtime.sessions import quiet_libraries, usable_cores
from dermacaps.runtime.threads import together


def labelled(datasets: Sequence[Path], split: str, most: int) -> tuple[list[Case], np.ndarray]:
    """At `most` so many cases of each data set's part, and whether each is malignant."""
    cases = []
    for folder in datasets:
        part = [case for case in read_dataset(folder).cases if case.split == split]
        part = [case for case in part if is_malignant(case.label) is not None]
        cases += random.Random(0).sample(part, min(most, len(part)))
    return cases, np.array([is_malignant(case.label) for case in cases])


def each(work: Callable, items: Iterable) -> list:
    quiet_libraries()
    return together(work, list(items), usable_cores())
