"""`calibration.html` and `calibration.json`: why a bundle's thresholds are what they are."""

import json
import shutil
from datetime import date
from importlib.metadata import version
from typing import Any

from dermacaps.bundle import Bundle
from dermacaps.calibration.points import operating_points, point_in_force
from dermacaps.calibration.scores import Scores
from dermacaps.evaluation import plots, reliability
from dermacaps.evaluation.pages import write_page
from dermacaps.evaluation.trial import Trial

FORMAT_VERSION = 1
PAGE = "calibration.html"
RECORD = "calibration.json"


def write_record(made: Bundle, base: Bundle, step: dict[str, Any], trial: Trial | None) -> None:
    """Describe how `made` came from `base`, and keep the reports of the steps before.

    `step` is what was asked for, and names a `site` if the probabilities were fitted to one. There
    is no `trial` where only the prevalence moved.
    """
    name = made.manifest.default_classifier
    held = Scores.of(made)
    classifier, scores = made.manifest.classifiers[name], held.get(name)
    now = point_in_force(scores, classifier) if scores else None
    points = operating_points(scores, classifier) if scores else []
    fitted = [name] if "site" in step else list(held)
    record = {
        "format_version": FORMAT_VERSION,
        "date": date.today().isoformat(),
        "release": version("dermacaps"),
        "asked": step,
        "model": {"before": base.info(name).model_dump(), "after": made.info(name).model_dump()},
        "trial": trial and trial.figures(),
        "operating_point": now and now.model_dump(),
        "operating_points": [point.model_dump() for point in points],
        "unfitted": [key for key in made.manifest.classifiers if trial and key not in fitted],
        "earlier": _keep_earlier(base, made),
    }
    drawn = {}
    if trial and "site" in step:
        for side, ratings in (("before", trial.before), ("after", trial.after)):
            cases = ratings.probability, trial.malignant, trial.patient
            drawn[f"calibration-{side}"] = plots.calibration(reliability.curve(*cases), *cases)
    write_page(made.folder / PAGE, "calibration.html", drawn, record=record)
    text = json.dumps(record, indent=1, allow_nan=False)
    (made.folder / RECORD).write_text(text + "\n", encoding="utf-8")


def read_record(bundle: Bundle) -> dict[str, Any]:
    """What `calibration.json` holds."""
    return json.loads((bundle.folder / RECORD).read_bytes())


def _keep_earlier(base: Bundle, made: Bundle) -> list[str]:
    """Copy the base's reports, each numbered by its step. Returns the pages, oldest first."""
    steps = sum("calibrate" in recipe for recipe in base.manifest.recipes)
    pages = []
    for number in range(1, steps + 1):
        for name in (PAGE, RECORD):
            numbered = name.replace(".", f".{number}.")
            if (source := base.folder / (name if number == steps else numbered)).is_file():
                shutil.copyfile(source, made.folder / numbered)
                pages += [numbered] if name == PAGE else []
    return pages
