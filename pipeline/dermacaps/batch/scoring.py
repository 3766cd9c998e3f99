"""A folder of images to a run, from the start or from wherever an earlier attempt stopped."""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dermacaps.batch.cluster import RayPool
from dermacaps.batch.export import (
    SUBMISSIONS,
    check_submission,
    submission_file,
    write_predictions,
    write_submission,
)
from dermacaps.batch.journal import JOURNAL, Journal
from dermacaps.batch.lesions import LESIONS, context_of, read_metadata, write_lesions
from dermacaps.batch.local import LocalPool
from dermacaps.batch.run import (
    DICOM,
    MASKS,
    PARTIAL,
    RESULTS,
    Options,
    Result,
    RunError,
    RunRecord,
    outcome,
    replacing,
)
from dermacaps.batch.worker import Job
from dermacaps.bundle import SEEN, Bundle
from dermacaps.datasets.files import RUN_RECORD, Kind, stem, walk
from dermacaps.datasets.seen import SeenIndex
from dermacaps.dicom import writer
from dermacaps.lesion.rating import Rater
from dermacaps.pipeline import load_pipeline
from dermacaps.runtime.child import Loader


def score_folder(
    folder: Path,
    out: Path,
    *,
    bundle: Path | None = None,
    classifier: str | None = None,
    device: str = "auto",
    force: bool = False,
    guided: bool = True,
    metadata: Path | None = None,
    mm_per_pixel: float | None = None,
    dicom: bool = False,
    prune: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    submissions: Iterable[int] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
    load: Callable[..., Any] = load_pipeline,
) -> RunRecord:
    """Score every image under `folder` that has no result in `out` yet.

    Workers are spawned, so a script that calls this needs an `if __name__ == "__main__"` guard.
    Each gets its pipeline from `load`, which is called as `load_pipeline` is. The results of
    files that are gone stay in the run, unless `prune` deletes them. `metadata` is a table of
    ages, sites and lesion ids. With `dicom`, each DICOM image gets a Segmentation and a report.
    """
    folder = folder.resolve()
    if not any(kind is Kind.IMAGE for _, kind in walk(folder)):
        raise RunError(f"There are no images in {folder}. Unpack any archives first.")
    _earlier_run(out)  # refuses a wrong folder before any model is loaded
    opened = Bundle.open(bundle)
    manifest = opened.manifest
    name = classifier or manifest.default_classifier
    if name not in manifest.classifiers:
        raise RunError(f"Unknown classifier '{name}'. Choose {', '.join(manifest.classifiers)}.")
    # A submission that is already there is written again, so that it is never out of date.
    years = sorted({*submissions, *(y for y in SUBMISSIONS if submission_file(out, y).exists())})
    for year in years:
        check_submission(year, manifest.labels)

    model = opened.info(name, guided)
    loader = Loader(partial(load, bundle and bundle.resolve(), name, guided), model.version, device)
    job, cases = Job(folder, loader, force, mm_per_pixel, dicom), {}
    if metadata:
        cases = read_metadata(
            metadata, folder, [p for p, kind in walk(folder) if kind is Kind.IMAGE]
        )
    if dicom:
        writer()  # says now if the extra is missing
    pool = LocalPool(job, workers, opened, name) if ray is None else RayPool(job, workers, ray)
    with closing(pool), ThreadPoolExecutor(1) as meanwhile:
        index = meanwhile.submit(lambda: SeenIndex(opened.seen))  # while the workers load
        record = RunRecord(
            release=version("dermacaps"),
            folder=str(folder),
            model=model,
            labels=manifest.labels,
            malignant=manifest.malignant,
            options=Options(
                device=pool.device,
                force=force,
                guided=guided,
                mm_per_pixel=mm_per_pixel,
                dicom=dicom,
            ),
            submissions=years,
        )
        out.mkdir(parents=True, exist_ok=True)
        try:
            with closing(Journal(out, lambda path: context_of(cases.get(path)))) as journal:
                others = _plan(journal, out, record, prune)
                total, due = journal.counts()
                progress(total - due, total)
                for done, scored in enumerate(pool.score(journal.due()), total - due + 1):
                    journal.add(*scored)
                    progress(done, total)
                if any(case.lesion for case in cases.values()):
                    write_lesions(out, journal.results(), cases, Rater(manifest, model))
                else:  # that of an earlier command would be out of date
                    (out / LESIONS).unlink(missing_ok=True)
                unknown = sum(bool(c.site) and not context_of(c).site for c in cases.values())
                more = {"other_files": others} | ({"unknown_sites": unknown} if unknown else {})
                return _finish(journal, out, record, opened, index.result(), more)
        except (sqlite3.Error, OSError) as error:
            raise RunError(_explain(error, out)) from error


def _earlier_run(out: Path) -> RunRecord | None:
    names = {path.name for path in out.iterdir()} if out.exists() else set()
    if RUN_RECORD in names:
        return RunRecord.read(out)
    if any(not name.startswith((JOURNAL, RUN_RECORD + PARTIAL, ".DS_Store")) for name in names):
        raise RunError(f"{out} is neither empty nor a run. Give --out a new folder.")
    return None


def _plan(journal: Journal, out: Path, record: RunRecord, prune: bool) -> int:
    """List the images and open the run. Returns how many files are not images."""
    kinds: Counter[Kind] = Counter()

    def images() -> Iterator[str]:
        for path, kind in walk(Path(record.folder)):
            kinds[kind] += 1
            if kind is Kind.IMAGE:
                yield path

    earlier = _earlier_run(out)  # again, now that no other command can be writing it
    if earlier is None:
        record.write(out)  # before the walk, which must know a run that lies inside the folder
    journal.plan(Path(record.folder), images(), prune)
    if objection := _objection(journal, earlier, record):
        if earlier is None or earlier.complete:
            journal.delete()
        raise RunError(f"{out} {objection}")
    record.write(out)
    for name in (MASKS, DICOM) if record.options.dicom else (MASKS,):
        (out / name).mkdir(exist_ok=True)
    return kinds.total() - kinds[Kind.IMAGE]


def _objection(journal: Journal, earlier: RunRecord | None, record: RunRecord) -> str | None:
    """Why going on would mix results that do not belong together, or lose some."""
    if earlier and not journal.is_empty() and journal.loses_context():
        return "was scored with --metadata. Give that table again, or give --out a new folder."
    if record.submissions and (shared := journal.shared_id()):
        return (
            f"cannot hold a submission, because several files have the id '{shared}'. "
            "Score only the folder of test images."
        )
    if earlier is None or journal.is_empty():
        return None
    if earlier.model != record.model:
        return (
            f"holds results of the model {earlier.model.name} {earlier.model.version}, and "
            f"this is {record.model.name} {record.model.version}. Give --out a new folder."
        )
    for option, value in earlier.options:
        if value != getattr(record.options, option):
            return (
                f"was scored with {option}={value}. Use the same options, "
                "or give --out a new folder."
            )
    moved = not Path(earlier.folder).exists()
    if (earlier.folder != record.folder and not moved) or journal.is_of_other_files():
        return (
            f"holds results for other images, from {earlier.folder}, which would be lost. "
            "Give --out a new folder."
        )
    return None


def _finish(
    journal: Journal,
    out: Path,
    record: RunRecord,
    bundle: Bundle,
    index: SeenIndex,
    more: dict[str, int],
) -> RunRecord:
    def is_seen(result: Result) -> bool:
        return bool(index.roles(stem(result.path), fingerprint=result.fingerprint))

    counts = dict.fromkeys(("images", "ok", "refused", "failed", "seen"), 0)
    statuses: Counter[str] = Counter()
    with replacing(out / RESULTS) as file:
        for result in journal.results():
            print(json.dumps(vars(result)), file=file)
            statuses[result.status] += 1
            counts["images"] += 1
            counts[outcome(result.status)] += 1
            counts["seen"] += is_seen(result)
    write_predictions(out, journal.results(), record.labels, is_seen)
    for year in record.submissions:
        write_submission(out, journal.results(), year)
    with replacing(out / SEEN) as file:
        file.write((bundle.folder / SEEN).read_text(encoding="utf-8"))
    journal.remove_stale_masks()
    record.complete = True
    record.counts = counts | more | {"gone": journal.gone()}
    record.statuses = dict(sorted(statuses.items()))
    record.write(out)
    journal.delete()
    return record


def _explain(error: Exception, out: Path) -> str:
    code = getattr(error, "sqlite_errorcode", None)
    if code == sqlite3.SQLITE_BUSY:
        return f"Another `dermacaps score` is writing to {out}. Wait for it to end."
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return f"{out / JOURNAL} is damaged. Delete it and repeat the command."
    return (
        f"The run in {out} has stopped: {error}. Check the free space and the permissions; "
        "the same command then resumes."
    )
