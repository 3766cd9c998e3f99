"""The guide: a small encoder under a feature pyramid (Lin et al., 2017).

LA-CapsNet does not say where its snake starts. This network gives the start.
"""

from typing import Any

import timm
import torch.nn.functional as F
from timm.layers import ConvNormAct
from torch import Tensor, nn

from dermacaps_models.networks.standardize import Standardize


class Guide(nn.Module):
    def __init__(self, encoder: str, levels: int, channels: int, pretrained: bool) -> None:
        super().__init__()
        self.standardize = Standardize(per_image=True)
        trunk: Any = timm.create_model(
            encoder,
            pretrained=pretrained,
            features_only=True,
            feature_cls="getter",  # drops the layers past the last level
            out_indices=tuple(range(1, levels + 1)),
        )
        self.backbone = trunk
        widths = self.backbone.feature_info.channels()[::-1]  # coarsest first, down to stride 4
        self.lateral = nn.ModuleList(ConvNormAct(w, channels, 1, apply_act=False) for w in widths)
        self.merge = nn.ModuleList(ConvNormAct(channels, channels, 3) for _ in widths)
        self.logits = nn.Sequential(nn.Conv2d(channels, 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, images: Tensor) -> Tensor:
        """(batch, size, size, 3) images to (batch, 1, size / 2, size / 2) log-odds."""
        maps = self.backbone(self.standardize(images))[::-1]
        merged = None
        for features, lateral, merge in zip(maps, self.lateral, self.merge, strict=True):
            level = lateral(features)
            if merged is not None:
                level = level + F.interpolate(merged, scale_factor=2.0, mode="nearest")
            merged = merge(level)
        return self.logits(merged)
