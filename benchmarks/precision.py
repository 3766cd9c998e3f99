"""What int8 costs: the served graph against the floating-point one, on the same crops."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from sklearn.metrics import roc_auc_score

from dermacaps import Pipeline
from dermacaps.datasets import read_dataset
from dermacaps.datasets.labels import is_malignant
from dermacaps.runtime import Graph
from dermacaps.stages.classify import probabilities


def main(
    dataset: Path,
    split: str = "test",
    bundle: Path | None = None,
    weights: Annotated[
        Path | None, typer.Option(help="Training's weights.safetensors, to compare with as well.")
    ] = None,
) -> None:
    pipeline = Pipeline.load(bundle, device="cpu")
    folder, manifest = pipeline.bundle.folder, pipeline.bundle.manifest
    classifier = manifest.classifiers[pipeline.model.name]
    floating = Graph(folder / manifest.extractor.floating)
    head = Graph(folder / classifier.graph)
    extractors = {"float graph": lambda crops: floating(crops)[0]}
    if weights:
        extractors["before quantizing"] = _unquantized(weights, manifest.recipes[0]["extractor"])

    cases = [case for case in read_dataset(dataset).cases if case.split == split]
    truth, rows = np.array([is_malignant(case.label) for case in cases]), []
    for case in cases:
        found = pipeline.predict(case.path, force=True)
        others = [head(extract(found.trace.crop[None]))[0][0] for extract in extractors.values()]
        rows.append([list(found.logits.values()), *others])
    shares = probabilities(np.array(rows), classifier.calibration)
    malignancy = shares[..., np.isin(manifest.labels, manifest.malignant)].sum(-1).T
    for name, own in zip(["int8 graph", *extractors], malignancy, strict=True):
        caught = np.mean(own[truth] >= classifier.thresholds.intermediate)
        close = np.mean(np.abs(own - malignancy[0]) <= 0.05)
        print(
            f"{name}: AUC {roc_auc_score(truth, own):.4f}, sensitivity {caught:.3f}, "
            f"{close:.1%} within 0.05 of int8"
        )


def _unquantized(weights: Path, recipe: dict):
    import torch
    from safetensors.torch import load_file

    from dermacaps_models.networks.extractor import Extractor

    network = Extractor(recipe["backbone"], False, recipe["per_image"], 0)
    torch.nn.ModuleDict({"extractor": network}).load_state_dict(load_file(weights), strict=False)
    network.eval().requires_grad_(False)
    return lambda crops: network(torch.from_numpy(crops))[0].contiguous().numpy()


if __name__ == "__main__":
    typer.run(main)
