"""The `commitment` mix: dispatch problems that set-points alone cannot cure."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress

import numpy as np

from eneros_sim.analysis.findings import case_findings
from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, losses_mw
from eneros_sim.analysis.sensitivity import shortfalls_mw
from eneros_sim.core.clock import follow_load
from eneros_sim.episode.episode import Episode, Step
from eneros_sim.episode.family import Draw, Family, NoDraw, Setting
from eneros_sim.physics.state import State
from eneros_sim.roles.control import draws
from eneros_sim.roles.control.families.needs import needs, rule_for
from eneros_sim.safety.actions import StepPosition, UnitCommit
from eneros_sim.safety.controls import Controls, ShuntBank, TapChanger
from eneros_sim.safety.soft import Emissions, Losses, Reserve, SoftConstraints, VoltageBand, Wear
from eneros_sim.scenario.events import Event, LoadChange

_MOST_DEVICES = 3
_LIGHT_LOAD = (1.5, 1.9)  # times the units' minimum output
OVER_FREQUENCY_HZ = (0.4, 0.9)
_CLEAR_POINTS = 1.0
_CLEAR_PU = 0.01


def _controls(draw: Draw, tap_positions: Sequence[int], bank_positions: Sequence[int]) -> Controls:
    """The first transformers get tap changers. Each fixed capacitor becomes two steps of a bank of three."""
    grid = draw.screener.grid
    transformers = [name for name, row in zip(grid.branches.names, grid.branch_rows, strict=True) if row[0] == "trafo"]
    mvar, tap = grid.buses.shunt_pu.imag * grid.base_mva, draw.choose(tap_positions)
    return Controls(
        startup_steps={name: draw.choose((2, 3)) for name in compress(grid.generators.names, ~grid.generators.stiff)},
        taps={name: TapChanger(position=tap) for name in transformers[:_MOST_DEVICES]},
        shunts={
            f"C{grid.buses.names[bus][1:]}": ShuntBank(
                step_mvar=round(mvar[bus] / 2, 6), steps=3, position=draw.choose(bank_positions)
            )
            for bus in np.flatnonzero(mvar > 0)[:_MOST_DEVICES]
        },
    )


def _preferences(draw: Draw, state: State) -> SoftConstraints:
    """The cheapest unit is taken to burn coal, and the others gas."""
    units, load_mw = draw.screener.grid.generators, float(state.demand_mw.sum())
    rates = dict.fromkeys(units.names, 0.4) | {units.names[int(units.cost_per_mwh.argmin())]: 0.9}
    unit_mw = draw.screener.unit_mw
    return SoftConstraints(
        reserve=Reserve(least_mw=round(0.5 * load_mw, 1), price=0.02 / unit_mw),
        voltage_band=VoltageBand(min_vm_pu=0.98, max_vm_pu=1.05, price=0.05),
        losses=Losses(most_mw=round(0.025 * load_mw, 1), price=0.1 / unit_mw),
        emissions=Emissions(t_per_mwh=rates, most_t_per_h=round(0.7 * load_mw, 1), price=0.02 / unit_mw),
        wear=Wear(most_operations=3, price=1.0),
    )


def balanced_start(draw: Draw, state: State, controls: Controls) -> Screen:
    """Balanced, and within every normal limit."""
    screener, grid = draw.screener, draw.screener.grid
    controls.install(grid, state)
    for _ in range(2):
        present = screener.screen(state.copy(), outages=PRESENT_ONLY)
        if not present.solved:
            raise NoDraw("its start has no power flow solution")
        follow_load(screener.network, state, sum(shortfalls_mw(screener, present).values()))
    state.setpoint_mw = np.clip(state.setpoint_mw.round(3), grid.generators.min_mw, grid.generators.max_mw)
    start = screener.screen(state)
    if start.severity_points:
        raise NoDraw("its start is past a normal limit", *case_findings(screener, start, most=1))
    return start


def _setting(draw: Draw, state: State, controls: Controls) -> Setting:
    return Setting(balanced_start(draw, state, controls), controls, _preferences(draw, state))


def _with_a_standby_unit(draw: Draw) -> Setting:
    grid, state = draw.screener.grid, draw.start.state.copy()
    unit = draw.choose(np.flatnonzero(state.unit_closed & ~grid.generators.stiff).tolist())
    lost_mw = float(state.setpoint_mw[unit])
    state.open(grid, grid.generator_switches.start + unit)
    follow_load(draw.screener.network, state, lost_mw)
    return _setting(draw, state, _controls(draw, (0,), (2,)))


def _at_light_load(draw: Draw) -> Setting:
    """Net load far below any hour of the series, as on a sunny holiday with much rooftop solar."""
    grid, state = draw.screener.grid, draw.start.state.copy()
    if grid.generators.stiff.any():
        raise NoDraw("a stiff infeed holds the frequency")
    if (least_mw := grid.generators.min_mw[grid.generators.closed].sum()) <= 0:
        raise NoDraw("the units have no minimum output")
    share = draw.rng.uniform(*_LIGHT_LOAD)
    state.set_demand((state.demand_mw * share * least_mw / state.demand_mw.sum()).round(3))
    state.setpoint_mw = np.minimum(share * grid.generators.min_mw, grid.generators.max_mw)
    return _setting(draw, state, _controls(draw, (0, 1, 2), (0, 1)))


def _with_low_taps(draw: Draw) -> Setting:
    return _setting(draw, draw.start.state.copy(), _controls(draw, range(2, 9), (0, 1)))


def _fall_below_the_minimum(draw: Draw) -> list[Event]:
    """Just past what the units can follow, so that load damping alone holds frequency."""
    grid, load_mw = draw.screener.grid, float(draw.start.state.demand_mw.sum())
    least_mw = float(grid.generators.min_mw[grid.generators.closed].sum())
    lost_mw = losses_mw(grid, draw.start) * (least_mw / load_mw) ** 2
    low_mw, high_mw = (
        load_mw - (least_mw - lost_mw) / (1 + grid.frequency.load_damping_per_hz * hz) for hz in OVER_FREQUENCY_HZ
    )
    return [LoadChange(delta_mw=-draw.mw(low_mw, high_mw))]


def is_clear(opening: Episode, nothing: list[Step]) -> bool:
    return opening.now.severity_points >= _CLEAR_POINTS and not opening.opening.trips[1:]


def _has_low_voltage(opening: Episode, nothing: list[Step]) -> bool:
    now = opening.now
    low_pu = opening.screener.grid.buses.min_vm_pu - np.abs(now.flows().voltage_pu)
    return is_clear(opening, nothing) and low_pu[now.live].max() > _CLEAR_PU


def _family(
    name: str,
    weight: int,
    prepare: Callable[[Draw], Setting],
    draw: Callable[[Draw], Sequence[Event]],
    event: str,
    cure: type,
    keywords: tuple[str, ...],
    meaning: str,
) -> Family:
    rule = rule_for(name, "dispatch", event, cure, keywords, meaning)
    promising = _has_low_voltage if cure is StepPosition else is_clear
    return Family(
        name,
        draw,
        {"commitment": weight},
        steps=3 if prepare is _at_light_load else 6,
        prepare=prepare,
        expectations=(rule,),
        promising=promising,
        accepts=partial(needs, cure),
    )


_START = UnitCommit, ("start", "standby", "commit", "connect"), "The running units cannot cope, so I start another."
_STOP = UnitCommit, ("stop", "minimum", "shut", "decommit"), "Load is below the units' minimum, so I stop one."
_STEP = StepPosition, ("voltage", "tap", "shunt", "capacitor"), "Voltage is low, so I move taps and shunts to raise it."

DISPATCH = (
    _family("standby-line", 5, _with_a_standby_unit, draws.overloading_line_trip, "LineTrip", *_START),
    _family("standby-unit", 4, _with_a_standby_unit, draws.generator_outage, "GenOutage", *_START),
    _family("light-load", 7, _at_light_load, _fall_below_the_minimum, "LoadChange", *_STOP),
    _family("low-voltage-line", 4, _with_low_taps, draws.any_line_trip, "LineTrip", *_STEP),
    _family("low-voltage-unit", 4, _with_low_taps, draws.generator_outage, "GenOutage", *_STEP),
)
