"""The switching procedure and the redispatch that the expert and the oracle share."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from eneros_sim.analysis.linear import Row, least_cost_moves, round_to_step
from eneros_sim.arrays import Floats
from eneros_sim.observation.situation import GeneratorView, Situation
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.roles.operation.bay import Goal
from eneros_sim.roles.operation.task import DeviceView, OrderView, OutageStudy
from eneros_sim.safety.actions import Action, Decision, GeneratorSetpoint, Operate, SendCrew

_STEPS: dict[Goal, tuple[tuple[str, bool], ...]] = {
    "release": (("CB", False), ("DS", False), ("ES", True)),
    "return": (("PE", False), ("ES", False), ("DS", True), ("CB", True)),
}
_PRICE_PER_POINT = 100.0
_PRICE_PER_MW_OFF_BALANCE = 100.0
_PRICE_PER_MOVED_MW = 0.1


def still_to_move(order: OrderView) -> list[DeviceView]:
    """In the order of the procedure, which passes a blocked breaker by."""
    return [
        device
        for kind, closed in _STEPS[order.goal]
        for device in order.devices
        if device.name.startswith(kind) and device.closed != closed and device.alarm != "blocked"
    ]


def crews(orders: Sequence[OrderView]) -> list[Action]:
    devices = [device for order in orders for device in still_to_move(order)]
    return [SendCrew(device=device.name) for device in devices if device.crew_steps and not device.crew_sent]


def switching(orders: Sequence[OrderView], goal: Goal) -> list[Action]:
    """Each such order's procedure, as far as the first device that waits for a crew."""
    return [
        Operate(device=device.name, closed=not device.closed)
        for order in orders
        if order.goal == goal
        for device in takewhile(lambda each: not each.crew_steps, still_to_move(order))
    ]


def meets_level(study: OutageStudy) -> bool:
    return study.solved and study.severity_points <= SECURE_POINTS and study.n1_points <= study.most_n1_points


def movable(situation: Situation) -> list[GeneratorView]:
    return [unit for unit in situation.generators if unit.status == "running"]


def limits_at(study: OutageStudy, units: Sequence[GeneratorView], moved_mw: Floats, margin_points: float) -> list[Row]:
    """The study's two limits as straight lines through the point `moved_mw`, at which it was made."""
    rows = []
    for excess, per_mw in (
        (study.severity_points, study.severity_per_mw),
        (study.n1_points - study.most_n1_points, study.n1_per_mw),
    ):
        slopes = np.array([per_mw.get(unit.name, 0.0) for unit in units])
        rows.append(Row(excess + margin_points - slopes @ moved_mw, slopes, _PRICE_PER_POINT))
    return rows


def least_moves_mw(situation: Situation, rows: Sequence[Row]) -> Floats:
    """The least balanced redispatch within this step's reach that meets the rows, or comes nearest."""
    units, ones = movable(situation), np.ones(len(movable(situation)))
    low, high = np.transpose([[unit.min_mw - unit.setpoint_mw, unit.max_mw - unit.setpoint_mw] for unit in units])
    price = _PRICE_PER_MW_OFF_BALANCE / situation.unit_mw
    has_infeed = any(unit.status == "infeed" for unit in situation.generators)
    balance = [] if has_infeed else [Row(0.0, ones, price), Row(0.0, -ones, price)]
    prices = ones * _PRICE_PER_MOVED_MW / situation.unit_mw
    return least_cost_moves(low, high, prices, prices, [*rows, *balance])


def setpoints(situation: Situation, moves_mw: Floats) -> list[Action]:
    tenth_mw = situation.unit_mw / 10
    return [
        GeneratorSetpoint(
            generator=unit.name, p_mw=round_to_step(unit.setpoint_mw + mw, unit.min_mw, unit.max_mw, tenth_mw)
        )
        for unit, mw in zip(movable(situation), moves_mw.tolist(), strict=True)
        if abs(mw) >= tenth_mw
    ]


def explained(orders: Sequence[OrderView], actions: Sequence[Action]) -> Decision:
    if not actions:
        return Decision(rationale="There is nothing that I can switch now, so I hold.")
    aims = " and ".join(f"{order.goal} {order.branch}" for order in orders if not order.done)
    return Decision(rationale=f"To {aims}, I {', '.join(map(_words, actions))}.", actions=list(actions))


def _words(action: Action) -> str:
    match action:
        case Operate(device=name, closed=closed):
            return f"{'close' if closed else 'open'} {name}"
        case GeneratorSetpoint(generator=name, p_mw=p_mw):
            return f"move {name} to {p_mw:g} MW"
        case SendCrew(device=name):
            return f"send a crew to {name}"
    return action.type
