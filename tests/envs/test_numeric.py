import json

import gymnasium
import numpy as np
import pytest

from eneros_sim import GeneratorSetpoint, InputError, PolicyAgent, evaluate
from eneros_sim.agents.baselines import Noop
from eneros_sim.analysis.faults import faults_isolated
from eneros_sim.analysis.screen import Screens
from eneros_sim.core.commands import SET_OUTPUT, Commands
from eneros_sim.envs.encoder import shown_in
from eneros_sim.envs.sources import days_of
from eneros_sim.episode.episode import Episode
from eneros_sim.physics.state import States
from eneros_sim.safety.devices import plan_of
from eneros_sim.safety.verdict import Refused
from eneros_sim.scenario.series import load_series
from tests.envs.playing import DISPATCH, SWITCHING, episode_of, rest_of_episode, situation_of, some_action

FLEX = "ieee14-flex"


def made(tmp_path, env_id, *events, start=None, on="ieee14", **options):
    role = "dispatch" if env_id == DISPATCH else "self_healing"
    path = tmp_path / "case.json"
    path.write_text(json.dumps({"id": "case", "grid": on, "role": role, "events": events, "start": start or {}}))
    env = gymnasium.make(env_id, scenario=path, **options).unwrapped
    env.reset(seed=0)
    return env


def plan_for(env, action):
    return plan_of(env.grid, env.controls.commands(env.controls.checked(action), States.of([env.now.state])), 0)


def walk(env, seeds, rng):
    """Stops at every state of some random episodes."""
    for seed in seeds:
        (observation, _), ends = env.reset(seed=seed), ()
        while not any(ends):
            yield observation
            if isinstance(env.action_space, gymnasium.spaces.Box):
                observation, _, *ends, _ = env.step(rng.uniform(-0.5, 0.5, env.action_space.shape))
            else:
                observation, _, *ends, _ = env.step(rng.choice(np.flatnonzero(env.action_masks())))


def test_an_entry_of_one_is_a_ramp_and_stops_at_the_units_range(tmp_path):
    env = made(tmp_path, DISPATCH, {"type": "GenOutage", "generator": "G3"}, gateway="monitor")
    before = env.now.state.setpoint_mw
    env.step([0, 1, 1, -0.5, 7])  # ramps are a quarter of 200, 100, 80, 60 and 60 MW, and G3 is out
    assert env.now.state.setpoint_mw - before == pytest.approx([0, 25, 0, -7.5, 15])
    for _ in range(3):
        assert env.step([0, 1, 0, 0, 0])[4]["applied"]
    assert env.now.state.setpoint_mw[1] == 100


def test_a_rejected_action_steps_as_holding_and_says_why(tmp_path):
    rejected, held = (made(tmp_path, DISPATCH, {"type": "LoadChange", "delta_mw": 30}) for _ in range(2))
    observation, reward, _, _, info = rejected.step(-np.ones(5))
    same, same_reward, _, _, held_info = held.step(np.zeros(5))
    assert (info["approved"], info["applied"], held_info["approved"]) == (False, False, True)
    assert "severity" in info["rejected_by"].split()
    assert (observation == same).all() and reward == same_reward


def test_raising_generation_after_a_load_rise_clears_the_frequency_that_the_observation_shows(tmp_path):
    env = made(tmp_path, DISPATCH, {"type": "LoadChange", "delta_mw": 20})
    frequency = env.encoder.parts["frequency"]
    low, _ = env.reset()
    assert (low[frequency] < -0.4).all()
    observation, _, _, _, info = env.step([0, 0.2, 0.4, 0.25, 0.25])
    assert info["approved"] and info["severity_points"] == 0
    assert np.abs(observation[frequency]).max() < 0.05


def test_a_batch_of_commands_is_held_to_each_units_ramp(tmp_path):
    episode = episode_of(made(tmp_path, DISPATCH, {"type": "LoadChange", "delta_mw": 20}))
    p_mw = episode.now.state.setpoint_mw[1] + 26
    commands = Commands(np.array([1]), np.array([[SET_OUTPUT]]), np.array([[1]]), np.array([[p_mw]]))
    reviews = episode.gateway.review_batch(Screens.of([episode.now]), commands)
    single = episode.review([GeneratorSetpoint(generator="G2", p_mw=p_mw)])
    assert reviews.in_full[0].refusals == single.refusals != []
    assert not reviews.applied[0] and reviews.planned[0].same_grid_as(episode.now.state)


@pytest.mark.parametrize("mode", ["enforce", "monitor", "project"])
@pytest.mark.parametrize(
    ("env_id", "grid"),
    [(DISPATCH, "ieee14"), (SWITCHING, "ieee14"), (SWITCHING, "ieee33"), (DISPATCH, FLEX), (SWITCHING, FLEX)],
)
def test_an_action_does_what_its_plan_does_in_a_run(env_id, grid, mode):
    env, rng, verdicts = gymnasium.make(env_id, grid=grid, gateway=mode).unwrapped, np.random.default_rng(0), set()
    env.action_space.seed(0)
    for seed in range(15):
        env.reset(seed=seed)
        episode = Episode(env.now.screener, env.scenario, mode)
        while not episode.done:
            action = env.action_space.sample() if rng.random() < 0.3 else some_action(env, rng)
            step = episode.step(plan_for(env, action))
            _, reward, terminated, truncated, info = env.step(action)
            assert (info["rejected_by"].split(), info["applied"]) == (step.review.rejected_by, step.review.applied)
            assert (reward, terminated or truncated) == (pytest.approx(-step.cost, abs=1e-5), episode.done)
            verdicts.add(info["approved"])
    assert verdicts == {True, False}


def test_a_total_blackout_terminates_and_is_charged_to_the_end(tmp_path):
    outages = [{"type": "GenOutage", "generator": name, "step": 1} for name in ("G1", "G2", "G3", "G6", "G8")]
    _, reward, terminated, truncated, info = made(tmp_path, DISPATCH, *outages).step(np.zeros(5))
    assert (terminated, truncated, info["unserved_mw"]) == (True, False, pytest.approx(259))
    assert reward == pytest.approx(-5 * 259, abs=1)  # IEEE-14's whole load, for the five steps left


def test_a_load_behind_a_bus_fault_moves_to_its_tie_in_one_action(tmp_path):
    env = made(tmp_path, SWITCHING, {"type": "BusFault", "bus": "B12"})
    allowed = dict(zip(env.controls.names, env.action_masks(), strict=True))
    assert allowed["D12@B6"] and not allowed["L6-12"] and not allowed["L12-13"]
    assert env.step(0)[4]["unserved_mw"] == pytest.approx(6.1)
    info = env.step(env.controls.names.index("D12@B6"))[4]
    assert info["approved"] and info["unserved_mw"] == 0 and faults_isolated(env.grid, env.now.state)


@pytest.mark.parametrize("grid", ["ieee14", "ieee33", FLEX])
def test_the_mask_agrees_with_the_gateways_devices_and_interlocks(grid):
    env = gymnasium.make(SWITCHING, grid=grid, gateway="monitor").unwrapped
    masked = 0
    for _ in walk(env, range(4), np.random.default_rng(0)):
        episode = episode_of(env)
        hanging = (env.now.state.faulted_branch & env.now.state.branch_closed).any()
        locked_feed = episode.now.state.feed_locked_out.any()
        for action, allowed in enumerate(env.action_masks()):
            plan = plan_for(env, action)
            try:
                draft = episode.gateway.draft(episode.now, plan)
            except Refused as refused:
                possible = refused.objection.rule == "out_of_step"
            else:
                whole = draft.operations == len(plan) and (bool(plan) or not action)
                possible = whole and all(each.rule == "out_of_step" for each in draft.interlocks)
            # No reading shows which of two dead ends has the failed breaker, or that a blackout has locked a feed.
            unseen = locked_feed if allowed else hanging
            # At a fault, the mask offers only the way off it, though what is open could be moved about.
            name, faulted = env.controls.names[action], env.grid.substation[env.now.state.faulted_bus]
            at_fault = name.endswith(("apart", "merged")) and env.grid.buses.index[name.partition(":")[0]] in faulted
            assert allowed == (possible and not at_fault) or unseen, name
            masked += not allowed
    assert masked > 20


@pytest.mark.parametrize("env_id", [DISPATCH, SWITCHING])
@pytest.mark.parametrize("grid", ["ieee14", "ieee33", FLEX])
@pytest.mark.filterwarnings("ignore:No action")
def test_a_situation_gives_the_very_observation_that_the_environment_does(env_id, grid):
    env = gymnasium.make(env_id, grid=grid, gateway="monitor").unwrapped
    for observation in walk(env, range(8), np.random.default_rng(1)):
        readings = shown_in(env.grid, situation_of(env))
        assert (env.encoder.encode(*readings) == observation).all()
        assert env_id == DISPATCH or (env.controls.masks(*readings[:2]) == env.action_masks()).all()


def against_frequency(observation):
    return -0.5 * observation[gymnasium.make(DISPATCH).unwrapped.encoder.parts["frequency"]]


class FirstThatCloses:
    """With Stable-Baselines3's manners."""

    def predict(self, observation, deterministic, action_masks):
        opened = np.flatnonzero(action_masks[1:] & (observation[: len(action_masks) - 1] < 0))
        return np.array(1 + opened[0] if len(opened) else 1 + int(np.argmax(observation[45:65]))), None


@pytest.mark.parametrize("env_id", [DISPATCH, SWITCHING])
def test_a_policy_costs_as_an_agent_what_it_costs_in_its_environment(env_id, cost_as_an_agent):
    policy = against_frequency if env_id == DISPATCH else FirstThatCloses()
    env, helped = gymnasium.make(env_id).unwrapped, 0
    for seed in range(6):
        (observation, _), ends, cost = env.reset(seed=seed), (), 0.0
        while not any(ends):
            acting = env_id == DISPATCH
            action = policy(observation) if acting else policy.predict(observation, True, env.action_masks())[0]
            observation, reward, *ends, _ = env.step(action)
            cost -= reward
        assert cost_as_an_agent(PolicyAgent(policy, env_id), env) == pytest.approx(cost)
        helped += cost < cost_as_an_agent(Noop(), env)
    assert helped


def test_a_policy_stands_in_a_runs_table(tmp_path):
    run = evaluate(lambda: PolicyAgent(against_frequency, DISPATCH), out=tmp_path / "run", scenario=("load-rise-01",))
    assert run.summary.tally.agent_errors == 0
    assert run.summary.score.mean > 0


def test_a_policy_agent_names_a_wrong_id_policy_or_grid():
    with pytest.raises(InputError, match="did you mean 'EnerOS/Dispatch-v0'"):
        PolicyAgent(against_frequency, "Dispatch-v0")
    with pytest.raises(InputError, match="policy: must be a function"):
        PolicyAgent("model.zip", DISPATCH)
    env = gymnasium.make(DISPATCH, grid="ieee30").unwrapped
    env.reset(seed=0)
    situation = situation_of(env)
    assert PolicyAgent(lambda _: np.full(6, -0.1), DISPATCH).decide(situation).actions
    with pytest.raises(InputError, match="not on ieee14"):
        PolicyAgent(against_frequency, DISPATCH, grid="ieee14").decide(situation)


def test_a_scenario_of_another_role_is_refused():
    with pytest.raises(InputError, match="the role is dispatch, but this plays self_healing"):
        gymnasium.make(SWITCHING, suite="semantic-20", scenario="load-rise-01")


def test_the_splits_divide_the_days_between_them():
    series = load_series()
    train, test = days_of(series, "train"), days_of(series, "test")
    assert test.start.date() == train.date_of(train.days)
    assert (np.concatenate([train.columns["wind"], test.columns["wind"]]) == series.columns["wind"]).all()


def test_through_a_quiet_day_load_follows_the_series_and_generation_follows_load():
    env = gymnasium.make(DISPATCH, day=True, split="test").unwrapped
    next(seed for seed in range(99) if env.reset(seed=seed) and not env.scenario.noticed_events)
    series = load_series()
    day = next(day for day in range(series.days) if env.scenario.id == f"day-{series.date_of(day)}")
    for step in range(288):
        now = env.now
        if step % 12 == 0:
            expected_mw = env.grid.loads.p_mw * series.load_factors(24 * day + step // 12, len(env.grid.loads))
            assert now.state.demand_mw == pytest.approx(expected_mw)
        assert np.abs(now.flows().deviation_hz).max() < 0.05
        *_, truncated, _ = env.step(np.zeros(5))
    assert truncated and day >= 0.8 * series.days - 1


def test_a_days_faults_come_at_random_times_whatever_the_agent_does():
    env = gymnasium.make(SWITCHING, day=True).unwrapped
    steps = [event.step for seed in range(15) for event in env.reset(seed=seed) and env.scenario.noticed_events]
    assert 15 < len(steps) < 45 and np.ptp(steps) > 200
    next(seed for seed in range(99) if env.reset(seed=seed) and env.scenario.noticed_events)
    episode = Episode(env.now.screener, env.scenario)
    while not episode.done:
        episode.step(())
    assert list(episode.happened) == env.scenario.noticed_events


@pytest.mark.parametrize("faults", [False, True])
def test_a_day_is_a_scenario_file_like_any_other(tmp_path, faults):
    drawn = gymnasium.make(DISPATCH, day=True).unwrapped
    next(seed for seed in range(99) if drawn.reset(seed=seed) and bool(drawn.scenario.events) == faults)
    (tmp_path / "day.json").write_text(drawn.scenario.model_dump_json())
    loaded = gymnasium.make(DISPATCH, scenario=tmp_path / "day.json").unwrapped
    loaded.reset()
    assert loaded.scenario == drawn.scenario
    rewards = [[result[1] for result in rest_of_episode(env)] for env in (loaded, drawn)]
    assert len(rewards[0]) == 288 and rewards[0] == pytest.approx(rewards[1], abs=1e-5)


def test_contingencies_pick_the_outages_that_count_and_leave_the_scenario_as_it_is():
    whole, some, none = (
        gymnasium.make(DISPATCH, contingencies=names).unwrapped for names in (None, ["L1-2", "G2"], [])
    )
    at_risk = 0
    for seed in range(10):
        infos = [env.reset(seed=seed)[1] for env in (whole, some, none)]
        assert whole.scenario == some.scenario == none.scenario
        points = dict(
            zip(np.take(whole.grid.switches.names, whole.now.outages[1:]), whole.now.outage_points[1:], strict=True)
        )
        assert [info["n1_points"] for info in infos[1:]] == pytest.approx([points["L1-2"] + points["G2"], 0], abs=1e-5)
        at_risk += 0 < infos[1]["n1_points"] < infos[0]["n1_points"]
    assert at_risk > 3


RISING = {"role": "dispatch", "steps": 3, "load_profile": {"D3": [2, 2.2, 1.8]}, "events": []}


def test_a_profile_scales_its_load_from_step_to_step_and_generation_follows(tmp_path):
    (tmp_path / "rising.json").write_text(json.dumps(RISING))
    env = gymnasium.make(DISPATCH, scenario=tmp_path / "rising.json").unwrapped
    env.reset()
    first = env.now.state
    for d3_mw in (94.2 * 1.1, 94.2 * 0.9, 94.2 * 0.9):
        env.step(np.zeros(5))
        assert env.now.state.demand_mw == pytest.approx(np.where(first.demand_mw == 94.2, d3_mw, first.demand_mw))
        assert (env.now.state.setpoint_mw - first.setpoint_mw).sum() == pytest.approx(d3_mw - 94.2)
    with pytest.raises(InputError, match="events: none calls for a response"):
        evaluate("noop", tmp_path / "rising.json", out=tmp_path / "run")


def test_a_run_plays_a_profile_with_every_change_on_record(tmp_path):
    (tmp_path / "rising.json").write_text(json.dumps(RISING | {"events": [{"type": "LoadChange", "delta_mw": 40}]}))
    summary = evaluate("oracle", tmp_path / "rising.json", out=tmp_path / "run").summary
    assert summary.resolved == 1 and summary.gates["bypass"].value == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"load_profile": {"D3": [1, 1]}}, "load_profile.D3: it has 2 figures for 3 steps"),
        ({"load_profile": {"D3": [1, 0, 1]}}, r"load_profile.D3\[1\]"),
        ({"load_profile": {"D33": [1, 1, 1]}}, "load_profile: unknown load 'D33'"),
        ({"load_profile": {}}, "events: a scenario needs at least one, or a load_profile"),
        (
            {"events": [{"type": "LoadChange", "load": "D3", "delta_mw": -90, "step": 2}]},
            "a load of 84.78",
        ),
    ],
)
def test_a_bad_profile_is_named(tmp_path, change, message):
    (tmp_path / "bad.json").write_text(json.dumps(RISING | change))
    with pytest.raises(InputError, match=message):
        gymnasium.make(DISPATCH, scenario=tmp_path / "bad.json")
