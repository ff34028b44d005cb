"""The states that a plan passes through are judged too."""

from collections import Counter

import numpy as np
import pytest

from eneros_sim.analysis.cascade import settle
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.safety.devices import drafted
from eneros_sim.scenario.events import LineTrip
from tests.safety.bench import closed, episode, lossless, mw, opened, review, rules, settled, shed

LINES, FEEDS = ("L1-2", "L2-5", "L4-5"), ("D2@B2", "D3@B3", "D4@B4", "D9@B9")


@pytest.mark.parametrize(
    ("plan", "start"),
    [
        (opened(*LINES) + closed(*LINES), "Once L1-2 opens: "),
        (opened(*FEEDS) + closed(*FEEDS), "Once D2@B2 opens: "),
        (shed(D2=21.7, D3=94.2, D4=47.8, D9=29.5) + shed(D2=0, D3=0, D4=0, D9=0), "Before D2 is set again: "),
        (opened("G2") + closed("G2") + mw(G2=50), "Once G2 opens: "),
        (opened("L4-5") + closed("L4-5"), "Once L4-5 opens: "),  # within every limit, but not N-1 secure
    ],
)
def test_a_detour_must_pass_as_a_plan_of_its_own(screener, plan, start):
    judged = review(screener, settled(screener), plan)
    assert not judged.broken, "it ends where it began"
    assert not judged.approved and not judged.applied
    assert judged.verdict().reason.startswith(start)


def test_a_harmless_opening_cannot_hide_a_cut():
    screener = lossless([(0, 1, 200)] * 2, {0: 50, 1: 50}, {0: 100})
    plan = opened("L0-1", "L0-1#2") + closed("L0-1")
    assert "load_cut_off" in rules(screener, settled(screener), plan)


@pytest.mark.parametrize(("rating_mva", "expected"), [(66, ["emergency"]), (67, [])])
def test_a_branch_may_carry_for_a_moment_what_does_not_trip_it_at_once(rating_mva, expected):
    """One of two circuits opens, and leaves the other 100 MW until the units move. Closing first avoids that."""
    screener = lossless([(0, 1, rating_mva)] * 2, {1: 120}, {0: 100, 1: 20})
    now = settled(screener)
    assert rules(screener, now, opened("L0-1") + mw(G0=60, G1=60)) == expected
    assert rules(screener, now, mw(G0=60, G1=60) + opened("L0-1")) == []


def test_a_transfer_may_break_before_it_makes(screener):
    assert rules(screener, settled(screener), opened("D11@B11") + closed("D11@B6")) == []
    feeder = screener_for("ieee33", "fast")
    assert rules(feeder, settled(feeder), opened("L17-18") + closed("L18-33")) == []


def test_a_feeder_must_be_split_before_a_weak_tie_picks_it_up():
    feeder = screener_for("ieee33", "fast")
    now = settled(feeder, LineTrip(line="L4-5"))
    assert rules(feeder, now, closed("L25-29") + opened("L6-7") + closed("L12-22")) == ["emergency"]
    assert rules(feeder, now, opened("L6-7") + closed("L25-29", "L12-22")) == []


def test_under_monitor_protection_acts_in_the_stage_that_calls_for_it(screener):
    played = episode(screener, mode="monitor")
    step = played.step(opened(*LINES) + closed(*LINES))
    assert step.review.applied and not step.review.approved
    assert step.trips[0].reason.startswith("overload at")
    assert not step.after.state.closed[screener.grid.switches.index["L1-2"]]


def test_no_opening_in_an_approved_plan_would_trip_a_branch(screener):
    """Protection itself is the judge: of each seeded plan that ends well, cut off after each of its openings."""
    rng, now, found = np.random.default_rng(1), settled(screener), Counter()
    for _ in range(150):
        names = rng.choice(screener.grid.branches.names, rng.integers(1, 4), replace=False).tolist()
        trips = [
            settle(screener, drafted(screener, now, opened(*names[: at + 1])).state)[1] for at in range(len(names))
        ]
        found[any(trips), review(screener, now, opened(*names) + closed(*names)).approved] += 1
    assert found[True, True] == 0
    assert found[True, False] >= 5
