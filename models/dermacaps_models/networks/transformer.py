"""A vision transformer as an extractor.

Oquab et al., "DINOv2: Learning robust visual features without supervision", TMLR (2024).
"""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn

from dermacaps.errors import RecipeError
from dermacaps_models.networks.standardize import Standardize

GRID = 4  # cells a side of the feature map


class Cells(nn.Module):
    """Sorts the patches by their cell and, in training, keeps a random share of each cell's.

    Time is proportional to the patches kept, and a network trained on half of them reads a whole
    image as well (Liu et al., "PatchDropout", WACV 2023). Patches are kept in pairs of neighbours,
    so that they can still be merged.
    """

    order: Tensor

    def __init__(self, side: int, prefix: int, drop: float) -> None:
        """There are `side` patches a side, after `prefix` tokens that always stay."""
        super().__init__()
        patches = torch.arange(side * side).view(GRID, side // GRID, GRID, side // GRID)
        order = patches.transpose(1, 2).reshape(GRID * GRID, -1) + prefix  # (cell, patch)
        pairs = order.unflatten(1, (-1, 1 if order.shape[1] % 2 else 2))  # (cell, pair, 2)
        self.register_buffer("order", pairs, persistent=False)
        self.prefix, self.kept = prefix, max(1, round(pairs.shape[1] * (1 - drop)))

    def forward(self, tokens: Tensor) -> Tensor:
        """(batch, token, width) tokens, with the patches now in the order of their cells."""
        if self.training:
            order = self.order.expand(len(tokens), -1, -1, -1)
            drawn = torch.rand(order.shape[:3], device=order.device).topk(self.kept).indices
            kept = order.take_along_dim(drawn[..., None], 2)
            patches = tokens.take_along_dim(kept.flatten(1)[..., None], 1)
        else:
            patches = tokens.index_select(1, self.order.flatten())
        return torch.cat([tokens[:, : self.prefix], patches], 1)


class Transformer(nn.Module):
    outputs = ("features",)

    def __init__(
        self,
        backbone: str,
        size: int,
        *,
        pretrained: bool,
        per_image: bool,
        drop_path: float,
        drop_patches: float,
        frozen: Sequence[str],
        merge_after: int | None = None,
    ) -> None:
        """`size` is in pixels: a multiple of four patches. `frozen` layers keep their weights.

        After `merge_after` blocks, each pair of neighbouring patches goes on as its mean, which
        halves the time of the other blocks. `size` must then be a multiple of eight patches.
        """
        super().__init__()
        self.standardize = Standardize(per_image)
        trunk: Any = timm.create_model(
            backbone, pretrained=pretrained, num_classes=0, img_size=size, drop_path_rate=drop_path
        )
        side = trunk.patch_embed.grid_size[0]
        if side % (GRID if merge_after is None else 2 * GRID):
            raise RecipeError(
                f"{size} pixels are {side} patches a side. `size` must give a multiple of {GRID}, "
                f"or of {2 * GRID} with `merge_after`."
            )
        trunk.patch_drop = Cells(side, trunk.num_prefix_tokens, drop_patches)
        for block in trunk.blocks:  # on a CPU, the fused kernel trains a third more slowly
            block.attn.fused_attn = torch.cuda.is_available()
        self.backbone, self.merge_after = trunk, merge_after
        for name, parameter in trunk.named_parameters():
            if any(f"{name}.".startswith(f"{layer}.") for layer in frozen):
                parameter.requires_grad_(False)

    def forward(self, images: Tensor) -> tuple[Tensor]:
        """(batch, size, size, 3) images to a (batch, 2 × width, 4, 4) feature map.

        Each cell has the class token beside the mean of its own patches.
        """
        trunk, prefix = self.backbone, self.backbone.num_prefix_tokens
        tokens = trunk.patch_drop(trunk._pos_embed(trunk.patch_embed(self.standardize(images))))
        tokens = trunk.norm_pre(tokens)
        for done, block in enumerate(trunk.blocks):
            if done == self.merge_after:
                merged = tokens[:, prefix:].unflatten(1, (-1, 2)).mean(2)
                tokens = torch.cat([tokens[:, :prefix], merged], 1)
            tokens = block(tokens)
        tokens = trunk.norm(tokens)
        patches = tokens[:, prefix:]
        cells = patches.unflatten(1, (GRID * GRID, -1)).mean(2)  # (batch, cell, width)
        features = torch.cat([tokens[:, :1].expand_as(cells), cells], 2)
        return (features.transpose(1, 2).unflatten(2, (GRID, GRID)),)
