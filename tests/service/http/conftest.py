"""The service on a loopback port: in a thread of the tests, or as a process of its own."""

import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import uvicorn

import image_files
from dermacaps import Pipeline
from dermacaps.synthetic import lesion
from dermacaps_service.http.app import create_app
from dermacaps_service.settings import Settings

COMMAND = [sys.executable, "-m", "dermacaps_service.cli"]


@pytest.fixture(scope="session")
def model(bundle):
    return Pipeline.load(bundle, device="cpu", threads=1)


@pytest.fixture(scope="session")
def photo():
    return image_files.jpeg(lesion(3)[0])


class Client(httpx.Client):
    def __init__(self, port):
        super().__init__(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)

    def begin(self, length, start=b""):
        """A socket on which a request to /predict has begun."""
        connection = socket.create_connection(("127.0.0.1", self.base_url.port), timeout=20)
        head = f"POST /predict HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n\r\n"
        connection.sendall(head.encode() + start)
        return connection

    def wait_for(self, sample):
        """Until /metrics has this line."""
        deadline = time.monotonic() + 20
        while f"\ndermacaps_{sample}\n" not in self.get("/metrics").text:
            assert time.monotonic() < deadline, f"never saw {sample}"
            time.sleep(0.01)


@contextmanager
def serving(pipeline, **settings):
    app = create_app(pipeline, Settings(**{"processes": False} | settings))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with Client(listener.getsockname()[1]) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join(20)


@pytest.fixture(scope="session")
def client(model):
    with serving(model) as client:
        yield client


class Controlled:
    """The real pipeline, which a test can hold back or break."""

    def __init__(self, pipeline):
        self._pipeline = pipeline
        self.gate = threading.Event()
        self.gate.set()
        self.fault = None
        self.calls = 0

    def __getattr__(self, name):
        return getattr(self._pipeline, name)

    def predict(self, *arguments, **options):
        self.calls += 1
        assert self.gate.wait(20)
        if self.fault:
            raise self.fault
        return self._pipeline.predict(*arguments, **options)


@pytest.fixture
def controlled(model):
    return Controlled(model)


@pytest.fixture
def serve(controlled):
    """Serves `controlled` with the settings given."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(serving(controlled, **settings))
        controlled.gate.set()


@pytest.fixture
def command(bundle):
    """Runs `dermacaps` to its end."""

    def run(*arguments):
        environment = {**os.environ, "DERMACAPS_BUNDLE": str(bundle)}
        return subprocess.run(
            [*COMMAND, *arguments], env=environment, capture_output=True, text=True, timeout=100
        )

    return run


@pytest.fixture
def launch(bundle, tmp_path):
    """Starts `dermacaps serve` in `tmp_path`, which is also its home and its temporary folder."""
    with ExitStack() as stack:

        def start(**variables):
            variables = {"DERMACAPS_BUNDLE": str(bundle), "DERMACAPS_PORT": "0"} | variables
            variables |= {"TMPDIR": str(tmp_path), "HOME": str(tmp_path)}
            process = subprocess.Popen(
                [*COMMAND, "serve"],
                env={**os.environ, "DERMACAPS_DEVICE": "cpu", **variables},
                cwd=tmp_path,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            log = ""
            while not (address := re.search(r"http://127\.0\.0\.1:(\d+)", log)):
                log += (line := process.stdout.readline())
                assert line, log
            return process, stack.enter_context(Client(address[1]))

        yield start
