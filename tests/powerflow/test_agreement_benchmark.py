"""A sample of benchmarks/agreement.py."""

from benchmarks.agreement import Tally, compare_screens, compare_state
from tests.safety.bench import settled


def test_the_engines_agree_on_voltages_and_verdicts():
    tally = Tally()
    for seed in range(9):
        compare_state(seed, tally)
    assert tally.disagreements == []
    hard = ("a unit at a reactive limit", "several live islands", "collapse")
    assert all(tally.counts[f"power flows with {name}"] for name in hard)
    assert 0 < tally.counts["verdicts approved"] < tally.counts["states"]


def test_the_engines_agree_with_splits_storage_and_curtailment():
    tally = Tally()
    for seed in range(5):
        compare_state(seed, tally, "ieee14-flex")
    assert tally.disagreements == []
    assert tally.counts["states with both busbars of a substation live"] >= 3


def test_a_small_difference_is_a_disagreement(screener):
    tally, moved = Tally(), settled(screener, setpoints_vm_pu={"G1": 1.045002})
    compare_screens(screener.grid, settled(screener), moved, "here", tally)
    assert tally.disagreements[0].startswith("here, no outage")
