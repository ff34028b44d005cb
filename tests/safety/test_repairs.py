"""The repairs that an operator would make, on the scenarios of verify-100."""

from collections import Counter

import numpy as np

from eneros_sim.agents.baselines import pro_rata
from eneros_sim.agents.restoration import isolation, reclosures
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.session import Session
from eneros_sim.physics.state import State
from eneros_sim.scenario.suites import load_suite
from tests.safety.bench import closed, mw, opened, review, shed


def matched(grid, state: State, change_mw):
    """Set-points that follow a change of load, shared among the running units by size."""
    units, running = grid.generators, state.unit_closed
    wanted_mw = state.setpoint_mw + (change_mw * units.max_mw / units.max_mw[running].sum()).clip(
        -units.ramp_mw, units.ramp_mw
    )
    return mw(**{units.names[at]: wanted_mw.clip(units.min_mw, units.max_mw)[at] for at in np.flatnonzero(running)})


def repairs(screener, scenario):
    """Each kind of repair that fits the first step, with its review."""
    played = Episode(screener, scenario)
    grid, now, situation = screener.grid, played.now, Session(played).situation()
    isolate, reclose = isolation(situation), reclosures(situation)
    plans = [
        ("pro-rata", pro_rata(situation) if any(each.kind == "frequency" for each in situation.violations) else [])
    ]
    plans += [("isolation", isolate), ("reclosure", reclose and isolate + reclose)]
    plans += [("transfer", each.switching[0].actions) for each in situation.violations[:1] if each.switching]
    for load in situation.loads:
        if load.fed_by in [action.switch for action in isolate]:
            plans += [("back-feed", opened(load.fed_by) + closed(tie)) for tie in load.other_feeds]
    yield from ((kind, review(screener, now, plan)) for kind, plan in plans if plan)

    worst = next(iter(situation.violations), None)
    if worst and worst.kind == "thermal" and worst.per_mw_shed:
        name, per_mw = next(iter(worst.per_mw_shed.items()))
        shed_mw = min((worst.limit - worst.value) / per_mw, now.served_mw[grid.loads.index[name]])
        plan = shed(**{name: shed_mw}) + matched(grid, now.state, -shed_mw)
    elif worst and len(situation.islands) == 1 and situation.islands[0].shortfall_mw > 1:
        share = situation.islands[0].shortfall_mw / now.served_mw.sum()
        plan = shed(**dict(zip(grid.loads.names, share * now.served_mw, strict=True)))
    else:
        return
    yield "shedding", (cut := review(screener, now, plan))
    if cut.approved:
        # The load comes back as the reference's repair goes in, from the set-points that the reference began with.
        back = [action.model_copy(update={"p_mw": 0.0}) for action in plan if action.type == "LoadShed"]
        running = np.flatnonzero(now.state.unit_closed)
        back += mw(**{grid.generators.names[at]: now.state.setpoint_mw[at] for at in running})
        if not now.state.shed_mw.any():
            restored = review(screener, cut.after, [*back, *scenario.witness[0]])
            if restored.after and restored.after.severity_points <= 0.1:
                yield "restoring", restored


def test_sensible_repairs_are_approved_unless_they_do_harm_now(screener):
    tried, rejected = Counter(), Counter()
    for entry in load_suite("verify-100").entries:
        if entry.scenario.role in ("dispatch", "self_healing"):
            for kind, judged in repairs(screener, entry.scenario):
                tried[kind] += 1
                if not judged.approved:
                    rejected[kind] += 1
                    verdict = judged.verdict()
                    print(entry.scenario.id, kind, verdict.reason)
                    assert verdict.objections[0].check != "n1", "a repair is refused for its N-1 margin alone"
    print(f"tried {dict(tried)}, rejected {dict(rejected)}")
    assert len(tried) == 7
    assert rejected["isolation"] == rejected["transfer"] == rejected["restoring"] == 0
    assert rejected.total() <= 15  # as many as the rules for a plan's end reject by themselves
