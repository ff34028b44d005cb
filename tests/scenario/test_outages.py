"""Faults that are repaired, and planned outages."""

import json

import gymnasium
import numpy as np
import pytest

from eneros_sim import GeneratorSetpoint, SwitchToggle, evaluate
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.audit.log import read_records
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.playthrough import play_plans
from eneros_sim.episode.session import Session
from eneros_sim.errors import InputError
from eneros_sim.generation.certify import play_oracle, unfit
from eneros_sim.runs.replay import replay
from eneros_sim.scenario.model import Scenario


def line_trip(line, duration_steps, **more):
    return {"type": "LineTrip", "line": line, "duration_steps": duration_steps, **more}


def bus_fault(bus, duration_steps, **more):
    return {"type": "BusFault", "bus": bus, "duration_steps": duration_steps, **more}


def unit_trip(generator, duration_steps, **more):
    return {"type": "GenOutage", "generator": generator, "duration_steps": duration_steps, **more}


def work(start_step, duration_steps, **more):
    return {"type": "PlannedOutage", "start_step": start_step, "duration_steps": duration_steps, **more}


def episode_of(screener, *events, role="dispatch", **fields):
    return Episode(screener, Scenario(id="case", role=role, events=events, **fields))


def open_by_step(episode):
    names, normal = np.array(episode.screener.grid.switches.names), episode.screener.base.state.closed
    states = [episode.step(()).review.before.state for _ in range(episode.steps - episode.step_index)]
    return [" ".join(sorted(names[normal & ~state.closed])) for state in states]


B14, LINE = "L13-14 L9-14", "L10-11"


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([line_trip(LINE, 2, step=1)], ["", LINE, LINE, "", "", ""]),
        ([unit_trip("G8", 1)], ["G8", "", "", "", "", ""]),
        ([bus_fault("B14", 3)], [B14, B14, B14, "", "", ""]),
        ([line_trip(LINE, 2, failed_breaker_at="B11")], ["L6-11", "L6-11", "", "", "", ""]),
        ([work(2, 3, line=LINE)], ["", "", LINE, LINE, LINE, ""]),
        ([work(1, 1, generator="G8", step=1)], ["", "G8", "", "", "", ""]),
        # An element that is out for two reasons is back when both have ended.
        ([line_trip(LINE, 4), work(1, 1, line=LINE)], [LINE] * 4 + ["", ""]),
        ([line_trip(LINE, 2), line_trip(LINE, None, step=1)], [LINE] * 6),
        ([line_trip(LINE, None), work(1, 1, line=LINE)], [LINE] * 6),
        ([bus_fault("B14", None), bus_fault("B14", 1, step=1)], [B14] * 6),
        ([bus_fault("B14", 2), line_trip("L9-14", 4)], [B14, B14, "L9-14", "L9-14", "", ""]),
        # Nothing is closed onto a fault.
        ([bus_fault("B14", 4), line_trip("L9-14", 1)], [B14] * 4 + ["", ""]),
        ([bus_fault("B14", None), work(0, 1, line="L9-14")], [B14] * 6),
        ([bus_fault("B14", 1), line_trip("L9-14", None)], [B14] + ["L9-14"] * 5),
    ],
)
def test_in_dispatch_the_crew_recloses_what_is_repaired(screener, events, expected):
    episode = episode_of(screener, *events)
    assert open_by_step(episode) == expected
    assert not any(trip.reason == "fault" for trip in episode.opening.trips)
    if events[0]["type"] != "GenOutage" and "generator" not in events[0] and not expected[-1]:
        assert episode.now.state.digest() == screener.base.state.digest()


def test_the_crew_joins_two_islands_only_once_they_are_in_step(screener):
    # The trip leaves 34.3 MW of load on G6, which is set to 30 MW and gives 24 MW/Hz.
    episode = episode_of(screener, line_trip("T5-6", 1), start={"closed": {"L10-11": False, "L13-14": False}})
    for plan in ([], [], [], [GeneratorSetpoint(generator="G6", p_mw=34)]):
        assert not episode.step(plan).after.state.closed[screener.grid.switches.index["T5-6"]]
    assert [(event.step, event.type) for event in episode.happened] == [
        (0, "LineTrip"),
        (1, "Repair"),
        (4, "Reclosing"),
    ]
    assert episode.now.state.closed[screener.grid.switches.index["T5-6"]] and not episode.now.state.parts


def test_an_agent_that_can_switch_gets_the_element_back_open(screener):
    episode = episode_of(screener, line_trip(LINE, 2), role="self_healing")
    close = [SwitchToggle(switch=LINE, closed=True)]
    assert [episode.step(close).review.approved for _ in range(3)] == [False, False, True]
    assert open_by_step(episode_of(screener, work(0, 1, line=LINE), role="self_healing")) == [LINE] * 6


def test_a_repair_does_not_energise_a_line_that_hangs_on_its_failed_breaker(screener):
    episode = episode_of(screener, line_trip(LINE, 1, failed_breaker_at="B11"), role="self_healing", steps=2)
    assert open_by_step(episode) == ["L6-11", f"{LINE} L6-11"]


def test_what_was_open_before_stays_open(screener):
    for start in ({"closed": {"L9-14": False}}, {"out_of_service": ["L9-14"]}):
        assert (
            open_by_step(episode_of(screener, bus_fault("B14", 1), line_trip("L9-14", 2), start=start))[-1] == "L9-14"
        )
    standby = episode_of(screener, unit_trip("G8", 1), controls={"startup_steps": {"G8": 2}})
    assert open_by_step(standby) == ["G8"] * 6 and not standby.now.state.locked_out.any()


def test_a_unit_leaves_for_work_and_returns_without_upsetting_the_balance(screener):
    episode = episode_of(screener, work(1, 2, generator="G8"))
    for state in (episode.step(()).after.state for _ in range(6)):
        assert state.setpoint_mw @ state.unit_closed == pytest.approx(screener.base.state.setpoint_mw.sum())
    assert state.unit_closed.all() and state.setpoint_mw[-1] == screener.grid.generators.min_mw[-1]


def test_scheduled_generation_leaves_out_what_is_dead(screener):
    """G8 is stranded behind T7-8, and D3 is on a faulted bus. Only the rise of D4, by 10 %, is made up."""
    events = line_trip("T7-8", None), bus_fault("B3", None), work(1, 2, generator="G8")
    episode = episode_of(screener, *events, steps=2, load_profile={"D3": [1, 1.5], "D4": [1, 1.1]})
    before_mw = episode.now.state.setpoint_mw.copy()
    episode.step([])
    assert (episode.now.state.setpoint_mw - before_mw)[[0, 1, 3]].sum() == pytest.approx(4.78)


def test_trouble_that_is_over_by_the_last_step_is_refused_for_that_reason():
    events = [work(1, 4, line="T7-9")]
    scenario, screener = (
        Scenario(id="a", grid="ieee14-flex", role="dispatch", events=events),
        screener_for("ieee14-flex", "fast"),
    )
    reason = unfit(scenario, play_plans(screener, scenario), play_oracle(screener, scenario))
    assert reason.startswith("steps: the trouble is over by the last step")


def test_a_feeder_whose_infeed_will_be_back_is_not_blacked_out():
    feeder = screener_for("ieee33", "fast")
    episode = episode_of(feeder, unit_trip("G1", 2), steps=3)
    lost_mw = [episode.step(()).after.unserved_mw for _ in range(3)]
    assert lost_mw == pytest.approx([3.715, 3.715, 0])
    assert episode_of(feeder, unit_trip("G1", None)).blacked_out


def test_the_agent_is_told_of_every_outage_and_a_fork_plays_those_that_it_knows(screener):
    later = work(5, 1, generator="G8", step=2)
    episode = episode_of(screener, bus_fault("B14", 3), work(2, 2, line=LINE), later)
    episode.step(())
    assert episode.outages() == [("B14", 0, 2), (LINE, 1, 3)]
    assert open_by_step(episode.fork()) == [B14, f"{LINE} {B14}", LINE, "", ""]
    assert open_by_step(episode)[-1] == "G8"
    assert [(notice.step, notice.text) for notice in Session(episode).situation().events][:6] == [
        (0, "Bus B14 has a fault that takes 15 minutes to repair."),
        (0, "Planned work will take L10-11 out of service 10 minutes after this notice, for 10 minutes."),
        (2, "L10-11 was taken out of service for 10 minutes of planned work."),
        (2, "Planned work will take G8 out of service 15 minutes after this notice, for 5 minutes."),
        (3, "Work on B14 has ended. The crew reconnects it once the interlocks allow."),
        (3, "The crew closed L9-14, L13-14."),
    ]


def random_events(grid, rng, role):
    lines = rng.choice(grid.branches.names, 4, replace=False).tolist()
    other_fault, elements = (unit_trip, grid.generators) if role == "dispatch" else (bus_fault, grid.buses)
    steps, durations = rng.integers(4, size=5).tolist(), rng.integers(1, 5, size=5).tolist()
    return [
        line_trip(lines[0], durations[0], step=steps[0]),
        other_fault(str(rng.choice(elements.names)), durations[1], step=steps[1]),
        work(steps[2] + 1, durations[2], line=lines[1], step=steps[2]),
        {"type": "WorstOutage", "lines": lines[1:], "step": steps[3], "duration_steps": durations[3]},
        {"type": "PlantChange", "plant": "W3", "delta_mw": -10, "step": steps[4]},
    ]


@pytest.mark.parametrize("name", ["Dispatch", "Switching"])
def test_a_vector_environment_plays_outages_and_forecasts_as_single_ones_do(tmp_path, name):
    grid, rng = screener_for("ieee14-flex", "fast").grid, np.random.default_rng(5)
    for number in range(6):
        steps, role = 6 + number, "dispatch" if name == "Dispatch" else "self_healing"
        content = {"grid": "ieee14-flex", "role": role, "steps": steps, "events": random_events(grid, rng, role)}
        for field in ("plant_profile_mw", "plant_forecast_mw")[: number % 3]:
            content[field] = {"W3": rng.uniform(30, 50, steps).tolist()}
        (tmp_path / f"{number}.json").write_text(json.dumps(content))
    native, plain = (
        gymnasium.make_vec(f"EnerOS/{name}-v0", num_envs=4, vectorization_mode=mode, suite=tmp_path)
        for mode in ("vector_entry_point", "sync")
    )
    assert native.reset(seed=1)[0] == pytest.approx(plain.reset(seed=1)[0], abs=1e-5)
    native.action_space.seed(1)
    for _ in range(25):
        actions = native.action_space.sample()
        for ours, theirs in zip(native.step(actions)[:4], plain.step(actions)[:4], strict=True):
            assert ours == pytest.approx(theirs, abs=1e-4)


def test_a_run_has_every_change_on_record_and_replays(tmp_path):
    worst = {"type": "WorstOutage", "lines": ["L12-13", "L2-4"], "step": 1, "duration_steps": 2}
    events = [unit_trip("G8", 3), worst, work(3, 1, line=LINE)]
    content = {"role": "dispatch", "events": events, "load_forecast": {"D3": [1, 1.02, 1, 1, 1, 1]}}
    (tmp_path / "case.json").write_text(json.dumps(content))
    summary = evaluate("oracle", tmp_path / "case.json", out=tmp_path / "run").summary
    assert summary.resolved == 1 and summary.gates["bypass"].value == 0 and not summary.referee.disagreements
    records = read_records(tmp_path / "run")
    logged = [(each["step"], each["type"], each["element"]) for each in records if each["kind"] == "event"]
    assert logged[2:] == [
        (1, "LineTrip", "L2-4"),
        (3, "Repair", "L2-4"),
        (3, "Repair", "G8"),
        (3, "Reclosing", None),
        (3, "WorkStart", LINE),
        (4, "Repair", LINE),
        (4, "Reclosing", None),
    ]
    assert replay(tmp_path / "run").resolved == 1


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (line_trip(LINE, 0), r"events\[0\].duration_steps: .*greater than or equal to 1"),
        (bus_fault("B14", 40000), r"events\[0\].duration_steps: .*less than or equal to 2016"),
        (work(1, 1), "give either a line or a generator"),
        (work(1, 1, line=LINE, generator="G8"), "give either a line or a generator"),
        (work(1, None, line=LINE), r"events\[0\].duration_steps"),
        (work(1, 1, line=LINE, step=2), "start_step, 1, is before step, 2"),
        (work(6, 1, line=LINE), r"events\[0\].start_step: 6 is past the last step, 5"),
        (work(1, 1, line="G8"), r"events\[0\].line: unknown line 'G8'"),
        (work(1, 1, generator="G9"), r"events\[0\].generator: unknown generator 'G9'"),
        ({"type": "WorstOutage", "lines": []}, r"events\[0\].lines: .*at least 1"),
        ({"type": "WorstOutage", "lines": [LINE, "L4-2"]}, r"events\[0\].lines\[1\]: .* did you mean 'L2-4'"),
        ({"type": "WorstOutage", "lines": [LINE, LINE]}, r"events\[0\].lines\[1\]: 'L10-11' is named twice"),
        ({"type": "Repair", "name": LINE}, "unknown event 'Repair'"),
    ],
)
def test_an_outage_that_does_not_fit_is_refused(tmp_path, event, message):
    (tmp_path / "case.json").write_text(json.dumps({"role": "dispatch", "events": [event]}))
    with pytest.raises(InputError, match=message):
        gymnasium.make("EnerOS/Dispatch-v0", scenario=tmp_path / "case.json")
