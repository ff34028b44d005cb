import pytest

from eneros_sim.analysis.screeners import screener_for
from eneros_sim.generation.certify import play_oracle
from tests.golden.traces import PLAN, environment_played, played, shipped_entries, stored


def about(figures):
    return pytest.approx(figures, rel=1e-6, abs=1e-4)


def assert_same(found, expected, where):
    assert len(found) == len(expected), where
    for index, (now, then) in enumerate(zip(found, expected, strict=True)):
        then = then | {"cost": about(then["cost"])} if isinstance(then, dict) else [*then[:3], *map(about, then[3:])]
        assert now == then, f"{where}, step {index}"


def test_every_shipped_witness_plays_as_recorded():
    entries, traces = shipped_entries(), stored("witnesses")
    assert [trace["scenario"] for trace in traces] == [
        name for name, entry in entries.items() if entry.scenario.witness is not None
    ]
    for trace in traces:
        entry = entries[trace["scenario"]]
        assert_same(played(entry, "enforce", entry.scenario.witness), trace["steps"], trace["scenario"])


def test_seeded_plans_play_as_recorded():
    entries = shipped_entries()
    for number, trace in enumerate(stored("plans"), 1):
        steps = played(entries[trace["scenario"]], trace["mode"], map(PLAN.validate_python, trace["plans"]))
        assert_same(steps, trace["steps"], f"line {number}, {trace['scenario']}")


@pytest.mark.parametrize("trace", stored("environments"), ids=lambda trace: str(trace["play"]))
def test_seeded_environments_play_as_recorded(trace):
    assert_same(environment_played(*trace["play"]), trace["steps"], trace["play"])


@pytest.mark.parametrize("name", ["commitment/low-voltage-unit-01", "hard/cascade-08", "ieee33/bus-fault-01"])
def test_the_oracle_finds_the_shipped_witness_again(name):
    entry = shipped_entries()[name]
    plans = play_oracle(screener_for(entry.grid_source, "fast"), entry.scenario).plans
    assert [list(plan) for plan in plans if plan] == [list(plan) for plan in entry.scenario.witness if plan]
