"""What the dispatcher is shown of a scenario's own controls and soft constraints."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from eneros_sim.analysis.findings import breaches, shown_value
from eneros_sim.analysis.screen import PRESENT_ONLY
from eneros_sim.episode.episode import Episode
from eneros_sim.safety.actions import Action, StepPosition, UnitCommit
from eneros_sim.safety.controls import Standby, Stepper, added_controls, may_stop

_MOST_EXPLAINED = 4


class UnitView(BaseModel):
    name: str
    status: Literal["running", "standby", "starting", "ready", "out"]
    steps: int = 0  # until it is ready: from now, or for a standby unit from its start
    may_stop: bool = False
    min_mw: float
    max_mw: float


class StepperView(BaseModel):
    name: str
    kind: Literal["tap", "shunt"]
    position: int
    lowest: int  # in this step
    highest: int
    per_position: dict[str, float] = {}  # on the worst violations, by element, in each one's own unit


class ControlsView(BaseModel):
    units: list[UnitView] = []
    steppers: list[StepperView] = []
    preferences: list[str] = []
    missed: dict[str, float] = {}  # by how much, for each soft constraint that is missed now

    def random_moves(self, rng: np.random.Generator) -> list[Action]:
        """Each start or stop that is open, and a position within reach for each tap and shunt."""
        return [
            *(
                UnitCommit(generator=unit.name, running=not unit.may_stop)
                for unit in self.units
                if unit.may_stop or unit.status in ("standby", "ready")
            ),
            *(
                StepPosition(device=each.name, position=int(rng.integers(each.lowest, each.highest, endpoint=True)))
                for each in self.steppers
            ),
        ]

    def restated(self) -> list[Action]:
        """One action of each kind that asks for what is already so."""
        running = [unit for unit in self.units if unit.status == "running"]
        return [
            *(UnitCommit(generator=unit.name, running=True) for unit in running[:1]),
            *(StepPosition(device=each.name, position=each.position) for each in self.steppers[:1]),
        ]


def controls_view(episode: Episode) -> ControlsView:
    controls, soft, grid = added_controls(episode.now.state), episode.soft, episode.screener.grid
    missed = {caution.name: caution.excess for caution in soft.cautions(grid, episode.now)} if soft else {}
    return ControlsView(
        units=unit_views(episode),
        steppers=[_stepper_view(episode, each) for each in controls.steppers],
        preferences=[
            f"{each.wish()}, at {each.price:g} per {each.unit}"
            + (f"; missed by {missed[name]:.3g}" if name in missed else "")
            for name, each in (soft.stated if soft else {}).items()
        ],
        missed=missed,
    )


def unit_views(episode: Episode) -> list[UnitView]:
    return [_unit_view(episode, each) for each in added_controls(episode.now.state).units]


def _unit_view(episode: Episode, standby: Standby) -> UnitView:
    grid, state, at = episode.screener.grid, episode.now.state, standby.unit
    switch, units = grid.generator_switches.start + at, grid.generators
    view = UnitView(name=units.names[at], status="standby", min_mw=units.min_mw[at], max_mw=units.max_mw[at])
    if state.closed[switch]:
        view.status, view.may_stop = "running", may_stop(grid, state, at)
    elif state.locked_out[switch]:
        view.status = "out"
    elif standby.ready_in is None:
        view.steps = standby.startup_steps
    else:
        view.status, view.steps = "starting" if standby.ready_in else "ready", standby.ready_in
    return view


def _stepper_view(episode: Episode, stepper: Stepper) -> StepperView:
    screener, now, (lowest, highest) = episode.screener, episode.now, stepper.reach
    view = StepperView(name=stepper.name, kind=stepper.kind, position=stepper.position, lowest=lowest, highest=highest)
    found = [pair for pair in breaches(screener, now, emergency=False).items() if pair[1].kind != "frequency"]
    if found:
        way = 1 if stepper.position < highest else -1
        draft = episode.gateway.draft(now, [StepPosition(device=stepper.name, position=stepper.position + way)])
        moved = screener.screen(draft.state, near=now, outages=PRESENT_ONLY)
        for reading, finding in found[:_MOST_EXPLAINED]:
            if (value := shown_value(screener.grid, moved, reading)) and finding.element and finding.value:
                view.per_position[finding.element] = round(way * (value - finding.value), 9) + 0.0
    return view
