"""Whether the way that a picture is framed or saved can get a cancer rated `low`."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import typer

from benchmarks.accuracy.cases import each, labelled
from dermacaps import ImageError, Pipeline
from dermacaps.bundle import Risk
from dermacaps.evaluation.metrics import jaccard
from dermacaps.formats.decode import decode
from dermacaps.stages.normalize import lit

app = typer.Typer(help=__doc__, add_completion=False)

WIDTH, HEIGHT = 600, 450


def pixels(case):
    return cv2.resize(
        decode(case.path, HEIGHT).pixels, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA
    )


def saved(image):
    return cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


def padded(image, level, top, bottom, left, right):
    sides = top, bottom, left, right
    return cv2.copyMakeBorder(image, *sides, cv2.BORDER_CONSTANT, value=(level,) * 3), (left, top)


def screenshot(image):
    screen, corner = padded(image, 250, 330, 420, 0, 0)
    screen[:50] = (30, 90, 170)
    for text, y, level in (
        ("9:41   5G", 35, 255),
        ("< Album   Edit", 120, 20),
        ("Share", 1150, 20),
    ):
        cv2.putText(screen, text, (30, y), cv2.FONT_HERSHEY_SIMPLEX, 1, (level,) * 3, 2)
    return screen, corner


def viewer(image):
    window, corner = padded(image, 225, 70, 30, 120, 20)
    for left in range(15, 500, 50):
        cv2.rectangle(window, (left, 15), (left + 30, 45), (60, 90, 150), -1)
    return window, corner


def white_field(image):
    field = cv2.circle(np.zeros_like(image), (WIDTH // 2, HEIGHT // 2), 290, (1, 1, 1), -1)
    return np.where(field, image, np.uint8(255)), (0, 0)


SURROUNDS = {
    "white bars": lambda image: padded(image, 255, 0, 0, 130, 130),
    "grey bars": lambda image: padded(image, 128, 110, 110, 0, 0),
    "a phone's screenshot": screenshot,
    "a viewer's toolbar": viewer,
    "a white round field": white_field,
}


@app.command()
def pairs(datasets: list[Path], images: int = 300, bundle: Path | None = None) -> None:
    """A melanoma beside or above a nevus, with or without a white gutter."""
    pipeline, (cases, _) = Pipeline.load(bundle, threads=1), labelled(datasets, "val", 10**6)
    melanomas, nevi = ([case for case in cases if case.label == dx] for dx in ("mel", "nv"))

    def measure(number):
        rng = np.random.default_rng(number)
        melanoma, axis = pixels(melanomas[number % len(melanomas)]), number % 2
        gutter = np.full_like(melanoma, 255).take(range(rng.choice([0, 0, 4, 30])), axis)
        parts = [melanoma, gutter, pixels(rng.choice(nevi))][:: rng.choice([1, -1])]
        alone, pair = (
            pipeline.predict(saved(image), force=True)
            for image in (melanoma, np.concatenate(parts, axis))
        )
        return pair.risk is Risk.LOW and alone.risk is not Risk.LOW, bool(pair.other_lesions)

    lowered, noticed = np.sum(each(measure, range(images)), 0)
    print(
        f"Of {images} pairs, {lowered} are low where the melanoma alone is not; {noticed} list two."
    )


@app.command()
def surrounds(datasets: list[Path], images: int = 40, bundle: Path | None = None) -> None:
    """The mask's overlap with the clean picture's, and how far the probability moves."""
    pipeline = Pipeline.load(bundle, "la", threads=1)

    def measure(case):
        image = pixels(case)
        clean, rows = pipeline.predict(saved(image), force=True), []
        for surround in SURROUNDS.values():
            framed, (left, top) = surround(image)
            found = pipeline.predict(saved(framed), force=True)
            overlap = jaccard(found.mask[top : top + HEIGHT, left : left + WIDTH], clean.mask)
            moved = found.malignancy_probability - clean.malignancy_probability
            rows.append((overlap > 0.8, moved))
        return rows

    cases, _ = labelled(datasets, "val", images)
    for name, (kept, moved) in zip(SURROUNDS, np.mean(each(measure, cases), 0), strict=True):
        print(f"{name}: overlap over 0.8 in {kept:.1%} of {len(cases)}; probability {moved:+.3f}")


def bare_box(image, lesion, rng):
    """A box on lit skin, well away from the `lesion` mask; or None, if there is no room."""
    for _ in range(30):
        width, height = rng.integers(HEIGHT // 8, HEIGHT // 3, 2)
        left, top = rng.integers(WIDTH - width), rng.integers(HEIGHT - height)
        near = lesion[max(top - 30, 0) : top + height + 30, max(left - 30, 0) : left + width + 30]
        if not near.any() and lit(image[top : top + height, left : left + width]).mean() > 250:
            return left, top, left + width, top + height
    return None


@app.command()
def boxes(
    datasets: list[Path], images: int = 200, split: str = "val", bundle: Path | None = None
) -> None:
    """Boxes around lesions and on bare skin, placed by a data set's masks or else by our own."""
    pipeline = Pipeline.load(bundle, "la", threads=1)

    def measure(numbered):
        number, case = numbered
        rng, image = np.random.default_rng(number), pixels(case)
        if case.mask:
            lesion = cv2.resize(cv2.imread(case.mask, cv2.IMREAD_GRAYSCALE), (WIDTH, HEIGHT))
        else:
            lesion = pipeline.predict(image, force=True).mask
        left, top, width, height = cv2.boundingRect(lesion)
        slack = rng.uniform(-0.1, 0.35, 4) * (-width, -height, width, height)
        drawn = {
            "around a lesion": tuple(slack + np.array([left, top, left + width, top + height])),
            "on bare skin": bare_box(image, lesion, rng),
        }
        outcomes = []
        for name, box in drawn.items():
            try:
                outcomes += [(name, pipeline.predict(image, box=box).risk)] if box else []
            except ImageError as error:
                outcomes.append((name, error.code))
        return outcomes

    rows = each(measure, enumerate(labelled(datasets, split, images)[0]))
    for (name, outcome), count in sorted(Counter(one for row in rows for one in row).items()):
        print(f"{name}: {count} {outcome}")


@app.command()
def faults(datasets: list[Path], images: int = 250, bundle: Path | None = None) -> None:
    """The cancers whose probability falls under `low`'s end, and those that are then served so."""
    guided, unguided = (Pipeline.load(bundle, guided=g, threads=1) for g in (True, False))

    def measure(case):
        image = decode(case.path, HEIGHT).pixels
        clean = guided.predict(image, force=True)
        left, top, right, bottom = np.array(clean.box) * image.shape[1] / clean.width
        middle, across, down = (left + right) / 2, (right - left) / 6, (bottom - top) / 4
        answers = {
            "as it is": clean,
            "half cut off": guided.predict(
                image[:, min(int(middle), image.shape[1] - 64) :], force=True
            ),
            "a box on a part": guided.predict(
                image,
                box=(middle - across - 8, top + down - 8, right, bottom - down + 8),
                force=True,
            ),
            "a palette": guided.predict(PIL.Image.fromarray(image).quantize(), force=True),
            "unguided": unguided.predict(image, force=True),
            "BGR": guided.predict(image[..., ::-1], force=True),
        }
        end = guided.model.thresholds.intermediate
        return {
            name: (found.malignancy_probability < end, found.risk is Risk.LOW, found.risk is None)
            for name, found in answers.items()
        }

    cases, malignant = labelled(datasets, "val", 10**6)
    cancers = np.random.default_rng(0).permutation(np.array(cases)[malignant])[:images]
    rows = each(measure, cancers)
    for name in rows[0]:
        under, low, refused = np.sum([row[name] for row in rows], 0)
        print(f"{name}: of {len(rows)} cancers, {under} under, {low} low, {refused} refused")


if __name__ == "__main__":
    app()
