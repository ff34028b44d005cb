"""A pandapower branch is judged by its current. `runpp` gives the right values."""

import copy

import numpy as np
import pandapower as pp
import pytest

from eneros_sim.analysis.check import check
from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screen import PRESENT_ONLY
from eneros_sim.core.cases import cases_of
from eneros_sim.grid.operating_data import to_toml
from eneros_sim.grid.overlay import operating_data_of
from eneros_sim.physics.state import State
from eneros_sim.powerflow.engines import make_engine
from eneros_sim.powerflow.export import solved_network
from tests.powerflow.seeded_states import base_cases

CABLE = "NA2XS2Y 1x185 RM/25 12/20 kV"


@pytest.fixture
def cable():
    """At 103 % of its current, and 98 % of that current's MVA at 20 kV."""
    net = pp.create_empty_network()
    source, end = pp.create_buses(net, 2, 20, min_vm_pu=0.9, max_vm_pu=1.1)
    pp.create_ext_grid(net, source, vm_pu=0.95)
    pp.create_line(net, source, end, 3, CABLE)
    pp.create_load(net, end, 11.7, 3.0)
    return net


def solved(net):
    pp.runpp(net, numba=False, lightsim2grid=False)
    return net


def loadings(net):
    return np.nan_to_num([*net.res_line.loading_percent, *net.res_trafo.loading_percent])


@pytest.mark.parametrize("engine", ["fast", "pandapower"])
def test_a_cable_above_its_current_is_not_secure_and_keeps_its_true_mva(cable, engine):
    result, line = check(cable, classic=True, contingencies=False, engine=engine), solved(cable).res_line.loc[0]
    assert not result.secure
    assert result.branches["L0-1"].loading_percent == pytest.approx(line.loading_percent)
    assert result.violations[0].value == pytest.approx(line.loading_percent)
    assert result.branches["L0-1"].mva == pytest.approx(np.hypot(line.p_from_mw, line.q_from_mvar))


@pytest.mark.parametrize("engine", ["fast", "pandapower"])
def test_loading_after_each_outage_is_runpp_s(station, engine):
    pp.create_transformer_from_parameters(station, 3, 12, 20, 115, 21, 0.3, 12, 9, 0.1, parallel=2, df=0.7)
    grid = load_grid(station, classic=True)
    flows = make_engine(grid, engine).solve(base_cases(grid, [1, 2, 3, 4]))
    outages = [("line", 2), ("line", 5), ("line", 7), ("trafo", 0)]
    for (table, row), percent in zip(outages, 100 * flows.branch_mva[0] / grid.branches.rating_mva, strict=True):
        after = copy.deepcopy(station)
        after[table].loc[row, "in_service"] = False
        assert percent[:5] == pytest.approx(loadings(solved(after)), abs=1e-4)
        assert percent[5:].max() == pytest.approx(after.res_trafo3w.loading_percent[4], abs=1e-4)


@pytest.mark.parametrize(("given", "limit"), [(80.0, 80), (110.0, 110), (0.0, 100), (np.nan, 100)])
def test_max_loading_percent_moves_the_limit_and_not_the_loading(cable, given, limit):
    cable.line["max_loading_percent"] = given
    result, percent = check(cable, classic=True, contingencies=False), loadings(solved(cable))[0]
    branch = result.branches["L0-1"]
    assert (branch.loading_percent, branch.max_loading_percent) == pytest.approx((percent, limit))
    expected = [pytest.approx((percent, limit))] if percent > limit else []
    assert [(found.value, found.limit) for found in result.violations] == expected
    assert any("max_loading_percent" in note for note in result.notes) == (limit != 100)


@pytest.mark.parametrize(("allowed", "secure"), [(100.0, False), (105.0, True)])
def test_max_loading_percent_nminus1_is_the_limit_after_an_outage(cable, allowed, secure):
    pp.create_line(cable, 0, 1, 3, CABLE)
    cable.line = cable.line.assign(max_loading_percent=60.0, max_loading_percent_nminus1=allowed)
    outage = check(cable, classic=True).contingencies["L0-1"]
    assert outage.secure == secure
    assert secure or (outage.worst.value, outage.worst.limit) == pytest.approx((103.3, 100), abs=0.05)


def test_transformers_have_their_max_loading_percent_too(station):
    pp.create_transformer(station, 3, 12, "25 MVA 110/20 kV", max_loading_percent=80)
    station.trafo3w = station.trafo3w.assign(max_loading_percent=50.0, max_loading_percent_nminus1=100.0)
    branches = load_grid(station, classic=True).branches
    assert branches.rating_mva[4:] == pytest.approx([20, 31.5, 12.5, 19])
    assert branches.emergency_rating_mva[4:] == pytest.approx([24, 63, 25, 38])


def test_a_derived_dispatch_meets_the_current_limit(cable, write):
    pp.create_gen(cable, 1, 0, vm_pu=0.94, min_p_mw=0, max_p_mw=5, min_q_mvar=0, max_q_mvar=0)
    write("a.operating.toml", "unsecurable = []\n[generators]\nG0.setpoint_vm_pu = 0.95")
    grid = load_grid(write("a.json", pp.to_json(cable)))
    cable.load.loc[0, "p_mw"] -= grid.generators.setpoint_mw[1]
    cable.gen["in_service"] = False
    assert loadings(solved(cable))[0] == pytest.approx(99.8, abs=0.01)  # deriving keeps 0.02 points inside a limit


def test_a_rating_in_the_operating_data_or_a_matpower_case_is_a_power(cable, write, small_case):
    cable.line["max_loading_percent_nminus1"] = 110.0
    write("a.operating.toml", "[branches]\nL0-1.rating_mva = 20")
    for path, name, rating_mva in (
        (write("a.json", pp.to_json(cable)), "L0-1", 20),
        (write("b.m", small_case), "L1-5", 120),
    ):
        branch = check(path, classic=True, contingencies=False).branches[name]
        assert branch.loading_percent == pytest.approx(100 * branch.mva / rating_mva)


def test_printed_operating_data_keep_a_current_limit_and_a_copy_in_mva_is_noted(cable, write):
    cable.line["max_loading_percent"] = 100.0
    path = write("a.json", pp.to_json(cable))
    derived, text = check(path), to_toml(operating_data_of(load_grid(path)))
    write("a.operating.toml", text)
    assert check(path).branches["L0-1"].loading_percent == pytest.approx(derived.branches["L0-1"].loading_percent)
    assert not check(path).notes
    write("a.operating.toml", text.replace(", by_current = true", ""))
    assert "add by_current = true" in check(path).notes[0]


def test_an_exported_state_has_our_loadings_in_runpp_after_a_tap_has_moved(station):
    station.line["max_loading_percent"] = 70.0
    grid = load_grid(station, classic=True)
    state = State.initial(grid)
    state.tap_ratio[4] = 1.025
    cases = cases_of(grid, [state], PRESENT_ONLY)
    flows = make_engine(grid).solve(cases)
    net = solved(solved_network(grid, cases, flows))
    assert loadings(net) == pytest.approx(100 * flows.branch_mva[0, 0] / grid.branches.nameplate_mva, abs=1e-4)
    assert net.line.max_i_ka.tolist() == pytest.approx(station.line.max_i_ka.tolist())
    assert net.line.max_loading_percent.tolist() == pytest.approx([70] * 4)
