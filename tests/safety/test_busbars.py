"""Two busbars, on lossless grids whose flows are worked by hand, and on ieee14-flex against pandapower."""

from dataclasses import replace

import numpy as np
import pandapower as pp
import pytest
from pytest import approx

from eneros_sim.analysis.export import to_pandapower
from eneros_sim.analysis.moves import busbar_moves, moved, splits
from eneros_sim.analysis.screen import Screener, Screens
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.core.commands import Commands
from eneros_sim.grid.overlay import with_second_busbars
from eneros_sim.safety.devices import actions_of
from eneros_sim.safety.gateway import Gateway
from eneros_sim.scenario.events import BusFault
from tests.safety.bench import CONTROLS, closed, episode, lossless, mw, opened, review, rules, settled, to_busbar

SPLIT = to_busbar(2, "B1", "L0-1#2", "L1-2")


def station(units_mw=None, x_ohm=0.01, **changes):
    """G0 feeds B1 over circuits of 40 and 80 MVA, which share D1's 30 MW and D2's 70 MW equally until B1 is split."""
    grid = lossless([(0, 1, 40), (0, 1, 80), (1, 2, 100)], {1: 30, 2: 70}, units_mw or {0: 100}, x_ohm=x_ohm).grid
    return Screener(replace(with_second_busbars(grid, ["B0", "B1"]), **changes))


def test_a_split_gives_each_circuit_its_own_load_and_costs_an_operation_for_each_move():
    played = episode(station())
    assert played.now.branch_mw == approx([50, 50, 70], abs=1e-3)
    step = played.step(SPLIT)
    assert step.review.approved and step.after.branch_mw == approx([30, 70, 70], abs=1e-3)
    assert step.cost_terms == approx({"unserved": 0, "severity": 0, "n1": 0, "moves": 0, "switching": 4})


def test_adjacent_moves_act_together_but_a_half_made_split_is_a_stage():
    screener = station()
    now = settled(screener)
    assert rules(screener, now, SPLIT[:1]) != [] and rules(screener, now, SPLIT[::-1]) == []
    judged = review(screener, now, [SPLIT[0], *mw(G0=100), SPLIT[1]])  # meanwhile the 40 MVA circuit carries 100 MW
    assert judged.verdict().reason.startswith("Once B1 is rearranged: The plan goes past an emergency limit")


def test_a_substation_cools_down_for_three_steps_and_others_do_not():
    played = episode(station())
    played.step(SPLIT)
    mirrored = to_busbar(1, "B1", "L0-1#2", "L1-2") + to_busbar(2, "B1", "L0-1", "D1")
    for steps in (2, 1):
        assert f"must wait for {steps} more step(s)" in played.review(mirrored).verdict().reason
        assert played.review(SPLIT).approved, "restating an arrangement moves nothing"
        assert played.review(to_busbar(2, "B0", "G0", "L0-1", "L0-1#2")).approved
        played.step([])
    assert played.review(mirrored).approved


def test_a_fault_takes_out_one_busbar_and_its_elements_come_back_on_the_other():
    played = episode(station(), BusFault(bus="B1", step=1), loads_mw={"D1": 8}, setpoints_mw={"G0": 78})
    played.step(SPLIT)
    assert played.now.served_mw == approx([0, 70])
    assert played.review(to_busbar(2, "B1", "D1")).rejected_by == ["onto_fault"]
    assert played.review(to_busbar(1, "B1", "L1-2")).rejected_by == ["onto_fault"]
    step = played.step(opened("D1@B1") + to_busbar(2, "B1", "D1", "L0-1") + closed("L0-1", "D1@B1"))
    assert step.after.served_mw == approx([8, 70]), "open elements may move during the cool-down"


def test_leaving_a_faulted_busbar_is_no_detour():
    played, branches = (
        episode(screener_for("ieee14-flex", "fast"), BusFault(bus="B4")),
        ("L2-4", "L3-4", "L4-5", "T4-7", "T4-9"),
    )
    plan = opened("D4@B4") + to_busbar(2, "B4", *branches, "D4") + closed(*branches, "D4@B4")
    assert played.step(plan).after.unserved_mw == 0


def test_moving_what_is_open_does_not_come_between_closings():
    played, names = (
        episode(screener_for("ieee14-flex", "fast"), BusFault(bus="B6")),
        ("L6-11", "L6-12", "L6-13", "T5-6", "G6"),
    )
    one_by_one = [action for name in names for action in to_busbar(2, "B6", name) + closed(name)]
    assert played.review(to_busbar(2, "B6", *names) + closed(*names)).approved
    assert played.review(one_by_one).approved


def test_a_unit_cannot_run_up_on_a_dead_busbar():
    """Each ramps by 50 MW from a minimum of 20."""
    played = episode(station({0: 100, 1: 20}), mode="monitor", closed={"G1": False})
    played.step(to_busbar(2, "B1", "G1") + closed("G1") + mw(G1=70))
    assert played.now.state.setpoint_mw[1] == 20 and played.review(mw(G1=120)).rejected_by == ["ramp"]


def test_no_mode_closes_a_coupler_onto_a_fault():
    played = episode(station(), BusFault(bus="B1#2"), mode="monitor")
    assert played.now.unserved_mw == 0
    judged = played.review(SPLIT)
    assert (judged.rejected_by, judged.applied) == (["onto_fault"], False)


def test_the_coupler_closes_only_between_islands_that_are_in_step():
    screener, rejoin = station({0: 30, 2: 70}), to_busbar(1, "B1", "L1-2")
    state = screener.base.state.copy()
    state.from_bus[2] = screener.grid.buses.index["B1#2"]
    assert rules(screener, screener.screen(state.copy()), rejoin) == []
    state.setpoint_mw[1] = 79  # 9 MW at 80 MW/Hz
    assert rules(screener, screener.screen(state), rejoin) == ["out_of_step"]


def test_a_unit_may_go_first_although_it_would_be_alone():
    screener = station({0: 50, 1: 50})
    judged = review(screener, settled(screener), to_busbar(2, "B1", "G1", "L0-1#2", "L1-2"))
    assert judged.approved and judged.after.branch_mw == approx([30, 20, 70], abs=1e-3)


def test_a_radial_grid_takes_parallel_circuits_but_no_loop():
    grid = lossless([(0, 1, 99), (0, 1, 99), (1, 2, 99), (0, 2, 99)], {1: 30, 2: 40}, {0: 70}).grid
    screener = Screener(replace(with_second_busbars(grid, ["B2"]), radial=True))
    now = settled(screener, closed={"L0-1#2": False, "L0-2": False})
    assert rules(screener, now, closed("L0-1#2")) == [] and rules(screener, now, closed("L0-2")) == ["loop"]
    parked = review(screener, now, to_busbar(2, "B2", "L0-2") + closed("L0-2")).after
    assert parked.live.all() and rules(screener, parked, to_busbar(1, "B2", "L0-2")) == ["loop"]


def test_a_low_voltage_counts_once_for_its_substation_and_goes_with_the_terminals():
    """Every bus is at 1 pu: one point under its limit, and half a point under its emergency limit."""
    buses = replace(station().grid.buses, min_vm_pu=np.full(5, 1.02), emergency_min_vm_pu=np.full(5, 1.01))
    screener = station(buses=buses)
    judged = review(screener, settled(screener), SPLIT)
    assert judged.approved and judged.after.live.sum() == 4
    assert judged.after.severity_points == approx(3, abs=1e-3)


@pytest.mark.parametrize(
    ("plan", "reason"),
    [
        (to_busbar(2, "B1", "D2"), "D2 is not at B1, which has L1-2, L0-1, L0-1#2, D1@B1."),
        (to_busbar(2, "B2", "D2"), "B2 has only one busbar; those with two are B0, B1."),
        (to_busbar(2, "B7", "D2"), "unknown bus 'B7'"),
        (to_busbar(3, "B1", "D1"), "B1 has the busbars 1 and 2, but no busbar 3."),
        (to_busbar(2, "B1", "D1"), "The plan cuts off D1 (30 MW)"),
    ],
)
def test_a_wrong_move_is_rejected_with_its_reason(plan, reason):
    screener = station()
    assert reason in review(screener, settled(screener), plan).verdict().reason


def test_a_harmful_split_does_not_ride_on_one_that_helps():
    lines = [(0, 1, 36), (0, 1, 80), (1, 2, 100), (0, 3, 45), (0, 3, 99), (3, 4, 99)]
    grid = lossless(lines, {1: 25, 2: 70, 3: 50, 4: 10}, {0: 155}).grid
    screener, harmful = Screener(with_second_busbars(grid, ["B1", "B3"])), to_busbar(2, "B3", "L0-3#2", "L3-4")
    judged = review(screener, settled(screener), SPLIT + harmful)
    assert (judged.rejected_by, judged.without_rider) == (["rider"], SPLIT)


def test_the_splits_of_five_terminals_are_those_counted_by_hand():
    """Of the 10 pairs, one is the unit and the load, which would have no branch."""
    grid = screener_for("ieee14-flex", "fast").grid
    terminals = [grid.terminal_names.index(name) for name in ("L2-3", "L2-4", "L2-5", "G2", "D2@B2")]
    assert len(splits(grid, terminals)) == 9 and len(splits(grid, terminals[:4])) == 3


def seeded_moves(screener, count):
    rng, grid, state = np.random.default_rng(0), screener.grid, screener.base.state
    moves = busbar_moves(grid, state, grid.double_busbars)
    return [moves[at] for at in rng.permutation(len(moves))[:count]]


def test_runpp_solves_an_exported_split_to_the_same_flows():
    screener = screener_for("ieee14-flex", "fast")
    for move in seeded_moves(screener, 4):
        screen = screener.screen(moved(screener.grid, screener.base.state, move))
        net = to_pandapower(screen)
        pp.runpp(net, numba=False, lightsim2grid=False)
        assert screen.live.sum() == 15 and net.res_bus.vm_pu.fillna(0).to_numpy() == approx(screen.vm_pu, abs=1e-7)
        assert [*net.res_line.p_from_mw, *net.res_trafo.p_hv_mw] == approx(screen.branch_mw, abs=1e-4)


@pytest.mark.parametrize("outages", [["L1-2", "G2"], None])
def test_a_batch_decides_splits_in_kernels_and_to_the_same_digits_as_one_at_a_time(outages):
    screener = Screener(screener_for("ieee14-flex", "fast").grid, contingencies=outages)
    gateway, moves = Gateway(screener, CONTROLS, "enforce" if outages else "monitor"), seeded_moves(screener, 40)
    commands = Commands.empty(len(moves), max(map(len, moves)))
    for env, move in enumerate(moves):
        commands.length[env] = len(move)
        for array, column in zip(commands[1:], np.transpose(move), strict=True):
            array[env, : len(move)] = column
    batch = gateway.review_batch(Screens.of([screener.base] * len(moves)), commands)
    assert not batch.in_full and batch.applied.sum() > 0 and batch.approved.sum() < len(moves)
    for env, move in enumerate(moves):
        alone = gateway.review(screener.base, actions_of(screener.grid, move))
        assert batch.approved[env] == alone.approved
        if alone.applied:
            assert batch.after[env].memory == alone.after.memory and batch.planned[env].same_grid_as(alone.after.state)
