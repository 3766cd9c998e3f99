"""`dermacaps calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dermacaps_service.commands.options import BundleOption, LabelsOption

if TYPE_CHECKING:
    from rich.console import Console

_SENSITIVITY, _SPECIFICITY = 0.97, 0.90
_OF_BANDS = ("sensitivity", "melanoma_sensitivity", "specificity")
_OF_PROBABILITIES = ("auc", "brier", "expected_calibration_error", "calibration_slope")


def share(value: float | None) -> float | None:
    """An option's value, if it is a share."""
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("Give a share between 0 and 1, such as 0.95 for 95%.")
    return value


def calibrate(
    out: Annotated[Path, typer.Option(help="The new bundle's folder.", file_okay=False)],
    run: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="What `score` wrote for your images."),
    ] = None,
    truth: Annotated[
        Path | None, typer.Option(exists=True, help="A data set's folder, or a table of labels.")
    ] = None,
    split: Annotated[
        Literal["train", "val", "test"] | None, typer.Option(help="Only this part of the data set.")
    ] = None,
    sensitivity: Annotated[
        float | None,
        typer.Option(
            callback=share,
            help="The share of malignant lesions to rate above `low`. With no run, it is set on "
            "the bundle's own validation data.",
            show_default=f"{_SENSITIVITY} with a run",
        ),
    ] = None,
    specificity: Annotated[
        float | None,
        typer.Option(
            callback=share,
            help="The share of other lesions to rate below `high`.",
            show_default=f"{_SPECIFICITY} with a run",
        ),
    ] = None,
    assumed: Annotated[
        str | None,
        typer.Option(
            "--prevalence",
            metavar="SHARE",
            help="The malignant share of the lesions that you image, or `observed` for that of "
            "the labelled cases. A share needs no run.",
        ),
    ] = None,
    labels: LabelsOption = None,
    bundle: BundleOption = None,
) -> None:
    """Fit probabilities and risk bands to your own cases or aims, and write a new bundle."""
    if run and assumed is None:
        raise typer.BadParameter(
            "Give the malignant share of all the lesions that you image, such as 0.05. Biopsied "
            "cases overstate it. If yours are a fair sample, give `observed`.",
            param_hint="--prevalence",
        )
    try:
        prevalence = None if assumed in (None, "observed") else share(float(str(assumed)))
    except ValueError:
        raise typer.BadParameter("Give a share or `observed`.", param_hint="--prevalence") from None
    if (run is None) != (truth is None) or not (run or prevalence or sensitivity or specificity):
        raise typer.BadParameter(
            "Give a run and its --truth. With no run, give --sensitivity, --specificity or "
            "--prevalence."
        )
    if run is None and (split or labels or assumed == "observed"):
        raise typer.BadParameter("--split, --labels and `observed` need a run and its --truth.")
    from rich.console import Console

    from dermacaps.batch.run import Run
    from dermacaps.bundle import Bundle
    from dermacaps.evaluation import site
    from dermacaps.evaluation.adjusting import adjust
    from dermacaps.evaluation.record import PAGE, read_record

    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    base = Bundle.open(bundle)
    if run and truth:
        cases = site.Site.read(Run.open(run), truth, split, labels)
        made = site.calibrate(
            base, cases, out, sensitivity or _SENSITIVITY, specificity or _SPECIFICITY, prevalence
        )
        if not any(case.patient for case in cases.cases):
            console.print("With no patient ids, each lesion counts as a patient.", style="yellow")
    else:
        made = adjust(base, out, sensitivity, specificity, prevalence)
    record = read_record(made)
    if record["trial"]:
        _print_trial(console, record)
    else:
        console.print("Shifted every classifier's probabilities. Each image keeps its risk band.")
    if others := ", ".join(record["unfitted"]):
        console.print(f"These classifiers keep their risk bands: {others}.", style="yellow")
    _print_point(console, record)
    console.print(f"Wrote {out}. Use it with --bundle, and see {out / PAGE}.")


def _print_trial(console: "Console", record: dict[str, Any]) -> None:
    from rich.table import Table

    from dermacaps.evaluation.formatting import TITLES

    trial, name, refitted = (
        record["trial"],
        record["model"]["after"]["name"],
        "site" in record["asked"],
    )
    cases = f"{trial['images']:,} {'' if refitted else 'validation '}images"
    done = f"Fitted {name} to" if refitted else f"Set the thresholds of {name} on"
    console.print(f"{done} {cases}, {trial['malignant']:,} malignant.")
    for why, count in trial["left_out"].items():
        console.print(f"Left out: {count:,} {why}.", style="yellow")
    table = Table("", "before", "after, cross-validated", box=None)
    sides = trial["before"], trial["after"]
    for figure in (*_OF_BANDS, *(_OF_PROBABILITIES if refitted else ())):
        if None not in (values := [side[figure]["value"] for side in sides]):
            table.add_row(TITLES[figure], *(f"{value:z.3f}" for value in values))
    for risk in sides[0]["bands"]:
        bands = (side["bands"][risk] for side in sides)
        table.add_row(risk, *("{malignant:,} of {images:,} malignant".format(**b) for b in bands))
    console.print(table)
    before, after = (side["bands"]["low"]["malignant"] for side in sides)
    if after > before:
        console.print(
            f"More cancers are now rated low: {after:,}, from {before:,}.", style="yellow"
        )


def _print_point(console: "Console", record: dict[str, Any]) -> None:
    from dermacaps.evaluation.formatting import percent, point_cells

    model = record["model"]["after"]
    low_end, high = map(percent, model["thresholds"].values())
    console.print(
        f"Probabilities assume that {percent(model['prevalence'])} of lesions are malignant. "
        f"`low` ends at {low_end}, and `high` starts at {high}."
    )
    if point := record["operating_point"]:
        console.print("On the cases that set it, with any range over clinics, that gives:")
        for title, text in list(point_cells(point).items())[1:]:
            console.print(f"  {title:<20} {text}")
