"""Everything about a suite that can be checked before an agent is called."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screen import Screener
from eneros_sim.episode.role import role_named
from eneros_sim.errors import InputError, unknown
from eneros_sim.grid.io.sources import is_shipped, shipped_grids
from eneros_sim.grid.model import Grid
from eneros_sim.runs.certify import Playthrough, Yardsticks, play_oracle, play_plans, play_reference, unfit, yardsticks
from eneros_sim.safety.actions import ACTION_KINDS
from eneros_sim.safety.gateway import Plan
from eneros_sim.scenario.events import EVENT_KINDS
from eneros_sim.scenario.model import Scenario
from eneros_sim.scenario.suites import Entry

_log = logging.getLogger("eneros_sim")


@dataclass(frozen=True)
class Problem:
    """A scenario that is fit to be played, with its yardsticks."""

    scenario: Scenario
    grid_source: str
    yardsticks: Yardsticks
    reference_plans: list[Plan]
    note: str | None = None  # where it cannot be judged as its file says


def screener_for(grid_source: str, engine: str) -> Screener:
    """Kept for as long as `load_grid` keeps the grid, which is until its files change."""
    return _screener(load_grid(grid_source), engine)


@lru_cache(maxsize=8)
def _screener(grid: Grid, engine: str) -> Screener:
    return Screener(grid, engine)


def log_notes(grid_sources: Iterable[str]) -> None:
    """What was derived for a user's grid, and what in its file is not used."""
    for source in dict.fromkeys(grid_sources):
        for note in () if is_shipped(source) else load_grid(source).notes:
            _log.warning("%s: %s", Path(source).name, note)


def check_names(entry: Entry) -> None:
    """Role, elements, ranges and rules: all that needs no power flow."""
    try:
        _check(entry.scenario, entry.grid_source)
    except InputError as error:
        raise InputError(f"{entry.path}: {error}") from None


def prepare(entry: Entry, engine: str) -> Problem:
    """Replay doing nothing and the witness. Costs come from here, and never from stored numbers."""
    check_names(entry)
    scenario, screener = entry.scenario, screener_for(entry.grid_source, engine)
    nothing, reference = play_plans(screener, scenario), play_reference(screener, scenario)
    marks, notes = yardsticks(scenario, nothing, reference), []
    problem = unfit(scenario, nothing, reference)
    if problem and not _may_be_from_an_earlier_release(entry, marks, reference):
        raise InputError(f"{entry.path}: {problem}")
    if problem and scenario.witness is not None:
        notes.append(f"The oracle's play is the reference, in place of the stored one ({problem.rstrip('.')}).")
        reference = play_oracle(screener, scenario)
        marks = yardsticks(scenario, nothing, reference)
        problem = unfit(scenario.model_copy(update={"witness": None}), nothing, reference)
    if problem:
        notes.append(f"It runs unscored ({problem.rstrip('.')}).")
        marks = replace(marks, scored=False)
    if note := " ".join(notes):
        _log.warning("%s: %s", entry.path, note)
    return Problem(scenario, entry.grid_source, marks, reference.plans, note or None)


def _may_be_from_an_earlier_release(entry: Entry, marks: Yardsticks, reference: Playthrough) -> bool:
    """Whether a scenario that is unfit today may have been fit under an earlier scoring version, and so must still run.

    What has changed is how a user's grid is read, and the gateway's word on a plan's parts and stages.
    """
    if rejected := next((step.review for step in reference.steps if not step.review.approved), None):
        return rejected.after is not None and (not rejected.broken or not is_shipped(entry.grid_source))
    oracle_failed = entry.scenario.witness is None and entry.scenario.scored and not marks.resolved(marks.nothing)
    return oracle_failed or not is_shipped(entry.grid_source)


def _check(scenario: Scenario, grid_source: str) -> None:
    role = role_named(scenario.role)
    if not Path(grid_source).suffix and not is_shipped(grid_source):
        raise InputError(f"grid: {unknown('grid', scenario.grid, shipped_grids())}")
    try:
        grid = load_grid(grid_source)
    except InputError as error:
        raise InputError(f"grid: {error}") from None
    state = scenario.first_state(grid)
    for number, event in sorted(enumerate(scenario.events), key=lambda pair: pair[1].step):
        try:
            event.apply(grid, state)
        except InputError as error:
            raise InputError(f"events[{number}].{error}") from None
        if not event.silent and scenario.expectation_for(event) is None:
            raise InputError(
                f"events[{number}].type: no expectation rule covers {event.type!r} for the role {scenario.role!r}; "
                'give one under "expectations"'
            )
    if not scenario.noticed_events:
        raise InputError("events: none of them calls for a response, so no expectation rule can judge the scenario")
    for number, rule in enumerate(scenario.expectations):
        if rule.event not in EVENT_KINDS:
            raise InputError(f"expectations[{number}].event: {unknown('event', rule.event, EVENT_KINDS)}")
        if not any(rule.covers(scenario.role, event) for event in scenario.events):
            raise InputError(f"expectations[{number}]: its role, event and trend match no event of this scenario")
        for name in rule.actions:
            if name not in ACTION_KINDS:
                raise InputError(f"expectations[{number}].actions: {unknown('action', name, ACTION_KINDS)}")
    if scenario.controls and not role.takes_controls:
        raise InputError(f"controls: the {role.name} role takes none; remove them, or use the dispatch role")
    if problem := role.problem_with(scenario):
        raise InputError(problem)
