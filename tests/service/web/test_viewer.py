"""The picture: its stages, the zoom, and picking a lesion."""

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import image_files
from dermacaps.assessment import OtherLesion
from dermacaps.bundle import Risk
from dermacaps.errors import ErrorCode, ImageError
from dermacaps.synthetic import lesion

SHARP_SIZE = """async () => {
    const image = new Image();
    image.src = document.querySelector("#canvas .sharp").getAttribute("href");
    await image.decode();
    return [image.naturalWidth, image.naturalHeight];
}"""

# In one step, as the picture is drawn anew when its sharp copy arrives.
PLACE = """() => {
    const picture = document.querySelector("#canvas .picture");
    const { x, y, width } = picture.getBoundingClientRect();
    return [x, y, width / picture.getAttribute("width")];
}"""


def view(page):
    return [float(n) for n in page.get_attribute("#canvas svg", "viewBox").split()]


def on_screen(page, x, y):
    """Where a point of the image is, from the picture's own place on the screen."""
    left, top, scale = page.evaluate(PLACE)
    return left + scale * x, top + scale * y


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def test_the_border_lies_on_the_lesion_of_a_large_image_with_black_edges(page, assess):
    image, mask = (np.pad(a, [(0, 0), (600, 0), (0, 0)][: a.ndim]) for a in lesion(3, 2400, 1800))
    assess(data=image_files.jpeg(image))
    x, y, width, height = cv2.boundingRect(mask)
    drawn = page.locator("#canvas .contour").bounding_box()
    middle = drawn["x"] + drawn["width"] / 2, drawn["y"] + drawn["height"] / 2
    assert middle == pytest.approx(on_screen(page, x + width / 2, y + height / 2), abs=20)


def test_every_stage_keeps_the_zoom_and_the_border(page, assess):
    assess(data=image_files.jpeg(np.pad(lesion(3)[0], [(0, 0), (150, 0), (0, 0)])))
    page.get_by_role("button", name="Zoom in").click()
    drag(page, on_screen(page, 300, 200), on_screen(page, 250, 190))
    zoomed, border = view(page), page.get_attribute("#canvas .contour", "points")
    pictures = set()
    for label in page.locator("#stages label").all():
        label.click()
        assert (view(page), page.get_attribute("#canvas .contour", "points")) == (zoomed, border)
        pictures.add(page.get_attribute("#canvas .picture", "href"))
    assert len(pictures) >= 5 and zoomed[2] == 500  # without hair, inpainting changes nothing


def test_the_overlays_switch_and_are_reset_for_the_next_case(page, assess):
    assess()
    assert page.locator("#canvas .attention").count() == 0
    page.get_by_label("Where the model looked").check()
    page.locator("#stages label").last.click()
    attention, crop = (page.locator(f"#canvas .{name}") for name in ("attention", "picture"))
    assert attention.bounding_box() == crop.bounding_box()
    page.get_by_role("switch", name="Border").uncheck()
    assert page.locator("#canvas .contour").count() == 0
    assess("next.jpg")
    expect(page.get_by_role("switch", name="Border")).to_be_checked()
    assert [page.locator(f"#canvas .{name}").count() for name in ("contour", "attention")] == [1, 0]


@pytest.mark.parametrize(
    ("write", "from_service"),
    [(image_files.jpeg, False), (image_files.tiff, True)],
    ids=["jpeg", "tiff"],
)
def test_zooming_shows_the_files_own_pixels(page, assess, write, from_service):
    sent = []
    page.on("request", lambda request: sent.append(request.url))
    assess(data=write(cv2.resize(lesion(3)[0], (1280, 960))))
    page.get_by_role("button", name="Zoom in").click()
    expect(page.locator("#canvas .sharp")).to_be_attached()
    assert page.evaluate(SHARP_SIZE) == [1280, 960]
    assert any("/picture?" in url for url in sent) == from_service


def test_a_box_dragged_on_a_zoomed_image_becomes_a_case_of_its_own(page, assess, model):
    assess(boxed={"probability": 0.01})
    page.get_by_role("button", name="Zoom in").click()
    assert view(page) == [100, 75, 400, 300]
    drag(page, on_screen(page, 300, 200), on_screen(page, 280, 190))
    assert view(page) == pytest.approx([120, 85, 400, 300], abs=1)

    page.get_by_role("button", name="Pick another lesion").click()
    drag(page, on_screen(page, 420, 330), on_screen(page, 170, 100))
    expect(page.locator("#facts")).to_contain_text("within a box on the picture of case 1")
    assert model.boxes[-1] == pytest.approx((170, 100, 420, 330), abs=2)
    expect(page.locator("#rows .badge")).to_have_text(["High 83%", "Low 1.0%"])


def test_a_bad_box_leaves_the_picture_to_try_again_on(page, model):
    errors = []
    page.set_input_files("#files", model.file(errors=errors))
    page.get_by_role("button", name="Pick another lesion").click()
    drag(page, on_screen(page, 100, 100), on_screen(page, 200, 102))
    expect(page.locator("#box-note")).to_contain_text("too thin")
    expect(page.locator("#box-note")).to_be_in_viewport()
    errors.append(ImageError(ErrorCode.NO_LESION, "Draw it around one."))
    drag(page, on_screen(page, 20, 100), on_screen(page, 90, 170))
    expect(page.locator("#box-note")).to_have_text("No lesion in the box. Draw it around one.")
    expect(page.locator("#band")).to_have_text("High risk")
    drag(page, on_screen(page, 170, 100), on_screen(page, 420, 330))
    expect(page.locator("#facts")).to_contain_text("within a box")
    expect(page.locator("#box-note")).to_be_hidden()


def test_other_lesions_are_outlined_and_open_once_each(page, assess, model, exported):
    assess(others=(OtherLesion((20, 30, 140, 150), 0.1, Risk.INTERMEDIATE),))
    outline = page.locator("#canvas .other").bounding_box()
    assert (outline["x"], outline["y"]) == pytest.approx(on_screen(page, 20, 30), abs=5)
    page.mouse.click(*on_screen(page, 80, 90))
    expect(page.locator("#facts")).to_contain_text("Case 2")
    assert model.boxes[-1] == (20, 30, 140, 150)
    page.get_by_role("button", name="Previous case").click()
    page.get_by_role("button", name="Open lesion B Intermediate 10%").click()
    expect(page.locator("#facts")).to_contain_text("Case 2")
    whole, boxed = exported()
    assert (whole["other_lesion_risks"], boxed["box"]) == ("intermediate", "20 30 140 150")


def test_two_fingers_zoom(chromium_only, page, assess):
    assess()
    x, y = on_screen(page, 300, 225)
    touch = page.context.new_cdp_session(page)
    for kind, apart in [("touchStart", 40), ("touchMove", 60), ("touchMove", 80)]:
        points = [{"x": x - apart, "y": y, "id": 0}, {"x": x + apart, "y": y, "id": 1}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert view(page)[2] == pytest.approx(300, abs=1)
