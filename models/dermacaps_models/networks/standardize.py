"""The first layer of every network: 8-bit images to a mean near 0 and a variance near 1."""

import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

_LEAST_VARIANCE = 16.0  # grey levels squared; keeps a flat image's noise from becoming structure


class Standardize(nn.Module):
    """By each image's own statistics (LA-CapsNet, equations 1 and 2), or by ImageNet's."""

    mean: Tensor
    scale: Tensor

    def __init__(self, per_image: bool) -> None:
        super().__init__()
        self.per_image = per_image
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN), persistent=False)
        self.register_buffer(
            "scale", 1 / 255 / torch.tensor(IMAGENET_DEFAULT_STD), persistent=False
        )

    def forward(self, images: Tensor) -> Tensor:
        """(batch, height, width, 3) in 0 to 255, to (batch, 3, height, width)."""
        pixels = images.float()
        if self.per_image:
            pixels = pixels - pixels.mean((1, 2, 3), keepdim=True)
            variance = (pixels * pixels).mean((1, 2, 3), keepdim=True)
            pixels = pixels * torch.rsqrt(variance + _LEAST_VARIANCE)
        else:
            # By whole rows: ONNX Runtime is slow to broadcast along an axis of three.
            mean, scale = (values.repeat(pixels.shape[2]) for values in (self.mean, self.scale))
            pixels = ((pixels.flatten(2) - mean) * scale).unflatten(2, (-1, 3))
        return pixels.permute(0, 3, 1, 2)
