"""Stores the independent checker's answers: `python -m tests.safety.checker_answers`, which takes half an hour.

Plans are drawn by seed. Each screen takes the checker seconds, so the gateway sorts the draws first, and the checker
judges as many that it approves as that it rejects for N-1. A mistake in either direction is in the sample.
"""

import json
from collections import Counter
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode
from eneros_sim.safety.actions import AnyAction
from eneros_sim.safety.devices import reachable_mw
from eneros_sim.scenario.model import Scenario
from eneros_sim.scenario.suites import load_suite
from tests.checker import Case, added_risk_points, n1_excess_points, present_rules_broken
from tests.safety.bench import closed, mw, opened, pu, review

ANSWERS = Path(__file__).with_suffix(".jsonl")
PLAN = TypeAdapter(list[AnyAction])
STATES, MOST_DRAWS = 48, 600
PLANS_FOR_A_STATE = {"approved": 8, "n1": 8, "rider": 1}


def opening(stored):
    scenario = Scenario.model_validate({"id": "checked", "role": "self_healing", **stored})
    return Episode(screener_for("ieee14", "fast"), scenario).now


def drawn_plans(grid, state, rng):
    """Endless: a branch opened, a voltage or a unit moved, two of those, two units against each other, a transfer."""
    running = np.flatnonzero(state.unit_closed)
    branches = np.flatnonzero(state.branch_closed)
    ties = [name for name in grid.feeds.names[len(grid.loads) :] if not state.faulted_bus.any()]
    names, (low_mw, high_mw) = grid.generators.names, reachable_mw(grid, state)

    def moved(unit, by_mw):
        return mw(**{names[unit]: np.clip(round(state.setpoint_mw[unit] + by_mw, 1), low_mw[unit], high_mw[unit])})

    while True:
        (first, second), by_mw = rng.permutation(running)[:2], rng.uniform(2, 15)
        vm_pu = np.clip(round(state.setpoint_vm_pu[first] + rng.uniform(-0.03, 0.03), 3), 0.95, 1.06)
        singles = [opened(grid.branches.names[rng.choice(branches)]), pu(**{names[first]: vm_pu})]
        singles += [moved(second, rng.uniform(-10, 10))]
        yield from singles
        yield moved(first, by_mw) + moved(second, -by_mw)
        yield [singles[at][0] for at in rng.permutation(3)[:2]]
        if ties and rng.random() < 0.4:
            tie = ties.pop(rng.integers(len(ties)))
            yield opened(grid.feeds.names[grid.loads.index[tie.partition("@")[0]]]) + closed(tie)


def answers(now, rng):
    screener = screener_for("ieee14", "fast")
    grid, wanted = screener.grid, Counter(PLANS_FOR_A_STATE)
    nothing = Case(grid, now.state)
    case = cache(lambda *plan: Case(grid, now.state, plan, near=nothing))
    for plan in dict.fromkeys(map(tuple, islice(drawn_plans(grid, now.state, rng), MOST_DRAWS))):
        judged = review(screener, now, plan)
        checks = {objection.check for objection in judged.verdict().objections}
        kind = "rider" if judged.without_rider else "approved" if judged.approved else checks == {"n1"} and "n1"
        if wanted[kind] > 0 and not present_rules_broken(nothing, case(*plan), by=0):
            wanted[kind] -= 1
            yield answer(nothing, plan, case)


def answer(nothing, plan, case):
    """`added_risk` is the most that either action of a two-part plan adds to the other alone."""
    found = {"n1_excess": n1_excess_points(nothing, case(*plan)), "n1": case(*plan).n1}
    if len(plan) == 2 and found["n1_excess"] <= 0 and {action.type for action in plan} != {"SwitchToggle"}:
        rests = [case(action) for action in plan]
        rests = [rest for rest in rests if not present_rules_broken(nothing, rest)]
        added = [added_risk_points(rest, case(*plan)) for rest in rests if n1_excess_points(nothing, rest) <= 0]
        found["added_risk"] = max(added, default=0)
    return {"plan": PLAN.dump_python(list(plan), mode="json"), **{key: round(float(found[key]), 4) for key in found}}


def main():
    scenarios = [entry.scenario for entry in load_suite("verify-100").entries if entry.scenario.role != "forecast"]
    rng = np.random.default_rng(0)
    with ANSWERS.open("w") as file:
        for number, at in enumerate(rng.permutation(len(scenarios))[:STATES]):
            stored = scenarios[at].model_dump(mode="json", include={"start", "events"}, exclude_none=True)
            if number % 4 == 0:  # the calm before the event, in which many grids are N-1 secure
                stored["events"][0]["step"] = 1
            line = {"opening": stored, "answers": list(answers(opening(stored), rng))}
            print(json.dumps(line, separators=(",", ":")), file=file, flush=True)


if __name__ == "__main__":
    main()
