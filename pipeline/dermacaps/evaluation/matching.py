"""A run's rows beside a data set's cases, and which of them the model has seen."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from dermacaps.batch.run import OK, Prediction, Run
from dermacaps.datasets import Case, Dataset, read_dataset
from dermacaps.datasets.cases import Fault, by_fault
from dermacaps.datasets.files import image_key, is_archive_id, stem
from dermacaps.datasets.labels import allowed_classes, is_malignant
from dermacaps.datasets.names import FileIndex
from dermacaps.datasets.seen import SeenIndex
from dermacaps.datasets.splits import groups
from dermacaps.errors import DatasetError

Files: TypeAlias = list[tuple[Case | None, Prediction | None]]
"""Image files as the data set and the run know them. Either may lack one."""


@dataclass(frozen=True, slots=True)
class Match:
    """A case and the run's row for it."""

    case: Case
    prediction: Prediction
    malignant: bool | None  # None where the label does not say
    lesion: int  # shared by one lesion's images
    unit: int  # shared by one patient's or, where that is unknown, one lesion's
    seen: str  # "trained" or "tuned" if the model was, on this lesion or patient; otherwise ""


@dataclass(frozen=True)
class Matching:
    """The matches, and every file that is not among them."""

    matches: list[Match]
    unscored: list[Case]  # cases that the run has no row for
    copies: int  # further files of an ISIC image that is already matched
    unmatched: int  # rows that fit no case
    strays: Files  # those of the unmatched rows that the data set does not know at all
    not_dermoscopy: Files
    other_split: Files
    repeats: Files  # the copies, and any that only the run has


def read_truth(
    path: Path,
    run: Run,
    labels: Path | None = None,
    columns: Sequence[str] = (),
    opinions: Sequence[str] = (),
) -> Dataset:
    """A data set. If it is only tables and masks, they describe the run's own images."""
    images = [prediction.path for prediction in run.predictions]
    dataset = read_dataset(path, (Path(run.record.folder), images), labels, columns, opinions)
    if not any(truth_of(case, run) is not None or case.mask for case in dataset.cases):
        faults = by_fault(dataset.problems).items()
        causes = [d for fault, details in faults if fault is not Fault.UNLABELLED for d in details][
            :3
        ]
        raise DatasetError(
            "\n".join([f"No image in {path} has a known label or a mask.", *causes])
            + "\nGive it a CSV file with the columns `image_id`, and `diagnosis` or `malignant`."
        )
    return dataset


def truth_of(case: Case, run: Run) -> bool | None:
    """Whether a case is malignant, as the run's model means the word."""
    labels, malignant = run.record.labels, run.record.malignant
    fitting = allowed_classes(case.label, labels, malignant)
    sides = {name in malignant for name, fit in zip(labels, fitting, strict=True) if fit}
    return sides.pop() if sides else is_malignant(case.label)


def match(run: Run, dataset: Dataset, split: str | None = None) -> Matching:
    """Pair the cases, or those of one part, with the run's rows. An image is counted once."""
    if split and not any(case.split == split for case in dataset.cases):
        parts = sorted({case.split for case in dataset.cases if case.split})
        advice = f"Choose {' or '.join(parts)}." if parts else "Add a split.csv (image_id,split)."
        raise DatasetError(f"{dataset.name} has no {split} part. {advice}")
    rows = _rows(run, dataset, dataset.cases, run.predictions)
    matches, unscored, taken = [], [], set()
    other_split: Files = []
    copies: Files = []
    listed = zip(
        dataset.cases,
        rows,
        groups(dataset, by_patient=False),
        groups(dataset),
        _seen(run, dataset, rows),
        strict=True,
    )
    # Of an image's copies, one that was scored and has an answer comes first.
    for case, row, lesion, unit, seen in sorted(
        listed, key=lambda x: not x[1] or x[1].status != OK
    ):
        if split and case.split != split:
            other_split.append((case, row))
            continue
        key = image_key(case.id)
        if is_archive_id(key) and key in taken:
            copies.append((case, row))
        elif row:
            matches.append(Match(case, row, truth_of(case, run), lesion, unit, seen))
        else:
            unscored.append(case)
        taken.add(key)
    if not matches:
        raise DatasetError(
            f"None of the images in {run.folder} is in {dataset.name}"
            f"{f' ({split})' if split else ''}. Name the data set that was scored."
        )
    paths = {row.path for row in rows if row}
    spare = [row for row in run.predictions if row.path not in paths]
    ids = {key for case in dataset.cases if is_archive_id(key := image_key(case.id))}
    unmatched = [row for row in spare if image_key(stem(row.path)) not in ids]
    aside = _rows(run, dataset, dataset.not_dermoscopy, unmatched)
    known = {row.path for row in aside if row}
    return Matching(
        matches,
        unscored,
        len(copies),
        len(unmatched),
        strays=[(None, row) for row in unmatched if row.path not in known],
        not_dermoscopy=list(zip(dataset.not_dermoscopy, aside, strict=True)),
        other_split=other_split,
        repeats=copies + _further_copies(rows, spare, ids),
    )


def _further_copies(rows: list[Prediction | None], spare: list[Prediction], ids: set[str]) -> Files:
    """The run's copies of ISIC images, beyond those that the data set has too."""
    uses = Counter(row.path for row in rows if row)  # Moved copies all get the first one's row.
    owed: Counter[str] = Counter()
    for path, count in uses.items():
        owed[image_key(stem(path))] += count - 1
    further: Files = []
    for row in spare:
        owed[key := image_key(stem(row.path))] -= 1
        if key in ids and owed[key] < 0:
            further.append((None, row))
    return further


def _rows(
    run: Run, dataset: Dataset, cases: Sequence[Case], among: list[Prediction]
) -> list[Prediction | None]:
    """Each case's row: that of the same file or, if the files have moved, of the same name."""
    scored = Path(run.record.folder)
    by_file = {scored / row.path: row for row in among}
    rows = [by_file.pop(case.path, None) for case in cases]
    # A folder's own name counts too, since either side may be one subfolder of the other.
    spare = {f"{scored.name}/{row.path}": row for row in by_file.values()}
    names = [f"{dataset.folder.name}/{dataset.relative(case)}" for case in cases]
    spare_index, case_index = FileIndex(spare), FileIndex(names)
    for index, name in enumerate(names):
        if rows[index] is None and (found := spare_index.named(name)):
            is_mutual = len(found) == 1 and case_index.named(found[0]) == [name]
            if is_mutual or is_archive_id(image_key(cases[index].id)):
                rows[index] = spare[found[0]]
    return rows


def _seen(run: Run, dataset: Dataset, rows: list[Prediction | None]) -> list[str]:
    """A case is seen if any image of its lesion or its patient is, in whichever part."""
    index, members, pictures = SeenIndex(run.seen), groups(dataset), run.fingerprints()
    found: dict[int, set[str]] = defaultdict(set)
    for case, row, group in zip(dataset.cases, rows, members, strict=True):
        picture = pictures.get(row.path, "") if row else ""
        found[group] |= index.roles(case.id, case.lesion, case.patient, picture)
    return ["trained" if "trained" in found[g] else "tuned" if found[g] else "" for g in members]
