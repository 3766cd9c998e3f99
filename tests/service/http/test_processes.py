"""The workers that are processes of their own."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import image_files
from dermacaps.synthetic import lesion

FILES = [image_files.jpeg(lesion(seed)[0]) for seed in range(6)]


def together(client, files):
    with ThreadPoolExecutor(len(files)) as pool:
        return list(pool.map(lambda file: client.post("/predict", content=file), files))


def workers(process):
    family = psutil.Process(process.pid).children(recursive=True)
    return [p for p in family if p.status() != "zombie" and "spawn_main" in str(p.cmdline())]


@pytest.mark.parametrize(("device", "tolerance"), [("cpu", 0), ("cpu-float", 0.05)])
def test_every_worker_gives_the_librarys_answer(launch, model, device, tolerance):
    process, client = launch(DERMACAPS_WORKERS="3", DERMACAPS_DEVICE=device)
    assert len(workers(process)) == 2
    assert client.get("/info").json()["device"] == device
    for file, response in zip(FILES, together(client, FILES), strict=True):
        expected, found = model.predict(file), response.json()
        assert found["image_sha256"] == expected.image_sha256
        assert abs(found["malignancy_probability"] - expected.malignancy_probability) <= tolerance


def test_the_metrics_count_each_workers_memory(launch):
    process, client = launch(DERMACAPS_WORKERS="3")
    families = text_string_to_metric_families(client.get("/metrics").text)
    (memory,) = (f for f in families if f.name == "dermacaps_worker_process_resident_memory_bytes")
    assert [sample.labels for sample in memory.samples] == [{"worker": "1"}, {"worker": "2"}]
    resident = sum(worker.memory_info().rss for worker in workers(process))
    assert sum(sample.value for sample in memory.samples) == pytest.approx(resident, rel=0.05)


def test_a_worker_that_dies_costs_no_request_and_refusals_cross_over(launch):
    process, client = launch(DERMACAPS_WORKERS="2")
    (first,) = workers(process)
    first.kill()
    assert {response.status_code for response in together(client, FILES)} == {200}
    cut = [file[: len(file) // 2] + b"\xff\xd9" for file in FILES]
    assert {r.json()["error"]["code"] for r in together(client, cut)} == {"unreadable_image"}
    (second,) = workers(process)
    process.send_signal(signal.SIGTERM)
    assert process.wait(20) == 0 and not second.is_running()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere each worker loads its own")
def test_further_workers_share_the_first_ones_memory(launch):
    process, client = launch(DERMACAPS_WORKERS="4")
    together(client, FILES)
    for worker in workers(process):
        memory = worker.memory_full_info()
        assert memory.uss < memory.rss / 3


@pytest.mark.parametrize("victim", [0, 1], ids=["the one that loaded", "its fork"])
def test_a_worker_outlives_its_sibling_but_not_the_service(launch, victim):
    process, client = launch(DERMACAPS_WORKERS="3")
    family = workers(process)
    family.pop(victim).kill()
    assert {response.status_code for response in together(client, FILES)} == {200}
    assert family[0].status() != "zombie"
    family[0].suspend()  # as if it hung
    process.send_signal(signal.SIGTERM)
    assert process.wait(20) == 0
    with suppress(psutil.TimeoutExpired):  # a container may have no init to reap it
        family[0].wait(3)
    assert not family[0].is_running() or family[0].status() == "zombie"
