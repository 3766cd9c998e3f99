"""`--ray` on a real cluster of two nodes, which contacts nothing but the loopback interface."""

import importlib.util
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import PIL.Image
import psutil
import pytest

from dermacaps import synthetic
from dermacaps.batch.run import RunError
from dermacaps.batch.scoring import score_folder
from dermacaps.runtime.sessions import has_nvidia_driver

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not importlib.util.find_spec("ray"),
    reason="needs Linux and the cluster extra",
)

OFFLINE = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # Otherwise the head reports that reporting is off.
    "RAY_PROMETHEUS_HOST": "",
    # Otherwise Ray swaps 127.0.0.1 for the address that has a route to a public name server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
}
# That setting also forbids a second node, so `ray start` alone is told otherwise.
RAY = """
from ray._private import ray_constants, services
from ray.scripts.scripts import main
ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda address=None: "127.0.0.1"
main()
"""
NODE = [
    *("start", "--block", "--node-ip-address=127.0.0.1", "--num-cpus=1"),
    '--resources={"TPU": 0}',  # Describing a TPU would ask the cloud's metadata server.
    *("--object-store-memory=80000000", "--min-worker-port=0", "--max-worker-port=0"),
    *("--dashboard-agent-listen-port=0", "--disable-usage-stats"),
]


def kill(process):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        for member in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def wait_until(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_scoring(node):
    with suppress(psutil.Error):
        members = psutil.Process(node.pid).children(recursive=True)
        return any("--multiprocessing-fork" in member.cmdline() for member in members)


@pytest.fixture
def cluster(gpus):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, nodes = f"127.0.0.1:{port}", []
    # Ray's sockets need a shorter path than pytest's folders have.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Without this file, the head asks three clouds' metadata servers where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = os.environ | OFFLINE | {"HOME": home, "RAY_TMPDIR": home}
        token = [sys.executable, "-c", RAY, "get-auth-token", "--generate"]
        subprocess.run(token, env=environment, check=True, capture_output=True)
        head = ["--head", f"--port={port}", "--include-dashboard=false", f"--num-gpus={gpus}"]
        try:
            for number, role in enumerate([head, [f"--address={address}", "--num-gpus=0"]]):
                log = Path(home, f"{number}.log")
                with log.open("w") as output:
                    command = [sys.executable, "-u", "-c", RAY, *NODE, *role]
                    nodes.append(subprocess.Popen(command, env=environment, stdout=output))
                wait_until(lambda log=log: "Ray runtime started" in log.read_text(), nodes[-1])
            yield address, environment, nodes[1]
        finally:
            for node in nodes:
                if node.poll() is None:
                    kill(node)


@pytest.mark.parametrize("gpus", [1])  # that Ray counts, and on which CUDA does not work
def test_a_cluster_that_loses_a_node_gives_the_same_files(cluster, tmp_path, bundle):
    if has_nvidia_driver():
        pytest.skip("CUDA may work here")
    address, environment, second = cluster
    folder, run = tmp_path / "images", tmp_path / "run"
    folder.mkdir()
    for seed in range(160):
        PIL.Image.fromarray(synthetic.lesion(seed, 160, 120)[0]).save(folder / f"{seed}.jpg")
    (folder / "broken.jpg").write_bytes(b"\xff\xd8\xff")

    command = [sys.executable, "-m", "dermacaps_service.cli", "score", folder, "--out", run]
    command += ["--bundle", bundle, "--ray", address]
    with (tmp_path / "said").open("w") as said:
        scoring = subprocess.Popen(command, env=environment, stderr=said)
    try:
        wait_until(lambda: is_scoring(second) and any(run.glob("masks/*")), scoring)
        kill(second)
        assert len(list(run.glob("masks/*"))) < 160
        assert scoring.wait(240) == 1  # for the broken file
    finally:
        if scoring.poll() is None:
            kill(scoring)

    assert "Using the CPU. CUDA cannot start" in (tmp_path / "said").read_text()
    score_folder(folder, tmp_path / "here", bundle=bundle, device="cpu")
    names = [path.relative_to(tmp_path / "here") for path in (tmp_path / "here").rglob("*.*")]
    assert len(names) == len(list(run.rglob("*.*"))) == 164
    for name in names:
        assert (run / name).read_bytes() == (tmp_path / "here" / name).read_bytes(), name


@pytest.mark.parametrize("gpus", [0])
def test_a_job_that_no_node_has_room_for_ends_and_says_why(cluster, tmp_path, bundle):
    address, environment, _ = cluster
    (tmp_path / "one.jpg").touch()
    impatient = (
        "from dermacaps.batch import cluster; cluster.PLACEMENT_SECONDS = 1; "
        "from dermacaps_service.cli import main; main()"
    )
    command = [sys.executable, "-c", impatient, "score", tmp_path, "--out", tmp_path / "run"]
    command += ["--bundle", bundle, "--ray", address, "--device", "cuda", "--workers", "2"]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=180)
    assert ended.returncode == 1
    assert "No node of the cluster had a core and a quarter of a GPU free" in ended.stderr


def test_no_cluster_is_started_unasked(tmp_path, bundle):
    (tmp_path / "one.jpg").touch()
    with pytest.raises(RunError, match="running cluster"):
        score_folder(tmp_path, tmp_path / "run", bundle=bundle, ray="local")
