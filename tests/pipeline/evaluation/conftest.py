import json

import pytest

from dermacaps.batch.export import write_predictions
from dermacaps.batch.run import Options, Result, RunRecord
from dermacaps.bundle import Bundle, Thresholds, write_seen
from dermacaps.lesion.rating import Rater


@pytest.fixture(scope="session")
def rater():
    """The shipped default classifier, with `low` ending at 0.1 and `high` starting at 0.5."""
    shipped = Bundle.open()
    model = shipped.info(shipped.manifest.default_classifier)
    thresholds = Thresholds(intermediate=0.1, high=0.5)
    return Rater(shipped.manifest, model.model_copy(update={"thresholds": thresholds}))


@pytest.fixture(scope="session")
def write_run(rater, tmp_path_factory):
    """Writes a run without scoring. Each image is a probability, or the fields of its `Result`."""

    def fields(probability):
        diagnoses = dict.fromkeys(labels, 0.0) | {"mel": probability, "nv": 1 - probability}
        risk = rater.model.thresholds.band(probability)
        return {"malignancy_probability": probability, "risk": risk, "diagnoses": diagnoses}

    def write(images):
        run = tmp_path_factory.mktemp("run")
        results = [
            Result(f"{number}.jpg", "", "ok", **(own if isinstance(own, dict) else fields(own)))
            for number, own in enumerate(images)
        ]
        write_predictions(run, results, labels, lambda result: False)
        (run / "results.jsonl").write_text("".join(json.dumps(vars(r)) + "\n" for r in results))
        write_seen(run, [])
        RunRecord(
            release="0",
            complete=True,
            folder=str(run / "images"),
            model=rater.model,
            labels=labels,
            malignant=rater.manifest.malignant,
            options=Options(device="cpu", force=False, guided=True),
        ).write(run)
        return run

    labels = rater.manifest.labels
    return write
