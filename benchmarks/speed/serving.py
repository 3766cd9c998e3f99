"""Starting a server on a free loopback port, and talking to it."""

import http.client
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import psutil

HOST = "127.0.0.1"
DERMACAPS = [sys.executable, "-m", "dermacaps_service.cli"]
_BOUNDARY = b"7d5e0c1f4a9b48d2"


def ask(
    connection: http.client.HTTPConnection, file: bytes | None = None
) -> tuple[http.client.HTTPResponse, bytes]:
    """`/predict` with a file, and `/health` without."""
    if file:
        return post(connection, "/predict", [("file", file)])
    connection.request("GET", "/health")
    response = connection.getresponse()
    return response, response.read()


def post(
    connection: http.client.HTTPConnection, route: str, files: list[tuple[str, bytes]]
) -> tuple[http.client.HTTPResponse, bytes]:
    """Send files under their fields' names. Forced, so that a drawn image is answered."""
    start = b'--%b\r\nContent-Disposition: form-data; name="%b"; filename="a.jpg"\r\n\r\n'
    parts = [p for name, file in files for p in (start % (_BOUNDARY, name.encode()), file, b"\r\n")]
    headers = {"Content-Type": b"multipart/form-data; boundary=" + _BOUNDARY}
    body = b"".join([*parts, b"--%b--\r\n" % _BOUNDARY])
    connection.request("POST", f"{route}?force=true", body, headers)
    response = connection.getresponse()
    return response, response.read()


def connect(port: int) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection(HOST, port, timeout=120))


@contextmanager
def started(command: list[str]) -> Iterator[tuple[int, psutil.Process]]:
    """`command` takes --host and --port, and has a /health."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    process = psutil.Popen(
        [*command, "--host", HOST, "--port", str(port)],
        env=os.environ | {"DERMACAPS_API_KEY": ""},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        while process.poll() is None:
            with suppress(ConnectionError), connect(port) as connection:
                if ask(connection)[0].status == 200:
                    break
            time.sleep(0.1)
        else:
            sys.exit(f"It did not start. To see why, run: {' '.join(command)}")
        yield port, process
    finally:
        for member in _family(process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def memory_of(process: psutil.Process) -> int:
    """Resident bytes, with its children's."""
    return sum(member.memory_info().rss for member in _family(process))


def _family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)] if process.is_running() else []
