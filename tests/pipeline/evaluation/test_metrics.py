import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as reference

from dermacaps.evaluation import metrics
from dermacaps.evaluation.bootstrap import estimate


@pytest.mark.parametrize("seed", range(5))
def test_statistics_are_scikit_learns_on_each_resample(seed):
    random = np.random.default_rng(seed)
    positive, known = random.random(90) < 0.4, random.random(90) < 0.9
    score = np.where(known, (random.random(90) + 0.4 * positive).round(1), np.nan)  # with ties
    actual, predicted = (
        np.where(known, random.integers(4, size=90), -1),
        random.integers(4, size=90),
    )
    draws = random.integers(4, size=(90, 3))
    sides = (positive & known, ~positive & known)
    ours = metrics.at_threshold(score >= 0.6, *sides) | {
        "auc": metrics.auc(score, *sides),
        "average_precision": metrics.average_precision(score, *sides),
        "brier": metrics.brier(score.clip(0, 1), *sides),
        "mean_recall": metrics.mean_recall(predicted, actual),
    }
    for column in range(3):
        rows = np.repeat(np.arange(90), draws[:, column] * known)
        truth, flagged = positive[rows], score[rows] >= 0.6
        recalls = reference.recall_score(truth, flagged, average=None)
        expected = {
            "auc": reference.roc_auc_score(truth, score[rows]),
            "average_precision": reference.average_precision_score(truth, score[rows]),
            "sensitivity": recalls[1],
            "specificity": recalls[0],
            "ppv": reference.precision_score(truth, flagged),
            "npv": reference.precision_score(~truth, ~flagged),
            "f1": reference.f1_score(truth, flagged),
            "geometric_mean": np.sqrt(recalls.prod()),
            "accuracy": reference.accuracy_score(truth, flagged),
            "balanced_accuracy": reference.balanced_accuracy_score(truth, flagged),
            "brier": reference.brier_score_loss(truth, score[rows].clip(0, 1)),
            "mean_recall": reference.balanced_accuracy_score(actual[rows], predicted[rows]),
        }
        found = {name: statistic(draws.astype(float))[column] for name, statistic in ours.items()}
        assert found == pytest.approx(expected)


def test_calibration_error_weighs_each_bin_by_its_images():
    error = metrics.expected_calibration_error(np.array([0, 0, 1, 1]), np.array([0.2] * 3 + [1.0]))
    assert error == pytest.approx(3 / 4 * (1 / 3 - 0.2))


def test_overlap_of_two_strips():
    left, right = np.arange(10) < 6, (np.arange(10) >= 4) * 255
    assert metrics.jaccard(left, right) == pytest.approx(2 / 10)
    assert metrics.dice(left, right) == pytest.approx(4 / 12)


def test_copies_of_a_lesion_do_not_narrow_an_interval():
    hits = np.repeat(np.arange(400) < 120, 5)
    share = {"share": metrics.Mean(hits, np.ones_like(hits))}
    figure = estimate(share, np.arange(2000) // 5)["share"]
    exact = binomtest(120, 400).proportion_ci()
    assert (figure["low"], figure["high"]) == pytest.approx(exact, abs=0.007)


def test_ten_out_of_ten_is_not_certainty():
    hits = np.ones(10, bool)
    figure = estimate({"share": metrics.Mean(hits, hits)}, np.arange(10))["share"]
    assert (figure["low"], figure["high"]) == pytest.approx(binomtest(10, 10).proportion_ci())


def test_a_perfect_auc_is_only_as_sure_as_its_pairs_of_lesions():
    score = np.arange(50.0)
    figure = estimate({"auc": metrics.auc(score, score > 39, score <= 39)}, np.arange(50))["auc"]
    assert (figure["low"], figure["high"]) == pytest.approx(binomtest(10, 10).proportion_ci())


def test_an_auc_from_one_malignant_lesion_claims_no_precision():
    score = np.arange(50.0)
    figure = estimate({"auc": metrics.auc(score, score == 49, score < 49)}, np.arange(50))["auc"]
    assert figure == {"value": 1, "low": 0, "high": 1}


def test_a_difference_is_taken_within_each_resample():
    values, every = np.linspace(0, 0.9, 50), np.ones(50, bool)
    gain = metrics.Difference(metrics.Mean(values + 0.01, every), metrics.Mean(values, every))
    assert list(estimate({"gain": gain}, np.arange(50))["gain"].values()) == pytest.approx(
        [0.01] * 3
    )
