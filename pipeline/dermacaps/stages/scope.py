"""Whether an image is one that the model may judge, from what the other stages have computed.

A sign is a number that grows with doubt. A bundle's scope model has a limit for each.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from dermacaps.arrays import Contour, Image
from dermacaps.assessment import Caution, WarningCode
from dermacaps.bundle import Bundle, Risk
from dermacaps.errors import SCOPE_REFUSALS
from dermacaps.framing import View
from dermacaps.stages.guide import Region


@dataclass(frozen=True)
class Model:
    @classmethod
    def of(cls, bundle: Bundle) -> Self | None:
        return None


def observe(
    view: View, normalized: Image, region: Region, contour: Contour, features: np.ndarray
) -> tuple[np.ndarray, dict[str, float]]:
    return features.mean((1, 2)), {}


def judge(
    model: Model | None, embedding: np.ndarray, signs: dict[str, float], force: bool
) -> tuple[Caution, ...]:
    return ()


def rate(band: Risk, warnings: Collection[str]) -> Risk | None:
    """The band that is served: none for a refused image, and never `low` for a doubtful one."""
    if not SCOPE_REFUSALS.isdisjoint(warnings):
        return None
    doubtful = WarningCode.UNFAMILIAR in warnings or WarningCode.NO_CLEAR_LESION in warnings
    return Risk.INTERMEDIATE if doubtful and band is Risk.LOW else band
