"""The terms of the cost of one step of real-time control. docs/method.md states them."""

from functools import cache

from eneros_sim.arrays import Floats, Ints
from eneros_sim.compiled import entry_point, portable
from eneros_sim.core.points import Points
from eneros_sim.core.storage import stored_after_step_mwh
from eneros_sim.physics.network import Network
from eneros_sim.physics.records import Records, Sizes
from eneros_sim.physics.state import State, States
from eneros_sim.powerflow.engine import DEAD

PER_UNSERVED_MW = 1.0
PER_SEVERITY_POINT = 4.0
PER_N1_POINT = 0.1
PER_MOVED_MW = 0.1
PER_MOVED_PU = 10.0  # 0.1 for each 0.01 pu
PER_OPERATION = 2.0
PER_CURTAILED_MW = 0.1
PER_MISSING_MWH = 1.0

RUNNING_TERMS = ("unserved", "severity", "n1")
ACTION_TERMS = ("moves", "switching")
ENERGY_TERMS = ("curtailment", "storage")
TERMS = RUNNING_TERMS + ACTION_TERMS + ENERGY_TERMS


@cache
def terms_of(sizes: Sizes) -> dict[str, int]:
    """The terms that a grid has, each with its row in `count_costs`."""
    lacks = {"curtailment": not sizes.plant, "storage": not sizes.storage}
    return {term: row for row, term in enumerate(TERMS) if not lacks.get(term)}


@portable
def running_costs(network: Network, screen: Points) -> tuple[float, float, float]:
    """What a state costs in every step for which it lasts."""
    return (
        PER_UNSERVED_MW * screen.unserved_mw / network.unit_mw,
        PER_SEVERITY_POINT * screen.severity_points,
        PER_N1_POINT * screen.n1_points,
    )


@entry_point
def energy_costs(network: Network, state: State, screen: Points) -> tuple[float, float]:
    """Wind and sun that go unused in this step, and stored energy that goes missing.

    Energy that is put back is refunded, so an episode's steps add up to what is missing at its end.
    """
    unused_mw = missing_mwh = 0.0
    for plant, available_mw in enumerate(state.available_mw):
        is_live = screen.island[state.plant_bus[plant]] != DEAD
        unused_mw += available_mw - min(available_mw, state.cap_mw[plant]) * is_live
    for storage, first_mwh in enumerate(state.first_stored_mwh):
        after_mwh = stored_after_step_mwh(network, state, screen, storage)
        missing_mwh += min(state.stored_mwh[storage], first_mwh) - min(after_mwh, first_mwh)
    unit_mw = network.redispatch_unit_mw
    return PER_CURTAILED_MW * unused_mw / unit_mw, PER_MISSING_MWH * missing_mwh / unit_mw


@entry_point
def action_costs(network: Network, old: State, new: State, operations: int) -> tuple[float, float]:
    """What a plan costs once."""
    moved_mw = moved_pu = 0.0
    for unit in range(len(old.setpoint_mw)):
        moved_mw += abs(new.setpoint_mw[unit] - old.setpoint_mw[unit])
        moved_pu += abs(new.setpoint_vm_pu[unit] - old.setpoint_vm_pu[unit])
    for storage in range(len(old.storage_mw)):
        moved_mw += abs(new.storage_mw[storage] - old.storage_mw[storage])
    for plant, available_mw in enumerate(old.available_mw):
        moved_mw += abs(min(new.cap_mw[plant], available_mw) - min(old.cap_mw[plant], available_mw))
    return PER_MOVED_MW * (moved_mw / network.redispatch_unit_mw) + PER_MOVED_PU * moved_pu, PER_OPERATION * operations


@entry_point
def count_costs(
    network: Network, old: States, planned: States, operations: Ints, after: Records[Points], out: Floats
) -> None:
    """Write the running, action and energy terms, by [term, environment]."""
    for env in range(len(old)):
        terms = running_costs(network, after[env]) + action_costs(network, old[env], planned[env], operations[env])
        for row, term in enumerate(terms + energy_costs(network, planned[env], after[env])):
            out[row, env] = term
