"""Training images, put through the stages that serve them."""

from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np

from dermacaps.bundle import Preprocessing, checksum
from dermacaps.datasets import read_mask
from dermacaps.errors import DatasetError, ImageError
from dermacaps.formats.decode import decode
from dermacaps.runtime.sessions import Graph
from dermacaps.stages import crop, framing
from dermacaps.stages.locate import locate
from dermacaps.stages.normalize import resize
from dermacaps_models.data.cache import build, column
from dermacaps_models.data.corpus import Corpus, digest
from dermacaps_models.machine import Machine
from dermacaps_models.recipe import GUIDE_SETTINGS

_BORDER = 3 / 14  # of the crop's side: enough to turn it by 45°


def normalized(corpus: Corpus, settings: Preprocessing, work: Path, machine: Machine) -> Path:
    """A cache of `image`, its true `mask` at the guide's size, and whether it was `readable`."""
    used = settings.model_dump(include={*GUIDE_SETTINGS, "jpeg_quality"})
    key = digest(corpus.fingerprint(), used, _code())
    make = partial(_normalize, corpus.cases, settings)
    return _reported(build(work / f"normalized-{key}", make, len(corpus), machine), corpus, machine)


def lesions(
    corpus: Corpus, settings: Preprocessing, network: Path, work: Path, machine: Machine
) -> Path:
    """A cache of each lesion's `patch`, its frame's `aspect`, and whether it was `readable`.

    A patch is the crop that is served, with a border around it in which to turn and shift it.
    """
    key = digest(corpus.fingerprint(), settings, checksum(network), _code())
    make = partial(_patch, corpus.cases, settings, network)
    return _reported(build(work / f"lesions-{key}", make, len(corpus), machine), corpus, machine)


def served_crop(lesions: Path, size: int, reduced: int, row: int) -> np.ndarray:
    """The middle of a patch, which is the pipeline's crop of `size` pixels, at `reduced` ones."""
    patch = column(lesions, "patch")[row]
    border = (len(patch) - size) // 2
    return resize(patch[border:-border, border:-border], (reduced, reduced))


def _reported(folder: Path, corpus: Corpus, machine: Machine) -> Path:
    for case in corpus.cases[~column(folder, "readable")]:
        machine.say(f"Left out, as it or its mask cannot be read: {case.path}")
    return folder


def _normalize(cases: np.ndarray, settings: Preprocessing, row: int) -> dict[str, np.ndarray]:
    case, size = cases[row], settings.working_size
    image = np.zeros((size, size, 3), np.uint8)
    mask: np.ndarray = np.zeros((settings.guide_size,) * 2, np.uint8)
    try:
        decoded = decode(case.path, framing.least_side(settings))
        whole = read_mask(case.mask, (decoded.width, decoded.height)) if case.mask else None
    except (ImageError, DatasetError):
        return {"image": image, "mask": mask, "readable": np.array(False)}
    (view,) = framing.views(decoded, settings)
    if whole is not None:
        scale = np.tile(np.divide(whole.shape[::-1], (decoded.width, decoded.height)), 2)
        left, top, right, bottom = np.rint(scale * view.frame).astype(int)
        mask = cv2.resize(whole[top:bottom, left:right], mask.shape, interpolation=cv2.INTER_AREA)
    return {"image": view.balance(view.image), "mask": mask, "readable": np.array(True)}


def _patch(
    cases: np.ndarray, settings: Preprocessing, network: Path, row: int
) -> dict[str, np.ndarray]:
    size = settings.crop_size
    border = round(size * _BORDER)
    try:
        lesion, *_ = locate(cases[row].path, settings, opened(network))
    except ImageError:
        blank = np.zeros((size + 2 * border,) * 2 + (3,), np.uint8)
        return {"patch": blank, "aspect": np.array(1.0), "readable": np.array(False)}
    corners = np.reshape(crop.window(lesion.contour, settings), (2, 2))
    step = (corners[1] - corners[0]) / size  # working pixels for one of the crop's
    room = np.array([corners[0], settings.working_size - corners[1]]) / step
    real = np.minimum(room, border).astype(int)  # beyond the frame, the border is a mirror image
    left, top, right, bottom = (corners + real * step * [[-1], [1]]).flat
    width, height = size + real.sum(0)
    patch = crop.cut(lesion, (left, top, right, bottom), (width, height), settings)
    return {
        "patch": np.pad(patch, [*(border - real).T[::-1], (0, 0)], "symmetric"),
        "aspect": np.array(lesion.decoded.width / lesion.decoded.height),
        "readable": np.array(True),
    }


def opened(graph: Path) -> Graph:
    """One session in each worker, for as long as the file stays the same."""
    return _session(graph, graph.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _session(graph: Path, _modified: int) -> Graph:
    return Graph(graph)


def _code() -> list[str]:
    """A cache is stale once the source of a stage that may have filled it has changed."""
    stages = ("surround", "framing", "normalize", "guide", "snake", "hair", "locate", "crop")
    modules = ["formats.decode", "geometry.pose", *(f"stages.{stage}" for stage in stages)]
    return [checksum(Path(str(import_module(f"dermacaps.{name}").__file__))) for name in modules]
