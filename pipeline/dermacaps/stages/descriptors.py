"""The lesion's shape, texture and colour."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Descriptors:
    asymmetry: float  # 0 to 1: the share of the lesion that its mirror images do not cover
    convexity: float  # 0 to 1: area over the convex hull's
    circularity: float  # 0 to 1: 4π area / perimeter²
    irregularity_index: float  # 1 / circularity; the paper calls a border irregular above 1.8
    texture_contrast: float  # of the grey-level co-occurrence matrix
    texture_homogeneity: float
    texture_entropy: float  # bits
    hue_mean: float  # degrees
    hue_deviation: float
    saturation_mean: float  # 0 to 1
    saturation_deviation: float
    value_mean: float  # 0 to 1
    value_deviation: float
