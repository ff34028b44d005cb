"""What the operator is shown: each order's switchgear and alarms, and a study of the outage that is still to come."""

from typing import Literal

from pydantic import BaseModel

from eneros_sim.analysis.findings import case_findings, n1_findings
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.analysis.sensitivity import levers
from eneros_sim.physics.state import State
from eneros_sim.roles.operation.bay import Device, Goal, bays_of
from eneros_sim.roles.operation.sequence import security_level


class DeviceView(BaseModel):
    name: str
    closed: bool
    alarm: Literal["blocked", "by_hand"] | None = None
    crew_steps: int = 0  # until a crew is there, counted from when it is sent
    crew_sent: bool = False


class OrderView(BaseModel):
    branch: str
    goal: Goal
    done: bool
    devices: list[DeviceView]


class OutageStudy(BaseModel):
    """The grid with every order carried out. Effects are in points for 1 MW more from a unit."""

    most_n1_points: float
    solved: bool = True
    severity_points: float = 0.0
    n1_points: float = 0.0
    worst: str = ""
    severity_per_mw: dict[str, float] = {}
    n1_per_mw: dict[str, float] = {}


class OperationView(BaseModel):
    orders: list[OrderView]
    study: OutageStudy | None = None  # while a branch that is to be released is still in service


def operation_view(screener: Screener, now: Screen) -> OperationView:
    state, bays = now.state, bays_of(now.state)
    orders = [
        OrderView(
            branch=screener.grid.branches.names[bay.branch],
            goal=bay.goal,
            done=bay.done(state),
            devices=[_view(device) for device in bay.devices],
        )
        for bay in bays
    ]
    to_come = any(bay.goal == "release" and state.closed[bay.branch] for bay in bays)
    return OperationView(orders=orders, study=study(screener, now, state) if to_come else None)


def _view(device: Device) -> DeviceView:
    return DeviceView(
        name=device.name,
        closed=device.closed,
        alarm="blocked" if device.blocked else None if device.crew_steps is None else "by_hand",
        crew_steps=device.crew_steps or 0,
        crew_sent=device.crew_sent,
    )


def study(screener: Screener, now: Screen, state: State) -> OutageStudy:
    """Of `state`, which may have other set-points than `now`."""
    grid, ordered, level = screener.grid, state.copy(), security_level(state)
    assert level is not None, "only a release is studied"
    for bay in bays_of(state):
        ordered.closed[bay.branch] = bay.goal == "return"
    out = screener.screen(ordered, near=now)
    if not out.solved:
        return OutageStudy(most_n1_points=level, solved=False)
    units = [lever.element for lever in levers(screener, out) if lever.quantity == "setpoint_mw"]
    nudged, nudges_mw = [ordered.copy() for _ in units], []
    for each, unit in zip(nudged, units, strict=True):
        has_room = each.setpoint_mw[unit] + screener.unit_mw <= grid.generators.max_mw[unit]
        nudges_mw.append(screener.unit_mw * (1 if has_room else -1))
        each.setpoint_mw[unit] += nudges_mw[-1]
    screens = screener.screen_all(nudged, near=out) if units else []
    effects = [
        (grid.generators.names[unit], each, mw)
        for unit, each, mw in zip(units, screens, nudges_mw, strict=True)
        if each.solved
    ]
    worst = case_findings(screener, out)[:1] or n1_findings(screener, out, 1)
    return OutageStudy(
        most_n1_points=level,
        severity_points=out.severity_points,
        n1_points=out.n1_points,
        worst="".join(map(str, worst)),
        severity_per_mw={name: (each.severity_points - out.severity_points) / mw for name, each, mw in effects},
        n1_per_mw={name: (each.n1_points - out.n1_points) / mw for name, each, mw in effects},
    )
