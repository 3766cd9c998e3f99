"""A larger network with a linear head, which the shipped one learns from and which never ships."""

from typing import Any

import timm
import torch
import torch.nn.functional as F
from timm.models import VisionTransformer
from torch import Tensor, nn

from dermacaps_models.networks.standardize import Standardize


class Teacher(nn.Module):
    def __init__(
        self, backbone: str, pretrained: bool, size: int, drop_path: float, classes: int
    ) -> None:
        super().__init__()
        self.size = size
        self.standardize = Standardize(per_image=False)
        sized: dict[str, Any] = {"img_size": size} if backbone.startswith("vit") else {}
        trunk: Any = timm.create_model(
            backbone, pretrained=pretrained, num_classes=0, drop_path_rate=drop_path, **sized
        )
        self.backbone = trunk
        self.width: int = self.backbone.num_features
        self.linear = nn.Linear(2 * self.width, classes)
        nn.init.zeros_(self.linear.weight)  # a random head's first gradients harm the backbone

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, classes) logits, and a (batch, width, h, w) feature map."""
        inputs = F.interpolate(self.standardize(images), self.size, mode="bilinear")
        features = self.backbone.forward_features(inputs)
        summary = self.backbone.forward_head(features, pre_logits=True)
        if isinstance(self.backbone, VisionTransformer):
            patches = features[:, self.backbone.num_prefix_tokens :].transpose(1, 2)
            features = patches.unflatten(2, self.backbone.patch_embed.grid_size)
        mean = F.layer_norm(features.mean((2, 3)), [self.width])
        return self.linear(torch.cat([summary, mean], 1)), features
