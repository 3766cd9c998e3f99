import cv2
import numpy as np
import pytest

from dermacaps import synthetic
from dermacaps.bundle import Preprocessing
from dermacaps.stages import crop
from dermacaps.stages.locate import locate
from shapes import ring

SETTINGS = Preprocessing(
    working_size=224, guide_size=128, crop_size=160, crop_margin=1.5, crop_least=0.25
)


def test_the_window_is_the_lesion_with_its_margin_on_each_axis():
    ellipse = ring(1, centre=(0, 0)) * np.float32([40, 20]) + np.float32([99.5, 119.5])
    assert crop.window(ellipse, SETTINGS) == pytest.approx((40, 90, 160, 150), abs=0.01)


def test_the_window_keeps_a_least_size_and_stays_in_the_frame():
    assert crop.window(ring(2, centre=(9.5, 99.5)), SETTINGS) == pytest.approx((0, 72, 38, 128))


@pytest.mark.parametrize("points", [[(5, 5)] * 3, [(50, 50), (60, 80), (50, 80), (61, 50)]])
def test_a_contour_with_no_inside_or_a_crossing_still_gets_a_window(points):
    left, top, right, bottom = crop.window(np.float32(points), SETTINGS)
    assert right - left >= 28 and bottom - top >= 28


def test_a_crop_at_its_own_size_is_the_same_pixels():
    image = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    assert np.array_equal(crop.warp(image, (10, 30, 170, 190), (160, 160)), image[30:190, 10:170])


def located(image, settings):
    return locate(image, settings, None)[0]


def striped(period):
    """A lesion with upright stripes, in a frame of twice the working size."""
    image, mask = synthetic.lesion(0, 448, 448)
    image[(mask > 0) & (np.arange(448) % period < period // 2)] //= 2
    return image


def test_a_crop_from_the_decoded_pixels_keeps_detail_that_the_working_copy_lacks():
    box, contrast = (100, 100, 124, 124), {}
    for source in ("decoded", "working"):
        settings = SETTINGS.model_copy(update={"crop_from": source})
        cut = crop.cut(located(striped(2), settings), box, (48, 48), settings)
        contrast[source] = np.abs(np.diff(cut[..., 0].astype(int), axis=1)).mean()
    assert contrast["decoded"] > 40 and contrast["working"] < 5


def test_a_crop_from_the_decoded_pixels_has_the_working_copys_colours_and_no_hair():
    settings = SETTINGS.model_copy(update={"crop_from": "decoded"})
    clean = synthetic.lesion(0)[0]
    hairy = cv2.line(clean.copy(), (0, 60), (600, 380), (30, 20, 15), 3, cv2.LINE_AA)
    box, size = (40, 40, 180, 180), (224, 224)
    expected = crop.warp(located(clean, settings).view.normalized, box, size).astype(int)
    found = crop.cut(located(hairy, settings), box, size, settings)
    assert np.abs(found - expected).mean() < 2
    assert (expected - found).max() < 60  # the hair was over 130 grey levels darker than the skin
