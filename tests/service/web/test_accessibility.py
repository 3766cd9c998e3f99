"""WCAG AA, small screens, and use without a pointer."""

import pytest
from playwright.sync_api import expect

import image_files
from dermacaps.assessment import OtherLesion
from dermacaps.bundle import Risk
from dermacaps.errors import ErrorCode, ImageError
from shapes import visit

RULES = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
AUDIT = """async (rules) => (await axe.run({runOnly: rules, resultTypes: ["violations"]}))
    .violations.map(({id, nodes}) => [id, nodes.map((node) => node.html)])"""


def audit(page, axe):
    page.evaluate(f"() => {{ if (!window.axe) {{ {axe} }} }}")
    assert page.evaluate(AUDIT, RULES) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    expect(page.locator("footer")).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize("size", [(1440, 900), (820, 1180), (320, 700)])
def test_every_view_passes_axe_and_fits_the_screen(page, model, axe, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    audit(page, axe)
    assert "non-commercial" in page.inner_text("footer")
    files = [
        model.file("x" * 150 + ".jpg", probability=0.01, warnings=[("cut_off", "Retake it.")]),
        model.file("intermediate.jpg", probability=0.2),
        model.file("high.jpg", probability=0.9),
        model.file("unrated.jpg", risk=None, warnings=[("poor_quality", "Too dark.")]),
        model.file("refused.jpg", errors=[ImageError(ErrorCode.NOT_DERMOSCOPY, "Not skin.")]),
    ]
    page.set_input_files("#files", files)
    expect(page.locator("#progress")).to_have_text("5 cases, 1 high")
    page.get_by_role("button", name=files[0]["name"]).click()
    page.get_by_label("Where the model looked").check()
    page.get_by_role("button", name="Pick another lesion").click()
    for file in files if size[0] > 1000 else [files[0], files[-1]]:
        if file is not files[0]:
            if page.get_by_role("button", name="Show list").is_visible():
                page.get_by_role("button", name="Show list").click()
            page.get_by_role("button", name=file["name"]).click()
        page.evaluate("scrollTo(0, 0)")
        audit(page, axe)


@pytest.mark.parametrize("width", [1440, 320])
def test_views_visits_and_notices_pass_axe(page, assess, attach, model, axe, width):
    page.set_viewport_size({"width": width, "height": 800})
    others = (OtherLesion((20, 30, 140, 150), 0.01, Risk.LOW),)
    assess(data=image_files.jpeg(visit(1.25)), others=others)
    attach("Another view", model.file())
    attach("Earlier visit", model.file("earlier.jpg", image_files.jpeg(visit())))
    page.get_by_role("switch", name="Blink").check()
    page.get_by_label("Age", exact=True).fill("old")
    page.keyboard.press("Enter")
    page.set_input_files("#files", [model.file(), model.file(errors=[KeyError()]), model.file()])
    expect(page.locator("#progress")).not_to_contain_text("so far")
    page.get_by_role("button", name="Remove").click()  # one of those just added
    page.get_by_role("button", name="2 views").click()
    expect(page.locator("#trouble")).to_be_visible()
    audit(page, axe)
    page.get_by_role("button", name="Another view").click()
    audit(page, axe)


def test_the_key_form_passes_axe(tab, serve, model, axe):
    tab.goto(serve(model, api_key="key"))
    expect(tab.get_by_label("API key")).to_be_focused()
    audit(tab, axe)


def test_the_keyboard_alone_does_everything(page, model, choose_files):
    def reach(selector, *keys, by="Tab"):
        for _ in range(40):
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return [page.keyboard.press(key) for key in keys]
            page.keyboard.press(by)
        pytest.fail(f"Tab never reached {selector}")

    files = [model.file("a.jpg"), model.file("b.jpg", probability=0.01)]
    choose_files(lambda: reach("#choose", "Enter"), files)
    expect(page.locator("#missing")).to_have_text("All assessed")
    expect(page.locator("#name")).to_be_focused()
    expect(page.locator("#status")).to_have_text("a.jpg: High risk")

    reach("#show-attention", "Space")
    expect(page.locator("#legend")).to_be_visible()
    reach("#canvas", "+", "ArrowRight")
    expect(page.locator("#canvas svg")).to_have_attribute("viewBox", "116 75 400 300")
    reach("#stages input", "ArrowRight", "ArrowRight")
    expect(page.locator("#caption")).to_contain_text("First contour")
    reach("#pick", "Enter", "Escape", by="Shift+Tab")
    expect(page.locator("#pick")).to_be_focused()
    reach("#pick", "Enter", *["ArrowRight"] * 20)  # the view follows the box to the image's edge
    expect(page.locator("#canvas svg")).to_have_attribute("viewBox", "200 75 400 300")
    reach("#canvas", "Shift+ArrowDown")
    reach("#assess-box", "Enter")
    expect(page.locator("#facts")).to_contain_text("within a box")
    assert model.boxes[-1] == (450, 142, 600, 308)

    reach("#rows [aria-current=true]", "Home", by="Shift+Tab")
    expect(page.locator("#band")).to_have_text("High risk")
    expect(page.locator("#rows li:first-child button")).to_be_focused()
    page.keyboard.press("Tab")  # past the other rows
    expect(page.locator("#previous")).to_be_focused()
    reach("#rows button", "End", "Enter", by="Shift+Tab")
    expect(page.locator("#name")).to_be_focused()
    expect(page.locator("#name")).to_have_text("b.jpg")
    page.evaluate("() => { window.print = () => (window.printed = true) }")
    reach("#print", "Enter")
    assert page.evaluate("window.printed")


def test_the_api_reference_needs_no_other_host(tab, address):
    tab.goto(address + "docs")
    expect(tab.get_by_text("/predict").first).to_be_visible()
