"""The GPU's path, on the CPU provider; and how the CPU's path shares out the cores."""

import csv
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest

from dermacaps import Pipeline, synthetic
from dermacaps.batch.scoring import score_folder
from dermacaps.bundle import Bundle
from dermacaps.datasets import read_dataset
from dermacaps.datasets.labels import is_malignant
from dermacaps.errors import DeviceError
from dermacaps.runtime import extraction, sessions

IMAGES = [synthetic.lesion(seed)[0] for seed in range(4)]


class Echo:
    """In place of a session: gives back its input, when the gate is open."""

    def __init__(self):
        self.calls, self.fault, self.rehearsed, self.room = [], None, [], 16
        self.gate, self.entered = threading.Event(), threading.Event()

    def rehearse(self, size):
        if size > self.room:
            raise RuntimeError("out of memory")
        self.rehearsed.append(size)

    def open(self, path, provider="cpu", threads=1, batch=None):
        def run(batch):
            if batch.ndim == 4:  # a rehearsal
                return self.rehearse(len(batch))
            self.calls.append((len(batch), threads))
            self.entered.set()
            assert self.gate.wait(20)
            if self.fault:
                raise self.fault
            return [batch] * 3

        return run


@pytest.fixture
def echo(monkeypatch):
    echo = Echo()
    monkeypatch.setattr(extraction, "Graph", echo.open)
    return echo


@pytest.mark.parametrize(("waiting", "sizes"), [(0, [1]), (3, [1, 4]), (19, [1, 16, 4])])
def test_crops_that_wait_go_in_together_and_each_gets_its_own_output(echo, bundle, waiting, sizes):
    extractor = extraction.Batched(Bundle.open(bundle), "la", "cpu-float", 1)
    with ThreadPoolExecutor(1 + waiting) as pool:
        futures = [pool.submit(extractor, "resnet", np.array([0]))]
        assert echo.entered.wait(20)  # the first has waited for no other
        futures += [pool.submit(extractor, "resnet", np.array([1 + k])) for k in range(waiting)]
        while len(extractor._waiting["resnet"]) < waiting:
            time.sleep(0.001)
        echo.gate.set()
    assert [future.result()["features"].item() for future in futures] == list(range(1 + waiting))
    assert [size for size, _ in echo.calls] == sizes


def test_a_fault_of_the_device_reaches_the_caller(echo, bundle):
    echo.fault = RuntimeError("CUDA failure 700")
    echo.gate.set()
    with pytest.raises(DeviceError, match="CUDA failure 700"):
        extraction.Batched(Bundle.open(bundle), "la", "cpu-float", 1)("resnet", np.zeros(1))


def test_every_size_of_batch_has_run_before_the_first_image(echo, bundle):
    extraction.Batched(Bundle.open(bundle), "la", "cuda", 1).prepare()
    assert (echo.rehearsed, echo.calls) == ([1, 4, 16], [])
    echo.room = 4
    with pytest.raises(DeviceError, match="a batch of 16 failed: out of memory"):
        extraction.Batched(Bundle.open(bundle), "la", "cuda", 1).prepare()


def test_auto_leaves_a_gpu_that_opens_but_cannot_run(echo, bundle, monkeypatch, caplog):
    monkeypatch.setattr(extraction, "has_nvidia_driver", lambda: True)
    assert extraction.batched(Bundle.open(bundle), "la", "auto", 1).device == "cuda"
    echo.room = 0
    assert extraction.batched(Bundle.open(bundle), "la", "auto", 1) is None
    assert "Using the CPU. CUDA cannot start: a batch of 1 failed" in caplog.text


def test_loading_cuda_prints_nothing_to_standard_output(bundle, monkeypatch, capsys):
    monkeypatch.setattr(sessions, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(sessions.ort, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(sessions.ort, "preload_dlls", lambda: print("Failed to load cuDNN"))
    with pytest.raises(DeviceError):
        sessions.Graph(bundle / "no such graph", "cuda")
    assert capsys.readouterr() == ("", "Failed to load cuDNN\n")


def test_a_prediction_takes_every_core_only_while_it_is_alone(echo, bundle):
    echo.gate.set()
    extractor = extraction.Quantized(Bundle.open(bundle), "la", threads=8)
    with extractor.expecting():
        extractor("resnet", np.zeros(1))
        with extractor.expecting():
            extractor("resnet", np.zeros(1))
        extractor("resnet", np.zeros(1))
    assert [threads for _, threads in echo.calls] == [8, 1, 8]


def test_the_number_of_threads_changes_no_answer(bundle):
    one, two = (Pipeline.load(bundle, device="cpu", threads=threads) for threads in (1, 2))
    assert [one.predict(i).logits for i in IMAGES] == [two.predict(i).logits for i in IMAGES]


def test_scoring_through_batches_gives_each_image_the_int8_answer(bundle, tmp_path):
    (folder := tmp_path / "images").mkdir()
    for number, image in enumerate(IMAGES):
        PIL.Image.fromarray(image).save(folder / f"{number}.png")
    record = score_folder(folder, tmp_path / "run", bundle=bundle, device="cpu-float", workers=3)
    assert record.options.device == "cpu-float"
    with (tmp_path / "run" / "predictions.csv").open(encoding="utf-8-sig") as file:
        found = [float(row["malignancy_probability"]) for row in csv.DictReader(file)]
    for device, tolerance in (("cpu-float", 1e-3), ("cpu", 0.05)):
        pipeline = Pipeline.load(bundle, device=device)
        alone = [pipeline.predict(image).malignancy_probability for image in IMAGES]
        assert found == pytest.approx(alone, abs=tolerance)


def test_both_paths_agree_on_real_lesions_and_catch_the_malignant(real_data):
    cases = [case for case in read_dataset(real_data / "ham10000").cases if case.split == "val"]
    cases = cases[::8]
    pipelines = [Pipeline.load(device=device) for device in ("cpu", "cpu-float")]
    int8, floating = np.array(
        [[p.predict(c.path, force=True).malignancy_probability for c in cases] for p in pipelines]
    )
    assert np.mean(np.abs(int8 - floating) <= 0.05) >= 0.99
    malignant = np.array([is_malignant(case.label) for case in cases])
    low = pipelines[0].model.thresholds.intermediate
    assert (
        np.sum(floating[malignant] >= low)
        >= np.sum(int8[malignant] >= low)
        >= 0.9 * malignant.sum()
    )
