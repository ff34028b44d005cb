"""Curtailment and storage, on a lossless grid whose flows and costs are worked by hand."""

from dataclasses import replace

import numpy as np
import pandapower as pp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from eneros_sim.analysis.export import to_pandapower
from eneros_sim.analysis.screen import Screener
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.analysis.sensitivity import Lever
from eneros_sim.analysis.soft_limits import limit_rows
from eneros_sim.grid.model import Plants, Storage
from eneros_sim.safety.gateway import Gateway
from eneros_sim.scenario.events import LineTrip
from tests.safety.bench import CONTROLS, capped, episode, lossless, mw, review, rules, settled, storing


def windy(available_mw=45.0, energy_mwh=4.0):
    """W1 and E1 stand behind a 50 MVA line, and W2 and E2 at the 10 MW of D2. Storage holds 1 to 6 MWh."""
    grid = lossless([(0, 1, 50), (0, 2, 20)], {0: 190, 2: 10}, {0: 190 - available_mw}).grid
    buses, both = np.array([1, 2]), np.ones(2)
    plants = Plants(
        ("W1", "W2"), buses, ("wind", "wind"), 80 * both, np.array([available_mw, 10]), np.array([0.0, 0.2])
    )
    storage = Storage(("E1", "E2"), buses, *np.outer([0, 24, 36, energy_mwh, 1, 6, 0.8], both))
    return Screener(replace(grid, plants=plants, storage=storage))


CALM, STORMY = windy(), windy(70.0)


def test_curtailing_relieves_the_line_and_is_paid_for_in_every_step():
    played = episode(STORMY, role="dispatch")
    first, second = played.step(capped(W1=50) + mw(G0=140)), played.step([])
    assert first.review.before.branch_mw[0] == approx(-70) and first.after.branch_mw[0] == approx(-50)
    assert (first.cost_terms["moves"], first.cost_terms["curtailment"]) == approx((4, 2))
    assert second.cost == approx(2, abs=1e-3)


def test_a_cap_above_the_wind_costs_nothing_and_a_dead_plant_is_wind_unused():
    played = episode(CALM, LineTrip(line="L0-1", step=1), role="dispatch")
    assert played.step(capped(W1=60)).cost == approx(0, abs=1e-6)
    assert played.step([]).cost_terms["curtailment"] == approx(4.5)


def test_a_storage_unit_that_runs_out_gives_what_is_left_and_then_stops():
    """3 MWh give 2.4 MWh at the terminals: 24 MW for five minutes, and 4.8 MW for five more."""
    played = episode(CALM, role="dispatch")
    steps = [played.step(storing(E1=0, E2=18) + mw(G0=127)), played.step([]), played.step([])]
    assert [step.after.state.storage_mw[1] for step in steps] == approx([18, 10.8, 0])
    assert played.now.state.stored_mwh == approx([4, 1]) and played.cost_terms["storage"] == approx(3)


def test_on_a_dead_bus_storage_rests():
    played = episode(CALM, LineTrip(line="L0-1", step=1), role="dispatch")
    played.step(storing(E1=-12) + mw(G0=157))
    played.step([])
    assert played.now.state.stored_mwh[0] == approx(4.8)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.floats(-30, 40), min_size=1, max_size=12))
def test_stored_energy_balances_with_the_line_s_meter_and_only_what_is_missing_is_paid(asked_mw):
    calm, metered_mwh = Screener(replace(CALM.grid, plants=replace(CALM.grid.plants, available_mw=np.zeros(2)))), 4.0
    played = episode(
        calm, role="dispatch", mode="monitor", steps=len(asked_mw) + 1, setpoints_mw={"G0": 200}, loads_mw={"D0": 140}
    )
    for p_mw in asked_mw:
        step = played.step([] if p_mw is None else storing(E1=p_mw))
        out_mwh = -step.after.branch_mw[0] / 12
        metered_mwh -= out_mwh / 0.8 if out_mwh > 0 else out_mwh * 0.8
        assert played.now.state.stored_mwh[0] == approx(metered_mwh, abs=1e-5)
        assert 1 - 1e-5 <= metered_mwh <= 6 + 1e-5 and -24 - 1e-5 <= 12 * out_mwh <= 36 + 1e-5
    assert played.cost_terms["storage"] == approx(max(4 - metered_mwh, 0), abs=1e-5)


@pytest.mark.parametrize(
    ("plan", "reason"),
    [
        (storing(E1=30), "E1 cannot go to 30 MW: in this step it can reach -24 to 28.8 MW."),
        (storing(E1=-25), "it can reach -24 to 28.8 MW."),
        (capped(W1=-1), "W1 cannot go to -1 MW: in this step it can reach 0 to 80 MW."),
        (capped(G0=1), "unknown plant 'G0'"),
        (storing(W1=1), "unknown storage 'W1'"),
    ],
)
def test_a_wrong_setting_is_rejected_with_its_reason(plan, reason):
    assert reason in review(CALM, settled(CALM), plan).verdict().reason


def test_a_grid_without_the_equipment_does_not_offer_the_actions(screener):
    assert episode(screener).review(capped(W1=1)).rejected_by == ["authority"]
    assert [kind.__name__ for kind in episode(CALM).gateway.allowed if kind.__name__ == "SetBusbar"] == []


@pytest.mark.parametrize("rider", [storing(E2=-10), capped(W2=0)])
def test_neither_storage_nor_curtailment_rides_on_a_repair(rider):
    """Either adds 10 MW to the 12 that B2 draws over two 15 MVA circuits: 2.67 points in each of two outages."""
    grid = lossless([(0, 1, 50), (0, 2, 15), (0, 2, 15)], {0: 190, 2: 22}, {0: 132}, ("L0-2", "L0-2#2")).grid
    screener = Screener(replace(grid, plants=STORMY.grid.plants, storage=STORMY.grid.storage))
    now, repair = settled(screener), capped(W1=50) + mw(G0=157)
    assert rules(screener, now, capped(W1=50) + mw(G0=152)) == []
    judged = review(screener, now, rider + repair)
    assert (judged.rejected_by, judged.without_rider) == (["rider"], repair)


def test_projection_cuts_storage_back_to_what_is_safe():
    judged = Gateway(CALM, CONTROLS, "project").review(settled(CALM), storing(E1=99) + mw(G0=125))
    assert not judged.approved and judged.applied
    assert judged.after.severity_points <= 0.101 and judged.after.state.storage_mw[0] == approx(5.5, abs=0.6)


def test_the_linear_program_s_rows_foresee_a_nadir_past_its_limit():
    screener = screener_for("ieee14-flex", "fast")
    now = screener.base
    rise_mw = now.state.setpoint_mw[:2] + np.array([25, -25])
    slopes = limit_rows(screener, now, [Lever("setpoint_mw", 0), Lever("setpoint_mw", 1)], 1, 7)
    judged = review(screener, now, mw(G1=rise_mw[0], G2=rise_mw[1]))
    assert "nadir" in judged.verdict().reason
    predicted = max(row.excess + row.slopes @ [25, -25] for row in slopes)
    assert predicted == approx(judged.after.nadir_points.max(), abs=0.3) and predicted > 0.3


def test_the_export_has_each_plant_and_storage_unit_by_name():
    after = review(STORMY, settled(STORMY), capped(W1=60) + storing(E1=-10) + mw(G0=140)).after
    net = to_pandapower(after)
    pp.runpp(net, numba=False, lightsim2grid=False)
    assert net.sgen[["name", "p_mw", "q_mvar"]].to_numpy().tolist() == [["W1", 60, 0], ["W2", 10, 2]]
    assert net.storage.p_mw.tolist() == [10, 0] and net.storage.soc_percent.tolist() == approx([400 / 6] * 2)
    assert net.res_line.p_from_mw.to_numpy() == approx(after.branch_mw, abs=1e-4)
    assert net.res_line.q_from_mvar[1] == approx(-2, abs=1e-3)
