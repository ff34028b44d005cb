"""What a situation, its prompt and the numeric observation say is true."""

import gymnasium
import numpy as np
import pandapower.networks
import pytest

import eneros_sim
from eneros_sim.agents import tools
from eneros_sim.analysis.findings import case_findings
from eneros_sim.analysis.screen import Screener
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.envs.encoder import shown_in
from eneros_sim.episode.session import Session
from eneros_sim.physics.state import State
from eneros_sim.scenario.events import LineTrip
from tests.envs.playing import situation_of
from tests.safety.bench import episode


def shown(screener, *events, **options):
    return Session(episode(screener, *events, **options)).situation()


def n1_line(situation):
    (line,) = [line for line in situation.to_prompt().splitlines() if line.startswith("N-1")]
    return line


def test_a_grid_whose_every_outage_is_screened_says_so(screener):
    assert n1_line(shown(screener)) == "N-1: no risk in 25 outages."
    assert shown(screener, LineTrip(line="L6-12")).n1_outages == 24


def test_a_feeder_whose_every_outage_loses_load_is_not_called_secure():
    situation = shown(screener_for("ieee33", "fast"))  # 32 closed lines, and the infeed
    assert n1_line(situation).startswith("N-1: not known. The screen excludes 33 of the 33 single outages")
    assert "excludes 33 of the 33" in tools.n1_findings(situation)
    assert "secure" not in tools.n1_findings(situation) + tools.simulate(situation, {"actions": []})


def test_the_outages_that_a_derived_grid_leaves_out_are_counted():
    net = pandapower.networks.case39()
    grid = eneros_sim.load_grid(net)
    situation = shown(Screener(grid))
    assert situation.n1_excluded == len(grid.unsecurable) > 0
    assert situation.n1_outages + situation.n1_excluded == len(net.line) + len(net.trafo) + len(net.gen) + 1
    assert f"excludes {situation.n1_excluded} of the 56" in n1_line(situation) and "secure" not in n1_line(situation)


@pytest.mark.parametrize("mode", ["enforce", "monitor", "project"])
def test_the_prompt_says_what_the_gateway_does_with_an_unsafe_plan(screener, mode):
    prompt = shown(screener, mode=mode).to_prompt()
    assert ("still applies it" in prompt, "nearest safe ones" in prompt) == (mode == "monitor", mode == "project")
    assert "only by restoring load or removing violations" in prompt


def test_the_trip_timer_counts_down_to_the_trip_in_the_situation_the_prompt_and_the_observation():
    env = gymnasium.make("EnerOS/Dispatch-v0", suite="hard", scenario="cascade-01").unwrapped
    observation, _ = env.reset(seed=0)
    assert observation.shape == (186,), "saved policies have this width"
    for steps_to_trip, words in ((2, "the plans of this step and the next bring"), (1, "this step's plan brings")):
        situation = situation_of(env)
        timers = {branch.name: branch.steps_to_trip for branch in situation.branches if branch.steps_to_trip}
        overloaded = [branch.name for branch in situation.branches if branch.loading_percent > 120]
        assert timers == dict.fromkeys(overloaded, steps_to_trip) != {}
        assert f"Trip timer: {overloaded[0]} trips unless {words} it to 120 % or less." in situation.to_prompt()
        entries = observation[env.encoder.parts["unavailable"]][[env.grid.branches.index[name] for name in timers]]
        assert entries.tolist() == [steps_to_trip - 2] * len(timers)
        assert (env.encoder.encode(*shown_in(env.grid, situation)) == observation).all()
        observation, *_ = env.step([0.0] * 5)
    assert not env.now.state.branch_closed[[env.grid.branches.index[name] for name in timers]].all()


def test_a_voltage_that_is_held_at_its_limit_is_no_violation(screener):
    state, rng, past = State.initial(screener.grid), np.random.default_rng(0), 0
    state.setpoint_vm_pu[3] = 1.06
    for _ in range(40):
        state = state.copy()
        state.set_demand(screener.grid.loads.p_mw * rng.uniform(0.97, 1))
        screen = screener.screen(state)
        past += screen.vm_pu[screener.grid.buses.index["B6"]] > 1.06
        assert "B6" not in [finding.element for finding in case_findings(screener, screen)]
    assert past, "its last digit is sometimes past the limit"
