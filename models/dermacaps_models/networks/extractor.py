"""The networks that turn a crop into a feature map."""

from typing import TypeAlias

from dermacaps_models.networks.resnet import ResNet
from dermacaps_models.networks.transformer import Transformer
from dermacaps_models.recipe import ExtractorRecipe

Extractor: TypeAlias = ResNet | Transformer
"""Its `outputs` name what it returns, and the first is the feature map."""


def build_extractor(recipe: ExtractorRecipe, size: int) -> Extractor:
    """The network that a recipe describes, for crops of `size` pixels."""
    shared = recipe.model_dump(include={"pretrained", "per_image", "drop_path", "frozen"})
    if "vit" in recipe.backbone.split("_"):
        own = recipe.model_dump(include={"drop_patches", "merge_after"})
        return Transformer(recipe.backbone, size, **own, **shared)
    return ResNet(recipe.backbone, **shared)
