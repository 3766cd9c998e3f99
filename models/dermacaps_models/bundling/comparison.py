"""The old and the fine-tuned model, side by side on patients that neither has seen."""

from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from dermacaps import Pipeline
from dermacaps.bundle import Bundle, Risk
from dermacaps.calibration.probabilities import malignancy, probabilities
from dermacaps.evaluation import metrics
from dermacaps.evaluation.bootstrap import estimate
from dermacaps.evaluation.formatting import with_interval
from dermacaps_models.data.answers import answer
from dermacaps_models.data.corpus import Corpus
from dermacaps_models.machine import Machine
from dermacaps_models.plan import Step


def report(
    old: Bundle, new: Bundle, held_out: Corpus, steps: list[Step], machine: Machine
) -> float:
    """Print both models' figures for the classifier whose networks were trained in these steps.

    Returns the new model's AUC less the old one's, or 0 where the two cannot be compared.
    """
    trained = {step.classifier.name for step in steps}
    default = old.manifest.default_classifier
    chosen = default if trained >= set(old.manifest.members(default)) else steps[0].classifier.name
    console = Console(markup=False, emoji=False, highlight=False)
    unseen = held_out.without_held_out(old.seen)
    if not len(test := unseen[unseen.split == "test"]):
        console.print("No patient in `test` is new to the old model, so the two are not compared.")
        return 0
    rated = [_rate(each, chosen, test, machine) for each in (old, new)]
    both = (rated[0][1] != "") & (rated[1][1] != "")
    positive, negative = test.malignant & both, ~test.malignant & both
    tree: dict[str, Any] = {}
    for name, (probability, risks) in zip(("old", "new"), rated, strict=True):
        flagged = risks != Risk.LOW
        tree[name] = {
            "AUC": metrics.auc(probability, positive, negative),
            "sensitivity": metrics.Mean(flagged, positive),
            "specificity": metrics.Mean(~flagged, negative),
            "calibration error": metrics.calibration_error(probability, positive, negative),
        }
    tree["change"] = {k: metrics.Difference(tree["new"][k], tree["old"][k]) for k in tree["new"]}
    patients = np.array([case.unit for case in test.cases])
    found = estimate(tree, patients)

    console.print(
        f"Held back in `test`: {both.sum():,} images that both models rate, {positive.sum():,} "
        f"malignant, of {len(set(patients[both])):,} patients. Intervals are 95%."
    )
    table = Table("", "old", "new", "change", box=None, pad_edge=False)
    for figure, change in found["change"].items():
        values = (found[name][figure]["value"] for name in ("old", "new"))
        cells = ("–" if value is None else f"{value:.3f}" for value in values)
        table.add_row(figure, *cells, with_interval(change, "+"))
    table.add_row("not rated", *(str(np.sum(risks == "")) for _, risks in rated))
    console.print(table)
    if not (found["change"]["AUC"]["low"] or 0) > 0:
        console.print(
            "These patients do not show that the new model ranks lesions better. "
            "`dermacaps calibrate` on the old one may serve as well.",
            style="yellow",
        )
    return found["change"]["AUC"]["value"] or 0


def _rate(
    bundle: Bundle, name: str, cases: Corpus, machine: Machine
) -> tuple[np.ndarray, np.ndarray]:
    """Each case's probability and its band, which is "" where it is refused or unreadable."""
    manifest, classifier = bundle.manifest, bundle.manifest.classifiers[name]
    pipeline = Pipeline.load(bundle.folder, name, "cpu", threads=1)
    answers = answer(pipeline, cases.cases, machine, "comparing")[pipeline.model.name]
    probability = malignancy(probabilities(answers.logits, classifier.calibration), manifest)
    risks = answers.risks(probability, classifier.thresholds)
    return np.nan_to_num(probability), np.where(np.isnan(probability), "", risks)
