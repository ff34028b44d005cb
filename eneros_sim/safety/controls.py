"""The controls that a scenario may add to dispatch: starting and stopping units, tap changers and switched shunts."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from eneros_sim.core.commands import ROUNDING
from eneros_sim.errors import InputError, unknown
from eneros_sim.grid.model import Grid, Table
from eneros_sim.physics.state import Part, State
from eneros_sim.safety.actions import Action, StepPosition, SwitchToggle, UnitCommit
from eneros_sim.safety.devices import Draft, carry_out, note_value, position, reachable_mw, refused, within

POSITIONS_A_STEP = 2


@dataclass(frozen=True)
class Standby:
    """A unit that the dispatcher may start and stop."""

    unit: int
    startup_steps: int
    ready_in: int | None = None  # steps, once it has been started and until it is connected


@dataclass(frozen=True)
class Stepper:
    name: str
    kind: Literal["tap", "shunt"]
    element: int  # a branch, or a bus
    step: float  # a share of the turns, or Mvar
    lowest: int
    highest: int
    position: int

    @property
    def reach(self) -> tuple[int, int]:
        return max(self.position - POSITIONS_A_STEP, self.lowest), min(self.position + POSITIONS_A_STEP, self.highest)


@dataclass(frozen=True)
class AddedControls(Part):
    units: tuple[Standby, ...] = ()
    steppers: tuple[Stepper, ...] = ()

    def a_step_later(self) -> Self:
        units = (replace(each, ready_in=each.ready_in - 1) if each.ready_in else each for each in self.units)
        return replace(self, units=tuple(units))


def added_controls(state: State) -> AddedControls:
    return state.part(AddedControls) or AddedControls()


def _put(grid: Grid, state: State, added: AddedControls) -> None:
    state.put(added)
    for each in added.steppers:
        if each.kind == "tap":
            state.tap_ratio[each.element] = 1 + each.step * each.position
        else:  # a bank takes the place of its bus's fixed shunt
            state.shunt_mvar[each.element] = (
                each.step * each.position - grid.buses.shunt_pu[each.element].imag * grid.base_mva
            )


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TapChanger(_Data):
    """On the high-voltage winding. Position 0 is the grid's own ratio, and a higher one lowers the other side."""

    step_percent: float = Field(default=1.25, gt=0, le=2.5)
    steps: int = Field(default=8, ge=1, le=16)  # each way
    position: int = 0


class ShuntBank(_Data):
    """It takes the place of its bus's fixed shunt. A negative step is a reactor."""

    step_mvar: float = Field(ge=-1000, le=1000)
    steps: int = Field(ge=1, le=32)
    position: int = 0


class Controls(_Data):
    """What a scenario offers the dispatcher besides set-points."""

    startup_steps: dict[str, Annotated[int, Field(ge=1, le=2016)]] = {}  # the units that may be started and stopped
    taps: dict[str, TapChanger] = {}
    shunts: dict[str, ShuntBank] = {}  # C9 is the bank at B9

    @property
    def actions(self) -> tuple[type[Action], ...]:
        return (UnitCommit,) * bool(self.startup_steps) + (StepPosition,) * bool(self.taps or self.shunts)

    def install(self, grid: Grid, state: State) -> None:
        """Raises `InputError`, led by the field, for a name or position that does not fit."""
        governed = {name: at for name, at in grid.generators.index.items() if not grid.generators.stiff[at]}
        transformers = {name: at for name, at in grid.branches.index.items() if grid.branch_rows[at][0] == "trafo"}
        banks = {f"C{name[1:]}": at for name, at in grid.buses.index.items()}
        units = [
            Standby(_among(governed, "generator", name, "startup_steps"), steps)
            for name, steps in self.startup_steps.items()
        ]
        steppers = []
        for name, tap in self.taps.items():
            branch = _among(transformers, "transformer", name, "taps")
            steppers.append(Stepper(name, "tap", branch, tap.step_percent / 100, -tap.steps, tap.steps, tap.position))
        for name, bank in self.shunts.items():
            bus = _among(banks, "shunt", name, "shunts")
            steppers.append(Stepper(name, "shunt", bus, bank.step_mvar, 0, bank.steps, bank.position))
        for each in steppers:
            if not each.lowest <= each.position <= each.highest:
                field = f"controls.{each.kind}s.{each.name}.position"
                raise InputError(f"{field}: {each.position} is outside {each.lowest} to {each.highest}")
        _put(grid, state, AddedControls(tuple(units), tuple(steppers)))


def _among(known: dict[str, int], kind: str, name: str, field: str) -> int:
    if name not in known:
        raise InputError(f"controls.{field}: {unknown(kind, name, known)}")
    return known[name]


def may_stop(grid: Grid, state: State, unit: int) -> bool:
    """A unit leaves the grid from its minimum, so that must be within this step's ramp."""
    return bool(reachable_mw(grid, state)[0][unit] <= grid.generators.min_mw[unit] + ROUNDING)


@carry_out.register
def _(action: UnitCommit, draft: Draft) -> None:
    grid, state, name = draft.screener.grid, draft.state, action.generator
    unit, added = position(grid.generators, "generator", name), added_controls(state)
    standby = next((each for each in added.units if each.unit == unit), None)
    if standby is None:
        raise refused("available", name, "is not one of the units that may be started and stopped.")
    switch, ready_in = grid.generator_switches.start + unit, None
    if not action.running:
        if not may_stop(grid, draft.now.state, unit):
            most_mw = grid.generators.min_mw[unit] + grid.generators.ramp_mw[unit]
            raise refused("ramp", name, f"can stop only from a set-point of at most {most_mw:g} MW: lower it first.")
        carry_out(SwitchToggle(switch=name, closed=False), draft)
    elif state.locked_out[switch]:
        raise refused("available", name, "is out of service and cannot be started.")
    elif state.closed[switch] or standby.ready_in == 0:
        carry_out(SwitchToggle(switch=name, closed=True), draft)
    elif standby.ready_in is None:
        ready_in = standby.startup_steps
        draft.operations += 1
    else:
        return
    if ready_in != standby.ready_in:
        draft.touched = True
        units = (replace(each, ready_in=ready_in) if each is standby else each for each in added.units)
        state.put(replace(added, units=tuple(units)))


@carry_out.register
def _(action: StepPosition, draft: Draft) -> None:
    added = added_controls(draft.state)
    at = position(Table(tuple(each.name for each in added.steppers)), "tap changer or shunt", action.device)
    stepper, at_first = added.steppers[at], added_controls(draft.now.state).steppers[at]
    rule = "ramp" if stepper.lowest <= action.position <= stepper.highest else "range"
    within(rule, stepper.name, action.position, *at_first.reach, "steps", at_first.position)
    note_value(draft, stepper.name, "steps")
    draft.operations += abs(action.position - stepper.position)
    steppers = (replace(each, position=action.position) if each is stepper else each for each in added.steppers)
    _put(draft.screener.grid, draft.state, replace(added, steppers=tuple(steppers)))
