"""Whether a scenario fits its role and grid, as far as that needs no power flow."""

from pathlib import Path

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.episode.role import role_named
from eneros_sim.errors import InputError, unknown
from eneros_sim.grid.io.sources import is_shipped, shipped_grids
from eneros_sim.safety.actions import ACTION_KINDS
from eneros_sim.scenario.events import EVENT_KINDS
from eneros_sim.scenario.model import Scenario, try_events
from eneros_sim.scenario.suites import Entry


def check_names(entry: Entry, *, judged: bool = True) -> None:
    """Role, elements, ranges and rules. Only a scenario whose response is not `judged` may have no event to answer."""
    try:
        _check(entry.scenario, entry.grid_source)
        if judged and not entry.scenario.noticed_events:
            raise InputError("events: none calls for a response, so no expectation rule can judge the scenario")
    except InputError as error:
        raise InputError(f"{entry.path}: {error}") from None


def _check(scenario: Scenario, grid_source: str) -> None:
    role = role_named(scenario.role)
    if not Path(grid_source).suffix and not is_shipped(grid_source):
        raise InputError(f"grid: {unknown('grid', scenario.grid, shipped_grids())}")
    try:
        grid = load_grid(grid_source)
    except InputError as error:
        raise InputError(f"grid: {error}") from None
    timeline = scenario.timeline(grid)
    try_events(grid, timeline.first_state, scenario.events, timeline.profile)
    for number, event in enumerate(scenario.events):
        if not event.silent and scenario.expectation_for(event) is None:
            raise InputError(
                f"events[{number}].type: no expectation rule covers {event.type!r} for the role {scenario.role!r}; "
                'give one under "expectations"'
            )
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
    if scenario.start.on_second_busbar and not role.takes_split_start:
        raise InputError(f"start.on_second_busbar: the {role.name} role knows one busbar at each substation; remove it")
    if problem := role.problem_with(scenario):
        raise InputError(problem)
