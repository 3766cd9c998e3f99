"""The page in a real browser, served by the real application on a loopback port.

The browser is Chromium, or Firefox with `DERMACAPS_BROWSER=firefox`.
"""

import csv
import io
import os
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

import image_files
from dermacaps import Pipeline
from dermacaps.bundle import Band, Bundle, Result, Thresholds
from dermacaps.series.visits import follow
from dermacaps.stages.scope import Caution, WarningCode
from dermacaps.synthetic import lesion
from dermacaps_service.http.app import create_app
from dermacaps_service.settings import Settings
from programs import lacking, program

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
IN_FIREFOX = os.environ.get("DERMACAPS_BROWSER") == "firefox"
CATCH_DIALOG = """() => addEventListener("click", (event) => {
    if (event.target.type !== "file") return;
    event.preventDefault();
    window.dialogFor = event.target;
})"""
CATCH_FILE = """() => {
    const create = URL.createObjectURL;
    window.saved = new Promise((save) => {
        URL.createObjectURL = (blob) => (save(blob.text()), create(blob));
    });
}"""
THRESHOLDS = Thresholds(intermediate=0.05, high=0.4)
DRAWN = image_files.jpeg(lesion(3)[0])


def measured(dataset, split, low, intermediate, high):
    """Each band is (images, malignant)."""
    bands = {"low": low, "intermediate": intermediate, "high": high}
    images, malignant = map(sum, zip(*bands.values(), strict=True))
    bands = {name: Band(images=n, malignant=m) for name, (n, m) in bands.items()}
    return Result(
        dataset=dataset, split=split, images=images, malignant=malignant, figures={}, bands=bands
    )


class Scripted:
    """The real pipeline's pictures and border, with verdicts that a test dictates.

    So no test depends on what the weights answer.
    """

    def __init__(self, pipeline, thresholds=THRESHOLDS):
        self._pipeline, self.device, self.runner = pipeline, pipeline.device, pipeline.runner
        manifest = pipeline.bundle.manifest
        results = [
            measured("ham10000", "val", (900, 90), (900, 90), (900, 90)),
            measured("ham10000", "test", (600, 12), (200, 38), (200, 150)),
        ]
        la = manifest.classifiers["la"]
        calibration = la.calibration.model_copy(update={"prevalence": 0.2})
        classifier = la.model_copy(
            update={
                "thresholds": thresholds,
                "results": results,
                "description": "Capsules",
                "calibration": calibration,
            }
        )
        classifiers = dict.fromkeys(["la", "dc", "starconv", "fsc", "wtcaps", "b", "c"], classifier)
        manifest = manifest.model_copy(
            update={"classifiers": classifiers, "default_classifier": "la"}
        )
        self.bundle = Bundle(pipeline.bundle.folder, manifest)
        self.model = self.bundle.info("la")
        self.models = {name: self.bundle.info(name) for name in classifiers}
        self.scripts, self.assessments, self.boxes = {}, {}, []

    def file(self, name="lesion.jpg", data=DRAWN, **script):
        """A file for `set_input_files`, whose answer will follow the script."""
        data += str(len(self.scripts)).encode()
        self.scripts[data] = script
        return {"name": name, "mimeType": "application/octet-stream", "buffer": data}

    def predict(self, image, *, classifier=None, **given):
        return self.compare(image, [classifier or "la"], **given)[classifier or "la"]

    def follow_up(self, before, after, **given):
        return follow(before, after, partial(self.predict, **given))

    def compare(self, image, names, *, box=None, force=False, **given):
        script = self.scripts.get(image, {})
        if "gate" in script:
            assert script["gate"].wait(60)
        if script.get("errors"):
            raise script["errors"].pop(0)
        self.boxes.append(box)
        key = (image.rstrip(b"0123456789"), box, *given.items())
        if key not in self.assessments:
            self.assessments[key] = self._pipeline.predict(image, box=box, force=True, **given)
        script = script.get("boxed", script) if box else script
        return {name: self._dictated(self.assessments[key], script, name) for name in names}

    def _dictated(self, assessment, script, name):
        share, model = script.get(name, script.get("probability", 0.83)), self.models[name]
        rest, risk = 1 - share, script.get("risk", model.thresholds.band(share))
        shares = [0.8 * share, 0.7 * rest, 0.15 * share, 0.05 * share, 0.3 * rest, 0, 0, 0]
        return replace(
            assessment,
            malignancy_probability=share,
            risk=risk,
            diagnoses=dict(zip(self.bundle.manifest.labels, shares, strict=False)),
            most_serious=None if risk in (None, "low") else "mel",
            warnings=tuple(Caution(WarningCode(c), m) for c, m in script.get("warnings", [])),
            other_lesions=script.get("others", ()),
            model=model,
        )


@contextmanager
def serving(pipeline, **settings):
    app = create_app(pipeline, Settings(**{"workers": 2, "processes": False, **settings}))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join(20)


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop while it runs
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        if IN_FIREFOX:  # the channel drives a stock Firefox, by WebDriver BiDi
            firefox = program("firefox-esr", "firefox")
            yield playwright.firefox.launch(executable_path=firefox, channel="moz-firefox")
        else:
            chromium = program("chromium", "chromium-browser", "google-chrome")
            yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def chromium_only():
    if IN_FIREFOX:
        pytest.skip("Playwright can do this only in Chromium")


@pytest.fixture(scope="session")
def real_model(bundle):
    return Pipeline.load(bundle, device="cpu", threads=1)


@pytest.fixture(scope="session")
def model(real_model):
    return Scripted(real_model)


@pytest.fixture
def next_model(real_model):
    """Another model, with a version of its own."""
    return Scripted(real_model, Thresholds(intermediate=0.02, high=0.3))


@pytest.fixture(scope="session")
def address(model):
    with serving(model) as address:
        yield address


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *model, **settings: stack.enter_context(serving(*model, **settings))


@pytest.fixture
def tab(browser):
    """A blank tab. A script error, a breach of the policy or a request elsewhere fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 1000}) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        own = ("http://127.0.0.1:", "blob:", "data:")
        tab.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        yield tab
    assert not faults


@pytest.fixture
def page(tab, address):
    tab.goto(address)
    expect(tab.locator("#choose")).to_be_visible()
    return tab


@pytest.fixture
def assess(page, model):
    """Chooses a scripted file, and waits for its result."""

    def choose(*arguments, **script):
        page.set_input_files("#files", model.file(*arguments, **script))
        expect(page.locator("#result")).to_be_visible()

    return choose


@pytest.fixture
def choose_files(page):
    """Answers the file dialog that an action opens."""

    def choose(action, files):
        if IN_FIREFOX:  # where Playwright hears of no dialog
            page.evaluate(CATCH_DIALOG)
            action()
            page.evaluate_handle("window.dialogFor").set_input_files(files)
        else:
            with page.expect_file_chooser() as chooser:
                action()
            chooser.value.set_files(files)

    return choose


@pytest.fixture
def attach(page, choose_files):
    """Adds files to the open case with one of its buttons, when it is the only case."""

    def add(name, *files):
        choose_files(page.get_by_role("button", name=name, exact=True).click, list(files))

    return add


@pytest.fixture
def exported(page):
    """The rows of the worklist's CSV file."""

    def export():
        button = page.get_by_role("button", name="Export CSV")
        if IN_FIREFOX:  # where Playwright hears of no download
            page.evaluate(CATCH_FILE)
            button.click()
            text = page.evaluate("window.saved")
        else:
            with page.expect_download() as download:
                button.click()
            text = download.value.path().read_bytes().decode("utf-8-sig")
        return list(csv.DictReader(io.StringIO(text, newline="")))

    return export


@pytest.fixture(scope="session")
def axe():
    root = subprocess.check_output([program("npm"), "root", "--global"], text=True).strip()
    script = Path(root, "axe-core", "axe.min.js")
    if not script.is_file():
        lacking("axe-core")
    return script.read_text()
