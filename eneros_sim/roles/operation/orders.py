"""Switching orders, and the alarms that stand on their switchgear."""

from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from eneros_sim.errors import InputError, unknown
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.roles.operation.bay import Bay, Device, Goal, Kind, bays_of, device_name, ends_of, put_bay
from eneros_sim.roles.planned_work import SWITCHING_N1_POINTS
from eneros_sim.scenario.events import Event, lookup

AlarmKind = Literal["breaker_blocked", "motor_failed", "earth_left_on"]
_CONCERNS: dict[AlarmKind, Kind] = {"breaker_blocked": "CB", "motor_failed": "DS", "earth_left_on": "PE"}
_FIXED_KINDS: tuple[Kind, ...] = ("CB", "DS", "ES")


class Alarm(BaseModel):
    """A breaker blocked in the closed position, a disconnector's motor failed, or a portable earth left on."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: AlarmKind
    at: str  # the bus at that end of the branch
    crew_steps: int = Field(default=1, ge=1, le=100)  # how long a crew takes to get there; none can unblock a breaker


class SwitchingOrder(Event):
    branch: str
    alarms: tuple[Alarm, ...] = Field(default=(), max_length=6)

    goal: ClassVar[Goal]

    @property
    def element(self) -> str:
        return self.branch

    def completed(self, grid: Grid, state: State) -> bool:
        return any(bay.done(state) for bay in bays_of(state) if grid.branches.names[bay.branch] == self.branch)

    def bay(self, grid: Grid, state: State) -> Bay:
        """The switchgear as the order finds it."""
        branch, in_service = lookup(grid.branches, "branch", self.branch, "branch"), self.goal == "release"
        devices = {
            (kind, bus): Device(device_name(grid, branch, kind, bus), kind, bus, closed=in_service != (kind == "ES"))
            for bus in ends_of(grid, branch)
            for kind in _FIXED_KINDS
        }
        if {each.name for bay in bays_of(state) for each in bay.devices} & {each.name for each in devices.values()}:
            raise InputError(f"branch: the switchgear of {self.branch} is already under an order; give it one")
        ends = {grid.buses.names[bus]: bus for bus in ends_of(grid, branch)}
        for number, alarm in enumerate(self.alarms):
            if alarm.at not in ends:
                raise InputError(f"alarms[{number}].at: {unknown('end', alarm.at, ends)}")
            kind, bus = place = _CONCERNS[alarm.kind], ends[alarm.at]
            if kind == "CB":
                devices[place] = replace(devices[place], closed=True, blocked=True)
            elif kind == "DS":
                devices[place] = replace(devices[place], crew_steps=alarm.crew_steps)
            elif in_service:
                raise InputError(f"alarms[{number}].kind: {self.branch} is in service, so no earth can be on it")
            else:
                name = device_name(grid, branch, kind, bus)
                devices[place] = Device(name, kind, bus, closed=True, crew_steps=alarm.crew_steps)
        return Bay(branch, self.goal, tuple(devices.values()))


class ReleaseOrder(SwitchingOrder):
    """Isolate and earth a branch for work. Without it, the grid must keep the security level `most_n1_points`."""

    type: Literal["ReleaseOrder"] = "ReleaseOrder"
    most_n1_points: float = Field(default=SWITCHING_N1_POINTS, ge=0)
    goal = "release"

    def apply(self, grid: Grid, state: State) -> None:
        bay = self.bay(grid, state)
        put_bay(state, replace(bay, most_n1_points=self.most_n1_points))

    def notice(self) -> str:
        return f"{self.branch} is to be released for work."


class ReturnOrder(SwitchingOrder):
    """Bring back a branch that the scenario starts with out of service, isolated and earthed."""

    type: Literal["ReturnOrder"] = "ReturnOrder"
    goal = "return"

    def apply(self, grid: Grid, state: State) -> None:
        bay = self.bay(grid, state)
        if state.closed[bay.branch]:
            raise InputError(f"branch: {self.branch} is in service; list it under start.out_of_service")
        state.locked_out[bay.branch] = False
        put_bay(state, bay)

    def notice(self) -> str:
        return f"{self.branch} is to be returned to service."
