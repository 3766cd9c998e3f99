"""Training, validation and test parts that keep each lesion and each patient together."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from dermacaps.datasets.cases import Case, Dataset, Split
from dermacaps.datasets.files import fold, image_key, is_archive_id

_SHARES: dict[Split, float] = {"train": 0.70, "val": 0.15, "test": 0.15}  # LA-CapsNet's


def groups(dataset: Dataset, *, by_patient: bool = True) -> list[int]:
    """A number for each case, shared by copies of an image and within a lesion or a patient."""
    parents = list(range(len(dataset.cases)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    pairs = defaultdict(list)
    for number, pair in enumerate(dataset.pairs):
        for path in pair:
            pairs[path].append(("pair", str(number)))
    first: dict[tuple[str, str], int] = {}
    for index, case in enumerate(dataset.cases):
        key = image_key(case.id)
        links = [
            ("image", key if is_archive_id(key) else ""),
            ("lesion", fold(case.lesion or "")),
            ("patient", fold(case.patient or "") if by_patient else ""),
            *pairs.get(case.path, ()),
        ]
        for link in links:
            if link[1]:
                parents[root(index)] = root(first.setdefault(link, index))
    return [root(index) for index in range(len(parents))]


def with_splits(dataset: Dataset, seed: int) -> Dataset:
    """The data set with a part for every case.

    A table's parts are kept. So are folders named after two or more parts, though a patient found
    in several goes to the last of them. Other cases are dealt out 70:15:15 within each label. If
    the given parts lack validation cases, those come out of the training part.
    """
    given = {case.split for case in dataset.cases if case.label} - {None}
    cases = list(dataset.cases)
    if not dataset.fixed_split and len(given) < 2:
        cases = [replace(case, split=None) for case in cases]
    members = defaultdict(list)
    for index, number in enumerate(groups(dataset)):
        members[number].append(index)

    def assign(group: list[int], part: Split, keep: bool) -> None:
        for index in group:
            if not (keep and cases[index].split):
                cases[index] = replace(cases[index], split=part)

    def deal(free: list[list[int]], shares: dict[Split, float]) -> None:
        parts = _deal([[cases[index] for index in group] for group in free], shares, seed)
        for group, part in zip(free, parts, strict=True):
            assign(group, part, keep=False)

    free = []
    for group in members.values():
        parts = [part for part in _SHARES if any(cases[index].split == part for index in group)]
        if parts:
            assign(group, parts[-1], keep=dataset.fixed_split)
        else:
            free.append(group)
    deal(free, _SHARES)
    if not any(case.split == "val" and (case.label or case.mask) for case in cases):
        training = [g for g in members.values() if all(cases[i].split == "train" for i in g)]
        deal(training, {"train": 1 - _SHARES["val"], "val": _SHARES["val"]})
    return replace(dataset, cases=tuple(cases))


def _deal(groups: list[list[Case]], shares: dict[Split, float], seed: int) -> list[Split]:
    """Gives each group, the largest first, to the part that is shortest of its rarest label."""
    counts = [Counter(case.label for case in group) for group in groups]
    totals = Counter(case.label for group in groups for case in group)
    rarest = [min(count, key=totals.__getitem__) for count in counts]
    shuffled = np.random.default_rng(seed).permutation(len(groups)).tolist()
    held: dict[Split, Counter[str | None]] = {part: Counter() for part in shares}
    parts: list[Split] = ["train"] * len(groups)
    for index in sorted(shuffled, key=lambda i: (totals[rarest[i]], -len(groups[i]))):
        label = rarest[index]
        parts[index] = min(shares, key=lambda part: held[part][label] / shares[part])
        held[parts[index]] += counts[index]
    return parts
