"""A row that is out of service changes nothing."""

import copy

import numpy as np
import pandapower as pp
import pytest
from pandapower.control import ConstControl

from eneros_sim.analysis.check import check
from eneros_sim.analysis.load_grid import load_grid
from tests.grid.conftest import CABLE

OFF = {"in_service": False}


def add_idle_rows(net, rng):
    """One row of every table, with costs and switches, and a dead bus with rows that are themselves in service."""

    def bus():
        return rng.choice([10, 11, 12, 40])

    def ends():
        return rng.choice([10, 12, 40], 2, replace=False)

    def mw():
        return rng.uniform(1, 2000)

    units = {
        "ext_grid": pp.create_ext_grid(net, bus(), 1.08, 50, max_p_mw=mw(), **OFF),
        "gen": pp.create_gen(net, bus(), mw(), 0.93, slack=True, min_p_mw=9, max_p_mw=1, slack_weight=1, **OFF),
        "sgen": pp.create_sgen(net, bus(), mw(), controllable=True, **OFF),
        "load": pp.create_load(net, bus(), mw(), mw(), const_z_p_percent=70, controllable=True, **OFF),
        "storage": pp.create_storage(net, bus(), mw(), 5, **OFF),
        "dcline": pp.create_dcline(net, *ends(), mw(), 1, 1, 1.07, 0.93, max_p_mw=5, **OFF),
    }
    for table, row in units.items():
        if rng.random() < 0.5:
            pp.create_poly_cost(net, row, table, mw(), cp2_eur_per_mw2=1)
        else:
            pp.create_pwl_cost(net, row, table, [[0, 1, 5], [1, 2, mw()]])
    pp.create_load(net, bus(), rng.choice([np.nan, -mw()]), **OFF)
    pp.create_motor(net, bus(), rng.choice([np.nan, mw()]), 0.9, **OFF)
    pp.create_shunt(net, bus(), mw(), **OFF)
    pp.create_ward(net, bus(), mw(), 1, 1, 1, **OFF)
    pp.create_xward(net, bus(), mw(), 1, 1, 1, 1, 8, 1.05, **OFF)
    pp.create_asymmetric_load(net, bus(), mw(), **OFF)
    pp.create_asymmetric_sgen(net, bus(), mw(), **OFF)
    pp.create_svc(net, bus(), 100, -1000, 1.05, 145, **OFF)
    pp.create_ssc(net, bus(), 0, 5, 1.05, **OFF)
    pp.create_tcsc(net, *ends(), 1, -10, 0.5, 150, **OFF)
    poles = pp.create_buses_dc(net, 2, 20)
    pp.create_vsc(net, bus(), poles[0], 0.1, 5, 0.1, control_mode_ac="slack", **OFF)
    pp.create_line_dc_from_parameters(net, *poles, 1, 0.1, 1, **OFF)
    pp.create_load_dc(net, poles[1], mw(), **OFF)
    pp.create_source_dc(net, poles[1], **OFF)
    pp.create_impedance(net, *ends(), 0.01, rng.choice([-0.03, 0.03]), 10, **OFF)
    for length_km in (0, 2):
        start, end = ends()
        line = pp.create_line(net, start, end, length_km, CABLE, max_loading_percent=5, **OFF)
        pp.create_switch(net, start, line, "l", closed=rng.random() < 0.5)
    pp.create_switch(net, 3, pp.create_transformer(net, 3, bus(), "25 MVA 110/20 kV", **OFF), "t", closed=False)
    pp.create_transformer3w(net, 3, bus(), 41, "63/25/38 MVA 110/20/10 kV", **OFF)
    ConstControl(net, "load", "p_mw", 0, **OFF)

    dead = pp.create_bus(net, 20, index=50, min_vm_pu=1.2, max_vm_pu=1.3, **OFF)
    pp.create_switch(net, dead, bus(), "b")
    pp.create_load(net, dead, mw(), const_i_p_percent=100)
    pp.create_sgen(net, dead, mw())
    pp.create_ext_grid(net, dead)


def assert_nothing_changes(plain, with_idle_rows, classic):
    """An idle row may take the plain name at its bus, so only buses are compared by name."""
    grids = [load_grid(source, classic=classic) for source in (plain, with_idle_rows)]
    before, after = (check(grid, load_scale=1.2) for grid in grids)
    assert (after.engine, after.secure, after.outcome) == (before.engine, before.secure, "solved")
    assert [after.buses[name].vm_pu for name in before.buses] == pytest.approx([b.vm_pu for b in before.buses.values()])
    assert figures(grids[1], after) == pytest.approx(figures(grids[0], before), abs=1e-5, nan_ok=True)
    derived = ("Derived", "Stiff infeeds, since", "Three-winding", "Left out, since they are out of service")
    assert len({note for note in after.notes if not note.startswith(derived)}) == len(
        {note for note in before.notes if not note.startswith(derived)}
    )


def figures(grid, result):
    units, branches = grid.generators, grid.branches
    by_unit = [units.setpoint_mw, units.max_mw, units.max_mvar, units.ramp_mw, units.cost_per_mwh, units.stiff]
    return [
        *(result.load_mw, result.unserved_mw, result.losses_mw or np.nan, grid.radial),
        *np.array(by_unit)[:, units.closed].ravel(),
        *branches.rating_mva[branches.closed],
        *(branch.mva for branch, closed in zip(result.branches.values(), branches.closed, strict=True) if closed),
        *(figure for outage in result.contingencies.values() for figure in (outage.points, outage.lost_load_mw)),
    ]


@pytest.mark.parametrize("seed", range(6))
def test_idle_rows_of_every_pandapower_table_change_nothing(station, write, seed):
    if seed % 3 == 1:
        station.line["max_i_ka"], station.ext_grid["max_p_mw"] = np.nan, 30.0  # ratings and a dispatch are derived
    if seed == 5:
        station.load.loc[0, "const_z_p_percent"] = 50.0  # pandapower's engine
    other = copy.deepcopy(station)
    add_idle_rows(other, np.random.default_rng(seed))
    assert_nothing_changes(station, write("a.json", pp.to_json(other)) if seed % 2 else other, classic=seed in (0, 5))


@pytest.mark.parametrize("classic", [False, True])
def test_idle_rows_of_every_matpower_table_change_nothing(small_case, write, classic):
    rows = {
        "bus": "7 4 500 90 5 5 1 1 0 230 1 1.1 0.9;",
        "gen": "20 900 0 -5 5 0 100 0 10 90; 5 NaN 0 5 -5 1 100 0 10 0; 7 50 0 5 -5 1 100 1 90 0;",
        "branch": "1 20 0 0 0 0 0 0 0 0 0 -9 9; 1 20 0 0.1 0 0 0 0 1 0 0 -9 9; 7 5 0 0.1 0.5 0 0 0 0 0 1 0 0;",
    }
    costs = "mpc.gencost = [{}2 0 0 2 10 0; 2 0 0 2 20 0; 2 0 0 2 30 0];\n"
    other = small_case + costs.format("2 9 0 2 99 5; " * 3) + "mpc.dcline = [1 20 0 50 0 0 0 1 1 0 99 0 0 0 0 1 0];"
    for table, idle in rows.items():
        other = other.replace(f"mpc.{table} = [", f"mpc.{table} = [{idle}")
    assert_nothing_changes(write("a.m", small_case + costs.format("")), write("b.m", other), classic)


def test_an_idle_load_keeps_its_name_so_that_stored_scenarios_find_the_others(station):
    station.load.loc[1, "in_service"] = False
    loads = load_grid(station, classic=True).loads
    assert (loads.names[1:3], loads.p_mw[1:3].tolist()) == (("D12", "D12#2"), [0, 0.45])
