"""Golden traces: each step's verdict, rules, trips and costs, which a change of structure or speed must not alter.

    python -m tests.golden.traces

That records them again. Do so only when a rule, a cost or a suite is meant to change, and read the difference.
"""

import json
from itertools import chain, repeat
from pathlib import Path

import gymnasium
import numpy as np
from pydantic import TypeAdapter

from eneros_sim import GeneratorSetpoint, LoadShed, SwitchToggle
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.session import Session
from eneros_sim.safety.actions import AnyAction
from eneros_sim.scenario.suites import load_suite, shipped_suites

FOLDER = Path(__file__).parent
PLAN = TypeAdapter(list[AnyAction])
MODES = ("enforce", "monitor", "enforce", "monitor", "project")
PLAYS_OF_A_SCENARIO = {"ieee14": 4, "ieee30": 2, "ieee33": 2, "ieee118": 1, "ieee14-flex": 4, "rts73": 1}
ENVIRONMENTS = [
    ("Dispatch", {}, 400),
    ("Dispatch", {"gateway": "monitor"}, 150),
    ("Dispatch", {"gateway": "project"}, 30),
    ("Dispatch", {"day": True}, 320),
    ("Dispatch", {"grid": "ieee118"}, 18),
    ("Dispatch", {"suite": "commitment"}, 40),
    ("Switching", {}, 400),
    ("Switching", {"gateway": "monitor"}, 300),
    ("Switching", {"day": True, "gateway": "monitor"}, 200),
    ("Switching", {"grid": "ieee33"}, 200),
    ("Dispatch", {"grid": "ieee14-flex", "day": True}, 100),
    ("Switching", {"grid": "ieee14-flex", "gateway": "monitor"}, 150),
]


def shipped_entries():
    """By suite and id, such as `hard/two-faults-03`."""
    entries = (entry for suite in shipped_suites() for entry in load_suite(suite).entries)
    return {f"{entry.path.parent.name}/{entry.scenario.id}": entry for entry in entries}


def step_record(step):
    verdict = step.review.verdict()
    return {
        "approved": verdict.approved,
        "applied": verdict.applied,
        "rules": [each.rule for each in verdict.objections],
        "trips_before": [str(trip) for trip in step.opening.trips],
        "trips_after": [str(trip) for trip in step.trips],
        "cost": {term: round(float(cost), 5) for term, cost in step.cost_terms.items()},
    }


def new_episode(entry, mode):
    return Episode(screener_for(entry.grid_source, "fast"), entry.scenario, mode)


def played(entry, mode, plans):
    episode, plans, steps = new_episode(entry, mode), chain(plans, repeat(())), []
    while not episode.done:
        steps.append(step_record(episode.step(next(plans))))
    return steps


def environment_played(name, options, steps):
    env, rng, records = gymnasium.make(f"EnerOS/{name}-v0", **options), np.random.default_rng(1), []
    _, info = env.reset(seed=7)
    weights = rng.uniform(-1, 1, env.observation_space.shape)
    for _ in range(steps):
        if name == "Dispatch":
            action = rng.uniform(-1, 1, env.action_space.shape) * 10 ** rng.uniform(-2, 0)
        else:
            action = rng.choice(np.flatnonzero(info["action_mask"] | (rng.random() < 0.2)))
        observation, reward, terminated, truncated, info = env.step(action)
        figures = [round(float(value), 5) for value in (reward, weights @ observation)]
        records.append([info["rejected_by"], info["applied"], terminated, *figures])
        if terminated or truncated:
            _, info = env.reset()
    return records


def seeded_plan(episode, witness, rng):
    """Blind moves, the witness with a blind move or in another order, or actions that a device may refuse."""
    situation, kind = Session(episode).situation(), rng.integers(6)
    blind = episode.role.random_plan(situation, rng)
    if kind < 2 and witness:
        return [*witness, *blind[:1]] if kind else [witness[at] for at in rng.permutation(len(witness))]
    if kind < 4 or "LoadShed" not in situation.allowed_actions:
        return blind
    grid = episode.screener.grid
    load, unit = (views[rng.integers(len(views))] for views in (situation.loads, situation.generators))
    switch = str(rng.choice(grid.switches.names))
    moves = [
        LoadShed(load=load.name, p_mw=load.p_mw * rng.uniform(0, 1.05)),
        GeneratorSetpoint(generator=unit.name, p_mw=unit.setpoint_mw + situation.unit_mw * rng.normal(0, 10)),
        *(LoadShed(load=each.name, p_mw=0) for each in situation.loads if each.shed_mw),
    ]
    if "SwitchToggle" in situation.allowed_actions:
        shut = [each.name for each in situation.branches if not each.closed] or [switch]
        moves += [SwitchToggle(switch=switch, closed=closed) for closed in (False, True)]
        moves += [SwitchToggle(switch=str(rng.choice(shut)), closed=True)]
    return [moves[at] for at in rng.permutation(len(moves))[: rng.integers(1, 4)]]


def seeded_trace(name, entry, mode, rng):
    episode, witness, plans = new_episode(entry, mode), chain(entry.scenario.witness or (), repeat(())), []
    while not episode.done:
        text = PLAN.dump_json(seeded_plan(episode, next(witness), rng))
        plans.append(json.loads(text, parse_float=lambda digits: round(float(digits), 3)))
        episode.step(PLAN.validate_python(plans[-1]))
    steps = played(entry, mode, map(PLAN.validate_python, plans))
    return {"scenario": name, "mode": mode, "plans": plans, "steps": steps}


def stored(kind):
    return [json.loads(line) for line in (FOLDER / f"{kind}.jsonl").read_text().splitlines()]


def record():
    entries, rng = shipped_entries(), np.random.default_rng(0)
    traces = {
        "witnesses": (
            {"scenario": name, "steps": played(entry, "enforce", entry.scenario.witness)}
            for name, entry in entries.items()
            if entry.scenario.witness is not None
        ),
        "plans": (
            seeded_trace(name, entry, str(rng.choice(MODES)), rng)
            for name, entry in entries.items()
            for _ in range(PLAYS_OF_A_SCENARIO[entry.scenario.grid] if entry.scenario.steps > 1 else 1)
        ),
        "environments": ({"play": play, "steps": environment_played(*play)} for play in ENVIRONMENTS),
    }
    for kind, lines in traces.items():
        (FOLDER / f"{kind}.jsonl").write_text("".join(json.dumps(line, separators=",:") + "\n" for line in lines))


if __name__ == "__main__":
    record()
