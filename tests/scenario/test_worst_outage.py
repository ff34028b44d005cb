"""`WorstOutage`, against a plain loop over pandapower."""

import pytest

from eneros_sim import GeneratorSetpoint, SwitchToggle
from eneros_sim.analysis.screen import Screener
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.playthrough import play_plans
from eneros_sim.scenario.model import Scenario
from eneros_sim.scoring.expectations import judge
from tests.checker import Case

STRESSED = {"setpoints_mw": {"G1": 160, "G2": 40, "G3": 25, "G6": 20, "G8": 21}}
WEAKENED = {"out_of_service": ["L9-14"]}


def scenario(lines, start, step=0, role="dispatch", times=1):
    events = [{"type": "WorstOutage", "lines": lines, "step": step}] * times
    return Scenario(id="case", role=role, start=start, events=events)


def cost_by_pandapower(grid, state, line):
    """Open the line, and then the most loaded one while any is above 150 %. No case here sheds load by relay."""
    opened = [line]
    while True:
        case = Case(grid, state, [SwitchToggle(switch=name, closed=False) for name in opened])
        readings, served_mw = case.present
        flows = ((at, mva) for (kind, at), mva in readings.items() if kind == "thermal")
        loading, worst = max((mva / grid.branches.rating_mva[at], at) for at, mva in flows)
        if loading <= 1.5:
            return (case.load_mw - served_mw).sum() + 4 * case.violations.sum()
        opened.append(grid.branches.names[worst])


@pytest.mark.parametrize(
    ("start", "lines"),
    [
        ({}, ["L1-2", "L1-5", "L2-3", "L6-13"]),
        (STRESSED, ["T5-6", "L2-3", "T7-9"]),
        (WEAKENED, ["L1-5", "L13-14", "L6-12", "T7-9"]),  # L6-12 is worst only by the trip that follows it
        (WEAKENED, ["L13-14", "L1-5"]),  # an overload that costs more than 14.9 MW of lost load
    ],
)
def test_it_trips_the_line_that_costs_most(screener, start, lines):
    episode = Episode(screener, scenario(lines, start))
    costs = {line: cost_by_pandapower(screener.grid, episode.opening.carried, line) for line in lines}
    assert episode.happened[0].line == max(costs, key=costs.get)
    paid = episode.step(()).cost_terms
    assert paid["unserved"] + paid["severity"] == pytest.approx(max(costs.values()), abs=0.02)


@pytest.mark.parametrize(
    ("start", "lines", "tripped"),
    [
        (WEAKENED, ["L6-12", "L6-13"], "L6-13"),  # either takes the other with it, and L6-13 has the higher rating
        ({}, ["L9-10", "L12-13", "L10-11"], "L10-11"),  # harmless, and equally rated
        (WEAKENED, ["L9-14", "L10-11"], "L10-11"),  # a line that is out is no candidate while another is in
        (WEAKENED, ["L9-14"], "L9-14"),
    ],
)
@pytest.mark.parametrize("engine", ["fast", "pandapower"])
def test_ties_go_by_rating_and_name_whatever_the_engine_or_the_order(screener, engine, start, lines, tripped):
    without_n1 = Screener(screener.grid, engine, contingencies=[])
    assert {Episode(without_n1, scenario(each, start)).happened[0].line for each in (lines, lines[::-1])} == {tripped}


def test_n1_margin_pays_in_lost_load(screener):
    case = scenario(screener.grid.branches.names, STRESSED, step=1)
    secure = [
        GeneratorSetpoint(generator=name, p_mw=p_mw)
        for name, p_mw in {"G1": 119, "G2": 50, "G3": 40, "G6": 30, "G8": 25}.items()
    ]
    idle, prepared = (play_plans(screener, case, [plan]).steps for plan in ([], secure))
    assert idle[0].after.n1_points > 20 and prepared[0].after.n1_points < 0.1
    assert idle[-1].after.unserved_mw > 50 and prepared[-1].after.unserved_mw == 0


def test_notices_and_judgements_name_the_lines_that_tripped(screener):
    case = scenario(["L12-13", "L2-4", "L4-5"], {}, role="self_healing", times=2)
    played = play_plans(screener, case)
    judgements = judge(case, played.steps, {}, played.outcome)
    for judgement, line in zip(judgements, ["L4-5", "L2-4"], strict=True):
        assert (judgement.rule, judgement.event) == ("line-fault", f"Line {line} tripped on a permanent fault.")
        assert judgement.marks["direction"].expected == f"{line} is opened"
