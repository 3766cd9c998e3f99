"""Score intervals, against statsmodels and by simulation."""

import numpy as np
import pytest
from statsmodels.stats.contingency_tables import mcnemar as reference_mcnemar
from statsmodels.stats.proportion import proportion_confint

from dermacaps.evaluation.shares import mcnemar, paired_interval, share_interval

SIZES = {  # of each patient's images
    "one": lambda rng, patients: np.ones(patients, int),
    "one to three": lambda rng, patients: rng.integers(1, 4, patients),
    "eight on average": lambda rng, patients: rng.geometric(1 / 8, patients),
}


def pairs(both, gained, lost, neither):
    counts = both, gained, lost, neither
    later, first = (np.repeat(cells, counts) == 1 for cells in ([1, 1, 0, 0], [1, 0, 1, 0]))
    return later, first, np.arange(sum(counts))


def test_a_share_of_few_cases_gets_wilsons_interval():
    found = share_interval(np.arange(135) < 3, np.arange(135))
    assert found == pytest.approx(proportion_confint(3, 135, method="wilson"))


@pytest.mark.parametrize("patients", [10, 30, 100, 1000])
@pytest.mark.parametrize("sizes", SIZES)
def test_a_shares_interval_covers_the_truth_95_times_in_100(patients, sizes):
    rng, covered = np.random.default_rng(0), []
    for truth in rng.uniform(0.05, 0.95, 1500):
        patient = np.repeat(np.arange(patients), SIZES[sizes](rng, patients))
        own = rng.beta(truth, 1 - truth, patients)  # so a patient's images correlate by a half
        low, high = share_interval(rng.random(len(patient)) < own[patient], patient)
        covered.append(low <= truth <= high)
    assert 0.93 <= np.mean(covered) <= 0.97


@pytest.mark.parametrize("table", [(20, 1, 7, 3), (5, 4, 0, 9), (5, 3, 0, 9), (0, 6, 0, 0)])
def test_a_paired_interval_leaves_out_zero_where_mcnemars_test_does(table):
    expected = reference_mcnemar(np.reshape(table, (2, 2)), exact=False, correction=False).pvalue
    assert mcnemar(*pairs(*table)) == pytest.approx(expected)
    low, high = paired_interval(*pairs(*table))
    assert -1 <= low <= (table[1] - table[2]) / sum(table) <= high <= 1
    assert (low <= 0 <= high) == (expected > 0.05)


def test_full_agreement_on_few_cases_does_not_prove_equality():
    _, reach = proportion_confint(0, 12, method="wilson")
    assert paired_interval(*pairs(10, 0, 0, 2)) == pytest.approx((-reach, reach))


def test_copies_of_a_lesion_do_not_narrow_a_paired_interval():
    once = pairs(20, 2, 7, 3)
    copies = [np.repeat(each, 4) for each in once]
    assert paired_interval(*copies) == pytest.approx(paired_interval(*once))


@pytest.mark.parametrize("cases", [30, 300])
def test_a_paired_interval_covers_the_truth_95_times_in_100(cases):
    rng, covered = np.random.default_rng(0), []
    for shares in rng.dirichlet([6, 2, 2, 2], 600):
        low, high = paired_interval(*pairs(*rng.multinomial(cases, shares)))
        covered.append(low <= shares[1] - shares[2] <= high)
    assert 0.93 <= np.mean(covered) <= 0.97
