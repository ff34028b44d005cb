"""The terms of the cost of one step of real-time control. docs/method.md states them."""

from eneros_sim.arrays import Floats, Ints
from eneros_sim.compiled import entry_point, portable
from eneros_sim.core.points import Points
from eneros_sim.physics.network import Network
from eneros_sim.physics.records import Records
from eneros_sim.physics.state import State, States

PER_UNSERVED_MW = 1.0
PER_SEVERITY_POINT = 4.0
PER_N1_POINT = 0.1
PER_MOVED_MW = 0.1
PER_MOVED_PU = 10.0  # 0.1 for each 0.01 pu
PER_OPERATION = 2.0

RUNNING_TERMS = ("unserved", "severity", "n1")
ACTION_TERMS = ("moves", "switching")


@portable
def running_costs(network: Network, screen: Points) -> tuple[float, float, float]:
    """What a state costs in every step for which it lasts."""
    return (
        PER_UNSERVED_MW * screen.unserved_mw / network.unit_mw,
        PER_SEVERITY_POINT * screen.severity_points,
        PER_N1_POINT * screen.n1_points,
    )


@entry_point
def action_costs(network: Network, old: State, new: State, operations: int) -> tuple[float, float]:
    """What a plan costs once."""
    moved_mw = moved_pu = 0.0
    for unit in range(len(old.setpoint_mw)):
        moved_mw += abs(new.setpoint_mw[unit] - old.setpoint_mw[unit])
        moved_pu += abs(new.setpoint_vm_pu[unit] - old.setpoint_vm_pu[unit])
    return PER_MOVED_MW * (moved_mw / network.unit_mw) + PER_MOVED_PU * moved_pu, PER_OPERATION * operations


@entry_point
def count_costs(
    network: Network, old: States, planned: States, operations: Ints, after: Records[Points], out: Floats
) -> None:
    """Write the running terms and then the action terms, by [term, environment]."""
    for env in range(len(old)):
        terms = running_costs(network, after[env]) + action_costs(network, old[env], planned[env], operations[env])
        for term in range(len(terms)):
            out[term, env] = terms[term]
