"""The trunk of Sabour's CapsNet, which DC-CapsNet, FSc-CapsNet and WTCaps keep: one convolution."""

from torch import nn


class Trunk(nn.Sequential):
    def __init__(self, colours: int, *, width: int, kernel: int) -> None:
        super().__init__(nn.Conv2d(colours, width, kernel), nn.ReLU())
