"""Short ways to write plans, and lossless grids whose flows can be worked by hand."""

from dataclasses import replace

import numpy as np
import pandapower as pp

from eneros_sim.analysis.cascade import settle
from eneros_sim.analysis.screen import Screener
from eneros_sim.episode.episode import Episode
from eneros_sim.grid.model import Frequency
from eneros_sim.safety.actions import (
    Curtail,
    GeneratorSetpoint,
    LoadShed,
    SetBusbar,
    StorageSetpoint,
    SwitchToggle,
    VoltageSetpoint,
)
from eneros_sim.safety.gateway import Gateway
from eneros_sim.scenario.model import Scenario, Start
from tests.powerflow.seeded_states import with_units

CONTROLS = (SwitchToggle, GeneratorSetpoint, VoltageSetpoint, LoadShed, Curtail, StorageSetpoint, SetBusbar)


def mw(**units):
    return [GeneratorSetpoint(generator=name, p_mw=value) for name, value in units.items()]


def pu(**units):
    return [VoltageSetpoint(generator=name, vm_pu=value) for name, value in units.items()]


def shed(**loads):
    return [LoadShed(load=name, p_mw=value) for name, value in loads.items()]


def opened(*names):
    return [SwitchToggle(switch=name, closed=False) for name in names]


def closed(*names):
    return [SwitchToggle(switch=name, closed=True) for name in names]


def capped(**plants):
    return [Curtail(plant=name, max_mw=value) for name, value in plants.items()]


def storing(**units):
    return [StorageSetpoint(storage=name, p_mw=value) for name, value in units.items()]


def to_busbar(busbar, substation, *elements):
    return [SetBusbar(element=name, substation=substation, busbar=busbar) for name in elements]


def lossless(lines, loads_mw, units_mw, outages=(), x_ohm=0.01):
    """Lines are (from, to, rating), and the rest go by bus. Load has no damping.

    Each unit spans 20 to 200 MW, ramps by 50 MW, and gives 80 MW for each hertz.
    """
    net, (first, *others) = pp.create_empty_network(sn_mva=100), units_mw
    starts, ends, ratings = np.array(lines).T
    count = len(pp.create_buses(net, max(ends) + 1, 110))
    pp.create_lines_from_parameters(net, starts, ends, 1, 0, x_ohm, 0, 1)
    pp.create_loads(net, list(loads_mw), list(loads_mw.values()))
    pp.create_ext_grid(net, first)
    for bus in others:
        pp.create_gen(net, bus, 0.0)
    ranges = {"min_mw": 20, "max_mw": 200, "ramp_mw": 50, "min_mvar": -500, "max_mvar": 500}
    grid = with_units(net, setpoint_mw=list(units_mw.values()), droop_mw_per_hz=80, stiff=False, **ranges)
    bands = {"min_vm_pu": 0.95, "max_vm_pu": 1.06, "emergency_min_vm_pu": 0.9, "emergency_max_vm_pu": 1.1}
    return Screener(
        replace(
            grid,
            buses=replace(grid.buses, **{name: np.full(count, value) for name, value in bands.items()}),
            branches=replace(
                grid.branches,
                rating_mva=1.0 * ratings,
                emergency_rating_mva=1.2 * ratings,
                by_current=np.zeros(len(ratings), bool),
            ),
            frequency=Frequency(50.0, 0.05, 1.0, 0.0),
            contingencies=np.array([grid.switches.index[name] for name in outages], np.int64),
        )
    )


def two_areas(circuits=1):
    """G0 sends its output over 50 MVA circuits to D1. G2 and D2 stand apart, behind L1-2.

    With two circuits, they are the N-1 set.
    """
    outages = ("L0-1", "L0-1#2") if circuits == 2 else ()
    return lossless([*[(0, 1, 50)] * circuits, (1, 2, 100)], {1: 100, 2: 100}, {0: 50, 1: 50, 2: 100}, outages)


def apart(screener, **setpoints_mw):
    """The two areas as islands."""
    return settled(screener, closed={"L1-2": False}, setpoints_mw=setpoints_mw)


def settled(screener, *events, **start):
    state = Start(**start).state(screener.grid)
    for event in events:
        event.apply(screener.grid, state)
    return settle(screener, state)[0]


def review(screener, now, plan):
    return Gateway(screener, CONTROLS).review(now, plan)


def rules(screener, now, plan):
    return [objection.rule for objection in review(screener, now, plan).verdict().objections]


def episode(screener, *events, mode="enforce", role="self_healing", steps=6, **start):

    scenario = Scenario.model_construct(id="test", role=role, steps=steps, start=Start(**start), events=events)
    return Episode(screener, scenario, mode)
