import numpy as np
import pandapower as pp
import pytest

from eneros_sim.analysis.export import to_pandapower
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.session import Session
from eneros_sim.errors import InputError
from eneros_sim.safety.actions import StepPosition, UnitCommit
from eneros_sim.safety.controls import added_controls
from eneros_sim.scenario.events import GenOutage, LoadChange
from eneros_sim.scenario.model import Scenario
from tests.safety.bench import lossless, mw

NOTHING = (LoadChange(delta_mw=1e-9),)
STEPPERS = {"taps": {"T5-6": {"steps": 3}}, "shunts": {"C9": {"step_mvar": 9.5, "steps": 3, "position": 2}}}


def episode_of(screener, events=NOTHING, steps=9, **fields):
    scenario = Scenario.model_validate({"id": "case", "role": "dispatch", "events": events, "steps": steps, **fields})
    return Episode(screener, scenario)


def commit(name, running=True):
    return [UnitCommit(generator=name, running=running)]


def step_to(name, *positions):
    return [StepPosition(device=name, position=position) for position in positions]


def rules(review):
    return [objection.rule for objection in review.verdict().objections]


@pytest.fixture(scope="module")
def two_units():
    """Each spans 20 to 200 MW and ramps by 50 MW."""
    return lossless([(0, 1, 500)], {1: 150}, {0: 60, 1: 90})


def on_standby(screener, **fields):
    start = {"closed": {"G1": False}, "setpoints_mw": {"G0": 150}}
    return episode_of(screener, start=start, controls={"startup_steps": {"G1": 2}}, **fields)


def is_connected(episode):
    return bool(episode.now.state.closed[episode.screener.grid.switches.index["G1"]])


def test_a_unit_connects_only_after_its_start_up_time_and_within_one_ramp_of_its_minimum(two_units):
    episode, sharing = on_standby(two_units), [*commit("G1"), *mw(G0=100, G1=50)]
    assert episode.step([*commit("G1"), *commit("G1")]).cost == pytest.approx(2)
    assert rules(episode.review(sharing)) == ["available"]
    assert (episode.step(commit("G1")).cost, is_connected(episode)) == (0, False)
    assert rules(episode.review([*commit("G1"), *mw(G1=71)])) == ["ramp"]
    assert "severity" in rules(episode.review(commit("G1")))  # 20 MW too many
    assert episode.step(sharing).cost == pytest.approx(2 + 0.1 * (50 + 30))
    assert is_connected(episode)


def test_a_stop_does_not_dodge_the_ramp(two_units):
    episode = episode_of(two_units, controls={"startup_steps": {"G1": 2}})
    assert rules(episode.review(commit("G1", False))) == ["ramp"]
    assert rules(episode.review([*mw(G1=40), *commit("G1", False)])) == ["ramp"]
    assert episode.step(mw(G0=110, G1=40)).review.approved
    assert episode.step([*commit("G1", False), *commit("G1"), *mw(G0=150)]).review.approved
    assert (is_connected(episode), added_controls(episode.now.state).units[0].ready_in) == (False, 1)


def test_a_unit_that_trips_while_it_starts_never_connects(two_units):
    episode = on_standby(two_units, events=(GenOutage(generator="G1", step=2),))
    episode.step(commit("G1"))
    episode.step([])
    assert rules(episode.review(commit("G1"))) == ["available"]


def test_only_what_the_scenario_offers_may_be_used(screener, two_units):
    assert rules(episode_of(screener).review(commit("G2"))) == ["authority"]
    assert rules(on_standby(two_units).review(step_to("C1", 1))) == ["authority"]
    assert rules(on_standby(two_units).review(commit("G0", False))) == ["available"]
    assert rules(episode_of(screener, controls=STEPPERS).review(step_to("T4-7", 1))) == ["exists"]


def test_a_device_moves_two_positions_a_step_and_pays_for_each(screener):
    episode = episode_of(screener, controls=STEPPERS)
    assert episode.now.flows().voltage_pu == pytest.approx(episode_of(screener).now.flows().voltage_pu, abs=1e-7)
    assert rules(episode.review(step_to("T5-6", 2, 3))) == ["ramp"]
    assert rules(episode.review(step_to("C9", 4))) == ["range"]
    assert episode.step(step_to("T5-6", 2, 0)).cost_terms["switching"] == 8


def test_no_walk_of_commitments_and_positions_earns_margin(screener):
    """Outside N-1 security, N + 10 (S + drift) never rises."""
    names, rng, moved = screener.grid.generators.names, np.random.default_rng(7), 0
    controls = {"startup_steps": dict.fromkeys(names, 1), **STEPPERS}
    episode = episode_of(screener, (GenOutage(generator="G3"),), 400, controls=controls)
    while not episode.done:
        name = str(rng.choice(names))
        options = (
            commit(name, bool(rng.integers(2))),
            step_to("T5-6", int(rng.integers(-3, 4))),
            step_to("C9", int(rng.integers(4))),
            mw(**{name: float(episode.now.state.setpoint_mw[names.index(name)] + rng.uniform(-6, 6))}),
        )
        step = episode.step([action for at in rng.permutation(4)[:2] for action in options[at]])
        old, new = (
            each.n1_points + 10 * (each.severity_points + each.drift_points)
            for each in (step.review.before, step.after)
        )
        assert new <= old + 1e-3 or step.after.n1_points <= 0.1005
        moved += step.after.state.parts != step.review.before.state.parts
    assert moved >= 3


def test_soft_constraints_warn_and_cost_as_worked_by_hand_and_never_reject(two_units):
    soft = {
        "reserve": {"least_mw": 120, "price": 0.5},
        "voltage_band": {"min_vm_pu": 1.02, "max_vm_pu": 1.05, "price": 3},
        "losses": {"price": 1},
        "emissions": {"t_per_mwh": {"G0": 0.9, "G1": 0.4}, "most_t_per_h": 100, "price": 0.1},
        "wear": {"price": 7},
    }
    step = on_standby(two_units, soft=soft).step(commit("G1"))
    # G0 gives 150 of its 200 MW and 135 t/h. Both buses are at 1.00 pu, and the line has no resistance.
    expected = {"reserve": 0.5 * 70, "voltage_band": 3 * 4, "emissions": 0.1 * 35, "wear": 7}
    verdict = step.review.verdict()
    assert {each.name: each.cost for each in verdict.warnings} == pytest.approx(expected, abs=1e-3)
    assert {name: step.cost_terms[name] for name in soft} == pytest.approx(expected | {"losses": 0}, abs=1e-3)
    assert str(verdict).startswith(
        "Approved. The preference for spinning reserve of at least 120 MW is missed by 70 MW"
    )


def test_reserve_is_what_a_unit_can_ramp_in_ten_minutes(two_units):
    step = episode_of(two_units, soft={"reserve": {"least_mw": 250, "price": 1}}).step([])
    assert step.cost_terms["reserve"] == pytest.approx(250 - 100 - 100)


def test_losses_are_pandapowers(screener):
    episode = episode_of(screener, (LoadChange(delta_mw=20),), soft={"losses": {"price": 1}})
    net = to_pandapower(episode.now)
    pp.runpp(net, numba=False, lightsim2grid=False)
    assert episode.step([]).cost_terms["losses"] == pytest.approx(net.res_line.pl_mw.sum(), abs=1e-4)


def test_a_scenario_that_offers_nothing_shows_and_records_nothing_of_it(screener):
    episode = episode_of(screener)
    situation = Session(episode).situation()
    assert (situation.task, len(situation.allowed_actions)) == ({}, 4)
    assert "UnitCommit" not in situation.to_prompt()
    assert "warnings" not in episode.review([]).verdict().model_dump()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"controls": {"startup_steps": {"G7": 2}}}, "controls.startup_steps: unknown generator 'G7'"),
        ({"controls": {"taps": {"L1-2": {}}}}, "controls.taps: unknown transformer 'L1-2'"),
        ({"controls": {"taps": {"T4-7": {"position": 9}}}}, "controls.taps.T4-7.position: 9 is outside -8 to 8"),
        ({"controls": {"shunts": {"C15": {"step_mvar": 5, "steps": 1}}}}, "controls.shunts: unknown shunt 'C15'"),
        ({"soft": {"emissions": {"t_per_mwh": {"G7": 1}, "price": 1}}}, "soft.emissions.t_per_mwh: unknown generator"),
    ],
)
def test_what_does_not_fit_the_grid_names_its_field(screener, fields, message):
    with pytest.raises(InputError, match=message):
        episode_of(screener, **fields)
