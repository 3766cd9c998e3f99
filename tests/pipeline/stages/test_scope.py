"""The measurements that need no fitting, on drawn images, and what follows from a verdict."""

import json
import shutil

import cv2
import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

from dermacaps import ImageError, Pipeline, synthetic
from dermacaps.bundle import Bundle, Risk, Scope, Thresholds, checksum, write
from dermacaps.errors import BundleError
from dermacaps.evaluation.metrics import dice
from dermacaps.stages import guide, scope
from dermacaps_models.recipe import Limits
from dermacaps_models.scope import cameras
from dermacaps_service.cli import app

LESION = synthetic.lesion(4)[0]
SKIN = np.full_like(LESION, (222, 175, 160))


@pytest.fixture(scope="module")
def scoped(bundle, tmp_path_factory):
    """Makes bundles with the default limits and no detectors, whose every probability is `low`."""
    measurements = Pipeline.load(bundle, device="cpu").predict(LESION).trace.embedding
    zeros, ones = np.zeros_like(measurements), np.ones_like(measurements)

    def make(**limits):
        folder = tmp_path_factory.mktemp("scoped")
        shutil.copytree(bundle, folder, dirs_exist_ok=True)
        manifest = Bundle.open(folder).manifest
        weights = scope.Weights(np.zeros((2, len(ones) + 1)), zeros, ones, zeros[None], np.ones(2))
        weights.save(folder / "scope.npz")
        checksums = manifest.checksums | {"scope.npz": checksum(folder / "scope.npz")}
        record = Scope(
            weights="scope.npz",
            fitted_on={name: checksums[name] for name in ("scope.npz", "guide.onnx")},
            # Detectors of zeros are at even odds, and a drawn lesion has few colours.
            limits=Limits().model_dump(exclude={"other_like", "colours", "border"}) | limits,
            figures={},
        )
        lenient = {"thresholds": Thresholds(intermediate=1, high=1)}
        classifiers = {k: c.model_copy(update=lenient) for k, c in manifest.classifiers.items()}
        update = {"scope": record, "checksums": checksums, "classifiers": classifiers}
        return write(folder, manifest.model_copy(update=update)).folder

    return make


@pytest.fixture(scope="module")
def pipeline(scoped):
    """Without the guide network, so that nothing here depends on its weights."""
    return Pipeline.load(scoped(confidence=0), device="cpu", guided=False)


def codes(assessment):
    return [caution.code for caution in assessment.warnings]


def round_field(image):
    field = cv2.circle(np.zeros(image.shape[:2], np.uint8), (300, 225), 220, 1, -1)
    return image * field[..., None]


@pytest.mark.parametrize(
    "image",
    [
        LESION,
        round_field(LESION),
        cv2.copyMakeBorder(LESION, 200, 200, 0, 0, cv2.BORDER_CONSTANT),
        cv2.resize(LESION, (160, 120), interpolation=cv2.INTER_AREA),
        synthetic.lesion(4, 3000, 2250)[0],
        cameras.exposed(LESION, 0.5),
    ],
)
def test_a_clear_lesion_passes_whatever_the_camera(pipeline, image):
    assessment = pipeline.predict(image)
    assert (codes(assessment), assessment.risk) == ([], Risk.LOW)


@pytest.mark.parametrize(
    ("image", "code", "word"),
    [
        (SKIN, "not_dermoscopy", "blank"),
        (np.full_like(SKIN, 255), "not_dermoscopy", "blank"),
        (np.zeros_like(SKIN), "not_dermoscopy", "blank"),
        (cameras.greyscale(LESION), "poor_quality", "greyscale"),
        (cameras.exposed(LESION, 0.12), "poor_quality", "dark"),
        (cameras.exposed(LESION, 3.5), "poor_quality", "bright"),
        (cameras.blurred(LESION, 0.02), "poor_quality", "blurred"),
    ],
)
def test_a_refusal_names_its_cause_and_force_gives_no_band(pipeline, image, code, word):
    with pytest.raises(ImageError, match=word) as refusal:
        pipeline.predict(image)
    forced = pipeline.predict(image, force=True)
    assert refusal.value.code == code == forced.warnings[0].code
    assert forced.risk is None


def test_swapped_channels_are_refused_but_blue_light_and_ink_are_not(pipeline):
    with pytest.raises(ImageError, match="RGB order"):
        pipeline.predict(LESION[..., ::-1])
    lit = pipeline.predict((LESION * [0.7, 0.95, 1.3]).astype(np.uint8))
    assert (codes(lit), lit.risk) == (["unfamiliar"], Risk.INTERMEDIATE)
    assert codes(pipeline.predict(cv2.circle(SKIN.copy(), (300, 225), 90, (40, 70, 150), -1))) == []


def test_a_box_on_bare_skin_is_told_that_it_holds_no_lesion(scoped):
    with pytest.raises(ImageError, match="no reassurance") as refusal:
        Pipeline.load(scoped()).predict(LESION, box=(10, 340, 110, 440))
    assert refusal.value.code == "no_lesion"


@pytest.mark.parametrize("seed", range(6))
def test_a_box_on_shaded_skin_holds_no_lesion_either(seed):
    across = np.linspace(-1, 1, 600)[:, None]
    shaded = (synthetic.lesion(seed)[0] * (1 - 0.45 * across**2)).astype(np.uint8)
    pipeline = Pipeline.load(classifier="la")
    for left, top in ((10, 10), (480, 10), (10, 330), (480, 330)):
        found = pipeline.predict(shaded, box=(left, top, left + 110, top + 110), force=True)
        assert codes(found)[0] == "no_lesion"


@pytest.mark.parametrize("box", [(170, 90, 440, 360), (260, 190, 340, 260)], ids=["all", "part"])
def test_a_box_on_a_faint_lesion_is_never_told_that_it_holds_none(scoped, box, monkeypatch):
    sure = guide.evidence_from
    monkeypatch.setattr(guide, "evidence_from", lambda *given: sure(*given).clip(max=2))
    pipeline = Pipeline.load(scoped())
    found = pipeline.predict(LESION, box=box)
    assert "no_clear_lesion" in codes(found)
    assert dice(found.mask, synthetic.lesion(4)[1]) > 0.9


def test_a_picture_that_the_guide_faintly_floods_has_no_lesion_in_a_box(scoped, monkeypatch):
    monkeypatch.setattr(guide, "evidence_from", lambda *_: np.full((224, 224), 2, np.float32))
    with pytest.raises(ImageError, match="no lesion in the box"):
        Pipeline.load(scoped()).predict(SKIN, box=(250, 175, 350, 275))


def test_the_shipped_model_refuses_a_drawn_page_of_text():
    page = np.full_like(LESION, (250, 240, 215))
    for line in range(30, 450, 30):
        cv2.putText(
            page, "The quick brown fox jumps over a dog", (5, line), 0, 0.9, (20, 30, 90), 2
        )
    with pytest.raises(ImageError, match="does not look like a dermoscopy image"):
        Pipeline.load().predict(page)


def test_two_lesions_are_warned_of_until_a_box_chooses(pipeline):
    pair = np.hstack([LESION[:, 100:500], LESION[:, 100:500]])
    assert codes(pipeline.predict(pair)) == ["several_lesions"]
    assert codes(pipeline.predict(pair, box=(60, 90, 340, 360))) == []


@pytest.mark.parametrize(
    "image", [LESION[:, 270:], np.pad(LESION[:, 270:], [(0, 0), (50, 0), (0, 0)])]
)
def test_a_lesion_that_leaves_the_picture_is_cut_off(scoped, image):
    cut = Pipeline.load(scoped(confidence=0, rival=9), device="cpu").predict(image)
    assert (codes(cut), cut.risk) == (["cut_off"], Risk.LOW)


@pytest.mark.parametrize(
    ("limit", "code"),
    [
        ({"distance": 0}, "unfamiliar"),
        ({"confidence": 1.1}, "no_clear_lesion"),
        ({"distinction": 9}, "no_clear_lesion"),
    ],
)
def test_a_doubtful_image_is_never_rated_low(scoped, limit, code):
    assessment = Pipeline.load(scoped(**limit), device="cpu").predict(LESION)
    assert (codes(assessment), assessment.risk) == ([code], Risk.INTERMEDIATE)
    assert scope.rate(Risk.HIGH, [code]) is Risk.HIGH


def test_a_fainter_border_is_called_a_guess_and_keeps_its_band(scoped):
    faint = cv2.addWeighted(LESION, 0.3, SKIN, 0.7, 0)
    plain = Pipeline.load(scoped(), device="cpu")
    less, more = (
        plain.predict(i, force=True).trace.measurements["border"] for i in (faint, LESION)
    )
    lenient = scoped(border=(less + more) / 2, confidence=0, blur=99)
    pipeline = Pipeline.load(lenient, device="cpu")
    assert codes(pipeline.predict(LESION)) == []
    assessment = pipeline.predict(faint)
    assert (codes(assessment), assessment.risk) == (["uncertain_border"], Risk.LOW)


def test_a_scope_model_of_another_guide_does_not_load(scoped):
    folder = scoped()
    manifest = json.loads((folder / "bundle.json").read_text())
    manifest["scope"]["fitted_on"]["guide.onnx"] = "0" * 64
    (folder / "bundle.json").write_text(json.dumps(manifest))
    with pytest.raises(BundleError, match="scope model was fitted on another"):
        Bundle.open(folder)


def test_the_version_follows_the_limits(scoped):
    assert len({Bundle.open(scoped(blur=blur)).info("la").version for blur in (5, 6)}) == 2


def test_unguided_answers_have_a_version_of_their_own(bundle):
    assert Pipeline.load(bundle, guided=False).model != Pipeline.load(bundle).model


def test_a_refusal_is_no_failure_of_the_command(scoped, tmp_path):
    cv2.imwrite(tmp_path / "blank.png", SKIN)
    arguments = ["predict", str(tmp_path / "blank.png"), "--json", "--bundle", str(scoped())]
    done = CliRunner().invoke(app, arguments)
    assert (done.exit_code, json.loads(done.stdout)["error"]["code"]) == (0, "not_dermoscopy")


@pytest.mark.parametrize("scale", [1, 3])  # the larger is reduced as it is decoded
@pytest.mark.parametrize(
    ("sign", "code", "risk"),
    [("colours", "few_colours", Risk.LOW), ("palette", "unfamiliar", Risk.INTERMEDIATE)],
)
def test_an_image_reduced_to_a_palette_is_warned_of(scoped, scale, sign, code, risk):
    pipeline = Pipeline.load(scoped(confidence=0, **{sign: Limits().colours}), guided=False)
    noise = np.random.default_rng(0).normal(0, 3, LESION.shape)
    photographed = PIL.Image.fromarray((LESION + noise).clip(0, 255).astype(np.uint8))
    photographed = photographed.resize((600 * scale, 450 * scale))
    assert codes(pipeline.predict(photographed)) == []
    assessment = pipeline.predict(photographed.quantize())
    assert (codes(assessment), assessment.risk) == ([code], risk)
    assert "too few colours" in assessment.warnings[0].message
