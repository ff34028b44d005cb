"""Step costs worked by hand, and copies of an episode."""

import copy
import pickle

import pytest
from pytest import approx

from eneros_sim.episode.session import Session
from eneros_sim.safety.actions import Decision
from eneros_sim.scenario.events import FreqDeviation, LineTrip
from tests.safety.bench import closed, episode, lossless, mw, opened, pu, shed, two_areas

# G2 is 12 MW short: 0.15 Hz, or 1 point. Either circuit alone would be at 130 %: 1 point each.
START = {"closed": {"L1-2": False}, "setpoints_mw": {"G0": 65, "G1": 35, "G2": 88}}


@pytest.mark.parametrize(
    ("plan", "terms"),
    [
        ([], (0, 4, 0.2, 0, 0)),
        (mw(G2=70), (0, 4, 0.2, 0, 0)),  # rejected, and so free
        (mw(G2=100) + pu(G2=1.02), (0, 0, 0.2, 1.2 + 0.2, 0)),
        (mw(G0=60, G1=40) + shed(D2=4), (4, 2, 0, 1, 0)),
        (mw(G2=100) + closed("L1-2", "L0-1"), (0, 0, 0.2, 1.2, 2)),  # L0-1 was closed already
    ],
)
def test_a_step_costs_what_it_does_by_hand(plan, terms):
    step = episode(two_areas(2), **START).step(plan)
    names = ("unserved", "severity", "n1", "moves", "switching")
    assert step.cost_terms == approx(dict(zip(names, terms, strict=True)), abs=1e-4)


def test_an_outage_counts_the_load_it_loses_up_to_ten_points():
    screener = lossless([(0, 1, 200), (0, 2, 200)], {0: 10, 1: 20, 2: 70}, {0: 100}, outages=("L0-1", "L0-2"))
    assert episode(screener).now.outage_points == approx([0, 4, 10])


def test_a_review_of_another_state_cannot_be_applied():
    played = episode(two_areas(2), steps=2, **START)
    stale = played.review(mw(G2=90))
    played.step(mw(G2=100))
    with pytest.raises(RuntimeError, match="another state"):
        played.conclude(stale)
    played.step(())
    with pytest.raises(RuntimeError, match="over"):
        played.step(())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda session: pickle.loads(pickle.dumps(session))])
def test_a_session_copied_midway_plays_on_alike_and_apart(screener, duplicate):
    session = Session(episode(screener, FreqDeviation(surplus_mw=-20), LineTrip(step=2, line="T5-6")))
    session.submit(Decision(actions=mw(G1=128)))
    assert not session.submit(Decision(actions=mw(G1=90))).approved
    twin, digest = duplicate(session), session.episode.now.state.digest()
    for each in (twin, session):
        assert each.episode.now.state.digest() == digest
        assert each.situation().budget_left == 2
        each.submit(Decision(actions=mw(G6=40)))
        while not each.done:
            each.submit(Decision(actions=opened("L1-2")))
    assert twin.history.records == session.history.records
