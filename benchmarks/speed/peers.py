"""What a user would deploy instead: the bare networks at 224 px on ONNX Runtime, a worker a core.

Each reads a file with Pillow, resizes it, and answers with probabilities. throughput.py runs
them.
"""

import io
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Literal

import numpy as np
import typer
from PIL import Image

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

app = typer.Typer(help=__doc__, add_completion=False)

SIDE = 224
GPU_BATCH, GPU_WAIT = 16, 0.002  # images and seconds, for LitServe
_MEAN, _DEVIATION = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 57.4])


def export(folder: Path) -> dict[str, Path]:
    """Graphs in float32, by the classifier whose networks they are. Random weights time alike."""
    import onnx
    import timm
    import torch

    from dermacaps_models.export import graphs

    class Mean(torch.nn.ModuleList):
        def forward(self, images):
            return sum(network(images) for network in self) / len(self)

    resnet = timm.create_model("resnet50", num_classes=8, zero_init_last=False)
    vit = timm.create_model("vit_small_patch14_dinov2", num_classes=8, img_size=SIDE)
    example, paths = np.zeros((3, SIDE, SIDE), np.float32), {}
    for name, network in {"ensemble": Mean([resnet, vit]), "la": resnet}.items():
        paths[name] = folder / f"{name}.onnx"
        onnx.save(graphs.trace(network, example, ["logits"]), paths[name])
    return paths


@cache
def session(graph: Path, device: str = "cpu") -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    if device == "cuda":
        ort.preload_dlls()
    provider = f"{device.upper()}ExecutionProvider"
    opened = ort.InferenceSession(graph, options, [provider])
    if provider not in opened.get_providers():
        raise SystemExit(f"{provider} did not start.")
    return opened


def tensor(file: bytes) -> np.ndarray:
    image = Image.open(io.BytesIO(file)).convert("RGB")
    pixels = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float32)
    return ((pixels - _MEAN) / _DEVIATION).transpose(2, 0, 1)


def classify(opened: ort.InferenceSession, tensors: list[np.ndarray]) -> list[list[float]]:
    logits = opened.run(None, {"input": np.stack(tensors)})[0]
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return (odds / odds.sum(1, keepdims=True)).tolist()


def fastapi_app():
    from fastapi import FastAPI, UploadFile

    api, opened = FastAPI(), session(Path(os.environ["PEER_GRAPH"]))
    api.get("/health")(lambda: "ok")

    @api.post("/predict")
    def predict(file: UploadFile) -> list[float]:
        return classify(opened, [tensor(file.file.read())])[0]

    return api


@app.command()
def fastapi(graph: Path, workers: int, host: str = "127.0.0.1", port: int = 8000) -> None:
    import uvicorn

    os.environ["PEER_GRAPH"] = str(graph)
    options = {"host": host, "port": port, "workers": workers, "access_log": False}
    uvicorn.run("benchmarks.speed.peers:fastapi_app", factory=True, **options)


@app.command()
def litserve(
    graph: Path,
    workers: int,
    device: Literal["cpu", "cuda"] = "cpu",
    host: str = "127.0.0.1",
    port: int = 8000,
) -> None:
    """On a GPU, with its batching on."""
    from litserve import LitServer

    from benchmarks.speed.peer_api import Networks

    batching = {"max_batch_size": GPU_BATCH, "batch_timeout": GPU_WAIT} if device == "cuda" else {}
    api = Networks(graph, device, **batching)
    # ONNX Runtime opens the GPU itself; LitServe would look for it through PyTorch.
    server = LitServer(api, accelerator="cpu", devices=1, workers_per_device=workers)
    server.run(host, port, num_api_servers=1, log_level="error", generate_client_file=False)


@app.command()
def loop(graph: Path, workers: int, folder: Path, device: Literal["cpu", "cuda"] = "cpu") -> None:
    """Classify a folder's files."""
    with ProcessPoolExecutor(workers) as pool:
        for row in pool.map(partial(_one, graph, device), sorted(folder.iterdir()), chunksize=2):
            print(*row, sep=",")


def _one(graph: Path, device: str, path: Path) -> list[float]:
    return classify(session(graph, device), [tensor(path.read_bytes())])[0]


if __name__ == "__main__":
    app()
