"""`dermacaps serve` and `dermacaps predict` as processes."""

import json
import re
import shutil
import signal
import socket
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image
from typer.testing import CliRunner

import image_files as files
from dermacaps import Pipeline
from dermacaps.errors import ErrorCode, ImageError
from dermacaps.synthetic import lesion
from dermacaps_service.cli import app

RGB = lesion(3)[0]
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process limits and /proc")


@linux
@pytest.mark.filterwarnings("ignore")
def test_an_upload_reaches_neither_the_disk_nor_the_log(launch, tmp_path):
    process, client = launch(PYTHONDONTWRITEBYTECODE="1")
    # From here on, writing one byte to any file fails, also to one that has no name.
    psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (0, 0))
    large = np.tile(RGB, (3, 3, 1))  # 7 MB, far over what Starlette would keep in memory
    # pydicom quotes a character set that it does not know.
    charset = files.dicom(RGB, SpecificCharacterSet="ISO_IR 100").replace(
        b"ISO_IR 100", b"Quennell  "
    )
    for file in (files.dicom(large), files.tiff(large, description="Quennell"), charset):
        form = {"file": ("Quennell.dcm", file)}
        assert client.post("/predict?explain=1&age=93.25&site=scalp", files=form).status_code == 200
        assert client.post("/predict?who=Quennell", files=form).status_code == 400
        assert client.post("/predict", content=file[:-999]).status_code == 400
    assert client.get("/Quennell.jpg").status_code == 404
    metrics = client.get("/metrics").text
    process.terminate()
    log = process.stdout.read()
    assert log.count("/predict 200") == 3
    assert "Quennell" not in log + metrics
    assert "93.25" not in log and "scalp" not in log + metrics
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@linux
def test_the_largest_images_are_answered_in_under_2_gb(launch):
    process, client = launch()
    image = Image.fromarray(RGB)
    for writer, size in (
        (files.LOSSY["JPEG, progressive"], (12000, 10000)),
        (files.png, (10000, 5000)),
    ):
        file = writer(image.resize(size, Image.Resampling.NEAREST))
        mask = client.post("/predict", content=file).json()["mask"]
        assert (mask["width"], mask["height"]) == size
    peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    assert int(peak[1]) * 1024 < 2e9


def test_sigterm_finishes_the_request_under_way(launch, photo):
    process, client = launch(DERMACAPS_API_KEY="")  # as a compose file passes an unset key
    with client.begin(len(photo), photo[:100]) as connection:
        client.wait_for("upload_bytes 100.0")
        process.send_signal(signal.SIGTERM)
        assert any("Waiting for connections" in line for line in process.stdout)
        connection.sendall(photo[100:])
        assert connection.recv(12) == b"HTTP/1.1 200"
    assert process.wait(20) == 0


def test_the_key_comes_from_the_environment(launch):
    _, client = launch(DERMACAPS_API_KEY="s3cret")
    assert client.get("/info").status_code == 401
    assert client.get("/info", headers={"x-api-key": "s3cret"}).status_code == 200


@pytest.mark.parametrize("fault", ["damaged", "Upgrade"])
def test_a_bad_bundle_stops_the_start(command, bundle, tmp_path, fault):
    folder = shutil.copytree(bundle, tmp_path / "bundle")
    manifest = json.loads((folder / "bundle.json").read_text())
    if fault == "damaged":
        (folder / manifest["guide"]).write_bytes(b"")
    else:
        (folder / "bundle.json").write_text(json.dumps(manifest | {"format_version": 99}))
    result = command("serve", "--port", "0", "--bundle", folder)
    assert result.returncode == 1
    assert fault in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("variables", "port"),
    [
        ({"DERMACAPS_HOST": "0.0.0.0"}, None),
        ({"DERMACAPS_HOST": "0.0.0.0", "DERMACAPS_OPEN": "true"}, 8000),
        ({"DERMACAPS_HOST": "0.0.0.0", "DERMACAPS_API_KEY": "k", "DERMACAPS_PORT": "81"}, 81),
        ({"DERMACAPS_PORT": "tcp://127.0.0.1:80"}, 8000),  # as Kubernetes sets it
    ],
)
def test_beyond_loopback_it_needs_a_key_or_leave(monkeypatch, variables, port):
    started = []
    monkeypatch.setattr(Pipeline, "load", lambda *_, **__: None)
    monkeypatch.setattr("dermacaps_service.http.server.run", lambda *all_: started.append(all_[-1]))
    result = CliRunner().invoke(app, ["serve"], env=variables)
    assert started == ([port] if port else [])
    assert port or "--open" in str(result.exception)


def test_a_huge_jpeg_is_refused_without_pillows_warning(command, tmp_path):
    Image.new("L", (12_300, 10_000)).save(tmp_path / "huge.jpg")
    said = command("predict", tmp_path / "huge.jpg").stderr
    assert "too_large" in said and "Warning" not in said


def test_a_port_in_use_stops_the_start(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = command("serve", "--port", str(taken.getsockname()[1]))
    assert result.returncode == 1
    assert "--port" in result.stderr and "Traceback" not in result.stderr


@pytest.fixture
def image(tmp_path, photo):
    path = tmp_path / "[red]痣\x1b[2J.JPG"
    path.write_bytes(photo)
    return str(path)


@pytest.fixture
def predict(model, monkeypatch):
    monkeypatch.setattr(Pipeline, "load", lambda *_, **__: model)
    return lambda *arguments: CliRunner().invoke(app, ["predict", *arguments])


def test_json_is_one_predict_object_for_each_image(command, client, image, photo, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = command("predict", "--json", "--device", "cpu", "missing.jpg", image)
    failure, answer = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, failure["error"]["code"]) == (1, "unreadable_image")
    assert answer == client.post("/predict", content=photo).json()
    imported = set(re.findall(r"\| +(\w+)$", result.stderr, re.M))
    assert "numpy" in imported
    assert not imported & {
        "fastapi",
        "starlette",
        "sklearn",
        "pandas",
        "scipy",
        "matplotlib",
        "torch",
    }


def test_the_summary_names_the_file_as_text(predict, model, image, photo):
    result = predict(image)
    assert result.exit_code == 0
    assert "[red]痣\\x1b[2J.JPG" in result.stdout
    assert f"Risk: {model.predict(photo).risk}" in result.stdout
    assert "melanoma" in result.stdout and "not a diagnosis" in result.stdout


def test_a_scope_refusal_is_no_failure(predict, model, image, monkeypatch):
    def refuse(*_, **__):
        raise ImageError(ErrorCode.NOT_DERMOSCOPY, "Use a dermatoscope.")

    monkeypatch.setattr(model, "predict", refuse)
    result = predict(image)
    assert result.exit_code == 0
    assert "not_dermoscopy" in result.stdout and "%" not in result.stdout


def test_wrong_usage_exits_with_2(predict, image):
    assert predict().exit_code == predict(image, "--box", "1,2").exit_code == 2


def test_a_fault_of_the_model_ends_the_service_so_that_it_is_restarted(
    launch, bundle, photo, tmp_path
):
    shutil.copytree(bundle, folder := tmp_path / "bundle")
    process, client = launch(DERMACAPS_BUNDLE=str(folder), DERMACAPS_WORKERS="1")
    (folder / "head.dc.onnx").write_bytes(b"replaced")
    assert client.post("/predict?classifier=dc", content=photo).status_code == 503
    assert process.wait(20) == 1
    assert "The model has failed" in process.stdout.read()
