"""Several views of a lesion, and follow-up, on the lesions that have more than one picture.

Such pictures are of one visit, so they stand for a lesion that has not changed.
"""

from collections import defaultdict
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np
import typer
from sklearn.metrics import roc_auc_score

from benchmarks.accuracy.cases import each, labelled
from dermacaps import ImageError, Pipeline
from dermacaps.bundle import Risk
from dermacaps.datasets.labels import is_malignant
from dermacaps.series.visits import compare_visits

app = typer.Typer(help=__doc__, add_completion=False)

GROWTH = 1.25  # in area


def repeated(dataset: Path, split: str) -> list[list]:
    lesions = defaultdict(list)
    for case in labelled([dataset], split, 10**6)[0]:
        lesions[case.lesion or case.id].append(case)
    return [cases[:8] for cases in lesions.values() if len(cases) > 1]


def enlarged(assessment):
    """The picture with its lesion grown over the skin beside it, which stays where it is."""
    image, centre = assessment.trace.original, assessment.contour.mean(0).tolist()
    zoom = cv2.getRotationMatrix2D(centre, 0, GROWTH**0.5)
    cover = cv2.GaussianBlur(cv2.dilate(assessment.mask, np.ones((11, 11), np.uint8)), (0, 0), 2)
    grown, cover = (
        cv2.warpAffine(one, zoom, image.shape[1::-1], flags=cv2.INTER_CUBIC)
        for one in (image, cover)
    )
    share = cover / np.float32(255)
    return cv2.blendLinear(grown, image, share, 1 - share)


@app.command()
def views(dataset: Path, split: str = "test", bundle: Path | None = None) -> None:
    """Each lesion's combined answer against its single pictures', which share its weight."""
    pipeline, lesions = Pipeline.load(bundle, threads=1), repeated(dataset, split)

    def measure(cases):
        found = pipeline.predict_lesion([case.path for case in cases], force=True)
        return [
            (one.malignancy_probability, one.risk is Risk.LOW) for one in (found, *found.images)
        ]

    found, truth = each(measure, lesions), [is_malignant(cases[0].label) for cases in lesions]
    for title, part in (("combined", slice(1)), ("single pictures", slice(1, None))):
        rows = [
            (*answer, malignant, 1 / len(answers[part]))
            for answers, malignant in zip(found, truth, strict=True)
            for answer in answers[part]
        ]
        probability, low, malignant, weights = np.transpose(rows)
        auc = roc_auc_score(malignant, probability, sample_weight=weights)
        missed, spared = (
            np.average(low, weights=weights * side) for side in (malignant, 1 - malignant)
        )
        print(
            f"{len(lesions)} lesions, {title}: AUC {auc:.3f}, "
            f"sensitivity {1 - missed:.3f}, specificity {spared:.3f}"
        )


@app.command()
def visits(
    dataset: Path, split: str = "test", strangers: int = 3, bundle: Path | None = None
) -> None:
    """Pairs of one lesion, as they are and with the later enlarged; and pairs of two lesions."""
    pipeline = Pipeline.load(bundle, "la", threads=1)
    pairs = each(
        lambda cases: [pipeline.predict(c.path, force=True) for c in cases[:2]],
        repeated(dataset, split),
    )

    def compared(pair):
        try:
            return compare_visits(*pair)
        except ImageError:
            return None

    def ratios(found):
        return [one.area_ratio for one in found if one and one.area_ratio]

    def timed(pair):
        begun = perf_counter()
        return compared(pair), 1000 * (perf_counter() - begun)

    same, times = zip(*each(timed, pairs), strict=True)
    measured = [pair for pair, one in zip(pairs, same, strict=True) if one and one.area_ratio]
    grown = ratios(
        each(lambda p: compared((p[0], pipeline.predict(enlarged(p[1]), force=True))), measured)
    )
    others = [
        (pair[0], pairs[k - by][1])
        for k, pair in enumerate(pairs)
        for by in range(1, strangers + 1)
    ]
    print(f"Of {len(pairs)} pairs, {sum(map(bool, same))} align and {len(measured)} get a ratio.")
    print(
        "On one core, in ms: median {:.0f}, 90th percentile {:.0f}.".format(
            *np.quantile(times, [0.5, 0.9])
        )
    )
    print(f"Its interval holds 1 in {sum(r.low <= 1 <= r.high for r in ratios(same))}.")
    print(f"Enlarged, {len(grown)} get one, above 1 in {sum(r.low > 1 for r in grown)}.")
    print(f"Of {len(others)} pairs of two lesions, {sum(map(bool, each(compared, others)))} align.")


if __name__ == "__main__":
    app()
