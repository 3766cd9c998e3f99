"""Scoring one file, in a process of its own, so that a file that crashes a decoder ends no run."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from dermacaps.assessment import Assessment
from dermacaps.batch.run import CRASHED, DICOM, MASK_ENDING, MASKS, OK, Result, RunError
from dermacaps.datasets.files import check_file
from dermacaps.dicom import writer
from dermacaps.errors import ErrorCode, ImageError
from dermacaps.formats.signatures import identify
from dermacaps.lesion.context import Context
from dermacaps.pipeline import Pipeline
from dermacaps.runtime.child import Crash, Loader
from dermacaps.runtime.processes import Processes


class Task(NamedTuple):
    path: str  # within the folder
    stamp: str
    mask: str  # the name to give its mask
    context: Context


Scored: TypeAlias = tuple[Result, dict[str, bytes]]
"""A result, and its files by their paths within the run."""


@dataclass(frozen=True)
class Job:
    """What every worker is told."""

    folder: Path
    loader: Loader
    force: bool
    mm_per_pixel: float | None = None
    dicom: bool = False


def _score_file(job: Job, task: Task, pipeline: Pipeline) -> Scored:
    if not job.folder.is_dir():
        raise RunError(f"A worker cannot find {job.folder}. Mount it on every node.")
    path = job.folder / task.path
    try:
        check_file(path)
        # Forced, so that a refused image gets its mask too.
        age, site = task.context.age, task.context.site
        assessment = pipeline.predict(
            path, force=True, age=age, site=site, mm_per_pixel=job.mm_per_pixel
        )
        is_answered = job.force or assessment.risk is not None
        objects = _dicom_objects(path, task, assessment) if job.dicom and is_answered else {}
    except ImageError as error:
        return Result(task.path, task.stamp, str(error.code), error.message), {}
    except OSError as error:
        return Result(task.path, task.stamp, ErrorCode.UNREADABLE_IMAGE, str(error)), {}
    png = assessment.mask_png()
    result = Result(
        task.path,
        task.stamp,
        OK,
        sha256=assessment.image_sha256,
        mask=task.mask,
        mask_bytes=len(png),
        fingerprint=assessment.fingerprint,
    )
    if not is_answered:
        refusal = assessment.warnings[0]
        return replace(result, status=str(refusal.code), message=refusal.message), {task.mask: png}
    answered = replace(
        result,
        malignancy_probability=assessment.malignancy_probability,
        risk=assessment.risk,
        diagnoses=assessment.diagnoses,
        logits=assessment.logits,
        warnings=[warning.code for warning in assessment.warnings],
        descriptors={name: float(value) for name, value in asdict(assessment.descriptors).items()},
        most_serious=assessment.most_serious,
        size=asdict(assessment.size) if assessment.size else {},
        other_lesions=len(assessment.other_lesions),
        **(asdict(assessment.context) if assessment.context else {}),
    )
    return answered, {task.mask: png} | objects


def _dicom_objects(path: Path, task: Task, assessment: Assessment) -> dict[str, bytes]:
    """None for an image in another format. They are named as its mask is."""
    if identify(file := path.read_bytes()) != "DICOM":
        return {}
    name = task.mask.removeprefix(MASKS).removesuffix(MASK_ENDING)
    return {f"{DICOM}{name}_{kind}.dcm": data for kind, data in writer()(file, assessment).items()}


def score_in(processes: Processes, job: Job, task: Task) -> Scored:
    """One file's result from the first idle worker, also if it crashes that worker."""
    try:
        return processes.run(partial(_score_file, job, task))
    except Crash as crash:
        message = f"This file stopped its worker. It may be damaged, or need more memory: {crash}"
        return Result(task.path, task.stamp, CRASHED, message), {}
