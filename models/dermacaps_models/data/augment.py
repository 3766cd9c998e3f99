"""A recipe's `augment` table as an albumentations pipeline."""

import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from dermacaps.errors import RecipeError
from dermacaps.geometry.arrays import Image, Mask
from dermacaps.synthetic import artefacts
from dermacaps_models.recipe import Augmentations

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks PyPI for a newer release
import albumentations

Compose: TypeAlias = albumentations.Compose
Drawing = Callable[[Image, np.random.Generator], Image]

DRAWN: dict[str, Drawing] = {
    "Hair": artefacts.hair,
    "Ink": artefacts.ink,
    "Ruler": artefacts.ruler,
    "Sticker": artefacts.sticker,
    "RoundField": artefacts.round_field,
    "LightField": artefacts.light_field,
    "Vignette": artefacts.vignette,
}


class Drawn(albumentations.ImageOnlyTransform):
    def __init__(self, draw: Drawing, p: float) -> None:
        super().__init__(p=p)
        self.draw = draw

    def apply(self, img: Image, **_: Any) -> Image:
        """The image with this transform drawn on it."""
        return self.draw(img, self.random_generator)


class Structureless(albumentations.ImageOnlyTransform):
    """Without it, the guide learns from drawn ink and stickers that nothing flat is a lesion."""

    def get_params_dependent_on_data(self, params: Any, data: Any) -> dict[str, Any]:
        """Pass the lesion's mask on to `apply`."""
        return {"lesion": data["mask"]}

    def apply(self, img: Image, lesion: Mask, **_: Any) -> Image:
        """The image with this transform drawn on it."""
        return artefacts.structureless(img, lesion, self.random_generator)


def compose(table: Augmentations) -> Compose:
    """A recipe's transforms in order. Raises `RecipeError` for one that cannot be built."""
    transforms = []
    for name, arguments in table.items():
        try:
            if name in DRAWN:
                transforms.append(Drawn(DRAWN[name], **arguments))
            elif name == "Structureless":
                transforms.append(Structureless(**arguments))
            else:  # unless strict, albumentations only warns of a misspelt argument
                transforms.append(getattr(albumentations, name)(**arguments, strict=True))
        except (AttributeError, TypeError, ValueError) as error:
            raise RecipeError(f"The augmentation {name} cannot be built: {error}") from error
    return Compose(transforms)
