"""The scene network, which describes a whole frame to the scope stage."""

from typing import Any, Self

import timm
import torch
from torch import Tensor, nn

from dermacaps_models.networks.standardize import Standardize


class Scene(nn.Module):
    def __init__(self, backbone: str, pretrained: bool) -> None:
        super().__init__()
        self.standardize = Standardize(per_image=False)
        trunk: Any = timm.create_model(backbone, pretrained=pretrained, features_only=True)
        self.backbone, self.width = trunk, sum(trunk.feature_info.channels())

    def train(self, mode: bool = True) -> Self:
        """Its batch norms keep their pretrained statistics, as it is trained only briefly."""
        return super().train(False)

    def forward(self, frames: Tensor) -> Tensor:
        """(batch, size, size, 3) frames to (batch, width): the mean of each stage's channels."""
        return torch.cat([each.mean((2, 3)) for each in self.backbone(self.standardize(frames))], 1)
