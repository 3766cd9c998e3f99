"""An active contour under generalized gradient vector flow (LA-CapsNet, equations 3 and 4).

The flow is that of Xu and Prince (1998). The guided snake adds a region force from the guide
network, which holds the contour wherever the image has no sharp edge of its own.
Lengths are in pixels of a 224 px working image.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from dermacaps.arrays import Contour, Image
from dermacaps.contours import resample
from dermacaps.stages.normalize import SKIN

POINTS = 160
_OVERHANG = 6.0  # how far the contour may leave the frame, so that it fills the frame's corners
_HAIR_WIDTH = np.ones((5, 5), np.uint8)
_NEIGHBOURS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32)
_COARSEST = 16  # cells a side, where solving the flow starts
_STEPS_PER_RESAMPLING = 8


@dataclass(frozen=True)
class Forces:
    tension: float  # b in equation 3
    rigidity: float  # a in equation 3
    edge: float  # the flow's largest pull, px a step
    region: float  # the guide's largest push, px a step
    pigment: float  # grey levels below the skin, past which darker makes no further edge
    faint: float  # grey levels a pixel; gentler slopes are no edge
    smoothness: float  # A in equation 4
    steps: int


# Both tuned on the `val` masks of HAM10000 and ISIC 2017.
GUIDED = Forces(0.05, 0.5, 1.0, 0.5, pigment=70, faint=10, smoothness=0.05, steps=24)
UNGUIDED = Forces(0.5, 5.0, 0.5, 0.0, pigment=50, faint=1, smoothness=0.05, steps=24)


def edge_map(image: Image, forces: Forces) -> np.ndarray:
    """The slope of the pigment at half the image's size: 1 on a sharp border, 0 on a faint one."""
    blue = cv2.extractChannel(image, 2)  # where melanin is darkest
    shaved = cv2.morphologyEx(blue, cv2.MORPH_CLOSE, _HAIR_WIDTH)
    pigment = np.clip(SKIN - shaved.astype(np.float32), 0, forces.pigment)
    half = cv2.resize(pigment, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    dx, dy = _gradient(cv2.GaussianBlur(half, (3, 3), 0))
    sharpest = forces.pigment * 3 / 16  # what the blur above leaves of a step, per full-size pixel
    return np.maximum(cv2.magnitude(dx, dy) / 2 - forces.faint, 0) / (sharpest - forces.faint)


def gradient_vector_flow(edges: np.ndarray, smoothness: float, sweeps: int = 8) -> np.ndarray:
    """(height, width, 2): the steady state of t∇²M + (1 − t)(∇g − M), with t = exp(−|∇g| / A)."""
    dx, dy = _gradient(edges)
    t = cv2.exp(cv2.magnitude(dx, dy) / -smoothness)
    hold = (1 - t) / np.maximum(t, 1e-3)
    return _relax(cv2.merge([hold * dx, hold * dy]), cv2.merge([hold, hold]), sweeps)


def _relax(source: np.ndarray, hold: np.ndarray, sweeps: int) -> np.ndarray:
    """Solve ∇²M + source − hold·M = 0 by Jacobi sweeps, starting from a coarser grid's answer."""
    height, width = hold.shape[:2]
    if min(height, width) > _COARSEST:
        # Cells twice as wide weigh four times as much against the Laplacian.
        source_, hold_ = (
            4 * cv2.resize(a, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
            for a in (source, hold)
        )
        flow = cv2.resize(_relax(source_, hold_, sweeps), (width, height))
    else:
        flow = np.zeros_like(source)
    scale = 1 / (4 + hold)
    for _ in range(sweeps):
        flow = cv2.filter2D(flow, -1, _NEIGHBOURS, borderType=cv2.BORDER_REPLICATE)
        flow += source
        flow *= scale
    return flow


def evolve(image: Image, start: Contour, evidence: np.ndarray, forces: Forces) -> Contour:
    """Let a contour settle on the lesion's border. `start` runs clockwise on the screen."""
    size = len(image)
    flow = gradient_vector_flow(edge_map(image, forces), forces.smoothness)
    field = cv2.merge([flow, cv2.resize(evidence, flow.shape[:2], interpolation=cv2.INTER_AREA)])
    stiffness = _implicit_step(forces.tension, forces.rigidity)
    contour = start
    for step in range(forces.steps):
        if step % _STEPS_PER_RESAMPLING == 0:
            contour = resample(contour.clip(-_OVERHANG, size - 1 + _OVERHANG), POINTS)
        cells = (contour[None] + 0.5) * (len(field) / size) - 0.5
        felt = cv2.remap(field, cells, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]
        outward = _normals(contour)
        pull = (felt[:, :2] * outward).sum(1)
        push = forces.edge * np.tanh(pull * 8) + forces.region * np.tanh(felt[:, 2] / 2)
        contour = stiffness @ (contour + push[:, None] * outward)
    return contour.clip(-0.5, size - 0.5)


@cache
def _implicit_step(tension: float, rigidity: float) -> np.ndarray:
    """The matrix that applies one step of tension and rigidity (Kass et al., 1988)."""
    same = np.eye(POINTS)
    second = np.roll(same, 1, 0) + np.roll(same, -1, 0) - 2 * same
    step = np.linalg.inv(same - tension * second + rigidity * second @ second)
    return step.round(12).astype(np.float32)  # subnormal floats would be slow to multiply


_NEXT, _PREVIOUS = (np.roll(np.arange(POINTS), shift) for shift in (-1, 1))
_QUARTER_TURN = np.array([[0, -1], [1, 0]], np.float32)


def _normals(contour: Contour) -> np.ndarray:
    across = (contour[_NEXT] - contour[_PREVIOUS]) @ _QUARTER_TURN
    return across / (np.hypot(across[:, :1], across[:, 1:]) + 1e-6)


def _gradient(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    dx, dy = (
        cv2.Sobel(plane, -1, *order, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE)
        for order in ((1, 0), (0, 1))
    )
    return dx, dy
