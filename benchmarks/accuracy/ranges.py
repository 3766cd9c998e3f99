"""How near each extractor's activations come to 65,504, the largest number in half precision."""

from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import typer

from benchmarks.accuracy.cases import each, labelled
from dermacaps import Pipeline
from dermacaps.runtime.sessions import ort
from dermacaps.stages.normalize import resize


def peaks(graph: Path, crops: list[np.ndarray]) -> Counter:
    """The largest magnitude that each kind of operator puts out. Weights do not count."""
    model, operators = onnx.load(graph), {"input": "input"}
    for node in model.graph.node:
        if operators.keys() & set(node.input):
            operators |= dict.fromkeys(node.output, node.op_type)
    del operators["input"], model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in operators)
    session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    found = Counter()
    for crop in crops:
        outputs = session.run(None, {"input": crop[None]})
        for operator, values in zip(operators.values(), outputs, strict=True):
            found[operator] = max(found[operator], float(np.abs(values).max()))
    return found


def main(datasets: list[Path], images: int = 20, bundle: Path | None = None) -> None:
    """On the crops of so many `images` of each data set's `val`."""
    pipeline, (cases, _) = Pipeline.load(bundle, threads=1), labelled(datasets, "val", images)
    crops = each(lambda case: pipeline.predict(case.path, force=True).trace.crop, cases)
    for name, files in pipeline.bundle.manifest.extractors.items():
        sized = [resize(crop, (files.size, files.size)) for crop in crops]
        largest = peaks(pipeline.bundle.folder / files.floating, sized).most_common(4)
        print(f"{name}: " + ", ".join(f"{operator} {peak:,.0f}" for operator, peak in largest))


if __name__ == "__main__":
    typer.run(main)
