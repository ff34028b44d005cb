import re

import pandapower as pp
import pandas as pd
import pytest

from eneros_sim.grid.io.sources import import_grid


def column(table, name, value):
    def change(net):
        net[table][name] = value

    return change


@pytest.mark.parametrize(
    ("points", "range_mw", "price"),
    [
        ([[0, 4, 25]], (0, 4), 25),
        ([[0, 1, 10], [1, 4, 30]], (0, 4), (10 + 3 * 30) / 4),
        ([[0, 1, 10], [1, 1000, 30]], (0.5, 2), (0.5 * 10 + 30) / 1.5),
        ([[-9, 0, -5], [0, 9, 50]], (None, None), 50),
        ([[0, 1, 10], [1, 2, 30]], (2, 2), 20),
    ],
)
def test_a_piecewise_cost_is_its_mean_slope_over_the_unit_s_range(station, write, points, range_mw, price):
    station.gen["min_p_mw"], station.gen["max_p_mw"] = range_mw
    pp.create_pwl_cost(station, 0, "gen", points)
    pp.create_pwl_cost(station, 0, "ext_grid", [[0, 9, 70]])
    pp.create_pwl_cost(station, 0, "ext_grid", [[0, 9, 3]], power_type="q")
    assert import_grid(write("a.json", pp.to_json(station))).grid.generators.cost_per_mwh == pytest.approx([price, 70])


UNUSED = {
    r"in_ka.*: switch\[0\]": column("switch", "in_ka", 0.6),
    r"temperatures.*: line\[9\]": column("line", "temperature_degree_celsius", 80.0),
    r"tap_changer_type.*: trafo3w\[4\]": column("trafo3w", "tap_changer_type", None),
    r"tap_side.*: trafo3w\[4\]": column("trafo3w", "tap_side", "HV"),
    r"slack_weight.*: gen\[0\]": column("gen", "slack_weight", 0.5),
    r"max_vm_pu.*: gen\[0\]": column("gen", "max_vm_pu", 1.01),
    r"controllable is false: gen\[0\]": column("gen", "controllable", False),
    r"capability curves.*: gen\[0\]": column("gen", "reactive_capability_curve", True),
    r"Not dispatched.*: load\[0\]": column("load", "controllable", True),
    r"Not dispatched.*: sgen\[0\]": lambda net: pp.create_sgen(net, 12, 0, 1, controllable=True),
    r"costs of plants.*: sgen\[0\]": lambda net: pp.create_poly_cost(net, pp.create_sgen(net, 12, 1), "sgen", 9),
    r"min_p_mw: sgen\[0\]": lambda net: pp.create_sgen(net, 12, 1, min_p_mw=0.5),
    r"phases.*: asymmetric_load\[0\]": lambda net: pp.create_asymmetric_load(net, 12, 1),
    r"DC equipment.*: dcline\[0\]": lambda net: pp.create_dcline(net, 41, 12, 1, 1, 0, 1, 1, max_q_to_mvar=1),
    r"one mean price.*: G40": lambda net: pp.create_poly_cost(net, 0, "gen", 9, cp0_eur=100),
    r"one mean price.*: G70": lambda net: pp.create_pwl_cost(net, 0, "ext_grid", [[0, 1, 5], [1, 2, 6]]),
    r"pwl_cost is not used.*: gen\[0\]": lambda net: pp.create_pwl_cost(net, 0, "gen", [[0, 0], [2, 60]]),
    r"held to no MW or Mvar limit: G70": lambda net: (
        net.gen.drop(0, inplace=True),
        column("ext_grid", "max_p_mw", 5)(net),
    ),
    r"Protection devices.* 1 in service": lambda net: net.update(
        protection=pd.DataFrame({"in_service": [True, False]})
    ),
    r"cannot be used: load\[5\]": lambda net: pp.create_load(net, 12, float("nan"), in_service=False),
}


@pytest.mark.parametrize("note", UNUSED)
def test_what_is_not_used_gets_a_note(station, write, note):
    UNUSED[note](station)
    assert any(re.search(note, each) for each in import_grid(write("a.json", pp.to_json(station))).grid.notes)


def test_a_net_that_holds_nothing_unused_gets_no_such_note(station):
    pp.create_poly_cost(station, 0, "gen", 9)
    notes = import_grid(station).grid.notes
    assert [note for note in notes if not note.startswith(("Derived", "Three-winding", "Stiff infeeds, since"))] == []
