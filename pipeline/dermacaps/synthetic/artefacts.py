"""What clinics leave in their pictures, drawn: for augmentation and for testing against it.

Each function returns a new image. Sizes follow the image's own, so any resolution will do.
"""

import cv2
import numpy as np

from dermacaps.geometry.arrays import Image, Mask

_FRACTION_BITS = 4  # OpenCV draws at fixed-point coordinates


def hair(image: Image, rng: np.random.Generator, count: int | None = None) -> Image:
    """Curved hairs of one colour, from black to light brown."""
    strands = []
    for _ in range(count or rng.integers(2, 25)):
        heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.7) * np.linspace(0, 1, 20)
        steps = np.c_[np.cos(heading), np.sin(heading)] * rng.uniform(0.015, 0.05)
        path = steps.cumsum(0)
        strands.append(path - path[10] + rng.uniform(0, 1, 2))
    colour = np.array([1.0, 0.75, 0.6]) * rng.uniform(15, 100)
    return _paint(image, strands, colour, rng.uniform(0.002, 0.006), rng.uniform(0.65, 0.95))


def ink(image: Image, rng: np.random.Generator) -> Image:
    """A surgical marker's dots or arcs, towards the edge of the frame."""
    first, radius = rng.uniform(0, 2 * np.pi), rng.uniform(0.36, 0.5)
    count, sweep = rng.integers(1, 6), rng.choice([0.05, 0.3, 0.9])
    strokes = []
    for k in range(count):
        angles = first + 2 * np.pi * k / count + np.linspace(0, sweep, 8)
        wobble = radius + rng.normal(0, 0.006, (8, 1))
        strokes.append(0.5 + wobble * np.c_[np.cos(angles), np.sin(angles)])
    violet, blue, black = (95, 45, 150), (40, 70, 150), (35, 30, 45)
    colour = np.array((violet, violet, blue, black)[rng.integers(4)]) * rng.uniform(0.7, 1.3)
    return _paint(image, strokes, colour, rng.uniform(0.02, 0.07), rng.uniform(0.45, 0.9), 0.03)


def ruler(image: Image, rng: np.random.Generator) -> Image:
    """A contact plate's scale."""
    angle = rng.uniform(0, 2 * np.pi)
    out, along = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    ticks = int(rng.integers(6, 31))
    feet = 0.5 + rng.uniform(0.25, 0.45) * out
    feet = feet + np.linspace(-1, 1, ticks)[:, None] * along * rng.uniform(0.12, 0.35)
    lines = [np.stack([p, p - out * (0.025 if k % 5 else 0.045)]) for k, p in enumerate(feet)]
    if rng.random() < 0.5:
        lines.append(feet[[0, -1]])
    return _paint(image, lines, np.full(3, rng.uniform(10, 70)), 0.003, rng.uniform(0.4, 0.95))


def sticker(image: Image, rng: np.random.Generator) -> Image:
    """A coloured disc that reaches into the frame."""
    angle = rng.uniform(0, 2 * np.pi)
    centre = 0.5 + rng.uniform(0.65, 0.8) * np.array([[np.cos(angle), np.sin(angle)]] * 2)
    colour = rng.permutation([rng.uniform(10, 80), rng.uniform(60, 220), rng.uniform(180, 250)])
    return _paint(image, [centre], colour, 0.5, 1.0)


def round_field(image: Image, rng: np.random.Generator) -> Image:
    """A dermatoscope's black surround."""
    radius = _radius(image, rng.normal(0, 0.02, 2))
    light = np.clip((rng.uniform(0.95, 1.3) - radius) / rng.uniform(0.02, 0.15) + 0.5, 0, 1)
    return _blend(image, np.full(3, rng.uniform(0, 20)), 255 * (1 - light))


def light_field(image: Image, rng: np.random.Generator) -> Image:
    """A round field whose surround has been painted white or grey."""
    outside = _radius(image, rng.normal(0, 0.02, 2)) > rng.uniform(0.95, 1.3)
    return _blend(image, np.full(3, rng.uniform(120, 255)), 255 * outside)


def vignette(image: Image, rng: np.random.Generator) -> Image:
    """Light that falls off towards the corners."""
    shade = rng.uniform(0.05, 0.25) * _radius(image, rng.normal(0, 0.15, 2)) ** 2
    return _blend(image, np.zeros(3), 255 * shade.clip(0, 1))


def structureless(image: Image, mask: Mask, rng: np.random.Generator) -> Image:
    """Lesion and skin flattened towards their mean colours, as in a blue nevus."""
    lesion, skin = (np.array(cv2.mean(image, (m > 127).view(np.uint8))[:3]) for m in (mask, ~mask))
    spread = int(rng.choice([1, 1, 3, 7]))
    plain = np.broadcast_to(skin.astype(np.uint8), image.shape).copy()
    flat = _blend(plain, lesion * rng.uniform(0.35, 1), cv2.blur(mask, (spread, spread)))
    share = min(1.0, rng.uniform(0.5, 1.4))
    return cv2.addWeighted(flat, share, image, 1 - share, 0)


def _radius(image: Image, centre: np.ndarray) -> np.ndarray:
    """Each pixel's distance from a point, in half sides."""
    y, x = (
        np.linspace(-1 - c, 1 - c, n, dtype=np.float32)
        for c, n in zip(centre, image.shape[:2], strict=True)
    )
    return np.sqrt(x**2 + y[:, None] ** 2)


def _paint(
    image: Image,
    strokes: list[np.ndarray],
    colour: np.ndarray,
    width: float,
    opacity: float,
    bleed: float = 0,
) -> Image:
    """Strokes, their width and their bleed are in shares of the image's sides."""
    height, across = image.shape[:2]
    cover = np.zeros((height, across), np.uint8)
    points = [np.rint(s * (across, height) * 2**_FRACTION_BITS).astype(np.int32) for s in strokes]
    thickness = max(1, round(width * across))
    cv2.polylines(
        cover, points, False, round(255 * opacity), thickness, cv2.LINE_AA, _FRACTION_BITS
    )
    spread = int(bleed * across) | 1
    return _blend(image, colour, cv2.blur(cover, (spread, spread)))


def _blend(image: Image, colour: np.ndarray, cover: np.ndarray) -> Image:
    alpha = cv2.cvtColor(cover.astype(np.uint8), cv2.COLOR_GRAY2RGB)
    paint = np.rint(np.arange(256)[:, None] * colour.clip(0, 255) / 255).astype(np.uint8)
    return cv2.add(cv2.multiply(image, 255 - alpha, scale=1 / 255), cv2.LUT(alpha, paint[None]))
