"""What the scope stage refuses and warns of, and what that costs.

python -m benchmarks.accuracy.scope real|others|folds|quality|time [--bundle FOLDER] [PICTURES...]

$DERMACAPS_DATA holds the five data sets, close-ups and phone-photos.
"""

import argparse
import os
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import skimage
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

from dermacaps import Pipeline
from dermacaps.datasets import read_dataset
from dermacaps.errors import SCOPE_REFUSALS, ImageError
from dermacaps.formats.decode import decode
from dermacaps.stages.scope import Model, WarningCode, judge
from dermacaps_models.data.answers import on_every_core
from dermacaps_models.data.corpus import Corpus
from dermacaps_models.machine import Machine
from dermacaps_models.recipes import load
from dermacaps_models.scope import cameras, weights
from dermacaps_models.scope.fit import scene_width
from dermacaps_models.scope.survey import Shot, Survey, Unwanted, plan

SOURCES = ("ham10000", "milk10k", "isic2020", "acral", "isic2017")
FAULTS = {
    "as it is": (lambda image, _: image, [0]),
    "colour taken away": (cameras.greyscale, [0.6, 1]),
    "exposure": (cameras.exposed, [0.1, 0.2, 0.3, 1.3, 1.7]),
    "blur, px of 224": (lambda image, px: cameras.blurred(image, px / 224), [1, 1.5, 2, 4]),
}


def codes(assessment):
    return {str(caution.code) for caution in assessment.warnings}


def tally(title, found):
    counts = Counter(code for each in found for code in each)
    refused = sum(not SCOPE_REFUSALS.isdisjoint(each) for each in found)
    shares = ", ".join(f"{c} {counts[c] / len(found):.1%}" for c in WarningCode if counts[c])
    print(f"{title}: {refused} of {len(found)} refused ({refused / len(found):.1%}); {shares}")


def real(pipeline, corpus, _):
    """Each source's `test` part or, if it has none, its `val` part."""

    def boxed(case):
        box = pipeline.predict(case.path, force=True).box
        try:
            return codes(pipeline.predict(case.path, box=box, force=True))
        except ImageError:  # in a reduced copy, a tiny lesion's box is under the least size
            return None

    def retaken(case):
        rng = np.random.default_rng(list(case.id.encode()))
        image = cameras.retake(decode(case.path, 448).pixels, rng, dermatoscope=True)
        return codes(pipeline.predict(image, force=True))

    for source in SOURCES:
        part = corpus[corpus.source == source]
        part = part[part.split == ("test" if "test" in part.split else "val")]
        found = np.array(each(lambda c: codes(pipeline.predict(c.path, force=True)), part.cases))
        tally(f"{source} {part.split[0]}", found)
        tally("  malignant", found[part.malignant])
        tally("  other", found[~part.malignant])
        tally("  retaken", each(retaken, part.cases[:250]))
        tally("  with a box", [one for one in each(boxed, part.cases[:150]) if one is not None])


def others(pipeline, _, folders):
    """Each picture whole, and three random parts of it."""

    def views(path):
        try:
            image = decode(path, 900).pixels
        except ImageError:
            return []
        rng, shape = np.random.default_rng(0), np.array(image.shape[:2])
        parts = [image]
        for side in rng.uniform(0.4, 0.8, 3) * shape.min():
            top, left = rng.integers(shape - int(side))
            parts.append(image[top : top + int(side), left : left + int(side)])
        return [codes(pipeline.predict(p, force=True)) for p in parts if min(p.shape[:2]) >= 64]

    for folder in [Path(skimage.data_dir), *folders]:
        paths = sorted(p for p in folder.rglob("*") if p.suffix in (".jpg", ".png", ".webp"))
        paths = [path for path in paths if not path.is_symlink()]
        found = dict(zip(paths, each(views, paths), strict=True))
        tally(f"{folder.name}, whole", [one for all_ in found.values() for one in all_[:1]])
        tally("  parts", [one for all_ in found.values() for one in all_[1:]])
        for path, all_ in found.items():
            for number, one in enumerate(all_):
                if SCOPE_REFUSALS.isdisjoint(one):
                    print(f"  accepted: {path.relative_to(folder)}, view {number}, {sorted(one)}")


def folds(pipeline, corpus, folders):
    """The weights fitted without each source, and each fifth of the photographs' patients."""
    unwanted = Unwanted.find([DATA / "close-ups", DATA / "phone-photos"], folders)
    photos = unwanted.photos[1]
    survey = Survey.take(pipeline, plan(corpus, unwanted, RECIPE.scope, RECIPE.seed), MACHINE)
    untouched = Survey.take(pipeline, [Shot("photo", 0, path) for path in photos], MACHINE)

    def verdicts(model, part):
        pairs = zip(part.embedding, part.measurements, strict=True)
        return [{str(c.code) for c in judge(model, *pair)} for pair in pairs]

    malignant = {case.path for case in corpus.cases[corpus.malignant]}
    scene, limits = scene_width(pipeline.bundle), pipeline.bundle.manifest.scope.limits

    def without(rows):
        return Model(weights.fit(survey[~rows], RECIPE.scope, scene=scene), limits)

    for name in SOURCES:
        left_out = survey[(survey.source == name) & survey.untouched]
        found = np.array(verdicts(without(survey.source == name), left_out))
        sick = np.array([shot.path in malignant for shot in left_out.shots])
        tally(f"{name}, left out", found)
        tally("  malignant", found[sick])
        tally("  other", found[~sick])
    patients = [path.stem.split("_")[1] for path in photos]
    found = []
    for _, held in GroupKFold(5).split(photos, groups=patients):
        hidden = {photos[row] for row in held}
        model = without(np.array([shot.path in hidden for shot in survey.shots]))
        found += verdicts(model, untouched[held])
    tally("phone photographs, cross-validated", found)
    close_ups = [
        case.path for case in read_dataset(DATA / "close-ups").cases if case.split == "test"
    ]
    tally(
        "close-ups, test", each(lambda path: codes(pipeline.predict(path, force=True)), close_ups)
    )


def quality(pipeline, corpus, _):
    """Accuracy as `val` images are spoilt, had they been answered: 100 malignant, 100 others."""
    val, rng = corpus[corpus.split == "val"], np.random.default_rng(0)
    sides = [rng.permutation(np.flatnonzero(val.malignant == side))[:100] for side in (True, False)]
    val = val[np.concatenate(sides)]
    images = [decode(case.path, 448).pixels for case in val.cases]
    for title, (fault, amounts) in FAULTS.items():
        for amount in amounts:

            def one(image, fault=fault, amount=amount):
                answer = pipeline.predict(fault(image, amount), force=True)
                return answer.malignancy_probability, codes(answer), answer.trace.measurements

            probability, found, measurements = map(np.array, zip(*each(one, images), strict=True))
            caught = np.mean(probability[val.malignant] >= pipeline.model.thresholds.intermediate)
            auc = roc_auc_score(val.malignant, probability)
            tally(f"{title} {amount}: AUC {auc:.3f}, sensitivity {caught:.3f}", found)
            for sign in ("light", "glare", "colour", "blur"):
                spread = np.quantile(
                    [each_[sign] for each_ in measurements], [0.1, 0.5, 0.9]
                ).round(2)
                print(f"  {sign} {spread}", end="\n" if sign == "blur" else "")


def time(pipeline, corpus, _):
    cv2.setNumThreads(0)
    laps = [pipeline.predict(case.path, force=True).seconds["scope"] for case in corpus.cases[:200]]
    print(f"scope: median {1000 * np.median(laps):.2f} ms")


def each(work, items):
    return on_every_core(work, items, MACHINE, "assessing")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, others, folds, quality, time)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument(
        "pictures",
        nargs="*",
        type=Path,
        help="Folders for `others`; for `folds`, training's --others.",
    )
    parser.add_argument("--bundle", type=Path)
    options = parser.parse_intermixed_args()
    DATA, RECIPE, MACHINE = Path(os.environ["DERMACAPS_DATA"]), load("refit"), Machine.start("cpu")
    parts[options.part](
        Pipeline.load(options.bundle, "la", device="cpu", threads=1),
        Corpus.read([DATA / name for name in SOURCES], RECIPE),
        options.pictures,
    )
