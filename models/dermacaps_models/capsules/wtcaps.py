"""WTCaps: spatial attention on the primary capsules, shared transforms, and top-K routing.

Pruned connections are masked and not skipped, as dense products are the quicker at this size.

Mu and Li, "Lightweight capsule network based on weight sharing and top-K routing", Open Journal of
Applied Sciences 16(4) (2026).
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from dermacaps_models.capsules.routing import route, top_parents
from dermacaps_models.capsules.vectors import Primary, VectorHead
from dermacaps_models.capsules.votes import SharedVotes, even_gain

_PACE = 10.0  # a factor is 1 + this × its parameter, or Adam's steps would hardly move it


class SpatialAttention(nn.Module):
    """Weighs each place by the mean and the maximum of the channels around it."""

    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.weigh = nn.Conv2d(2, 1, kernel, padding=kernel // 2)

    def forward(self, maps: Tensor) -> Tensor:
        """(batch, channels, h, w) maps, weighted place by place."""
        return maps * self.weigh(torch.stack([maps.mean(1), maps.amax(1)], 1)).sigmoid()


class Head(VectorHead):
    def __init__(
        self,
        channels: int,
        grid: int,
        classes: int,
        *,
        primary: dict[str, Any],
        dimension: int,
        iterations: int,
        top: int,
        attention: int | None = None,
        weighted: bool = False,
    ) -> None:
        """`top` is the paper's K, and `attention` the side of the attention's kernel.

        `weighted` learns the paper's independent factor for each child and parent. Without it, a
        class cannot tell where a vote came from.
        """
        super().__init__()
        gate = SpatialAttention(attention) if attention else None
        self.primary = Primary(channels, grid, gate, **primary)
        self.dimension, self.iterations, self.top = dimension, iterations, min(top, classes)
        # The capsules of one type vote alike, so they add up in step and not as random ones do.
        places = self.primary.count // self.primary.types
        gain = even_gain(self.primary.count, classes) / places**0.5
        self.factors = (
            nn.Parameter(torch.zeros(classes, self.primary.count, 1)) if weighted else None
        )
        self.votes = SharedVotes(self.primary.dimension, classes, dimension, gain)

    def combine(self, poses: Tensor) -> Tensor:
        """Shared votes and top-K routing: (batch, class, dimension) capsules."""
        votes = self.votes(poses)  # (batch, parent, child, dimension)
        if self.factors is not None:
            votes = votes * (1 + _PACE * self.factors)
        return route(votes, self.iterations, partial(top_parents, self.top))
