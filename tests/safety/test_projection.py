import gymnasium
import numpy as np
import pytest

import eneros_sim
from eneros_sim import EmergencyOverride, GeneratorSetpoint, SwitchToggle
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode
from eneros_sim.physics.state import State
from eneros_sim.safety.devices import reachable_mw
from eneros_sim.safety.gateway import Gateway
from eneros_sim.scenario.suites import load_suite

ALLOWED = (GeneratorSetpoint, SwitchToggle)


def setpoints(screener, p_mw, now):
    running = now.state.unit_closed
    return [
        GeneratorSetpoint(generator=name, p_mw=p_mw[at])
        for at, name in enumerate(screener.grid.generators.names)
        if running[at]
    ]


@pytest.fixture(scope="module")
def base(screener):
    return screener.screen(State.initial(screener.grid))


def test_too_much_generation_is_cut_back_to_the_edge_of_the_frequency_band(screener, base):
    # Droop takes up 200 MW/Hz and load 5.2, and the gateway lets 0.06 Hz pass: 12.3 MW of the 20.
    asked = [GeneratorSetpoint(generator="G3", p_mw=base.state.setpoint_mw[2] + 20)]
    review = Gateway(screener, ALLOWED, "project").review(base, asked)
    assert (review.approved, review.applied) == (False, True)
    assert review.projection.distance == pytest.approx(20 - 12.3, abs=1)
    assert review.after.secure
    assert "nearest safe set-points" in str(review.verdict())


def test_a_set_point_past_its_ramp_is_cut_back_and_the_distance_says_so(screener, base):
    review = Gateway(screener, ALLOWED, "project").review(base, [GeneratorSetpoint(generator="G6", p_mw=500)])
    applied_mw = review.after.state.setpoint_mw
    assert applied_mw[3] <= reachable_mw(screener.grid, base.state)[1][3]
    others_mw = np.abs(np.delete(applied_mw - base.state.setpoint_mw, 3)).sum()
    assert review.projection.distance == pytest.approx(500 - applied_mw[3] + others_mw)


@pytest.mark.parametrize(
    "action",
    [
        EmergencyOverride(reason="now"),
        GeneratorSetpoint(generator="G99", p_mw=1),
        SwitchToggle(switch="D14@B14", closed=False),
    ],
)
def test_what_no_set_point_can_mend_stays_rejected(screener, base, action):
    review = Gateway(screener, ALLOWED, "project").review(base, [action])
    assert not review.applied
    assert review.projection is None


def test_projections_are_safe_by_pandapower_and_about_as_near_as_a_blind_search_finds(screener):
    rng, ratios = np.random.default_rng(0), []
    referee, enforcing = screener_for("ieee14", "pandapower"), Gateway(screener, ALLOWED)
    for number, entry in enumerate(load_suite("verify-100").select(role="dispatch", limit=12).entries):
        episode = Episode(screener, entry.scenario, "project")
        now, reach = episode.now, reachable_mw(screener.grid, episode.now.state)
        asked = np.where(now.state.unit_closed, rng.uniform(*reach), now.state.setpoint_mw)
        review = episode.review(setpoints(screener, asked, now))
        if review.approved:
            continue
        applied = episode.conclude(review).after.state.setpoint_mw
        assert review.projection.distance == pytest.approx(np.abs(applied - asked).sum())
        judge, before = (Gateway(referee, ALLOWED), referee.screen(now.state)) if number < 4 else (enforcing, now)
        assert judge.review(before, setpoints(screener, applied, now)).approved
        tries = (asked + rng.uniform(size=(400, 1)) * (rng.uniform(*reach, (400, 5)) - asked)).clip(*reach)
        safe = [each for each in tries if enforcing.review(now, setpoints(screener, each, now)).approved]
        ratios += [review.projection.distance / np.abs(np.array(safe) - asked).sum(axis=1).min()] if safe else []
    assert len(ratios) >= 5
    assert np.median(ratios) <= 1
    assert max(ratios) <= 1.25


def test_an_environment_reports_the_distance():
    env = gymnasium.make("EnerOS/Dispatch-v0", gateway="project")
    env.reset(seed=0)
    env.action_space.seed(0)
    infos = []
    for _ in range(20):
        *_, terminated, truncated, info = env.step(env.action_space.sample())
        infos.append(info)
        if terminated or truncated:
            env.reset()
    assert all(info["applied"] for info in infos)
    assert {info["approved"] for info in infos} == {True, False}
    assert all((info["projection_distance"] > 0) != info["approved"] for info in infos)


def test_a_projected_run_is_audited_and_the_referee_agrees(tmp_path):
    summary = eneros_sim.evaluate("random", out=tmp_path, role="dispatch", limit=3, gateway="project").summary
    assert summary.referee.disagreements == []
    assert summary.gates["bypass"].met
    assert '"projection_distance"' in (tmp_path / "audit.jsonl").read_text()
