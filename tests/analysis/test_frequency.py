"""The swing of frequency, against ANDES, closed forms and a general ODE solver."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import solve_ivp

from benchmarks import andes
from eneros_sim.analysis.cascade import settle, settle_batch, trips_of
from eneros_sim.analysis.check import check
from eneros_sim.analysis.findings import case_findings, n1_findings
from eneros_sim.analysis.screen import Screener
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.cli.check_view import print_check
from eneros_sim.physics.state import State, States
from eneros_sim.scenario.events import GenOutage, LineTrip, LoadChange
from tests.safety.bench import episode, lossless, mw, opened, review

# RoCoF and nadir by unit, as `benchmarks/andes.py` has them from ANDES 2.0.0.
ANDES = {
    "as published": [
        (-0.9337, -0.8527),
        (-0.5143, -0.4334),
        (-0.4989, -0.4407),
        (-0.3822, -0.3333),
        (-0.4418, -0.3908),
    ],
    "saturated": [(-1.0050, -2.0578), (-0.5450, -0.6445), (-0.5263, -0.6591), (-0.4137, -0.6672), (-0.4639, -0.5944)],
}
FROZEN_S = 1e6  # a governor that does nothing during a swing, so that frequency falls in straight lines


def changed(screener, damping_per_hz=0.0, **columns):
    grid, count = screener.grid, len(screener.grid.generators)
    units = replace(grid.generators, **{name: np.full(count, values) for name, values in columns.items()})
    frequency = replace(grid.frequency, load_damping_per_hz=damping_per_hz)
    return Screener(replace(grid, generators=units, frequency=frequency))


def pair(sent_mw=50.0, rating_mva=200, **columns):
    """G0 sends its output over L0-1 to the 200 MW of D1, where G1 gives the rest, and 80 MW for each hertz."""
    screener = lossless([(0, 1, rating_mva)], {1: 200}, {0: sent_mw, 1: 200 - sent_mw}, ("L0-1", "G0"))
    return changed(screener, max_mw=400.0, **columns)


@pytest.mark.parametrize("variant", ANDES)
def test_check_agrees_with_andes(variant):
    max_mw, most = andes.VARIANTS[variant]
    np.testing.assert_allclose(andes.checked(max_mw), ANDES[variant], rtol=most)


def test_with_no_lags_frequency_sinks_exponentially():
    base = pair(inertia_mws=4000.0).base  # 160 MW for each Hz/s, so the time constant is 2 s
    assert base.rocof_hz_per_s[1:] == approx(-50 / 80 * (1 - np.exp(-0.25)) / 0.5, rel=2e-3)
    assert base.nadir_hz[1:] == approx(-50 / 80)


@pytest.mark.parametrize("lag", ["governor_lag_s", "turbine_lag_s"])
def test_with_one_lag_the_nadir_is_the_overshoot_of_a_second_order_system(lag):
    decay, turning = 1 / (2 * 8), np.sqrt(80 / (160 * 8) - 1 / (2 * 8) ** 2)
    nadir_s = (np.pi - np.arctan(turning / decay)) / turning
    nadir_hz = -50 / 80 * (1 + np.sqrt(80 * 8 / 160) * np.exp(-decay * nadir_s))
    base = pair(inertia_mws=4000.0, **{lag: 8.0}).base
    assert base.nadir_hz[1:] == approx(nadir_hz, rel=1e-3)
    assert base.outage_points[1:] == approx((-nadir_hz - 1) / 0.1, abs=0.02)


def solved_ode(grid, lost):
    """RoCoF and the first turn or the end, on a lossless grid at nominal frequency."""
    units, left = grid.generators, np.arange(len(grid.generators)) != lost
    set_mw, gain, most_mw = units.setpoint_mw[left], units.droop_mw_per_hz[left], units.max_mw[left]
    valve_s, lag_s = (np.maximum(each[left], 1e-4) for each in (units.governor_lag_s, units.turbine_lag_s))
    share, load_mw = units.turbine_lead_s[left] / lag_s, grid.loads.p_mw.sum()

    def slopes(_, values):
        hz, (valve, reheat) = values[0], values[1:].reshape(2, -1)
        surplus_mw = (share * valve + (1 - share) * reheat).sum() - load_mw * (
            1 + grid.frequency.load_damping_per_hz * hz
        )
        opening = np.minimum((set_mw - gain * hz - valve) / valve_s, (most_mw - valve) / 1e-4)
        return np.r_[surplus_mw * 50 / (2 * units.inertia_mws[left].sum()), opening, (valve - reheat) / lag_s]

    path = solve_ivp(slopes, (0, 60), np.r_[0, set_mw, set_mw], "LSODA", np.arange(0, 60, 0.01), rtol=1e-6, atol=1e-7)
    return path.y[0, 50] / 0.5, path.y[0].min()


def test_any_inertia_lags_and_headroom_give_what_an_ode_solver_does():
    plain = lossless([(0, 1, 900), (1, 2, 900), (2, 3, 900)], {1: 330}, {0: 30, 1: 100, 2: 100, 3: 100}, ("G0",))
    for rng in map(np.random.default_rng, range(30)):
        valve_s, lag_s = rng.choice([0, 0.02, 0.2, 0.5], 4), rng.choice([0, 0.3, 2, 10], 4)
        screener = changed(
            plain,
            damping_per_hz=rng.choice([0, 0.02, 0.04]),
            inertia_mws=rng.uniform(0.5, 1.5, 4) * rng.choice([200, 1000, 3000]),
            max_mw=[200, 200, *rng.uniform(100, 115, 2)],
            governor_lag_s=valve_s,
            turbine_lag_s=lag_s,
            turbine_lead_s=lag_s * rng.uniform(0.2, 1, 4),
        )
        base = screener.base
        rocof, lowest_hz = solved_ode(screener.grid, 0)
        lowest_hz = min(lowest_hz, base.flows(1).deviation_hz[1])
        assert (base.rocof_hz_per_s[1], base.nadir_hz[1]) == approx((rocof, lowest_hz), rel=0.02)


@pytest.mark.parametrize("inertia_mws", [1e-9, 1.0, 30.0])
def test_next_to_no_inertia_does_not_make_the_steps_ring(inertia_mws):
    assert pair(inertia_mws=inertia_mws).base.nadir_hz[1:] == approx(-50 / 80, rel=1e-3)


def test_the_nadir_counts_only_past_where_frequency_settles():
    plain, screener = pair(100.0), pair(100.0, inertia_mws=4000.0, turbine_lag_s=2.0)
    base = screener.base
    assert plain.base.outage_points[2] == approx(2.5)  # 1.25 Hz down
    assert base.outage_points[2] == approx((-base.nadir_hz[2] - 1) / 0.1)
    points = {found.kind: found.points for found in case_findings(screener, base, 2)}
    assert points == approx({"frequency": 2.5, "nadir": base.outage_points[2] - 2.5})


def test_a_steep_fall_counts_though_its_nadir_is_safe():
    screener = pair(inertia_mws=400.0, governor_lag_s=0.1)
    found = n1_findings(screener, screener.base)[0]
    assert (found.kind, found.limit, found.points) == ("rocof", -1, approx((-found.value - 1) / 0.1))
    assert screener.base.n1_points == approx(2 * found.points) and found.points > 1
    assert str(found).startswith("if L0-1 trips, the rate of change of frequency (RoCoF) is -1.")


def test_an_outage_that_cuts_off_load_gives_a_rise_and_a_peak():
    plain = lossless([(0, 1, 200)], {0: 100, 1: 40}, {0: 140}, ("L0-1",))
    base = changed(plain, inertia_mws=4000.0, turbine_lag_s=8.0).base
    falling = pair(40.0, inertia_mws=4000.0, turbine_lag_s=8.0).base
    assert (base.rocof_hz_per_s[1], base.nadir_hz[1]) == approx((-falling.rocof_hz_per_s[1], -falling.nadir_hz[1]))


def test_losing_the_only_inertia_is_no_safer_than_losing_nearly_all():
    none, little = (pair(inertia_mws=[4000.0, left], turbine_lag_s=8.0).base for left in (0.0, 1e-9))
    assert none.nadir_hz[2] == little.nadir_hz[2] == -10
    assert none.outage_points[2] == little.outage_points[2] > 0


def test_there_is_no_swing_without_inertia_or_behind_a_stiff_infeed():
    for grid in ("ieee14", pair(inertia_mws=100.0, stiff=[False, True]).grid):
        outage = check(grid).contingencies["G1" if grid == "ieee14" else "G0"]
        assert (outage.rocof_hz_per_s, outage.nadir_hz, outage.points) == (None, None, 0)


def test_the_terminal_shows_the_worst_swing(capsys):
    result = check("ieee14-flex")
    print_check(result)
    shown = capsys.readouterr().out
    assert f"{result.contingencies['G2'].nadir_hz:.3f} Hz from nominal if G2 trips" in shown
    assert "14 of 14 live" in shown  # an empty second busbar is no dead bus


def test_both_engines_give_the_same_swings_in_any_batch():
    fast = screener_for("ieee14-flex", "fast")
    states = [State.initial(fast.grid, scale) for scale in (0.9, 1.25)]
    together, slow = fast.screen_all(states)[1], Screener(fast.grid, "pandapower").screen(states[1])
    assert together.nadir_points.any()
    assert together.memory == fast.screen(states[1]).memory
    for name in ("rocof_hz_per_s", "nadir_hz", "nadir_points"):
        assert getattr(slow, name) == approx(getattr(together, name), abs=1e-5)


def test_an_objection_names_the_nadir_with_and_without_the_plan():
    screener = pair(30.0, inertia_mws=4000.0, turbine_lag_s=8.0)
    objection = review(screener, screener.base, mw(G0=50, G1=150)).verdict().objections[0]
    assert "frequency falls to a nadir of 48.5" in objection.message
    assert (objection.before, objection.limit) == (approx(50 + screener.base.nadir_hz[1]), 49)


def protected(screener, event):
    before = screener.base.state
    event.apply(screener.grid, state := before.copy())
    return settle(screener, state, steady=before)


@pytest.mark.parametrize(
    ("inertia_mws", "stages", "nadir_hz"),
    [
        (4000.0, 3, 48.59),  # two stages leave 10 MW, so it falls to the third, and for 0.2 s more at 1/16 Hz/s
        (250.0, 5, 47.84),  # at 5 Hz/s it is past the last before the first has opened; then 40 ms each at 3 and 1
    ],
)
def test_relays_shed_on_the_way_down_though_the_steady_state_is_safe(inertia_mws, stages, nadir_hz):
    after, trips = protected(pair(inertia_mws=inertia_mws, turbine_lag_s=FROZEN_S), GenOutage(generator="G0"))
    assert [trip.shed_mw for trip in trips] == [20] * stages
    assert float(trips[0].reason.split()[-2]) == approx(nadir_hz, abs=0.02)
    assert after.deviation_hz[1] == approx((20 * stages - 50) / 80)
    assert not protected(pair(), GenOutage(generator="G0"))[1]


def test_the_nadir_of_a_trip_is_where_the_relays_caught_the_fall():
    screener = pair(100.0, inertia_mws=40000.0, turbine_lag_s=FROZEN_S)
    screener = changed(screener, damping_per_hz=0.1, max_mw=[200.0, 100.0])  # it would settle 5 Hz down
    _, trips = protected(screener, GenOutage(generator="G0"))
    assert 48.2 < float(trips[0].reason.split()[-2]) < 49


def test_a_fall_that_the_relays_cannot_catch_blacks_the_island_out():
    after, trips = protected(pair(inertia_mws=125.0, turbine_lag_s=FROZEN_S), LineTrip(line="L0-1"))
    assert (trips[-1].reason, after.unserved_mw) == ("blackout after under-frequency", 200)


def test_only_the_island_that_is_short_sheds_after_an_overload_trips():
    plain = lossless([(0, 1, 30)], {0: 100, 1: 200}, {0: 150, 1: 150})
    screener = changed(plain, inertia_mws=4000.0, turbine_lag_s=FROZEN_S)
    after, trips = settle(screener, screener.base.state)
    assert trips[0].opened == ("L0-1",)
    assert after.state.shed_mw == approx([0, 60])


def test_stages_that_a_collapse_took_count_towards_those_of_the_swing():
    screener = changed(pair(), inertia_mws=4000.0, max_mw=[200.0, 165.0], turbine_lag_s=FROZEN_S)
    _, trips = protected(screener, GenOutage(generator="G0"))
    assert [trip.reason[:8] for trip in trips] == ["collapse", "collapse", "under-fr"]


def test_what_the_relays_do_does_not_depend_on_the_batch():
    screener = pair(inertia_mws=4000.0, turbine_lag_s=FROZEN_S)
    base, drifted, struck = screener.base.state, State.initial(screener.grid, 1.9), screener.base.state.copy()
    GenOutage(generator="G0").apply(screener.grid, struck)
    states, steady = [base, drifted, struck], [base, drifted, base]
    _, rounds = settle_batch(screener, States.of(states), None, steady=States.of(steady))
    alone = [settle(screener, base), settle(screener, drifted), settle(screener, struck, steady=base)]
    for env, (_, trips) in enumerate(alone):
        assert list(map(str, trips_of(screener.grid, rounds, env))) == list(map(str, trips))


@pytest.mark.parametrize(
    ("events", "shed_mw"),
    [
        ([GenOutage(generator="G0")], 60),
        ([LineTrip(line="L0-1")], 60),
        ([LoadChange(delta_mw=30)], 46),
        ([LoadChange(delta_mw=30, scheduled=True)], 0),
        ([LoadChange(delta_mw=-5), LoadChange(delta_mw=30, scheduled=True)], 0),
    ],
)
def test_only_a_sudden_event_starts_a_swing(events, shed_mw):
    assert episode(pair(inertia_mws=4000.0, turbine_lag_s=FROZEN_S), *events).now.state.shed_mw == approx([shed_mw])


@pytest.mark.parametrize("mode", ["enforce", "monitor"])
def test_a_plan_is_carried_out_gradually_so_its_preview_holds(mode):
    played = episode(pair(20.0, inertia_mws=4000.0, turbine_lag_s=FROZEN_S), mode=mode)
    plan = opened("G0") + (mw(G1=200) if mode == "enforce" else [])
    preview, step = played.review(plan), played.step(plan)
    assert preview.applied and not step.trips and not played.opening.trips
    assert played.now.deviation_hz == approx(preview.after.deviation_hz)
