"""`dermacaps evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dermacaps_service.commands.calibrate import share
from dermacaps_service.commands.options import LabelsOption

if TYPE_CHECKING:
    from rich.console import Console

_SUMMARY = {
    "AUC": ("malignancy", "auc"),
    "Sensitivity": ("malignancy", "sensitivity"),
    "Specificity": ("malignancy", "specificity"),
    "Melanoma AUC": ("melanoma", "auc"),
    "Melanoma sensitivity": ("melanoma", "sensitivity"),
    "Brier score": ("malignancy", "brier"),
    "Dice": ("masks", "dice"),
}


def evaluate(
    runs: Annotated[
        list[Path],
        typer.Argument(
            exists=True,
            file_okay=False,
            metavar="RUN...",
            help="What `score` wrote. Later runs are compared with the first.",
        ),
    ],
    truth: Annotated[
        Path, typer.Option(exists=True, help="A data set's folder, or a table of labels.")
    ],
    split: Annotated[
        Literal["train", "val", "test"] | None, typer.Option(help="Only this part of the data set.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Where to write.", show_default="the first run"),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Also by this column's subgroups. It may be repeated."),
    ] = None,
    reader: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Compare with this column of a clinician's calls or scores. It may be repeated.",
        ),
    ] = None,
    prevalence: Annotated[
        float | None,
        typer.Option(
            callback=share,
            help="The malignant share that biopsies, misses and net benefit are stated at.",
            show_default="that of the cases",
        ),
    ] = None,
    labels: LabelsOption = None,
    pictures: Annotated[
        bool, typer.Option("--pictures", help="Show the worst cases' images in the report.")
    ] = False,
) -> None:
    """Hold a run against the truth, and write report.html, metrics.json and cases.csv."""
    from rich.console import Console

    from dermacaps.evaluation.evaluate import evaluate_runs
    from dermacaps.evaluation.headline import answers
    from dermacaps.evaluation.report import REPORT, omissions
    from dermacaps.evaluation.study import ROLES

    with Console(stderr=True).status("Evaluating"):
        metrics = evaluate_runs(
            runs,
            truth,
            split,
            out,
            labels=labels,
            pictures=pictures,
            by=by or (),
            readers=reader or (),
            prevalence=prevalence,
        )
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    for note in omissions(metrics):
        console.print(note, style="yellow")
    if not metrics["images"]:
        console.print("No image is unseen, so these figures flatter the model.", style="yellow")
    for role, part in {"": metrics, **metrics["seen"]}.items():
        if part["images"]:
            console.print(ROLES[role], style="bold")
            console.print(
                f"  {part['images']:,} images, {part['malignant']:,} malignant, "
                f"{part['unlabelled']:,} with no known label"
            )
            for kind in ("refused", "failed"):
                if part[kind]["images"]:
                    console.print(
                        "  {images:,} {kind} ({malignant:,} malignant), and left out".format(
                            kind=kind, **part[kind]
                        ),
                        style="yellow",
                    )
            for answer in answers(part, metrics["model"]["prevalence"], prevalence):
                console.print(f"  {answer.question} {answer.short}.")
            _print_figures(console, part)
            for name, found in part["readers"].items():
                _print_reader(console, name, found)
    if comparison := metrics.get("comparison"):
        images = f"{comparison['images']:,} {'seen' if comparison['seen'] else 'unseen'} images"
        for run in comparison["runs"][1:]:
            console.print(f"{run['run']} less {runs[0]}, on {images}", style="bold")
            _print_figures(console, run["difference"], "+")
    console.print(f"See {(out or runs[0]) / REPORT}.")


def _print_reader(console: "Console", name: str, found: dict[str, Any]) -> None:
    from dermacaps.evaluation.formatting import TITLES, with_interval

    console.print(f"  The model less the reader {name}, on {found['images']:,} images")
    for key, difference in found["difference"].items():
        if difference["value"] is not None:
            console.print(f"    {TITLES[key]:<21} {with_interval(difference, '+')}")


def _print_figures(console: "Console", figures: dict[str, Any], sign: str = "") -> None:
    from dermacaps.evaluation.formatting import with_interval

    for title, (kind, name) in _SUMMARY.items():
        if figures[kind][name]["value"] is not None:
            console.print(f"  {title:<21} {with_interval(figures[kind][name], sign)}")
