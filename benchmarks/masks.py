"""Dice and Jaccard of the guide alone and of both snakes, at the true masks' size."""

from pathlib import Path

import cv2
import numpy as np
import typer

from dermacaps import framing, masks
from dermacaps.bundle import Bundle
from dermacaps.datasets import read_dataset, read_mask
from dermacaps.evaluation.metrics import jaccard
from dermacaps.runtime import Graph
from dermacaps.stages import guide, normalize, snake, threshold
from dermacaps.stages.decode import decode


def main(dataset: Path, split: str = "test", bundle: Path | None = None) -> None:
    opened = Bundle.open(bundle)
    settings, network = opened.manifest.preprocessing, Graph(opened.folder / opened.manifest.guide)
    size, rows = settings.working_size, []
    for case in read_dataset(dataset).cases:
        if case.split != split or not case.mask:
            continue
        decoded, truth = decode(case.path, framing.least_side(settings)), read_mask(case.mask)
        view = framing.view(decoded, settings)
        image = normalize.balance(view.image)
        guided = guide.choose(guide.evidence_from(network, image, settings.guide_size))
        unguided = guide.choose(threshold.evidence_from_pigment(image))
        frame = (
            np.tile(np.divide(truth.shape[::-1], (decoded.width, decoded.height)), 2) * view.frame
        )
        found = {"guide alone": _alone(guided, frame, truth.shape)}
        for name, contour in {
            "guide's first contour": guided.contour,
            "guided snake": snake.evolve(image, guided.contour, guided.evidence, snake.GUIDED),
            "unguided snake": snake.evolve(
                image, unguided.contour, unguided.evidence, snake.UNGUIDED
            ),
        }.items():
            found[name] = masks.fill(masks.place(contour, size, frame), *truth.shape[::-1])
        rows.append({name: jaccard(mask, truth) for name, mask in found.items()})
    print(f"{len(rows)} images")
    for name in rows[0]:
        index = np.array([row[name] for row in rows])
        print(
            f"{name:>22}: Dice {np.mean(2 * index / (1 + index)):.4f}, Jaccard {index.mean():.4f}"
        )


def _alone(region: guide.Region, frame: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The chosen region of the guide's own map, enlarged and then thresholded."""
    near = cv2.dilate(masks.fill(region.contour, *region.evidence.shape), np.ones((5, 5), np.uint8))
    left, top, right, bottom = np.rint(frame).astype(int)
    mask = np.zeros(shape, bool)
    evidence = np.where(near, region.evidence, -1)
    mask[top:bottom, left:right] = cv2.resize(evidence, (right - left, bottom - top)) > 0
    return mask


if __name__ == "__main__":
    typer.run(main)
