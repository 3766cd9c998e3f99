"""`report.html`: the figures as one page that needs no other file, script or network."""

from itertools import product
from pathlib import Path
from typing import Any

from dermacaps.evaluation import plots
from dermacaps.evaluation.flow import STAGES
from dermacaps.evaluation.gallery import galleries
from dermacaps.evaluation.headline import answers
from dermacaps.evaluation.pages import render, write_page
from dermacaps.evaluation.readers import shared_cases
from dermacaps.evaluation.study import ROLES, Study

REPORT = "report.html"

_PLOTS = ("roc", "calibration", "decision", "subgroups")
_PREFIXES = {role: f"{role}-" if role else "" for role in ROLES}  # of the plots' files


def write_report(out: Path, metrics: dict[str, Any], study: Study, pictures: bool) -> None:
    """Write the page and its plots. Only with `pictures` does it show any patient's image."""
    drawn, sections = {"flow": render("flow.svg", metrics=metrics, stages=STAGES)}, []
    for role, cohort in study.images.items():
        if cohort:
            part, prefix = metrics["seen"][role] if role else metrics, _PREFIXES[role]
            drawn |= {prefix + name: svg for name, svg in _plots(part, study, role).items()}
            sections.append(
                {
                    "role": role,
                    "title": ROLES[role],
                    "part": part,
                    "prefix": prefix,
                    "answers": answers(part, study.run.record.model.prevalence, study.prevalence),
                    "galleries": galleries(cohort, study.run, pictures),
                }
            )
    for prefix, name in product(_PREFIXES.values(), _PLOTS):
        if prefix + name not in drawn:  # An earlier evaluation's would pass for this one's.
            (out / f"{prefix}{name}.svg").unlink(missing_ok=True)
    write_page(
        out / REPORT,
        "report.html",
        drawn,
        metrics=metrics,
        sections=sections,
        notes=omissions(metrics),
    )


def omissions(metrics: dict[str, Any]) -> list[str]:
    """Whatever is in the run or the data set, but in none of the figures."""
    left_out = metrics["left_out"]
    unscored = left_out["unscored"]
    counts = {
        f"Images that the run did not score ({unscored['malignant']:,} malignant)": (
            unscored["images"]
        ),
        "Scored images that are not in the data set": left_out["not_in_truth"],
        "Further copies of an ISIC image": left_out["copies"],
        "Masks that are missing, unreadable or turned against their image": sum(
            part["masks"]["not_compared"] for part in (metrics, *metrics["seen"].values())
        ),
    }
    return [f"{title}: {count:,}." for title, count in counts.items() if count] + [
        f"{problem['title']}: {problem['count']:,}, such as {problem['examples'][0]}"
        for problem in metrics["problems"].values()
    ]


def _plots(part: dict[str, Any], study: Study, role: str) -> dict[str, str]:
    cases = study.images[role].judged
    if not (cases.malignant.any() and cases.benign.any()):
        return {}
    readers = {}
    for name, opinions in study.readers.items():
        shared, given = shared_cases(cases, opinions)
        if shared.malignant.any() and shared.benign.any():
            readers[name] = (shared.malignant, given)
    curve = part["calibration"]["curve"]
    found = {
        "roc": plots.roc(cases, study.run.record.model.thresholds, readers),
        "calibration": plots.calibration(curve, cases.probability, cases.malignant, cases.unit),
        "decision": plots.decision(part["decision_curve"]),
    }
    if asked := {kind: part["by"][kind] for kind in study.by if kind in part["by"]}:
        found["subgroups"] = plots.forest(asked, part)
    return found
