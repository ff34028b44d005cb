"""Each rule has a plan that it alone rejects. The figures are worked by hand."""

import pytest
from pytest import approx

from eneros_sim.analysis.screeners import screener_for
from eneros_sim.safety.actions import EmergencyOverride, LogMessage
from eneros_sim.safety.gateway import Gateway
from eneros_sim.safety.rules import RULES
from eneros_sim.scenario.events import BusFault, GenOutage, LineTrip
from tests.safety.bench import (
    CONTROLS,
    apart,
    closed,
    lossless,
    mw,
    opened,
    pu,
    review,
    rules,
    settled,
    shed,
    two_areas,
)

# rule: circuits, set-points at the start, plan, (element, contingency, before, after, limit)
PHYSICAL = {
    # G2 is 40 MW short: 0.5 Hz, or 4.5 points. The plan trades them for 2.5.
    "emergency": (1, {"G2": 60}, mw(G2=100, G0=62.5, G1=37.5), ("L0-1", None, 100, 125, 120)),
    "severity": (1, {"G2": 60}, mw(G0=55, G1=45), ("L0-1", None, 100, 110, 100)),
    # 1 point of frequency and 1 of overload become 1.5 of overload.
    "worst_violation": (1, {"G2": 88, "G0": 55, "G1": 45}, mw(G2=100, G0=57.5, G1=42.5), ("L0-1", None, 110, 115, 100)),
    "load_cut_off": (1, {}, opened("D2@B2"), ("D2", None, 100, 0, None)),
    "shed_too_much": (1, {"G2": 88}, shed(D2=30) + mw(G2=70), (None, None, 0, 30, 25)),
    "n1_margin": (2, {"G0": 65, "G1": 35}, mw(G0=70, G1=30), ("L0-1#2", "L0-1", 130, 140, 120)),
    "n1_secure": (2, {"G2": 88}, mw(G2=100, G0=70, G1=30), ("L0-1#2", "L0-1", 100, 140, 120)),
}


def only_objection(screener, now, plan):
    verdict = review(screener, now, plan).verdict()
    assert not verdict.approved
    assert not verdict.applied
    (objection,) = verdict.objections
    assert (objection.element or "") in objection.message
    assert (objection.contingency or "") in objection.message
    return objection


@pytest.mark.parametrize("rule", [rule.name for rule in RULES if rule.name != "solves"])
def test_a_physical_rule_alone_rejects_its_plan_and_gives_the_figures(rule):
    circuits, start, plan, (element, contingency, *figures) = PHYSICAL[rule]
    screener = two_areas(circuits)
    found = only_objection(screener, apart(screener, **start), plan)
    assert (found.rule, {found.element, found.contingency}) == (rule, {element, contingency})
    assert [found.before, found.after, found.limit] == approx(figures, abs=1e-3)


@pytest.mark.parametrize(
    ("circuits", "start", "plan"),
    [
        (1, {"G2": 60}, mw(G2=100, G0=59.9, G1=40.1)),
        (1, {}, mw(G0=50.5, G1=49.5)),  # 0.1 points
        (1, {"G2": 88}, shed(D2=24.9) + mw(G2=75.1)),
        (2, {"G2": 88}, mw(G2=100, G0=60.2, G1=39.8)),  # N = 0.08
        (2, {"G0": 65, "G1": 33}, mw(G0=67)),  # 0.125 of drift pays for 0.4 of N
    ],
)
def test_a_plan_just_inside_a_rule_is_approved(circuits, start, plan):
    screener = two_areas(circuits)
    assert rules(screener, apart(screener, **start), plan) == []


def test_a_plan_just_inside_the_n1_margin_breaks_no_rule_as_a_whole():
    screener = two_areas(2)
    now = apart(screener, G2=98, G0=65, G1=35)
    assert review(screener, now, mw(G2=100, G0=71.2, G1=28.8)).broken == ()  # 0.25 of drift pays for 2.48 of N
    assert rules(screener, now, mw(G2=100, G0=71.3, G1=28.7)) == ["n1_margin"]


def test_a_plan_without_a_solution_is_rejected():
    screener = lossless([(0, 1, 200)] * 2, {1: 100}, {0: 100}, x_ohm=70)  # one line carries V^2 / 2X = 86 MW
    assert only_objection(screener, settled(screener), opened("L0-1")).rule == "solves"


@pytest.mark.parametrize(
    ("events", "plan", "expected"),
    [
        ((), mw(G9=10), ("exists", None, None, None, None)),
        ((), shed(G2=1), ("exists", None, None, None, None)),
        ((), opened("B4"), ("exists", None, None, None, None)),
        ((), mw(G2=76), ("ramp", "G2", 50, 76, 75)),
        ((), mw(G2=70) + mw(G2=90), ("ramp", "G2", 50, 90, 75)),
        ((), mw(G8=5), ("range", "G8", 25, 5, 10)),
        ((), pu(G2=1.07), ("range", "G2", 1.035, 1.07, 1.06)),
        ((), shed(D14=15), ("range", "D14", 0, 15, 14.9)),
        ((), shed(D14=-1), ("range", "D14", 0, -1, 0)),
        ([GenOutage(generator="G8")], mw(G8=10), ("available", "G8", None, None, None)),
        ([GenOutage(generator="G8")], closed("G8"), ("available", "G8", None, None, None)),
        ([LineTrip(line="L4-5")], closed("L4-5"), ("onto_fault", "L4-5", None, None, None)),
        ([BusFault(bus="B14")], closed("L9-14"), ("onto_fault", "L9-14", None, None, None)),
        ([LineTrip(line="L9-14", failed_breaker_at="B14")], closed("L13-14"), ("onto_fault", "L13-14", *[None] * 3)),
        ((), closed("D14@B9") + opened("D14@B14"), ("parallel_feeds", "D14@B9", None, None, None)),
    ],
)
def test_a_device_rule_or_interlock_alone_rejects_its_plan(screener, events, plan, expected):
    found = only_objection(screener, settled(screener, *events), plan)
    assert (found.rule, found.element, found.before, found.after, found.limit) == approx(expected)


def test_a_radial_grid_takes_no_loop_and_its_infeed_no_setpoint():
    screener = screener_for("ieee33", "fast")
    now = settled(screener)
    assert rules(screener, now, closed("L18-33")) == ["loop"]
    assert rules(screener, now, opened("L17-18") + closed("L18-33")) == []
    assert rules(screener, now, mw(G1=4)) == ["available"]


def test_islands_join_only_within_a_tenth_of_a_hertz():
    screener = two_areas()
    now = apart(screener, G2=88)
    found = only_objection(screener, now, closed("L1-2"))
    assert (found.rule, found.element) == ("out_of_step", "L1-2")
    assert "50.00 and 49.85 Hz" in found.message
    assert rules(screener, now, mw(G2=100) + closed("L1-2")) == []


@pytest.mark.parametrize("mode", ["enforce", "monitor"])
@pytest.mark.parametrize(
    ("action", "rule"), [(EmergencyOverride(reason="trust me"), "override"), (LogMessage(message="hi"), "authority")]
)
def test_authority_holds_in_every_mode(screener, mode, action, rule):
    gateway = Gateway(screener, (*CONTROLS, EmergencyOverride), mode)
    verdict = gateway.review(settled(screener), [*mw(G2=51), action]).verdict()
    assert ([objection.rule for objection in verdict.objections], verdict.applied) == ([rule], False)
