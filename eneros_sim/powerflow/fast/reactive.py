"""Which buses hold their voltage, and which are at a reactive limit. `powerflow.engine` states the rule."""

from typing import Any

from eneros_sim.compiled import kernel
from eneros_sim.powerflow.engine import LIMIT_MARGIN_PU
from eneros_sim.powerflow.fast.batch import Batch
from eneros_sim.powerflow.fast.elimination import share_largest
from eneros_sim.powerflow.fast.equations import squared_vm
from eneros_sim.powerflow.fast.lanes import Lanes, any_lane, flag, row, where
from eneros_sim.powerflow.fast.plan import SolverPlan


@kernel
def _due_changes(bus: Any, station: Any) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Whether the bus should go to its minimum, leave it, go to its maximum, or leave that."""
    holds = (station.running > 0.0) & ~(station.at_min | station.at_max)
    low, high, vm2 = station.setpoint_vm - LIMIT_MARGIN_PU, station.setpoint_vm + LIMIT_MARGIN_PU, squared_vm(bus)
    return (
        holds & (bus.lack_q < station.min_q - LIMIT_MARGIN_PU),
        station.at_min & (vm2 < low * low),
        holds & (bus.lack_q > station.max_q + LIMIT_MARGIN_PU),
        station.at_max & (vm2 > high * high),
    )


@kernel
def switch_limits(plan: SolverPlan, batch: Batch, ready: Lanes, one_side: bool, releases: bool) -> Lanes:
    """Play one round in the ready lanes, and return those that changed. Unless `one_side`, all changes come at once."""
    low_side, high_side, rising = flag(False), flag(False), flag(False)
    for index in plan.unit_buses:
        to_min, from_min, to_max, from_max = _due_changes(row(batch.buses, index), row(batch.stations, index))
        low_side |= ready & (to_min | from_min)
        high_side |= ready & (to_max | from_max)
        rising |= to_max
    if not any_lane(low_side | high_side):
        return low_side
    high_side &= ~(low_side & one_side)
    status = row(batch.status, 0)
    release_minima = high_side & rising & releases
    for index in plan.unit_buses:
        station, node = row(batch.stations, index), row(batch.nodes, index)
        to_min, from_min, to_max, from_max = _due_changes(row(batch.buses, index), station)
        status.released |= release_minima & station.at_min
        station.at_min = where(low_side, to_min | (station.at_min & ~from_min), station.at_min & ~release_minima)
        station.at_max = where(high_side, to_max | (station.at_max & ~from_max), station.at_max)
        node.free_size = where(station.running > 0.0, station.at_min | station.at_max, node.free_size)
    return low_side | high_side


@kernel
def lost_voltage_control(plan: SolverPlan, batch: Batch) -> Lanes:
    """Where some island has no bus left that holds its voltage."""
    for index in range(len(batch.nodes)):
        row(batch.shared, index).value = ~row(batch.nodes, index).free_size
    share_largest(plan, batch)
    lost = flag(False)
    for index in plan.unit_buses:
        lost |= row(batch.shared, index).value == 0.0
    return lost
