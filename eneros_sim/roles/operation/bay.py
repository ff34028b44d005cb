"""The switchgear of a branch under a switching order, as a part of the state.

At each end: bus - disconnector (DS) - breaker (CB) - branch, with an earthing switch (ES) on the branch's side.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import Part, State

Kind = Literal["CB", "DS", "ES", "PE"]  # the last is a portable earth
Goal = Literal["release", "return"]
EARTHS = ("ES", "PE")
MOST_CHARGING_UNITS = 0.5  # the MVA that a disconnector can make or break: about 2 A at 132 kV


@dataclass(frozen=True)
class Device:
    name: str
    kind: Kind
    bus: int
    closed: bool
    blocked: bool = False  # it cannot move at all
    crew_steps: int | None = None  # set where only a crew can move it: how far away that crew is
    crew_sent: bool = False

    @property
    def awaits_crew(self) -> bool:
        return bool(self.crew_steps)


@dataclass(frozen=True)
class Bay:
    branch: int
    goal: Goal
    devices: tuple[Device, ...]
    most_n1_points: float | None = None  # a release's security level

    def of(self, *kinds: Kind) -> list[Device]:
        return [device for device in self.devices if device.kind in kinds]

    def at(self, bus: int, kind: Kind) -> Device:
        return next(device for device in self.of(kind) if device.bus == bus)

    @property
    def connected_buses(self) -> list[int]:
        return [each.bus for each in self.of("CB") if each.closed and self.at(each.bus, "DS").closed]

    @property
    def conducts(self) -> bool:
        return len(self.connected_buses) == 2

    @property
    def earths_on(self) -> list[Device]:
        return [device for device in self.of("ES", "PE") if device.closed]

    def changed(self, device: Device) -> Self:
        return replace(self, devices=tuple(device if each.name == device.name else each for each in self.devices))

    def tripped(self) -> Self:
        """With every breaker open that can open."""
        devices = (replace(each, closed=each.blocked) if each.kind == "CB" else each for each in self.devices)
        return replace(self, devices=tuple(devices))

    def done(self, state: State) -> bool:
        """Released is isolated and earthed at both ends. A branch that has been damaged meets neither order."""
        if state.faulted_branch[self.branch]:
            return False
        if self.goal == "return":
            return bool(state.closed[self.branch])
        return not any(each.closed for each in self.of("DS")) and all(each.closed for each in self.of("ES"))


@dataclass(frozen=True)
class Switchyard(Part):
    bays: tuple[Bay, ...] = ()

    def a_step_later(self) -> Self:
        return replace(self, bays=tuple(replace(bay, devices=tuple(map(_nearer, bay.devices))) for bay in self.bays))


def _nearer(device: Device) -> Device:
    return replace(device, crew_steps=device.crew_steps - 1) if device.crew_sent and device.crew_steps else device


def bays_of(state: State) -> list[Bay]:
    """Protection knows a branch as one switch, so here its breakers follow where that has tripped."""
    bays = (state.part(Switchyard) or Switchyard()).bays
    return [bay.tripped() if bay.conducts and not state.closed[bay.branch] else bay for bay in bays]


def put_bay(state: State, bay: Bay) -> None:
    state.put(Switchyard(tuple({each.branch: each for each in (*bays_of(state), bay)}.values())))


def ends_of(grid: Grid, branch: int) -> tuple[int, int]:
    return int(grid.branches.from_bus[branch]), int(grid.branches.to_bus[branch])


def device_name(grid: Grid, branch: int, kind: Kind, bus: int) -> str:
    """CB2-4 is the breaker at B2 towards B4, and CB4-2 the one at the other end."""
    name = grid.branches.names[branch]
    ends, mark, circuit = name[1:].partition("#")
    numbers = ends.split("-")
    return kind + "-".join(numbers if bus == grid.branches.from_bus[branch] else numbers[::-1]) + mark + circuit


def charging_mva(grid: Grid, branch: int) -> float:
    """What the branch draws at 1 pu with its far end open."""
    each = grid.branches
    y_pu = each.y_ff_pu[branch] - each.y_ft_pu[branch] * each.y_tf_pu[branch] / each.y_tt_pu[branch]
    return float(abs(y_pu) * grid.base_mva)
