"""What the page says about an image."""

import io
import re
import threading

import pytest
from PIL import Image
from playwright.sync_api import expect

from dermacaps.bundle import Bundle, Result
from dermacaps.calibration.bands import meanings
from dermacaps.datasets.labels import FULL_NAMES
from dermacaps.errors import ErrorCode, ImageError
from dermacaps.synthetic import lesion

ADVICE = "Retake the picture with the whole lesion in view, or draw a box around the one you mean."
WARNINGS = [(c, ADVICE) for c in ("unfamiliar", "no_clear_lesion", "several_lesions", "cut_off")]


def test_shows_the_real_models_answer_for_a_format_that_browsers_cannot(tab, serve, real_model):
    Image.fromarray(lesion(5)[0]).save(file := io.BytesIO(), "TIFF")
    expected = real_model.predict(file.getvalue())
    tab.goto(serve(real_model))
    expect(tab.locator("#choose")).to_be_visible()
    tab.set_input_files("#files", {"name": "a.tif", "mimeType": "", "buffer": file.getvalue()})

    expect(tab.locator("#band")).to_have_text(f"{expected.risk.title()} risk")
    shown = float(tab.inner_text("#probability").strip("<>%"))
    assert shown == pytest.approx(100 * expected.malignancy_probability, abs=1)
    expect(tab.locator("#measures")).to_contain_text(
        f"Border irregularity {expected.descriptors.irregularity_index:.2f}"
    )
    assert tab.get_attribute("#canvas .picture", "href").startswith("data:image/jpeg")
    assert tab.get_by_role("img", name="histogram").count() == 3
    assert tab.is_visible("#opinions") == (len(real_model.bundle.manifest.classifiers) > 1)
    assert tab.context.storage_state(indexed_db=True) == {"cookies": [], "origins": []}
    assert tab.evaluate("sessionStorage.length") == 0


@pytest.mark.parametrize(
    ("probability", "shown", "band", "rate"),
    [(0.0002, "<0.1%", "low", 2), (0.05, "5.0%", "intermediate", 19), (0.9999, ">99%", "high", 75)],
)
def test_a_band_comes_with_what_it_meant_on_test_data(page, assess, probability, shown, band, rate):
    assess(probability=probability)
    expect(page.locator("#band")).to_have_text(f"{band.title()} risk")
    expect(page.locator("#probability")).to_have_text(shown)
    verdict = page.inner_text("#verdict")
    assert f"Of 100 lesions rated {band}, {rate} were malignant" in verdict
    assert "such lesions of ham10000." in verdict and "20% of all lesions" in verdict
    assert ("does not rule out cancer" in verdict) == (band == "low")
    assert ("Most serious not ruled out\nMelanoma" in verdict) == (band != "low")
    assert "benign" not in verdict.lower()
    assert page.locator(".hundred .on").count() == rate
    assert all(
        FULL_NAMES[label] in page.inner_text("#bars").lower()
        for label in Bundle.open().manifest.labels
    )


@pytest.mark.parametrize(
    ("split", "images", "malignant", "words"),
    [
        ("site", 50, 20, "28 were malignant.*50 such lesions of this site"),
        ("site", 300, 0, "fewer than 1 was malignant"),
        ("site", 4, 4, "Too few lesions were rated high"),
        ("val", 50, 20, "tuning data, so this is optimistic"),
        ("test", 50, 20, "Across the data sets it ran from 28 to 50"),
        (None, 0, 0, "has not been measured"),
    ],
)
def test_band_statistics_claim_no_more_than_was_measured(
    page, assess, split, images, malignant, words
):
    def rewrite(route):
        info = route.fetch().json()
        bands = {
            "low": {"images": 50, "malignant": 10},
            "intermediate": {"images": 0, "malignant": 0},
            "high": {"images": images, "malignant": malignant},
        }
        totals = {"images": images + 50, "malignant": malignant + 10, "figures": {}}
        results = [Result(dataset="Clinic", split=split, bands=bands, **totals)] if split else []
        if split == "test":
            other = bands | {"high": {"images": 50, "malignant": 40}}
            totals["malignant"] = 50
            results.append(Result(dataset="Other", split=split, bands=other, **totals))
        told = meanings(results, 0.2)
        for classifier in info["classifiers"].values():
            classifier["bands"] = {risk: one.model_dump() for risk, one in told.items()}
        route.fulfill(json=info)

    page.route("**/info", rewrite)
    page.reload()
    expect(page.locator("#choose")).to_be_visible()
    assess()
    expect(page.locator("#record-of-band")).to_contain_text(re.compile(words))


def test_warnings_show_and_explain_a_band_above_its_probability(page, assess):
    assess(probability=0.01, risk="intermediate", warnings=WARNINGS)
    titles = ["Unlike the training images", "No clear lesion", "Several lesions", "Lesion cut off"]
    expect(page.locator("#verdict .notice")).to_have_text([f"{t}. {ADVICE}" for t in titles])
    expect(page.locator("#verdict")).to_contain_text("Rated intermediate because of the warning")


def test_a_null_risk_has_no_band_and_no_headline_probability(page, assess):
    assess(probability=0.01, risk=None, warnings=[("not_dermoscopy", "Use a dermatoscope.")])
    expect(page.locator("#band")).to_have_text("Not rated")
    assert "Use a dermatoscope." in page.inner_text("#verdict")
    assert "%" not in page.inner_text("#verdict")
    expect(page.locator("#opinions")).to_be_hidden()


def test_the_example_is_marked_and_forced_but_a_file_of_its_name_is_not(page, assess):
    with page.expect_request("**/predict*") as sent:
        page.get_by_role("button", name="Try a synthetic image").click()
    assert "force=true" in sent.value.url
    expect(page.locator("#stamp")).to_be_visible()
    expect(page.locator("#synthetic")).to_be_visible()
    expect(page.get_by_role("button", name="Another view")).to_be_hidden()
    with page.expect_request("**/predict*") as sent:
        assess("synthetic-lesion.jpg")
    assert "force" not in sent.value.url
    expect(page.locator("#synthetic")).to_be_hidden()
    expect(page.locator("#stamp")).to_be_hidden()


def test_second_opinions_come_with_the_answer_from_one_pass(page, assess, model):
    passes = len(model.boxes)
    assess(probability=0.01, dc=0.7)
    assert "1 of 6" in page.inner_text("#agreement")
    expect(page.locator("#opinion-list .badge")).to_have_text(["High 70%", *["Low 1.0%"] * 5])
    assert len(model.boxes) == passes + 1


def test_a_probability_is_never_rounded_onto_the_threshold_above_it(page, assess):
    assess(probability=0.0499, dc=0.399)
    expect(page.locator("#band")).to_have_text("Low risk")
    expect(page.locator("#probability")).to_have_text("just under 5.0%")
    expect(page.locator("#opinion-list .badge").first).to_have_text("Intermediate just under 40%")


@pytest.mark.parametrize(
    ("code", "title"),
    [
        (ErrorCode.NOT_DERMOSCOPY, "Not a dermoscopy image"),
        (ErrorCode.POOR_QUALITY, "Image quality too poor"),
        (ErrorCode.UNREADABLE_IMAGE, "File cannot be read"),
    ],
)
def test_a_refusal_replaces_the_last_result(page, assess, model, code, title):
    assess()
    page.set_input_files("#files", model.file("next.jpg", errors=[ImageError(code, ADVICE)]))
    expect(page.locator("#no-result")).to_contain_text(title + ADVICE)
    assert "%" not in page.inner_text("#case")
    assert page.locator("#case .scene").count() == 0
    expect(page.locator("#print")).to_be_disabled()


def test_a_late_answer_never_lands_on_a_newer_image(page, assess, model):
    assess("first.jpg")
    gate = threading.Event()
    page.set_input_files("#files", model.file("slow.jpg", probability=0.9, gate=gate))
    expect(page.locator("#no-result")).to_contain_text("Assessing")
    assert "%" not in page.inner_text("#case")
    assess("quick.jpg", probability=0.01)
    gate.set()
    expect(page.locator("#rows li").first).to_contain_text("slow.jpgHigh 90%")
    expect(page.locator("#name")).to_have_text("quick.jpg")
    expect(page.locator("#band")).to_have_text("Low risk")
