"""What a storage unit's energy allows, and what a step does to it."""

from eneros_sim.compiled import kernel
from eneros_sim.core.points import Points
from eneros_sim.grid.model import STEP_HOURS
from eneros_sim.physics.network import Network
from eneros_sim.physics.state import State
from eneros_sim.powerflow.engine import DEAD


@kernel
def sustainable_mw(network: Network, state: State, storage: int) -> tuple[float, float]:
    """The most that it can take in (negative) and give out for a whole step."""
    efficiency, stored_mwh = network.efficiency[storage], state.stored_mwh[storage]
    room_mw = max(network.max_mwh[storage] - stored_mwh, 0.0) / efficiency / STEP_HOURS
    left_mw = max(stored_mwh - network.min_mwh[storage], 0.0) * efficiency / STEP_HOURS
    return 0.0 - min(network.max_charge_mw[storage], room_mw), min(network.max_discharge_mw[storage], left_mw)


@kernel
def stored_after_step_mwh(network: Network, state: State, screen: Points, storage: int) -> float:
    """E - P h / efficiency while it discharges, and E - P h efficiency while it charges. On a dead bus it rests."""
    p_mw, efficiency = state.storage_mw[storage], network.efficiency[storage]
    if screen.island[state.storage_bus[storage]] == DEAD:
        p_mw = 0.0
    stored_mwh = state.stored_mwh[storage] - STEP_HOURS * (p_mw / efficiency if p_mw > 0 else p_mw * efficiency)
    return float(min(max(stored_mwh, network.min_mwh[storage]), network.max_mwh[storage]))  # only rounding is cut


@kernel
def run_storage(network: Network, state: State, screen: Points) -> None:
    """Let a step pass. A set-point that could not be held for another falls to what can."""
    for storage in range(len(state.storage_mw)):
        state.stored_mwh[storage] = stored_after_step_mwh(network, state, screen, storage)
        low_mw, high_mw = sustainable_mw(network, state, storage)
        state.storage_mw[storage] = min(max(state.storage_mw[storage], low_mw), high_mw)
