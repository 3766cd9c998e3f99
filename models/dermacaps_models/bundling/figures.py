"""The tables of a model card, as `FIGURES.md` in the bundle's folder."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dermacaps.bundle import Bundle, Risk
from dermacaps.calibration.points import operating_points
from dermacaps.calibration.scores import Scores
from dermacaps.evaluation import metrics
from dermacaps.evaluation.bootstrap import estimate
from dermacaps.evaluation.formatting import point_cells, with_interval
from dermacaps.evaluation.subgroups import GROUPINGS
from dermacaps_models.data.corpus import Corpus

FIGURES = "FIGURES.md"


@dataclass(frozen=True)
class Rated:
    """One classifier's answers, with a row for each case."""

    probability: np.ndarray  # of malignancy
    risk: np.ndarray  # the band as it is served, and "" for a refused image
    with_context: np.ndarray  # the probability once the age and site are known


def write_figures(bundle: Bundle, cases: Corpus, rated: Mapping[str, Rated]) -> None:
    """`cases` are those of `val` and `test`, and `rated` has each classifier's answers to them."""
    default = bundle.manifest.default_classifier
    parts = _groups(cases, cases.source)
    aucs = {
        name: {part: _auc(cases, own, rows) for part, rows in parts.items()}
        for name, own in rated.items()
    }
    informed = replace(rated[default], probability=rated[default].with_context)
    aucs[f"{default}, with age and site"] = {n: _auc(cases, informed, r) for n, r in parts.items()}
    groupings = {
        "Camera": np.where(cases.clinic == cases.source, "", cases.clinic),
        "Diagnosis": np.array([case.label for case in cases.cases]),
        "Age": np.array([GROUPINGS["age"](case) or "" for case in cases.cases]),
        "Skin tone": np.array([case.skin_tone or "" for case in cases.cases]),
    }
    lines = [
        f"# Figures of the model {default}, version {bundle.info(default).version}",
        "",
        "`dermacaps train` wrote this page, from the answers that the pipeline serves on a CPU.",
        "The `val` parts chose the weights and set the thresholds, so they flatter the model.",
        "Figures are of the image alone, unless they say otherwise.",
        "A refused image is in no other column. Intervals are 95%, by patient or else by lesion.",
        *_table(
            "Data set", {part: _row(cases, rated[default], rows) for part, rows in parts.items()}
        ),
        *_table("Each classifier's AUC", aucs),
        *_table(
            f"Operating points on `val`, at a prevalence of {bundle.info(default).prevalence:.1%}, "
            "with each clinic counting alike (and the range over clinics)",
            _points(bundle, default),
        ),
    ]
    for title, names in groupings.items():
        groups = _groups(cases, names)
        lines += _table(
            title, {name: _row(cases, rated[default], rows) for name, rows in groups.items()}
        )
    (bundle.folder / FIGURES).write_text("\n".join(lines) + "\n", encoding="utf-8")


def _points(bundle: Bundle, name: str) -> dict[str, dict[str, str]]:
    points = operating_points(Scores.of(bundle)[name], bundle.manifest.classifiers[name])
    return {f"{point.target_sensitivity:.0%}": point_cells(point.model_dump()) for point in points}


def _groups(cases: Corpus, names: np.ndarray) -> dict[str, np.ndarray]:
    """The rows that have each name, part by part."""
    pairs = sorted(set(zip(names, cases.split, strict=True)))
    return {
        f"{name.replace('|', ' ')}, {split}": (names == name) & (cases.split == split)
        for name, split in pairs
        if name
    }


def _auc(cases: Corpus, rated: Rated, rows: np.ndarray, interval: bool = False) -> str:
    rows = rows & (rated.risk != "")
    malignant = cases.malignant[rows]
    if malignant.all() or not malignant.any():
        return "–"
    units = np.array([case.unit for case in cases.cases[rows]])
    found = estimate({"auc": metrics.auc(rated.probability[rows], malignant, ~malignant)}, units)
    return with_interval(found["auc"]) if interval else f"{found['auc']['value']:.3f}"


def _row(cases: Corpus, rated: Rated, rows: np.ndarray) -> dict[str, str]:
    def share(flagged: np.ndarray, among: np.ndarray) -> str:
        found = flagged[among & rows]
        return f"{found.sum():,} of {len(found):,} ({found.mean():.1%})" if len(found) else "–"

    answered, low, high = rated.risk != "", rated.risk == Risk.LOW, rated.risk == Risk.HIGH
    cancers, harmless = cases.malignant & answered, ~cases.malignant & answered
    refused = rows & ~answered
    melanomas = np.array([case.label == "mel" for case in cases.cases]) & answered
    return {
        "AUC": _auc(cases, rated, rows, interval=True),
        "cancers above `low`": share(~low, cancers),
        "melanomas above `low`": share(~low, melanomas),
        "harmless rated `low`": share(low, harmless),
        "cancers rated `high`": share(high, cancers),
        "harmless rated `high`": share(high, harmless),
        "refused (cancers)": f"{refused.sum()} ({cases.malignant[refused].sum()})",
    }


def _table(title: str, rows: dict[str, dict[str, str]]) -> list[str]:
    if not rows:
        return []
    columns = list(next(iter(rows.values())))
    cells = [
        ["", *columns],
        ["---"] * (len(columns) + 1),
        *([n, *r.values()] for n, r in rows.items()),
    ]
    return ["", f"## {title}", "", *(f"| {' | '.join(row)} |" for row in cells)]
