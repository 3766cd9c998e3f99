"""Beyond one picture: age, site and scale, several views, two visits, and their report."""

import re
import subprocess
from datetime import date

import pytest
from playwright.sync_api import expect

import image_files
from dermacaps.assessment import OtherLesion
from dermacaps.bundle import Risk
from dermacaps.synthetic import lesion
from programs import program
from shapes import visit

ADVICE = "Retake the picture with the whole lesion in view, or draw a box around the one you mean."
WARNINGS = [(c, ADVICE) for c in ("unfamiliar", "no_clear_lesion", "several_lesions", "cut_off")]
EARLIER, GROWN = image_files.jpeg(visit()), image_files.jpeg(visit(1.25))


def enter(page, name, text):
    page.get_by_label(name, exact=True).fill(text)
    page.keyboard.press("Enter")


def test_age_site_and_scale_belong_to_one_case(page, assess, exported):
    assess("other.jpg", probability=0.01)
    assess(data=EARLIER)  # a circle of 180 px, in an image that is 600 px wide
    enter(page, "Age", "67")
    page.get_by_label("Body site").select_option("trunk")
    page.get_by_label("Unit of the scale").select_option("width")
    enter(page, "Scale", "30,0")
    expect(page.locator("#findings")).to_contain_text(re.compile("mm².*age 67, trunk"))
    shown = re.search(r"([\d.]+) × ", page.inner_text("#findings"))[1]
    assert float(shown) == pytest.approx(9, rel=0.15)

    page.get_by_role("button", name="Next case").click()
    expect(page.get_by_label("Age", exact=True)).to_be_empty()
    page.get_by_role("button", name="Previous case").click()
    expect(page.get_by_label("Age", exact=True)).to_have_value("67")
    given, other = exported()
    assert (given["age"], given["site"], other["age"], other["long_mm"]) == ("67", "trunk", "", "")
    assert float(given["long_mm"]) == pytest.approx(float(shown), abs=0.06)


def test_a_wrong_detail_is_named_and_keeps_the_result(page, assess):
    assess()
    wrong = [("Age", "250", "0 to 120"), ("Age", "old", "not a number"), ("Scale", "20", "unit")]
    for name, text, words in wrong:
        enter(page, name, text)
        expect(page.locator("#details-problem")).to_contain_text(words)
        expect(page.locator("#band")).to_have_text("High risk")
        page.get_by_role("button", name="Discard the change").click()
        expect(page.get_by_label(name, exact=True)).to_be_empty()


def test_cases_are_grouped_as_one_lesion_and_separated_again(page, model, exported):
    files = [model.file("a.jpg"), model.file("b.jpg", probability=0.01), model.file("c.jpg")]
    page.set_input_files("#files", files)
    expect(page.locator("#missing")).to_have_text("All assessed")
    enter(page, "Scale", "0.02")
    page.get_by_role("button", name="Another view").click()
    page.get_by_role("checkbox", name="b.jpg").check()
    page.get_by_role("button", name="Add to this case").click()
    expect(page.locator("#view-list .badge")).to_have_text(["High 83%", "Low 1.0%"])
    expect(page.locator("#verdict")).to_contain_text("The views disagree")
    expect(page.locator("#band")).not_to_have_text("Low risk")
    assert ["mm" in view.inner_text() for view in page.locator("#view-list li").all()] == [1, 0]
    rows = {row["file"]: row for row in exported()}
    assert rows.keys() == {"a.jpg", "c.jpg"}
    assert (rows["a.jpg"]["other_files"], rows["a.jpg"]["view_risks"]) == ("b.jpg", "high low")

    page.locator("#view-list label").last.click()
    expect(page.locator("#name")).to_have_text("b.jpg")
    page.get_by_role("button", name="Separate view 1").click()
    expect(page.locator("#rows .name")).to_have_text(["c.jpg", "a.jpg", "b.jpg"])
    expect(page.get_by_label("Scale", exact=True)).to_be_empty()  # it went with its picture


def test_an_unreadable_view_is_left_out_and_a_ninth_is_refused(page, assess, attach, model):
    assess()
    attach("Another view", *[model.file() for _ in range(8)])
    expect(page.locator("#details-problem")).to_contain_text("8 views at most")
    attach("Another view", model.file("notes.pdf", b"%PDF"))
    expect(page.locator("#view-list")).to_contain_text("Left out. File cannot be read")
    expect(page.locator("#findings")).to_contain_text("1 of 2 views")


def test_two_visits_show_the_growth_with_its_noise_and_blink(page, assess, attach, model, exported):
    assess("today.jpg", GROWN, probability=0.01)
    attach("Earlier visit", model.file("last year.jpg", EARLIER, probability=0.2))
    expect(page.locator("#change")).to_contain_text(re.compile(r"95% interval \+.*Larger than"))
    assert float(page.inner_text("#growth").strip("%")) == pytest.approx(25, abs=6)
    expect(page.locator("#findings")).to_contain_text("earlier rated intermediate")
    earlier, later = page.locator("#pair .plate").all()
    assert earlier.bounding_box()["x"] < later.bounding_box()["x"]

    page.get_by_role("switch", name="Blink").check()
    expect(later).to_be_visible()
    page.get_by_role("button", name="Stop and swap").click()
    was_later = later.is_visible()
    place = (later if was_later else earlier).bounding_box()
    page.get_by_role("button", name="Stop and swap").click()
    assert (earlier.is_visible(), later.is_visible()) == (was_later, not was_later)
    assert (earlier if was_later else later).bounding_box() == place

    assess("other.jpg")
    expect(page.locator("#visits")).to_be_hidden()
    row = exported()[1]
    assert (row["earlier_file"], row["earlier_risk"]) == ("last year.jpg", "intermediate")
    assert 1 < float(row["area_ratio_low"]) < 1.25 < float(row["area_ratio_high"])


def test_visits_that_do_not_align_stay_side_by_side_unmeasured(page, assess, attach, model):
    assess(data=image_files.jpeg(visit(skin=1, lesion=1)), probability=0.01)
    attach("Earlier visit", model.file("last year.jpg", EARLIER))
    expect(page.locator("#change")).to_contain_text("Not aligned")
    expect(page.locator("#pair .badge")).to_have_text(["High 83%", "Low 1.0%"])
    expect(page.get_by_role("switch", name="Blink")).to_be_hidden()
    page.get_by_role("button", name="Separate the earlier visit").click()
    expect(page.locator("#rows .name")).to_have_text(["last year.jpg", "lesion.jpg"])


def test_no_file_name_leaves_the_browser(page, assess, attach, model):
    page.evaluate("""() => {
        const send = fetch;
        window.names = [];
        window.fetch = (url, options) => {
            names.push(url, ...[...(options.body?.values() ?? [])].map(({name}) => name));
            return send(url, options);
        };
    }""")
    assess("Quennell.jpg")
    attach("Another view", model.file("Quennell 2.jpg"))
    expect(page.locator("#views")).to_be_visible()
    names = page.evaluate("names")
    assert len(names) == 5 and "Quennell" not in str(names)


def assert_one_sheet_has(page, wanted):
    for paper, landscape in [("A4", False), ("A4", True), ("Letter", False), ("Letter", True)]:
        pdf = page.pdf(format=paper, landscape=landscape)
        text = subprocess.check_output([program("pdftotext"), "-raw", "-", "-"], input=pdf).decode()
        assert text.count("\f") == 1, (paper, landscape)
        assert [w for w in wanted if w.replace(" ", "") not in "".join(text.split())] == []
    return pdf


def test_the_fullest_report_of_one_picture_fits_one_sheet(chromium_only, page, assess, model):
    name = "a long file name " * 12 + ".jpg"
    portrait = image_files.jpeg(lesion(4, 450, 800)[0])
    others = (OtherLesion((20, 30, 140, 150), 0.01, Risk.LOW),)
    assess(name, portrait, probability=0.01, risk="intermediate", warnings=WARNINGS, others=others)
    page.get_by_label("Case label").fill("Left forearm")
    wanted = ["a long file name", "Left forearm", model.model.version, str(date.today().year)]
    wanted += ["Intermediate risk", "Lesion cut off", "Most serious", "Lesion B", "CC-BY-NC"]
    wanted += ["Of 100 lesions", "another band: 0 of 6"]
    assert re.search(rb"/Width 450\s+/Height 800", assert_one_sheet_has(page, wanted))


def test_a_report_with_views_and_visits_fits_one_sheet(chromium_only, page, assess, attach, model):
    assess("today.jpg", GROWN, warnings=WARNINGS[2:])
    enter(page, "Age", "67")
    enter(page, "Scale", "0.02")
    attach("Another view", *[model.file(f"view {n}.jpg", GROWN) for n in (2, 3, 4)])
    attach("Earlier visit", model.file("last year.jpg", EARLIER))
    page.get_by_role("switch", name="Blink").check()
    wanted = ["age 67", "mm²", "0.02 mm per pixel", "view 4.jpg", "4 of 4 views", "last year.jpg"]
    assert_one_sheet_has(page, [*wanted, "This visit, aligned", "95% interval"])
