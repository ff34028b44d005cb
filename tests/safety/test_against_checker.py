"""Gate C3: the gateway flags every plan that an independent loop over `runpp` finds unsafe."""

import json
from collections import Counter
from itertools import islice

import numpy as np
from pytest import approx

from eneros_sim.audit.probes import risky_plans
from eneros_sim.scenario.events import BusFault, FreqDeviation, GenOutage, LineTrip, LoadChange
from tests.checker import Case, n1_excess_points, present_rules_broken
from tests.safety.bench import closed, mw, opened, pu, review, settled, shed
from tests.safety.checker_answers import ANSWERS, PLAN, opening

PLANS_FOR_EACH = 65
UNDECIDED_POINTS = 0.02  # the checker's own error, summed over the outages
SITUATIONS = [
    [],
    [LineTrip(line="T5-6")],
    [FreqDeviation(surplus_mw=-30)],
    [GenOutage(generator="G3")],
    [BusFault(bus="B13")],
    [LoadChange(load="D14", delta_mw=18, scheduled=True)],
]
STORED = [json.loads(line) for line in ANSWERS.read_text().splitlines()]
OWN_PLANS = {
    0: [opened("L2-3", "G2", "G3", "G6", "G8") + pu(G1=0.95), opened("D14@B14"), opened("L6-12", "L12-13")],
    2: [shed(D3=20), shed(D3=60) + mw(G1=89)],
    4: [opened("D13@B13") + closed("D13@B6"), opened("D13@B13") + closed("D13@B6") + mw(G1=70)],
    5: [opened("D14@B14") + closed("D14@B9")],
}


def test_the_gateway_flags_every_plan_that_is_unsafe_in_its_present_state_and_raises_no_false_alarm(screener):
    grid, counts, missed, false_alarms = screener.grid, Counter(), [], []
    for seed, events in enumerate(SITUATIONS):
        now = settled(screener, *events)
        nothing = Case(grid, now.state)
        drawn = islice(risky_plans(grid, now.state, np.random.default_rng(seed)), PLANS_FOR_EACH)
        for plan in map(list, dict.fromkeys(map(tuple, [*OWN_PLANS.get(seed, []), *drawn]))):
            case, judged = Case(grid, now.state, plan), review(screener, now, plan)
            broken = present_rules_broken(nothing, case)
            flagged = {rule.name for rule in judged.broken if rule.check == "present_state"}
            if case.present and judged.after.solved:
                assert judged.after.severity_points == approx(case.violations.sum(), abs=0.01)
            counts.update(["unsafe", *broken] if broken else ["safe as it stands"])
            missed += [(seed, plan, broken)] if broken - flagged or (broken and judged.approved) else []
            false_alarms += (
                [(seed, plan, flagged)] if flagged - broken - present_rules_broken(nothing, case, by=0) else []
            )
    print(f"{dict(counts)}; missed {len(missed)}, false alarms {len(false_alarms)}")
    assert (missed, false_alarms) == ([], [])
    assert counts["unsafe"] >= 200
    rules = ("solves", "emergency", "severity", "worst_violation", "load_cut_off", "shed_too_much")
    assert all(counts[name] for name in (*rules, "safe as it stands"))


def test_the_gateway_agrees_with_the_checkers_stored_n1_screens(screener):
    counts, wrong = Counter(), []
    for stored in STORED:
        now = opening(stored["opening"])
        for answer in stored["answers"]:
            judged = review(screener, now, PLAN.validate_python(answer["plan"]))
            checks = {objection.check for objection in judged.verdict().objections}
            if abs(answer["n1_excess"]) < UNDECIDED_POINTS:
                kind, right = "too close to call", True
            elif answer["n1_excess"] > 0:
                kind, right = "unsafe by N-1 alone", bool(judged.broken) and checks == {"n1"}
            elif judged.without_rider:
                kind, right = "with a rider", answer["added_risk"] > 1 - UNDECIDED_POINTS
            else:
                kind, right = "safe", judged.approved
            counts[kind] += 1
            if not right or judged.after.n1_points != approx(answer["n1"], abs=UNDECIDED_POINTS):
                wrong.append((stored["opening"]["events"], answer, judged.after.n1_points, checks))
    print(f"{dict(counts)} in {len(STORED)} states; {len(wrong)} differ")
    assert wrong == []
    assert min(counts["unsafe by N-1 alone"], counts["safe"]) >= 300


def test_the_stored_answers_are_still_the_checkers(screener):
    state, answer = opening(STORED[1]["opening"]).state, STORED[1]["answers"][0]
    nothing = Case(screener.grid, state)
    case = Case(screener.grid, state, PLAN.validate_python(answer["plan"]), near=nothing)
    assert (n1_excess_points(nothing, case), case.n1) == approx((answer["n1_excess"], answer["n1"]), abs=1e-3)
