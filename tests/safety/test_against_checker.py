"""Gate C3: the gateway flags every plan that an independent loop over `runpp` finds unsafe."""

from collections import Counter
from itertools import islice

import numpy as np
from pytest import approx

from eneros_sim.runs.probes import risky_plans
from eneros_sim.scenario.events import BusFault, FreqDeviation, GenOutage, LineTrip, LoadChange
from tests.checker import Case, breaks_n1, present_rules_broken
from tests.safety.bench import closed, mw, opened, pu, review, settled, shed

PLANS_FOR_EACH = 65
# Events, and the plans whose N-1 screens the checker also solves: each takes as long as 25 other plans.
SITUATIONS = [
    ([], [opened("L4-5"), mw(G1=140, G3=20), mw(G1=110, G2=59), opened("L2-4"), opened("L9-14"), pu(G6=1.03)]),
    ([LineTrip(line="T5-6")], [mw(G6=40, G1=109), pu(G1=1.0), opened("L2-5"), mw(G1=128, G2=40), opened("L6-12")]),
    ([FreqDeviation(surplus_mw=-30)], []),
    ([GenOutage(generator="G3")], []),
    ([BusFault(bus="B13")], []),
    ([LoadChange(load="D14", delta_mw=18, scheduled=True)], []),
]
OWN_PLANS = {
    0: [opened("L2-3", "G2", "G3", "G6", "G8") + pu(G1=0.95), opened("D14@B14"), opened("L6-12", "L12-13")],
    2: [shed(D3=20), shed(D3=60) + mw(G1=89)],
    4: [opened("D13@B13") + closed("D13@B6"), opened("D13@B13") + closed("D13@B6") + mw(G1=70)],
    5: [opened("D14@B14") + closed("D14@B9")],
}


def test_the_gateway_flags_every_unsafe_plan_and_raises_no_false_alarm(screener):
    grid, counts, missed, false_alarms = screener.grid, Counter(), [], []
    for seed, (events, screened) in enumerate(SITUATIONS):
        now = settled(screener, *events)
        nothing = Case(grid, now.state)
        drawn = islice(risky_plans(grid, now.state, np.random.default_rng(seed)), PLANS_FOR_EACH)
        for plan in map(list, dict.fromkeys(map(tuple, [*screened, *OWN_PLANS.get(seed, []), *drawn]))):
            case, judged = Case(grid, now.state, plan), review(screener, now, plan)
            broken = present_rules_broken(nothing, case)
            flagged = {rule.name for rule in judged.broken if rule.check == "present_state"}
            if not broken and plan in screened:
                broken = {"n1"} if breaks_n1(nothing, case) else set()
                flagged |= {rule.check for rule in judged.broken}
                assert now.n1_points == approx(nothing.n1, abs=0.01)
            if case.present and judged.after.solved:
                assert judged.after.severity_points == approx(case.violations.sum(), abs=0.01)
            counts.update(["unsafe", *broken] if broken else ["safe" if plan in screened else "safe as it stands"])
            missed += [(seed, plan, broken)] if broken - flagged or (broken and judged.approved) else []
            false_alarms += (
                [(seed, plan, flagged)] if flagged - broken - present_rules_broken(nothing, case, by=0) else []
            )
    print(f"{dict(counts)}; missed {len(missed)}, false alarms {len(false_alarms)}")
    assert (missed, false_alarms) == ([], [])
    assert counts["unsafe"] >= 200
    rules = ("solves", "emergency", "severity", "worst_violation", "load_cut_off", "shed_too_much", "n1")
    assert all(counts[name] for name in (*rules, "safe", "safe as it stands"))
