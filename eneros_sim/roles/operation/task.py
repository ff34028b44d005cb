"""What the operator is shown: each order's switchgear and alarms, and a study of the outage that is still to come."""

from operator import attrgetter
from typing import Literal

import numpy as np
from pydantic import BaseModel

from eneros_sim.analysis.findings import case_findings, n1_findings
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.analysis.sensitivity import levers, screened_sensitivities
from eneros_sim.physics.limits import SECURE_POINTS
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

    @property
    def meets_level(self) -> bool:
        return self.solved and self.severity_points <= SECURE_POINTS and self.n1_points <= self.most_n1_points

    @property
    def points_over(self) -> float:
        return self.severity_points + max(self.n1_points - self.most_n1_points, 0)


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
    units = [lever for lever in levers(screener, out) if lever.quantity == "setpoint_mw"]
    steps_mw = np.where(ordered.setpoint_mw + screener.unit_mw <= grid.generators.max_mw, 1, -1) * screener.unit_mw
    points, at = attrgetter("severity_points", "n1_points"), [lever.element for lever in units]
    slopes = screened_sensitivities(screener, out, units, points, screener.outages, steps_mw[at].tolist())
    severity_per_mw, n1_per_mw = (
        {grid.generators.names[unit]: slope for unit, slope in zip(at, row, strict=True) if not np.isnan(slope)}
        for row in slopes.T.tolist()
    )
    worst = case_findings(screener, out)[:1] or n1_findings(screener, out, 1)
    return OutageStudy(
        most_n1_points=level,
        severity_points=out.severity_points,
        n1_points=out.n1_points,
        worst="".join(map(str, worst)),
        severity_per_mw=severity_per_mw,
        n1_per_mw=n1_per_mw,
    )
