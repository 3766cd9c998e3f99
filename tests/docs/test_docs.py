"""The manual's commands run as written, and its links lead somewhere."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import image_files
from dermacaps import synthetic
from programs import program

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("d*/*.md"), *ROOT.glob("models/**/*.md")]


def blocks(page, language):
    """A page's code blocks, but for those under a comment, which says why one is not run."""
    return "".join(re.findall(rf"(?s)(?<!-->)\n```{language}\n(.*?)```", (ROOT / page).read_text()))


@pytest.fixture
def run(bundle, tmp_path):
    """Runs a script in a folder that holds the files that the manual names."""
    (tmp_path / "lesions").mkdir()
    rows = ["image,MEL,NV,BCC,AKIEC,BKL,DF,VASC"]
    for seed in range(80):
        image, mask = synthetic.lesion(seed, 160, 120)
        if seed % 2:  # any sign will do, as only the commands are under test
            image[mask > 0] //= 2
        (tmp_path / "lesions" / f"drawn_{seed}.jpg").write_bytes(image_files.jpeg(image))
        rows.append(f"drawn_{seed},{seed % 2},{1 - seed % 2},0,0,0,0,0")
    (tmp_path / "lesions" / "truth.csv").write_text("\n".join(rows))
    image = synthetic.lesion(0)[0]
    (tmp_path / "lesion.jpg").write_bytes(image_files.jpeg(image))
    (tmp_path / "lesion.dcm").write_bytes(image_files.study(image))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "DERMACAPS_BUNDLE": str(bundle),
        "DERMACAPS_PORT": port,
        "no_proxy": "127.0.0.1",
    }

    def script(text):
        command = [program("bash"), "-exc", text.replace(":8000", f":{port}")]
        process = subprocess.Popen(command, cwd=tmp_path, env=environment, start_new_session=True)
        try:
            assert process.wait(280) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    return script


def test_the_walks_make_what_they_promise(run, tmp_path):
    program("curl")
    run(blocks("docs/walks.md", "sh"))
    assert b"application/dicom" in (tmp_path / "objects.multipart").read_bytes()
    assert len(list((tmp_path / "objects").glob("*.dcm"))) == 2
    assert (tmp_path / "run" / "report.html").is_file()
    assert (tmp_path / "calibrated" / "calibration.html").is_file()


def test_the_readmes_commands_run(run, tmp_path):
    run(blocks("README.md", "sh"))
    assert (tmp_path / "run" / "report.html").is_file()


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lesion.jpg").write_bytes(image_files.jpeg(synthetic.lesion(0)[0]))
    exec(blocks(page, "python").replace('"lesion.jpg"', '"lesion.jpg", force=True'), names := {})
    assert names["assessment"].mask.shape == (450, 600)


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
