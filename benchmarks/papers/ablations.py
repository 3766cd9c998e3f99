"""What each stage gives the classifier: every variant changes one thing, but for the last."""

from functools import partial
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from benchmarks.papers.frozen import EPOCHS, EQUAL, IMAGES, RECIPE, Study
from dermacaps.geometry import masks
from dermacaps.geometry.arrays import Image
from dermacaps.stages import crop
from dermacaps_models.recipes import load

SETTINGS = RECIPE.preprocessing
PAPER_SIZE = 299
PAPER = """
[classifier]
head.windows = [[3, 2], [3, 1]]
schedule = { optimizer = "sgd", learning_rate = 0.01, weight_decay = 0.0 }
"""


def main(
    dataset: Path,
    work: Annotated[Path, typer.Argument(help="For caches and checkpoints.")],
    images: int = IMAGES,
    epochs: float = EPOCHS,
    seeds: int = 1,
) -> None:
    study, head = Study.of(dataset, work, images, epochs), load("head", EQUAL).classifier

    def cached(view, *arguments, per_image=False):
        name = "-".join([view.__name__, *map(str, arguments)])
        return study.features(name, partial(view, study, *arguments), per_image)

    crop = study.features("crop", study.served)
    paper = load("head", EQUAL, PAPER).classifier
    variants = {
        "crop, hair removal and CBAM": (head, [crop], {}),
        "with augmentation": (head, [crop, cached(augmented, 1), cached(augmented, 2)], {}),
        "the crop's skin blanked": (head, [cached(blanked)], {}),
        "no mask: the whole frame": (head, [cached(whole)], {}),
        "no hair removal": (head, [cached(hairy)], {}),
        "no CBAM": (head, [crop], {"cbam": False}),
        "the paper as written": (paper, [cached(as_written, per_image=True)], {"binary": True}),
    }
    logits = {
        name: [study.trained(recipe, views, seed, **options)[1] for seed in range(seeds)]
        for name, (recipe, views, options) in variants.items()
    }
    study.report("variant", logits, {})


def augmented(study: Study, view: int, row: int) -> Image:
    crops = study.lesions.augmented(RECIPE.classifier, SETTINGS.crop_size)
    return crops(np.array([row]), np.random.default_rng([view, row]))[0]


def blanked(study: Study, row: int) -> Image:
    lesion = study.located(row)
    return _cropped(_blank(lesion.inpainted, lesion.contour), lesion.contour)


def whole(study: Study, row: int) -> Image:
    side = (SETTINGS.crop_size,) * 2
    return cv2.resize(study.located(row).inpainted, side, interpolation=cv2.INTER_AREA)


def hairy(study: Study, row: int) -> Image:
    lesion = study.located(row)
    return _cropped(lesion.view.normalized, lesion.contour)


def as_written(study: Study, row: int) -> Image:
    """The whole frame at 299 px, blanked outside the unguided snake."""
    lesion = study.located(row, guided=False)
    return cv2.resize(_blank(lesion.inpainted, lesion.contour), (PAPER_SIZE,) * 2)


def _blank(image: Image, contour: np.ndarray) -> Image:
    return image & masks.fill(contour, *image.shape[:2])[..., None]


def _cropped(image: Image, contour: np.ndarray) -> Image:
    return crop.warp(image, crop.window(contour, SETTINGS), (SETTINGS.crop_size,) * 2)


if __name__ == "__main__":
    typer.run(main)
