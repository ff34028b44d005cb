import math

import pytest

from eneros_sim.scoring.score import score


@pytest.mark.parametrize(
    ("cost", "expected"),
    [(990, 0), (0, 100), (90, 50), (9990, -50), (1e9, -100), (math.sqrt(1000) - 10, 75)],
)
def test_each_tenfold_fall_of_cost_plus_ten_earns_the_same(cost, expected):
    assert score(cost, nothing_cost=990, reference_cost=0) == pytest.approx(expected)


def test_beating_the_reference_earns_at_most_110():
    assert score(80, nothing_cost=990, reference_cost=90) == pytest.approx(104.576, abs=1e-3)
    assert score(0, nothing_cost=990, reference_cost=90) == 110


@pytest.mark.parametrize("reference_cost", [50, 60])
def test_there_is_no_scale_where_the_reference_is_no_better_than_doing_nothing(reference_cost):
    assert score(10, nothing_cost=50, reference_cost=reference_cost) is None
