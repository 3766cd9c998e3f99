"""Calibration's intercept, slope and curve, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from dermacaps.evaluation import reliability


def draw(patients, intercept=0.0, slope=1.0, images=1):
    """Probabilities, truths that follow them by this line, and patients whose images are copies."""
    rng = np.random.default_rng(0)
    odds = rng.normal(-1, 1.5, patients)
    malignant = rng.random(patients) < expit(intercept + slope * odds)
    return [np.repeat(each, images) for each in (expit(odds), malignant, np.arange(patients))]


def regress(inputs, malignant, patient, offset=None):
    model = sm.GLM(malignant * 1.0, inputs, sm.families.Binomial(), offset=offset)
    return [model.fit(), model.fit(cov_type="cluster", cov_kwds={"groups": patient})]


@pytest.mark.parametrize("images", [1, 3])
def test_the_intercept_and_slope_are_statsmodels_with_the_wider_interval(images):
    probability, malignant, patient = draw(400, 0.5, 0.7, images)
    found, odds = (
        reliability.intercept_and_slope(probability, malignant, patient),
        logit(probability),
    )
    for name, fits in {
        "calibration_intercept": regress(np.ones_like(odds), malignant, patient, odds),
        "calibration_slope": regress(sm.add_constant(odds), malignant, patient),
    }.items():
        wider = max(fits, key=lambda fit: fit.bse[-1])
        assert found[name]["value"] == pytest.approx(wider.params[-1], abs=1e-6)
        interval = found[name]["low"], found[name]["high"]
        assert interval == pytest.approx(wider.conf_int()[-1], abs=1e-3)


def test_the_curve_and_its_band_are_statsmodels_on_a_restricted_cubic_spline():
    probability, malignant, patient = draw(500, 0.5, 0.7, images=2)
    *knots, last_but_one, last = np.quantile(logit(probability), [0.05, 0.35, 0.65, 0.95])

    def basis(x):  # in truncated powers
        def term(knot):
            return ((x - knot).clip(0) ** 3 - (x - last).clip(0) ** 3) / (last - knot)

        return np.column_stack([x**0, x, *(term(knot) - term(last_but_one) for knot in knots)])

    found = reliability.curve(probability, malignant, patient)
    at = basis(logit([point["probability"] for point in found]))
    fits = regress(basis(logit(probability)), malignant, patient)
    each = np.array([fit.get_prediction(at).summary_frame().to_numpy() for fit in fits])
    expected = np.c_[each[0, :, 0], each[:, :, 2].min(0), each[:, :, 3].max(0)]
    ours = [list(point["malignant_share"].values()) for point in found]
    assert np.array(ours) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("probability", [[0.0, 0.1, 0.2, 0.8, 0.9, 1.0], [0.3] * 6])
def test_separated_or_equal_probabilities_have_no_slope_and_no_curve(probability):
    cases = np.array(probability), np.arange(6) > 2, np.arange(6)
    assert reliability.intercept_and_slope(*cases)["calibration_slope"]["value"] is None
    assert reliability.curve(*cases) == []


@pytest.mark.parametrize(
    ("patients", "intercept", "slope", "expected"),
    [
        (3000, 0, 1, "trusted"),
        (40, 0, 1, "undecided"),
        (3000, -1, 1, "too_high"),
        (3000, 1, 1, "too_low"),
        (3000, -0.35, 0.5, "too_extreme"),
        (3000, 0.4, 2, "too_timid"),
    ],
)
def test_the_verdict_names_the_fault_that_was_drawn(patients, intercept, slope, expected):
    cases = draw(patients, intercept, slope)
    figures = reliability.intercept_and_slope(*cases)
    assert reliability.verdict(figures, cases[1].mean()) == expected


def test_a_set_enriched_with_cancers_is_judged_at_the_stated_prevalence():
    probability, malignant, patient = draw(9000)
    kept = malignant | (patient % 5 == 0)
    figures = reliability.intercept_and_slope(probability[kept], malignant[kept], patient[kept])
    assert reliability.verdict(figures, malignant[kept].mean()) == "too_low"
    assert reliability.verdict(figures, malignant[kept].mean(), malignant.mean()) == "trusted"
