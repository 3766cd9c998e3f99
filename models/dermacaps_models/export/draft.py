"""A bundle's files and manifest, before calibration."""

from pathlib import Path

from dermacaps import bundle
from dermacaps.bundle import Bundle, Calibration, Classifier, Manifest, Seen, Thresholds, checksum
from dermacaps_models.export.extractor import FILES
from dermacaps_models.recipe import Recipe
from dermacaps_models.training.corpus import Corpus

GUIDE = "guide.onnx"


def head_file(name: str) -> str:
    return f"head.{name}.onnx"


def describe(
    folder: Path, heads: dict[str, str], recipe: Recipe, used: Corpus, base: Bundle | None
) -> Bundle:
    """`folder` holds the graphs, and `heads` has each classifier's description, the default first."""
    roles = {"train": "trained", "val": "tuned"}
    seen = [Seen(c.id, c.lesion or "", c.patient or "", roles[c.split]) for c in used.cases]
    bundle.write_seen(folder, seen + (base.seen if base else []))
    checksums = {path.name: checksum(path) for path in sorted(folder.iterdir())}
    shared = [GUIDE, FILES.quantized, FILES.weights]
    classifiers = {
        name: Classifier(
            description=description,
            graph=head_file(name),
            fitted_on={part: checksums[part] for part in (*shared, head_file(name))},
            calibration=Calibration(
                temperature=1, offsets=[0] * len(recipe.labels), prevalence=0.5
            ),
            thresholds=Thresholds(intermediate=0, high=0),
            results=[],
            probes=[],
        )
        for name, description in heads.items()
    }
    manifest = Manifest(
        licence=recipe.licence,
        intended_use=recipe.intended_use,
        labels=recipe.labels,
        malignant=recipe.malignant,
        preprocessing=recipe.preprocessing,
        guide=GUIDE,
        extractor=FILES,
        default_classifier=next(iter(heads)),
        classifiers=classifiers,
        recipes=[*(base.manifest.recipes if base else []), recipe.model_dump(exclude_none=True)],
        checksums=checksums,
    )
    return bundle.write(folder, manifest)
