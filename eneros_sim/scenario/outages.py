"""Outages that are chosen, not random: planned work, and the worst of some lines."""

import copy
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from eneros_sim.analysis.cascade import settle_batch
from eneros_sim.analysis.screen import PRESENT_ONLY, Screener
from eneros_sim.core.clock import follow_load
from eneros_sim.core.costs import running_costs
from eneros_sim.errors import InputError, shown
from eneros_sim.grid.model import Grid
from eneros_sim.physics.network import network_of
from eneros_sim.physics.state import State, States
from eneros_sim.scenario.events import Duration, Event, Fault, LineTrip, in_minutes, keep_out, lookup

_SAME_COST = 1e-3  # far above what the solvers' tolerances leave, and a thousandth of the cost of 1 MW of lost load


class FieldWork(Event):
    """What crews do as a result of a scenario's events. No file holds one, and no rule judges a response to it."""


class PlannedOutage(Event):
    """It is announced in `step`. A line or a generator is then out of service from `start_step`."""

    type: Literal["PlannedOutage"] = "PlannedOutage"
    line: str | None = None
    generator: str | None = None
    start_step: int
    duration_steps: Duration

    @model_validator(mode="after")
    def _has_one_element_and_notice(self) -> Self:
        if (self.line is None) == (self.generator is None):
            raise ValueError("give either a line or a generator")
        if self.start_step < self.step:
            raise ValueError(f"start_step, {self.start_step}, is before step, {self.step}, in which it is announced")
        return self

    @property
    def element(self) -> str:
        return self.line or self.generator or ""

    def switch(self, grid: Grid) -> int:
        if self.line is not None:
            return lookup(grid.branches, "line", self.line, "line")
        return len(grid.branches) + lookup(grid.generators, "generator", self.element, "generator")

    def apply(self, grid: Grid, state: State) -> None:
        self.switch(grid)  # an announcement changes nothing, but its name must fit

    def notice(self) -> str:
        start, duration = in_minutes(self.start_step - self.step), in_minutes(self.duration_steps)
        return f"Planned work will take {self.element} out of service {start} after this notice, for {duration}."


class WorkStart(FieldWork):
    """A generator leaves in an orderly way, so the others are scheduled to take over."""

    type: Literal["WorkStart"]
    plan: PlannedOutage
    missing_mw: float = 0.0

    @property
    def element(self) -> str:
        return self.plan.element

    def realised(self, screener: Screener, state: State, steady: State) -> Self:
        unit = screener.grid.generators.index.get(self.element)
        if unit is None or screener.grid.generators.stiff[unit]:
            return self
        is_live = screener.screen(state, outages=PRESENT_ONLY).live[state.unit_bus[unit]] and state.unit_closed[unit]
        return self.model_copy(update={"missing_mw": float(state.setpoint_mw[unit] * is_live)})

    def apply(self, grid: Grid, state: State) -> None:
        switch = self.plan.switch(grid)
        keep_out(state, switch, self.plan.duration_steps)
        state.lock_out(grid, switch)
        follow_load(network_of(grid), state, self.missing_mw)

    def notice(self) -> str:
        return f"{self.element} was taken out of service for {in_minutes(self.plan.duration_steps)} of planned work."


class WorstOutage(Fault):
    """A fault on the one of these lines whose loss then costs most, once protection has run."""

    type: Literal["WorstOutage"] = "WorstOutage"
    lines: tuple[str, ...] = Field(min_length=1)
    judged_as = "LineTrip"

    def apply(self, grid: Grid, state: State) -> None:
        """Only the names are checked. An episode plays the `realised` event in its place."""
        for number, name in enumerate(self.lines):
            lookup(grid.branches, "line", name, f"lines[{number}]")
            if name in self.lines[:number]:
                raise InputError(f"lines[{number}]: {shown(name)} is named twice; keep one")

    def realised(self, screener: Screener, state: State, steady: State) -> LineTrip:
        """The cost is that of lost load and violations. N-1 points are left out, since they saturate."""
        grid, trying = screener.grid, copy.copy(screener)
        trying.outages = PRESENT_ONLY
        self.apply(grid, state)
        named = sorted(self.lines, key=lambda name: (-grid.branches.rating_mva[grid.branches.index[name]], name))
        in_service = state.branch_closed & ~state.faulted_branch
        lines = [name for name in named if in_service[grid.branches.index[name]]] or named
        trials = States.of([state] * len(lines))
        trials.column("faulted_branch")[range(len(lines)), [grid.branches.index[name] for name in lines]] = True
        settled, _ = settle_batch(trying, trials, None, steady=States.of([steady] * len(lines)))
        costs = np.array([sum(running_costs(screener.network, screen)) for screen in settled])
        line = lines[np.argmax(costs >= costs.max() - _SAME_COST)]
        return LineTrip(step=self.step, line=line, duration_steps=self.duration_steps)

    def notice(self) -> str:
        return f"Of {', '.join(self.lines)}, the line whose loss costs most trips."
