"""A folder of images, with whatever tables and masks lie in it, to a `Dataset`."""

import filecmp
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dermacaps.datasets.cases import Case, Dataset, Fault, Problem, Split
from dermacaps.datasets.files import Kind, fold, image_key, is_archive_id, mask_key, stem, walk
from dermacaps.datasets.labels import FULL_NAMES, parse, reconcile, words
from dermacaps.datasets.names import FileIndex
from dermacaps.datasets.sheets import UnusableTable, column_name, is_missing, number
from dermacaps.datasets.tables import SPLITS, Row, read_table
from dermacaps.datasets.terms import Terms, read_terms
from dermacaps.errors import DatasetError

_NOT_DERMOSCOPY = re.compile(r"clinical|close|overview|macro|photo|tbp|rcm|confocal|histo")
_NOT_A_CLASS = re.compile(r"\b(images?|imgs?|input|data|part|jpe?g|dicom)\b")


def read_dataset(
    path: Path,
    elsewhere: tuple[Path, list[str]] | None = None,
    labels: Path | None = None,
    columns: Sequence[str] = (),
    opinions: Sequence[str] = (),
) -> Dataset:
    """Read a folder, or one table and the folder that it lies in. No image is decoded.

    `elsewhere` is a folder and its images' relative paths, for tables or masks that come without
    images of their own, as ISIC's ground truth does. `labels` is a table of a site's own terms.
    The `columns` and `opinions` that are named are kept, and `opinions` are never read as labels.
    """
    path = Path(path).resolve()
    folder = path.parent if path.is_file() else path
    files: dict[Kind, list[str]] = defaultdict(list)
    if path == folder or elsewhere is None or elsewhere[0].is_relative_to(folder):
        for relative, kind in walk(folder):
            files[kind].append(relative)
    home, images = elsewhere if elsewhere and not files[Kind.IMAGE] else (folder, files[Kind.IMAGE])
    if not images:
        raise DatasetError(f"There are no images in {folder}. Unpack them beside the tables.")
    tables = files[Kind.TABLE]
    if path != folder:
        tables = sorted(name for name in {path.name, "split.csv"} if (folder / name).is_file())

    reader = _Reader(folder, home, images, read_terms(labels), (*columns, *opinions), opinions)
    used = [folder / table for table in tables if reader.add_table(table)]
    for mask in files[Kind.MASK]:
        reader.add_mask(mask)
    if not (cases := reader.cases()):
        raise DatasetError(f"By its `image_type`, no image in {folder} is dermoscopy.")
    kept = {name: cells for name in (*columns, *opinions) if (cells := reader.column(name))}
    return Dataset(
        name=folder.name,
        folder=home,
        cases=cases,
        tables=tuple(used),
        pairs=tuple(reader.pairs),
        fixed_split=reader.fixed_split,
        problems=tuple(reader.problems),
        terms=tuple(sorted(reader.terms.items())),
        not_dermoscopy=tuple(reader.not_dermoscopy),
        columns=kept,
    )


class _Reader:
    """Gathers what each table and mask says of each image, which is known by its relative path."""

    def __init__(
        self,
        folder: Path,
        home: Path,
        images: list[str],
        own: Terms,
        wanted: Sequence[str],
        opinions: Sequence[str],
    ) -> None:
        self.own = own
        self.wanted, self.opinions = set(map(column_name, wanted)), set(map(column_name, opinions))
        self.not_dermoscopy: list[Case] = []
        self.terms: dict[str, str] = {}
        self.lesion_rows: dict[str, list[tuple[str, Row]]] = defaultdict(list)
        self.folder = folder  # of the tables and masks
        self.home = home  # of the images
        self.images = images
        self.index = FileIndex(images)
        self.rows: dict[str, list[tuple[str, Row]]] = defaultdict(list)
        self.masks: dict[str, list[str]] = defaultdict(list)
        self.pairs: list[tuple[Path, Path]] = []
        self.problems: list[Problem] = []
        self.missing: set[str] = set()
        self.fixed_split = False
        self.has_labels = False

    def add_table(self, table: str) -> bool:
        try:
            rows, problems = read_table(
                self.folder / table, self.index.named, self.own, self.wanted, self.opinions
            )
        except UnusableTable as reason:
            self.problems.append(Problem(Fault.TABLE, f"{table}: {reason}"))
            return False
        self.problems += problems
        self.has_labels |= any(any(row.claims) for row in rows)
        for row in rows:
            self.terms |= row.terms
            if not row.image:
                self.lesion_rows[fold(str(row.fields.get("lesion")))].append((table, row))
                continue
            found = self.index.named(row.image, near=table)
            if len(found) > 1 and "patient" in row.fields:  # in a folder for each patient, perhaps
                found = (
                    self.index.named(f"{row.fields['patient']}/{row.image}", near=table) or found
                )
            if not found:
                if row.image not in self.missing:  # once, however many tables list it
                    self.missing.add(row.image)
                    detail = f"{table}, line {row.line}: {row.image}"
                    self.problems.append(Problem(Fault.MISSING, detail))
            elif "pair" in row.fields:
                others = self.index.named(str(row.fields["pair"]), near=table)
                self.pairs += [(self.home / found[0], self.home / other) for other in others]
            elif self._are_one_image(found, f"{table}, line {row.line}"):
                self.fixed_split |= "split" in row.fields
                for image in found:
                    self.rows[image].append((table, row))
        return True

    def add_mask(self, mask: str) -> None:
        found = self.index.named(mask_key(mask), near=mask)
        if self._are_one_image(found, mask):
            for image in found:
                self.masks[image].append(mask)

    def _are_one_image(self, found: list[str], named_by: str) -> bool:
        """Downloads often hold an image twice. Different images with one name are ambiguous."""
        if len(found) < 2 or is_archive_id(image_key(stem(found[0]))):
            return True
        first = self.home / found[0]
        if all(filecmp.cmp(first, self.home / other, shallow=False) for other in found[1:]):
            return True
        detail = f"{named_by} fits {found[0]} and {found[1]}. Give the image's folder too."
        self.problems.append(Problem(Fault.AMBIGUOUS, detail))
        return False

    def cases(self) -> tuple[Case, ...]:
        parents = {image.rpartition("/")[0] for image in self.images}
        classes = {} if self.has_labels else _class_folders(parents, self.own)
        parts = {} if self.fixed_split else _split_folders(parents)
        cases = []
        for image in self.images:
            parent, fields = image.rpartition("/")[0], self._fields(image)
            if of_lesion := self.lesion_rows.get(fold(fields.get("lesion", ""))):
                self.rows[image] += of_lesion
                fields = self._fields(image)
            kind = fields.pop("image_type", "")
            if _NOT_DERMOSCOPY.search(kind) and "derm" not in kind:
                self.problems.append(Problem(Fault.NOT_DERMOSCOPY, f"{image}: {kind}"))
                self.not_dermoscopy.append(Case(stem(image), self.home / image, **fields))
                continue
            label, fields = (
                self._label(image, classes.get(parent)),
                {"split": parts.get(parent), **fields},
            )
            cases.append(Case(stem(image), self.home / image, label, self._mask(image), **fields))
        unread = Counter(case.label for case in cases if case.label not in (None, *FULL_NAMES))
        self.problems += [
            Problem(Fault.TERM, f"'{term}' ({count:,}). Give its label in a file for --labels.")
            for term, count in unread.most_common()
        ]
        return _with_distinct_lesions(cases)

    def column(self, name: str) -> dict[Path, str]:
        """Each image's cell in a wanted column. One that has two different ones gets neither."""
        key, found = column_name(name), {}
        for image, rows in self.rows.items():
            if cells := [row.cells[key] for _, row in rows if key in row.cells]:
                given = {
                    fold(cell) if number(cell) is None else number(cell): cell
                    for cell in cells
                    if not is_missing(cell)
                }
                if len(given) > 1:
                    self._conflict(image, f"has the {name} {' and '.join(given.values())}")
                found[self.home / image] = given.popitem()[1] if len(given) == 1 else ""
        return found

    def _label(self, image: str, folder_label: str | None) -> str | None:
        claims = [claim for _, row in self.rows[image] for claim in row.claims]
        try:
            label = reconcile(claims or [folder_label])
        except ValueError as labels:
            self._conflict(image, f"is labelled {labels}")
            return None
        if label is None:
            self.problems.append(Problem(Fault.UNLABELLED, image))
        return label

    def _fields(self, image: str) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for _, row in self.rows[image]:
            for field, value in row.fields.items():
                first = fields.setdefault(field, value)
                if first != value and field in ("lesion", "patient", "split"):
                    self._conflict(image, f"has the {field} {first} and {value}")
        return fields

    def _conflict(self, image: str, what: str) -> None:
        lines = "; ".join(f"{table}, line {row.line}" for table, row in self.rows[image])
        self.problems.append(Problem(Fault.CONFLICT, f"{image} {what} ({lines})"))

    def _mask(self, image: str) -> Path | None:
        masks = self.masks[image]
        if len(masks) > 1 and not is_archive_id(image_key(stem(image))):
            detail = f"{image} has the masks {masks[0]} and {masks[1]}. Keep one."
            self.problems.append(Problem(Fault.AMBIGUOUS, detail))
            return None
        return self.folder / masks[0] if masks else None


def _with_distinct_lesions(cases: list[Case]) -> tuple[Case, ...]:
    """Clinics often count each patient's lesions from 1. Such ids get the patient's before them."""
    patients = defaultdict(set)
    for case in cases:
        if case.patient and case.lesion and len(case.lesion) <= 3:
            patients[case.lesion].add(case.patient)
    if all(len(found) == 1 for found in patients.values()):
        return tuple(cases)
    return tuple(
        replace(case, lesion=f"{case.patient}/{case.lesion}")
        if case.patient and case.lesion in patients
        else case
        for case in cases
    )


def _class_folders(parents: set[str], own: Terms) -> dict[str, str | None]:
    """The label that each folder gives its images, by its own name and never by one above it.

    A name such as `images` or `train` is no class, and so stands for the folder that holds it.
    """
    classes = {}
    for parent in parents:
        names = [name for name in parent.split("/") if _may_be_a_class(words(name))]
        classes[parent] = (own.get(words(names[-1])) or parse(names[-1])) if names else None
    found = set(classes.values()) - {None}
    return classes if len(found) > 1 or found <= FULL_NAMES.keys() else {}


def _may_be_a_class(name: str) -> bool:
    return name not in SPLITS and not _NOT_A_CLASS.search(name)


def _split_folders(parents: set[str]) -> dict[str, Split]:
    """Parts from names such as `test` and `ISIC-2017_Training_Data`."""
    return {
        parent: SPLITS[word]
        for parent in parents
        for word in words(parent).split()
        if word in SPLITS and word != "dev"
    }
