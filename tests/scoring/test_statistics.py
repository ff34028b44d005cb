from itertools import product
from math import prod

import numpy as np
import pytest
from scipy import stats

from eneros_sim.scoring.statistics import (
    clustered_interval,
    clustered_rate,
    paired_difference,
    pass_all_k,
    pass_at_k,
)

SIZES = {"even": [4] * 10, "uneven": [12, 9, 6, 4, 3, 2, 2, 1, 1, 1, 1, 1], "few": [3, 2, 2, 1]}
DRAWS = 2000


def clustered_draws(sizes):
    """Standard normal values, with four fifths of the variance shared within each cluster."""
    rng = np.random.default_rng(0)
    clusters = np.repeat(range(len(sizes)), sizes)
    shared = rng.normal(0, 0.8**0.5, (DRAWS, len(sizes)))[:, clusters]
    return shared + rng.normal(0, 0.2**0.5, shared.shape), clusters.tolist()


def test_an_interval_worked_by_hand():
    # The mean is 40. Without a, b or c it is 55, 40 or 20, so the error is sqrt(2/3 × 625) = 20.412.
    margin = 20.412 * stats.t.ppf(0.975, 6**2 / (2**2 + 1**2 + 3**2) - 1)
    assert clustered_interval([0, 20, 40, 60, 60, 60], "aabccc") == pytest.approx(
        (40, 40 - margin, 40 + margin), abs=0.01
    )


def test_clusters_of_one_give_students_interval_and_repeats_do_not_narrow_it():
    values = [3.0, 9.0, 4.0, 7.0, 12.0]
    expected = (7.0, *stats.ttest_1samp(values, 0).confidence_interval())
    assert clustered_interval(values, range(5)) == pytest.approx(expected)
    assert clustered_interval(values * 10, list(range(5)) * 10) == pytest.approx(expected)


def test_one_cluster_gives_no_interval_and_no_verdict():
    assert clustered_interval([80.0], ["a"]) == (80.0, None, None)
    assert clustered_rate([True, False], "aa") == (0.5, None, None)
    assert paired_difference([9, 9], [1, 1], "aa") == (8.0, None, None, None, False)


@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
def test_the_interval_covers_the_true_mean(sizes):
    draws, clusters = clustered_draws(sizes)
    intervals = [clustered_interval(values, clusters) for values in draws.tolist()]
    assert 0.935 <= np.mean([low <= 0 <= high for _, low, high in intervals]) <= 0.975


@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
@pytest.mark.parametrize("rate", [0.5, 0.9])
def test_the_interval_of_a_rate_covers_the_true_rate(sizes, rate):
    draws, clusters = clustered_draws(sizes)
    intervals = [clustered_rate(passed, clusters) for passed in (draws < stats.norm.ppf(rate)).tolist()]
    assert np.mean([low <= rate <= high for _, low, high in intervals]) >= 0.935
    assert all(0 <= low < high <= 1 for _, low, high in intervals)


def test_a_perfect_rate_is_still_uncertain():
    # Wilson's lower bound at n of n is n / (n + t²), and t(19) is 2.093.
    assert clustered_rate([True] * 20, range(20)) == pytest.approx((1, 20 / (20 + 2.093**2), 1), abs=1e-4)


def test_unclustered_pairs_give_the_paired_t_test():
    a, b = np.random.default_rng(1).normal([[1.0], [0.0]], 1, (2, 30))
    expected = stats.ttest_rel(a, b)
    found = paired_difference(a.tolist(), b.tolist(), range(30))
    assert (found.low, found.high, found.p_value) == pytest.approx((*expected.confidence_interval(), expected.pvalue))
    assert found.significant


@pytest.mark.parametrize(("wins", "p_value"), [(0, 1.0), (3, 0.25), (5, 0.0625), (6, 0.03125)])
def test_a_clean_sweep_is_judged_as_a_sign_test_would(wins, p_value):
    count = wins or 8
    found = paired_difference([bool(wins)] * count, [False] * count, range(count))
    assert (found.p_value, found.significant) == (p_value, wins == 6)


@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
def test_equal_agents_seldom_differ_significantly(sizes):
    draws, clusters = clustered_draws(sizes)
    zeros = [0.0] * len(clusters)
    assert np.mean([paired_difference(values, zeros, clusters).significant for values in draws.tolist()]) <= 0.065


def test_pass_rates_worked_by_hand():
    # Of the 6 pairs among 4 tries with 2 successes, 5 hold a success and 1 holds two.
    counts = [(2, 4), (0, 4), (4, 4)]
    assert pass_at_k(counts, 2) == pytest.approx((5 / 6 + 0 + 1) / 3)
    assert pass_all_k(counts, 2) == pytest.approx((1 / 6 + 0 + 1) / 3)


@pytest.mark.parametrize("k", [1, 3, 5])
def test_pass_rates_are_unbiased(k):
    outcomes = [(sum(tries), prod(0.3 if won else 0.7 for won in tries)) for tries in product([0, 1], repeat=5)]
    assert sum(chance * pass_at_k([(wins, 5)], k) for wins, chance in outcomes) == pytest.approx(1 - 0.7**k)
    assert sum(chance * pass_all_k([(wins, 5)], k) for wins, chance in outcomes) == pytest.approx(0.3**k)


def test_more_tries_than_were_made_are_refused():
    with pytest.raises(ValueError, match="k = 3"):
        pass_at_k([(1, 2)], 3)
