"""An operator's rules: send the crews, return what is due, redispatch by the study's effects, and then release."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from eneros_sim.analysis.linear import Row, least_cost_moves
from eneros_sim.arrays import Floats
from eneros_sim.observation.situation import GeneratorView, Situation
from eneros_sim.roles.control.expert.redispatch import setpoint
from eneros_sim.roles.operation.bay import Goal
from eneros_sim.roles.operation.task import DeviceView, OperationView, OrderView, OutageStudy
from eneros_sim.safety.actions import Action, Decision, GeneratorSetpoint, Operate, SendCrew

_MARGIN_POINTS = 0.3
_STEPS: dict[Goal, tuple[tuple[str, bool], ...]] = {
    "release": (("CB", False), ("DS", False), ("ES", True)),
    "return": (("PE", False), ("ES", False), ("DS", True), ("CB", True)),
}
_PRICE_PER_POINT = 100.0
_PRICE_PER_MW_OFF_BALANCE = 100.0
_PRICE_PER_MOVED_MW = 0.1


def expert(situation: Situation) -> Decision:
    """Each rejection drops the last part of the plan."""
    view = OperationView.model_validate(situation.task)
    first = crews_and_returns(view.orders)
    redispatch: list[Action] = []
    if view.study and not view.study.meets_level and (units := movable(situation)):
        rows = limits_at(view.study, units, np.zeros(len(units)), _MARGIN_POINTS)
        redispatch = setpoints(situation, least_moves_mw(situation, rows))
    plans = [[*first, *redispatch, *switching(view.orders, "release")], [*first, *redispatch], first, []]
    return explained(view.orders, plans[min(situation.rejections, len(plans) - 1)])


def still_to_move(order: OrderView) -> list[DeviceView]:
    """In the order of the procedure, which passes a blocked breaker by."""
    return [
        device
        for kind, closed in _STEPS[order.goal]
        for device in order.devices
        if device.name.startswith(kind) and device.closed != closed and device.alarm != "blocked"
    ]


def crews_and_returns(orders: Sequence[OrderView]) -> list[Action]:
    """What goes before any redispatch or release."""
    devices = [device for order in orders for device in still_to_move(order)]
    crews = [SendCrew(device=device.name) for device in devices if device.crew_steps and not device.crew_sent]
    return [*crews, *switching(orders, "return")]


def switching(orders: Sequence[OrderView], goal: Goal) -> list[Action]:
    """Each such order's procedure, as far as the first device that waits for a crew."""
    return [
        Operate(device=device.name, closed=not device.closed)
        for order in orders
        if order.goal == goal
        for device in takewhile(lambda each: not each.crew_steps, still_to_move(order))
    ]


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
    moves = zip(movable(situation), moves_mw.tolist(), strict=True)
    return [setpoint(situation, unit, unit.setpoint_mw + mw) for unit, mw in moves if abs(mw) >= situation.unit_mw / 10]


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
