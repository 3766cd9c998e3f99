"""The scope model's mathematics: logistic detectors and a Gaussian, over embeddings."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from dermacaps.stages.scope import DETECTORS, STATISTICS, Weights
from dermacaps_models.recipe import ScopeRecipe
from dermacaps_models.scope.survey import Survey

# What each detector must let pass. So a spoilt image is refused for its real fault, and a picture
# of something else is not called swapped.
_PASSED = {
    "other": ("dermoscopy", "spoilt"),
    "photo": ("dermoscopy",),
    "bgr": ("dermoscopy", "spoilt", "photo", "other"),
}
_EMPHASIS = 4.0  # of a statistic over a feature, or the few would be lost among the many
_PRIOR = 10.0  # how much more firmly a detector is held to an earlier one than to zero


def fit(
    survey: Survey, recipe: ScopeRecipe, prior: Weights | None = None, scene: int = 0
) -> Weights:
    """With a `prior`, its Gaussian is kept and its detectors are only adjusted.

    The first `scene` values of an embedding are the scene network's.
    """
    weights = prior or _gaussian(survey.embedding[survey.kind == "dermoscopy"], recipe.axes, scene)
    penalty = recipe.penalty * (_PRIOR if prior else 1)
    detectors = weights.detectors.copy()
    for row, name in enumerate(DETECTORS[: len(detectors)]):
        if (survey.kind == name).any():
            part = survey[np.isin(survey.kind, (*_PASSED[name], name))]
            detectors[row] = _logistic(part.embedding, part.kind == name, weights, row, penalty)
    return replace(weights, detectors=detectors)


def carry(weights: Weights, before: np.ndarray, after: np.ndarray) -> Weights:
    """Weights for a fine-tuned extractor, from the same pictures' embeddings before and after."""
    drift = (before - after) @ weights.detectors[:, :-1].T
    ridge = Ridge(alpha=len(after)).fit((after - weights.centre) * weights.scale, drift)
    return replace(
        weights,
        detectors=weights.detectors + _unscaled(np.c_[ridge.coef_, ridge.intercept_], weights),
        centre=weights.centre + (after - before).mean(0),
    )


def _gaussian(embedding: np.ndarray, axes: int, scene: int) -> Weights:
    """Probabilistic PCA (Tipping and Bishop, 1999), with detectors that refuse nothing."""
    centre, deviation = embedding.mean(0), embedding.std(0)
    # Some channels are all but dead.
    parts = [part for part in np.split(deviation, [scene]) if len(part)]
    scale = np.concatenate([1 / (part + 0.1 * part.mean()) for part in parts])
    scale[-STATISTICS:] *= _EMPHASIS
    scaled = ((embedding - centre) * scale)[:, scene:]
    count, width = scaled.shape
    # With as many axes as images, the axes would hold each image's own embedding.
    pca = PCA(max(1, min(axes, count // 10, width // 2)), random_state=0).fit(scaled)
    others = (scaled.var(0, ddof=1).sum() - pca.explained_variance_.sum()) / (
        width - pca.n_components_
    )
    variances = np.r_[pca.explained_variance_, others]
    detectors = np.zeros((len(DETECTORS) - (not scene), len(centre) + 1))
    return Weights(detectors, centre, scale, pca.components_, variances)


def _logistic(
    embedding: np.ndarray, refused: np.ndarray, start: Weights, row: int, penalty: float
) -> np.ndarray:
    """Ridge logistic regression about a detector, which scikit-learn can only do about zero."""
    inputs = np.c_[(embedding - start.centre) * start.scale, np.ones(len(refused))].astype("f")
    offsets = embedding @ start.detectors[row, :-1] + start.detectors[row, -1]
    shares = np.where(refused, 0.5 / refused.sum(), 0.5 / (~refused).sum())
    side = np.where(refused, 1.0, -1.0)

    def cost(change: np.ndarray) -> tuple[float, np.ndarray]:
        margins = side * (inputs @ change.astype("f") + offsets)
        slopes = np.r_[change[:-1], 0]
        gradient = (-shares * side * expit(-margins)).astype("f") @ inputs + penalty * slopes
        return shares @ np.logaddexp(0, -margins) + penalty * slopes @ slopes / 2, gradient

    change = minimize(cost, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x
    return start.detectors[row] + _unscaled(change[None], start)[0]


def _unscaled(detectors: np.ndarray, weights: Weights) -> np.ndarray:
    """Detectors of centred and scaled embeddings, as detectors of the embeddings themselves."""
    slopes = detectors[:, :-1] * weights.scale
    return np.c_[slopes, detectors[:, -1] - slopes @ weights.centre]
