"""Fitting a scope model, on embeddings drawn from known distributions."""

import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from dermacaps.errors import DatasetError
from dermacaps.stages.scope import Weights
from dermacaps_models.recipe import ScopeRecipe
from dermacaps_models.scope import cameras, pictures, weights
from dermacaps_models.scope.fit import fit
from dermacaps_models.scope.survey import Shot, Survey, Unwanted

WIDTH = 60
RECIPE = ScopeRecipe(images=10, drawn=10, axes=5)
CENTRES = {"other": np.arange(WIDTH) < 15, "photo": np.arange(WIDTH) // 15 == 1}


def draw(kind, count, seed=0):
    noise = np.random.default_rng([seed, *kind.encode()]).normal(size=(count, WIDTH))
    return noise + 2.0 * CENTRES.get(kind, 0)


def survey(seed=0, **counts):
    kind = np.repeat(list(counts), list(counts.values()))
    embedding = np.vstack([draw(name, count, seed) for name, count in counts.items()])
    shots = [
        Shot(name, row, source="ab"[row % 2] * (name not in CENTRES))
        for row, name in enumerate(kind)
    ]
    return Survey(np.array(shots), kind, embedding, kind)


def beyond(model, sign, embedding):
    return np.mean(model.weights.measurements(embedding)[sign] > model.limits[sign])


@pytest.fixture(scope="module")
def model():
    return fit(survey(dermoscopy=1500, val=1000, other=300, photo=100), RECIPE)


def test_new_pictures_are_told_apart_at_the_stated_rates(model):
    real = draw("dermoscopy", 4000, seed=1)
    assert beyond(model, "other", real) + beyond(model, "photo", real) < 0.01
    assert beyond(model, "distance", real) == pytest.approx(RECIPE.unfamiliar, abs=0.012)
    assert beyond(model, "other", draw("other", 500, seed=1)) > 0.99
    assert beyond(model, "photo", draw("photo", 500, seed=1)) > 0.95


def test_the_distance_is_mahalanobis_under_probabilistic_pca(model):
    fitted, point = model.weights, draw("photo", 1)[0]
    pca = PCA(RECIPE.axes).fit((draw("dermoscopy", 1500) - fitted.centre) * fitted.scale)
    expected = mahalanobis((point - fitted.centre) * fitted.scale, pca.mean_, pca.get_precision())
    assert fitted.measurements(point)["distance"] == pytest.approx(expected / WIDTH**0.5)


def test_the_scene_moves_the_detectors_and_not_the_distance():
    fitted = weights.fit(survey(dermoscopy=300, other=100), RECIPE, scene=15)
    real = draw("dermoscopy", 1)[0]
    usual, moved = (fitted.measurements(point) for point in (real, real + 2 * CENTRES["other"]))
    assert moved["other"] > 0 > usual["other"]
    assert moved["distance"] == usual["distance"]


def test_a_detector_is_scikit_learns(model):
    fitted, seen = model.weights, survey(dermoscopy=1500, other=300)
    inputs = (seen.embedding - fitted.centre) * fitted.scale
    theirs = LogisticRegression(C=1 / 1800 / RECIPE.penalty, class_weight="balanced", tol=1e-8)
    expected = theirs.fit(inputs, seen.kind == "other").decision_function(inputs)
    assert fitted.measurements(seen.embedding)["other"] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("afresh", [True, False])
def test_photographs_are_still_refused_after_a_fit_without_them(model, afresh):
    site = survey(2, dermoscopy=100, val=30, other=100)
    site.embedding[100] = draw("photo", 1)  # mixed into the site's `val` by mistake
    refitted = fit(site, RECIPE, model, afresh, kept=["photo"] * afresh)
    assert beyond(refitted, "photo", draw("photo", 500, seed=1)) > 0.95


def test_a_kept_detector_does_not_forget_what_the_new_pictures_lack(model):
    fresh = survey(2, dermoscopy=1500, val=300, other=100)
    fresh.embedding[fresh.kind == "other"] = draw("photo", 100)  # some other kind of thing
    known = draw("other", 500, seed=1)
    assert beyond(fit(fresh, RECIPE, model), "other", known) < 0.5
    assert beyond(fit(fresh, RECIPE, model, kept=["other"]), "other", known) > 0.99


def test_a_camera_that_resembles_photographs_raises_their_limit(model):
    mixed = survey(dermoscopy=1500, val=1000, other=300, photo=100)
    mixed.embedding[mixed.source == "b"] += CENTRES["photo"]
    assert fit(mixed, RECIPE).limits["photo"] > model.limits["photo"] + 1


def test_with_no_photographs_and_no_earlier_model_none_is_claimed():
    assert "photo" not in fit(survey(dermoscopy=100, val=30, other=100), RECIPE).limits


def test_detectors_follow_an_extractor_that_drifts(model):
    def drifted(embedding):
        return 0.9 * embedding + 2 * CENTRES["photo"]

    before = survey(3, dermoscopy=200, other=100).embedding
    carried = type(model)(weights.carry(model.weights, before, drifted(before)), model.limits)
    real, photos = drifted(draw("dermoscopy", 500, 4)), drifted(draw("photo", 500, 4))
    assert beyond(model, "photo", real) > 0.9
    assert beyond(carried, "photo", real) < 0.01
    assert beyond(carried, "photo", photos) > 0.95


def test_weights_survive_the_disk(model, tmp_path):
    model.weights.save(tmp_path / "scope.npz")
    point = draw("photo", 1)[0]
    again = Weights.load(tmp_path / "scope.npz").measurements(point)
    assert again == pytest.approx(model.weights.measurements(point), rel=1e-4)


def test_pictures_follow_from_their_seed():
    def made(seed):
        rng = np.random.default_rng(seed)
        return cameras.retake(pictures.picture(rng), rng, dermatoscope=True)

    first = [made(seed) for seed in range(30)]
    assert all(np.array_equal(image, made(seed)) for seed, image in enumerate(first))
    assert len({image.tobytes() for image in first}) == 30


def test_a_folder_without_photographs_is_refused(tmp_path):
    with pytest.raises(DatasetError, match="holds 0 images"):
        Unwanted.find([tmp_path], [])
