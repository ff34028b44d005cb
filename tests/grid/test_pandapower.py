import gc
import json
import sys
import weakref

import numpy as np
import pandapower as pp
import pandapower.networks as networks
import pytest
from pandapower.control import ConstControl

from benchmarks.conformance import MATCHED, compare, runpp_voltages
from eneros_sim.analysis.check import check
from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.errors import InputError
from eneros_sim.grid.io.sources import import_grid
from tests.grid.conftest import CABLE


def set_value(table, row, column, value):
    def change(net):
        net[table].loc[row, column] = value

    return change


def second_island(net):
    start, end = pp.create_buses(net, 2, 20)
    pp.create_gen(net, start, 0, slack=True)
    pp.create_line(net, start, end, 2, CABLE)
    pp.create_load(net, end, 1)


def series_capacitor(net):
    pp.create_tcsc(net, 12, 40, 1, -10, 0.5, 150, controllable=False)


QUIRKS = {
    "as built": lambda net: None,
    "line open at one end": lambda net: pp.create_switch(net, 40, 5, "l", closed=False),
    "line open at both ends": lambda net: pp.create_switches(net, [12, 40], [5, 5], "l", closed=False),
    "winding open": lambda net: pp.create_switch(net, 41, 4, "t3", closed=False),
    "coupler open": set_value("switch", 0, "closed", False),
    "coupler with impedance": set_value("switch", 0, "z_ohm", 0.3),
    "bus out of service": set_value("bus", 12, "in_service", False),
    "fused bus out of service": set_value("bus", 11, "in_service", False),
    "line out of service": set_value("line", 2, "in_service", False),
    "load out of service": set_value("load", 1, "in_service", False),
    "negative load": set_value("load", 1, "p_mw", -1.0),
    "two units on a bus": lambda net: pp.create_gen(net, 40, 0.5, vm_pu=0.99),
    "second island": second_island,
    "derated parallel lines": set_value("line", 5, ["df", "parallel"], [0.8, 2]),
    "derated parallel transformers": lambda net: pp.create_transformer_from_parameters(
        net, 3, 12, 20, 115, 21, 0.3, 12, 9, 0.1, parallel=2, df=0.7
    ),
    "transformer open at one end": lambda net: pp.create_switch(
        net, 3, pp.create_transformer_from_parameters(net, 3, 12, 20, 110, 21, 0.3, 12, 9, 2), "t", closed=False
    ),
    "tap at the star point": set_value("trafo3w", 4, ["tap_at_star_point", "tap_step_degree"], [True, 0.0]),
    "line between two nominal voltages": set_value("bus", 12, "vn_kv", 21.0),
    "max_loading_percent": set_value("line", 5, "max_loading_percent", 60.0),
    "voltage-dependent load out of service": lambda net: pp.create_load(
        net, 41, 1, const_z_p_percent=100, in_service=False
    ),
    "phase shifter": lambda net: pp.create_transformer_from_parameters(net, 3, 12, 20, 110, 20, 0.3, 12, 9, 0.1, 4),
    "asymmetric impedance": lambda net: pp.create_impedance(net, 12, 10, 0.01, 0.03, 10, rtf_pu=0.02, bf_pu=0.01),
    "fixed injections": lambda net: (
        pp.create_sgen(net, 12, 1, 0.2),
        pp.create_storage(net, 40, 0.3, 2),
        pp.create_motor(net, 41, 0.5, 0.9),
        pp.create_ward(net, 12, 0.1, 0.1, 0.2, 0.2),
        pp.create_shunt(net, 41, -1, step=2, max_step=2),
    ),
}
ONLY_IN_PANDAPOWER = {
    "xward": lambda net: pp.create_xward(net, 12, 0.1, 0.1, 0.2, 0.2, 0.5, 8, 1.0),
    "dcline": lambda net: pp.create_dcline(net, 41, 12, 1, 1, 0.01, 0.99, 0.99),
    "svc": lambda net: pp.create_svc(net, 12, 100, -1000, 0.989, 145),
    "ssc": lambda net: pp.create_ssc(net, 12, 0, 5, 0.989),
    "tcsc": series_capacitor,
    "voltage-dependent load": set_value("load", 4, "const_z_p_percent", 60.0),
}


@pytest.mark.parametrize("quirk", [*QUIRKS, *ONLY_IN_PANDAPOWER])
def test_each_quirk_matches_runpp(station, quirk):
    (QUIRKS | ONLY_IN_PANDAPOWER)[quirk](station)
    assert import_grid(station).grid.unmodelled == ((quirk,) if quirk in ONLY_IN_PANDAPOWER else ())
    verdict, detail = compare(station, runpp_voltages(station), station)
    assert verdict == MATCHED, detail


@pytest.mark.parametrize("in_service", [True, False])
@pytest.mark.parametrize(("at_10", "at_11"), [(100.0, 0.0), (0.0, 100.0), (30.0, 80.0)])
def test_voltage_dependent_loads_on_fused_buses_match_runpp_with_a_note(station, at_10, at_11, in_service):
    station.load.loc[0, "const_z_p_percent"] = at_11
    pp.create_load(station, 10, 9, 3, const_z_p_percent=at_10, const_i_q_percent=at_10)
    pp.create_load(station, 11, 2, const_i_p_percent=50, in_service=in_service)
    verdict, detail = compare(station, runpp_voltages(station), station)
    assert verdict == MATCHED, detail
    assert any("voltage dependence" in note and "load[5]" in note for note in import_grid(station).grid.notes)


@pytest.mark.parametrize("quirk", ["xward", "dcline"])
def test_pandapower_s_engine_follows_governors_and_set_points_beside_elements_that_only_it_models(station, quirk):
    station.ext_grid["max_p_mw"] = 30.0
    ONLY_IN_PANDAPOWER[quirk](station)
    station.dcline["to_bus"], station.dcline["vm_to_pu"] = 40, 1.0
    result = check(import_grid(station).grid, load_scale=1.1, contingencies=False)
    assert (result.engine, result.outcome) == ("pandapower", "solved")


@pytest.mark.parametrize("name", ["example_multivoltage", "create_cigre_network_mv", "case24_ieee_rts"])
def test_saved_networks_match_runpp(tmp_path, name):
    net = getattr(networks, name)()
    pp.to_json(net, str(tmp_path / "net.json"))
    verdict, detail = compare(tmp_path / "net.json", runpp_voltages(net), net)
    assert verdict == MATCHED, detail


def test_names_follow_the_index_and_fused_buses_share_a_node(station):
    grid = import_grid(station).grid
    assert grid.buses.names == ("B3", "B10", "B12", "B40", "B41", "B70", "B71")
    assert grid.bus_nodes["B11"] == grid.bus_nodes["B10"]
    assert grid.branches.names == ("L70-3", "L11-12", "L12-40", "L40-10", "T3-71", "T71-10", "T71-41")
    assert grid.loads.names == ("D11", "D12", "D12#2", "D40", "D41")
    assert grid.branches.rating_mva[1] == pytest.approx(3**0.5 * 20 * 0.421)
    assert grid.branches.rating_mva[4:].tolist() == [63, 25, 38]


def test_an_open_branch_has_the_admittance_that_it_has_closed(station):
    closed = import_grid(station).grid.branches
    station.line.loc[2, "in_service"] = False
    pp.create_switch(station, 40, 5, "l", closed=False)
    opened = import_grid(station).grid.branches
    assert opened.closed.tolist() == [True, False, False, True, True, True, True]
    np.testing.assert_array_equal([opened.y_ff_pu, opened.y_ft_pu], [closed.y_ff_pu, closed.y_ft_pu])


def test_further_units_that_pandapower_stores_as_sgens_are_dispatchable():
    assert len(import_grid(networks.case24_ieee_rts()).grid.generators) == 33


def test_the_user_s_net_is_left_alone(station):
    before = pp.to_json(station)
    import_grid(station)
    assert pp.to_json(station) == before


def test_a_playable_grid_can_be_loaded_again_as_classic(station):
    assert load_grid(import_grid(station).grid, classic=True).generators.max_mvar.tolist() == [np.inf] * 2


def test_a_loaded_grid_is_converted_to_classic_once_and_both_are_freed_together(station):
    grid = import_grid(station).grid
    classic = load_grid(grid, classic=True)
    assert classic.classic
    assert load_grid(grid, classic=True) is classic
    references = [weakref.ref(grid), weakref.ref(classic)]
    del grid, classic
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_controllers_are_noted(station, write):
    ConstControl(station, "load", "p_mw", 0)
    assert any(
        "Controllers do not run" in note for note in import_grid(write("a.json", pp.to_json(station))).grid.notes
    )


def test_a_file_neither_imports_the_module_nor_opens_the_path_that_it_names(station_text, write, monkeypatch):
    monkeypatch.syspath_prepend(write("planted.py", "").parent)
    document = json.loads(station_text)
    document["_object"]["extra"] = {"_module": "planted", "_class": "function", "_object": "run"}
    assert len(import_grid(write("a.json", json.dumps(document))).grid.buses) == 7
    assert "planted" not in sys.modules

    buses = document["_object"]["bus"]
    buses["_object"] = str(write("buses.json", buses["_object"]))
    with pytest.raises(InputError, match="bus: is not valid JSON"):
        import_grid(write("a.json", json.dumps(document)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (set_value("load", 1, "p_mw", np.nan), r"load\[1\].p_mw: must be a finite number"),
        (set_value("line", 5, "to_bus", 99), r"line\[5\].to_bus: there is no such bus \(found 99\)"),
        (set_value("line", 5, "length_km", 0), r"line\[5\].length_km: leaves it no impedance"),
        (set_value("load", 1, ["const_z_q_percent", "const_i_q_percent"], 60.0), r"load\[1\].const_z_q.*at most 100"),
        (set_value("switch", 0, "element", 99), r"switch\[0\].element: there is no such bus"),
        (set_value("bus", 3, "vn_kv", 0), r"bus\[3\].vn_kv: must be a number above 0"),
        (lambda net: pp.create_ext_grid(net, 3), "G3, G70: slacks of one island at different angles"),
        (lambda net: pp.create_tcsc(net, 12, pp.create_bus(net, 20), 1, -10, 0.5, 150), r"tcsc\[0\]: is the only link"),
        (set_value("bus", [40, 70], "in_service", False), "the grid has no source"),
    ],
)
def test_a_bad_net_is_refused_with_its_cause(station, change, message):
    change(station)
    with pytest.raises(InputError, match=message):
        import_grid(station)
