"""Bringing images in, and working through their list."""

import threading

import pytest
from playwright.sync_api import expect

from dermacaps.errors import ErrorCode, ImageError

# It says whether the page left the event to the browser.
SEND = """(target, [kind, bytes, text]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "sent.jpg"));
    if (text) data.setData("text/plain", text);
    const event = new Event(kind, {bubbles: true, cancelable: true});
    return target.dispatchEvent(Object.assign(event, {dataTransfer: data, clipboardData: data}));
}"""
# Both events are made first, so that a busy machine cannot draw them apart.
DOUBLE_CLICK = """(button, counts) => counts
    .map((detail) => new MouseEvent("click", {detail}))
    .forEach((click) => button.dispatchEvent(click))"""


def fill_list(page, files):
    page.set_input_files("#files", files)
    expect(page.locator("#rows li")).to_have_count(len(files))
    expect(page.locator("#rows .waiting")).to_have_count(0)


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_an_image_can_be_dropped_or_pasted(page, model, kind):
    page.locator("body").evaluate(SEND, [kind, list(model.file(probability=0.2)["buffer"])])
    expect(page.locator("#band")).to_have_text("Intermediate risk")
    expect(page.locator("#name")).to_have_text("sent.jpg")


def test_a_spreadsheets_cell_pasted_into_a_label_adds_no_image(page, assess):
    assess()
    assert page.get_by_label("Case label").evaluate(SEND, ["paste", [1, 2, 3], "0012"])
    assert page.locator("#rows li").count() == 1


def test_cases_without_an_answer_follow_the_high_ones(page, model, exported):
    markup, formula = "<img src=x onerror=alert(1)>.jpg", '=1+1,"é".jpg'
    refusal = ImageError(ErrorCode.NOT_DERMOSCOPY, "Use a dermatoscope.")
    files = [
        model.file(markup, probability=0.03),
        model.file("cat.jpg", errors=[refusal]),
        model.file("odd.jpg", probability=0.01, risk="intermediate", warnings=[("unfamiliar", "")]),
        model.file("high.jpg", probability=0.5),
        model.file(formula, probability=0.9),
    ]
    fill_list(page, files)
    order = [formula, "high.jpg", "cat.jpg", "odd.jpg", markup]
    expect(page.locator("#rows .name")).to_have_text(order)
    expect(page.locator("#progress")).to_have_text("5 cases, 2 high")
    expect(page.locator("#missing")).to_have_text("1 not assessed")
    expect(page.locator("#name")).to_have_text(formula)  # the most urgent opens
    page.get_by_role("button", name=markup).click()
    expect(page.locator("#name")).to_have_text(markup)
    assert page.locator("#workspace img").count() == 0

    rows = exported()
    assert [row["file"] for row in rows] == ["'" + formula, *order[1:]]
    assert [row["malignancy_probability"] for row in rows] == ["0.9", "0.5", "", "0.01", "0.03"]
    assert [row["risk"] for row in rows] == ["high", "high", "", "intermediate", "low"]
    assert [row["most_serious"] for row in rows] == ["mel", "mel", "", "mel", ""]
    assert (rows[2]["status"], rows[3]["warnings"]) == ("not_dermoscopy", "unfamiliar")
    assert float(rows[0]["band_malignant_share"]) == pytest.approx(150 / 200)

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#workspace")).to_be_hidden()
    assert page.evaluate("document.activeElement.id") == "choose"


def test_the_case_that_the_user_works_on_stays_open_when_the_list_ends(page, model):
    gate = threading.Event()
    page.set_input_files("#files", [model.file("a.jpg", probability=0.01), model.file(gate=gate)])
    page.get_by_label("Case label").fill("Back")
    gate.set()
    expect(page.locator("#progress")).to_have_text("2 cases, 1 high")
    expect(page.locator("#name")).to_have_text("a.jpg")


def test_labels_that_a_spreadsheet_would_change_stay_text(page, model, exported):
    at_risk = ["0012", "3-4", "1E5", "MAR1", "12:30 pm", "true", "@home", "'t"]
    harmless = ["Left arm 2", "0012.jpg"]
    fill_list(page, [model.file() for _ in at_risk + harmless])
    for label in at_risk + harmless:
        page.get_by_label("Case label").fill(label)
        page.locator("#next").dispatch_event("click")
    assert [row["case_label"] for row in exported()] == ["'" + t for t in at_risk] + harmless


@pytest.mark.parametrize("counts", [[1, 2], [1, 1]], ids=["mouse", "touch"])
def test_a_double_click_removes_one_case_and_undo_brings_it_back(page, model, counts):
    fill_list(page, [model.file(f"{name}.jpg") for name in "abc"])
    page.get_by_label("Case label").fill("Back")
    page.get_by_role("button", name="Remove").evaluate(DOUBLE_CLICK, counts)
    expect(page.locator("#rows .name")).to_have_text(["b.jpg", "c.jpg"])
    expect(page.get_by_label("Case label")).to_be_empty()
    page.get_by_role("button", name="Remove").press("Enter")
    for _ in range(2):
        page.get_by_role("button", name="Undo").click()
    expect(page.locator("#rows .name")).to_have_text(["Back", "b.jpg", "c.jpg"])
    expect(page.locator("#removed")).to_be_hidden()


def test_the_open_row_is_in_view_and_long_names_are_whole(page, model):
    page.set_viewport_size({"width": 1440, "height": 600})
    names = [f"dermoscopy_export_of_the_clinic_{n}_polarized_full_size.jpg" for n in range(7)]
    fill_list(page, [model.file(name, probability=0.1 + n / 10) for n, name in enumerate(names)])
    for _ in names[1:]:
        page.locator("#next").dispatch_event("click")
    expect(page.locator("#place")).to_have_text("7 of 7")
    expect(page.locator("#rows [aria-current=true]")).to_be_in_viewport(ratio=0.95)
    page.get_by_role("button", name="Go to the top").click()
    expect(page.locator("#rows li").first).to_be_in_viewport(ratio=0.95)
    is_cut = "(name) => name.scrollWidth > name.clientWidth"
    assert not page.locator("#rows .name").first.evaluate(is_cut)


def test_on_a_phone_the_list_has_the_full_width_and_folds_away(page, model):
    page.set_viewport_size({"width": 390, "height": 800})
    fill_list(page, [model.file(f"{name}.jpg") for name in "abc"])
    assert all(row.bounding_box()["width"] > 320 for row in page.locator("#rows li").all())
    page.get_by_role("button", name="b.jpg").click()
    expect(page.locator("#rows")).to_be_hidden()
    expect(page.locator("#band")).to_be_in_viewport()
    page.get_by_role("button", name="Next case").click()
    expect(page.locator("#name")).to_have_text("c.jpg")
    page.get_by_role("button", name="Show list").click()
    expect(page.locator("#rows")).to_be_visible()


def test_too_many_images_are_refused_as_a_whole(page):
    page.set_input_files("#files", [{"name": "a.jpg", "mimeType": "", "buffer": b"a"}] * 201)
    expect(page.get_by_role("alert")).to_contain_text("200 at most")
    expect(page.locator("#workspace")).to_be_hidden()
