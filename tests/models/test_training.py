"""`dermacaps train`, from a folder of drawn images to a served answer."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from dermacaps import Pipeline, synthetic
from dermacaps.bundle import Bundle
from dermacaps.errors import RecipeError
from dermacaps.evaluation.metrics import dice
from dermacaps_models.bundling import comparison
from dermacaps_models.data.augment import compose
from dermacaps_models.recipes import SHIPPED, load
from dermacaps_service.cli import app

TINY = Path(__file__).with_name("tiny.toml")


def drawn(seed, malignant):
    """Here, what makes a lesion malignant is that it is blue."""
    image, mask = synthetic.lesion(seed, 160, 120)
    if malignant:
        image[mask > 0] = image[mask > 0][:, ::-1]
    return image, mask


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    rows = ["image_id,lesion_id,dx"]
    for seed in range(60):
        image, mask = drawn(seed, malignant=seed % 3 == 0)
        PIL.Image.fromarray(image).save(folder / f"case{seed}.jpg", quality=95)
        PIL.Image.fromarray(mask).save(folder / f"case{seed}_segmentation.png")
        rows.append(f"case{seed},lesion{seed},{('mel', 'nv', 'benign')[seed % 3]}")
    (folder / "damaged.jpg").write_bytes(b"\xff\xd8\xff")
    (folder / "labels.csv").write_text("\n".join([*rows, "damaged,lesion,nv"]))
    return folder


def train(*arguments):
    command = ["train", *map(str, arguments), "--device", "cpu", "--workers", "0"]
    return CliRunner().invoke(app, command, catch_exceptions=False)


@pytest.fixture(scope="module")
def trained(clinic, tmp_path_factory):
    """Trained by two processes under torchrun, on loopback."""
    out = tmp_path_factory.mktemp("trained") / "bundle"
    launch = "torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    command = f"-m {launch} -m dermacaps_service.cli train --device cpu --workers 0".split()
    done = subprocess.run(
        [sys.executable, *command, TINY, "--data", clinic, "--out", out],
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr
    return Bundle.open(out)


def test_a_trained_bundle_serves_what_it_was_taught(trained):
    from dermacaps_service.http.app import create_app
    from dermacaps_service.settings import Settings

    with TestClient(create_app(Pipeline.load(trained.folder), Settings())) as client:
        answers = [
            client.post("/predict", content=cv2.imencode(".png", image[..., ::-1])[1].tobytes())
            for image, _ in (drawn(100, malignant=True), drawn(101, malignant=False))
        ]
    blue, brown = (answer.json()["malignancy_probability"] for answer in answers)
    assert blue > 0.5 > brown
    image, mask = drawn(102, malignant=False)
    assert dice(Pipeline.load(trained.folder).predict(image).mask, mask) > 0.8


def test_the_default_is_the_mean_of_both_networks_and_one_alone_runs_only_its_own(trained):
    image, _ = drawn(103, malignant=True)
    image = image + np.random.default_rng(0).integers(8, size=image.shape, dtype="B")  # no palette
    answers = Pipeline.load(trained.folder).compare(image)
    la, vit, both = (list(answers[name].logits.values()) for name in ("la", "vit", "ensemble"))
    assert trained.manifest.default_classifier == "ensemble"
    assert both == pytest.approx(np.mean([la, vit], 0), abs=1e-5)
    runner, asked = Pipeline.load(trained.folder, "la").runner, []

    def recording(extractor, crop):
        asked.append(extractor)
        return runner(extractor, crop)

    recording.device, recording.expecting = runner.device, runner.expecting
    assert Pipeline(trained, "la", recording, True).predict(image).logits == answers["la"].logits
    assert asked == ["resnet"]


def test_finetuning_the_ensemble_goes_on_from_both_of_its_networks(
    trained, clinic, tmp_path, monkeypatch
):
    """At a rate too small to move any weight, the new bundle must answer as the old one does."""
    changes = [
        "scope=false",
        "calibration.sensitivity=0.6",
        "extractor.quantization_images=16",
        "classifier.schedule={epochs=0.5,batch_size=8,learning_rate=1e-12,validations=1}",
    ]
    arguments = ["--data", clinic, "--out", tmp_path / "new", "--from", trained.folder]
    arguments += [f"--set={change}" for change in changes]
    with monkeypatch.context() as patch, pytest.raises(RecipeError, match="--accept-worse"):
        patch.setattr(comparison, "report", lambda *_: -0.01)
        train("finetune-extractor", *arguments)
    assert not (tmp_path / "new").exists()
    result = train("finetune-extractor", *arguments, "--accept-worse")
    assert result.exit_code == 0 and "Held back in `test`" in result.output
    old, new = (
        Pipeline.load(folder, device="cpu-float").compare(drawn(104, malignant=True)[0])
        for folder in (trained.folder, tmp_path / "new")
    )
    assert set(new) == {"ensemble", "la", "vit"} and new["ensemble"].model != old["ensemble"].model
    for name in old:
        assert new[name].logits == pytest.approx(old[name].logits, abs=0.05)


def test_training_the_guide_on_starts_from_the_bundles_own(trained, clinic, tmp_path):
    changes = [
        "scope=false",
        "guide={encoder='test_efficientnet',levels=2,channels=8,pairs=0.5}",
        "guide.schedule={epochs=0.5,batch_size=8,learning_rate=1e-12,validations=1}",
    ]
    arguments = ["--data", clinic, "--out", tmp_path / "new", "--from", trained.folder]
    assert train("guide", *arguments, *(f"--set={change}" for change in changes)).exit_code == 0
    old, new = (
        Pipeline.load(folder).predict(drawn(104, malignant=True)[0])
        for folder in (trained.folder, tmp_path / "new")
    )
    assert new.model.name == "ensemble" and dice(new.mask, old.mask) > 0.99


def test_refit_keeps_every_network_and_adds_a_scope_model(trained, clinic, tmp_path):
    arguments = ["--data", clinic, "--out", tmp_path / "new", "--from", trained.folder]
    scene = "scene={backbone='test_efficientnet',pretrained=false}"
    small = f"--set=scope={{images=20,drawn=10,photos=0,{scene}}}"
    assert train("refit", *arguments, small).exit_code == 0
    old, new = trained.manifest, Bundle.open(tmp_path / "new").manifest
    networks = {item for item in old.checksums.items() if item[0] != "validation.json"}
    assert new.checksums.items() > networks and new.scope and not old.scope
    assert new.scene in new.scope.fitted_on
    assert "bgr" in new.scope.limits and "swapped" not in new.scope.limits
    assert new.default_classifier == "ensemble"
    assert new.classifiers["ensemble"].thresholds == old.classifiers["ensemble"].thresholds


def test_a_bundle_lists_what_it_saw_and_leaves_a_log(trained):
    assert {seen.role for seen in trained.seen} == {"trained", "tuned"}
    assert 40 < len(trained.seen) < 61  # not `test`
    assert "| clinic0, test | 1.000" in (trained.folder / "FIGURES.md").read_text()
    (log,) = trained.folder.with_name("bundle.training").glob("la-*/metrics.jsonl")
    assert [json.loads(row)["epoch"] for row in log.read_text().splitlines()] == pytest.approx(
        [8, 16], abs=0.3
    )


def test_from_reuses_what_the_recipe_does_not_train(trained, clinic, tmp_path):
    kept = [f"--set={part}=false" for part in ("guide", "extractor", "distillation")]
    result = train(
        TINY, "--data", clinic, "--out", tmp_path / "new", "--from", trained.folder, *kept
    )
    assert result.exit_code == 0
    new = Bundle.open(tmp_path / "new")
    same = {
        name
        for name, digest in new.manifest.checksums.items()
        if digest == trained.manifest.checksums[name]
    }
    assert same >= {"guide.onnx", "resnet.weights"} and "head.la.onnx" not in same
    assert new.info("la").version != trained.info("la").version


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["guide=false", "preprocessing.guide_size=96"], "set preprocessing.guide_size to 64"),
        (["classifier.schedule.epoch=3"], "Extra inputs"),
        (["malignant=['melanoma']"], "`malignant` must name"),
    ],
)
def test_a_recipe_that_cannot_run_is_refused_by_name(trained, clinic, tmp_path, changes, message):
    with pytest.raises(RecipeError, match=message):
        train(
            TINY,
            "--data",
            clinic,
            "--out",
            tmp_path / "new",
            "--from",
            trained.folder,
            *(f"--set={c}" for c in changes),
        )


def test_a_bundle_that_would_answer_photographs_is_not_trained_unasked(trained, clinic, tmp_path):
    with pytest.raises(RecipeError, match="--photos"):
        train("refit", "--data", clinic, "--out", tmp_path / "new", "--from", trained.folder)


def test_a_bundle_is_never_overwritten(trained, clinic):
    with pytest.raises(RecipeError, match="not empty"):
        train(TINY, "--data", clinic, "--out", trained.folder)


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.toml")), ids=lambda path: path.stem)
def test_every_shipped_recipe_loads_with_its_augmentations(path):
    recipe = load(path.stem)
    for part in filter(None, (recipe.guide, recipe.classifier)):
        assert len(compose(part.augment)) == len(part.augment)
