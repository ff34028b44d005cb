"""Judges a response against its expectation rule, in five dimensions."""

import re
from collections.abc import Mapping, Sequence
from itertools import compress

from pydantic import BaseModel

from eneros_sim.analysis.faults import faults_isolated, switches_on_faults
from eneros_sim.episode.episode import Outcome, Step
from eneros_sim.grid.model import Grid
from eneros_sim.safety.actions import LogMessage, element_of
from eneros_sim.scenario.events import Event, Fault
from eneros_sim.scenario.expectation import Amount, Expectation
from eneros_sim.scenario.model import Scenario
from eneros_sim.scoring.keywords import matched_keywords
from eneros_sim.scoring.response import Response

DIMENSIONS = ("keyword", "action_type", "direction", "numeric", "topology")
_ELEMENT = re.compile(r"(?<![\w@#])(?:[LT]\d+-\d+|(?:[BGDWE]|PV)\d+)(?:#\d+)?(?:@B\d+)?(?![\w#@]|-\d)")
_NOTHING_MW = 1e-6


class Mark(BaseModel):
    passed: bool
    expected: str
    found: str


class Judgement(BaseModel):
    """One event's marks. A dimension that does not apply is left out."""

    rule: str
    event: str
    marks: dict[str, Mark]
    prose: str

    @property
    def passed(self) -> bool:
        return all(mark.passed for mark in self.marks.values())


def judge(
    scenario: Scenario, steps: Sequence[Step], rationales: Mapping[int, str], reference: Outcome
) -> list[Judgement]:
    """`rationales` holds, by step, the prose of the decision that was approved."""
    judgements = []
    for written, event in zip(scenario.noticed_events, _as_they_happened(scenario, steps), strict=True):
        rule, response = scenario.expectation_for(written), Response.to(event, scenario, steps)
        assert rule, "preflight refuses a scenario that no rule covers"
        said = [rationales.get(step.index, "") for step in response.approved]
        said += [action.message for action in response.actions if isinstance(action, LogMessage)]
        prose = "\n".join(filter(None, said))
        marks = (
            _keyword(rule, prose),
            _action_type(rule, response),
            _direction(rule, response),
            _numeric(rule.amount, response, reference) if rule.amount else None,
            _topology(response, prose, steps[-1], reference),
        )
        named = {name: mark for name, mark in zip(DIMENSIONS, marks, strict=True) if mark}
        judgements.append(Judgement(rule=rule.name, event=event.notice(), marks=named, prose=prose))
    return judgements


def _as_they_happened(scenario: Scenario, steps: Sequence[Step]) -> list[Event]:
    """The noticed events, with the line that a `WorstOutage` did trip. Those after a blackout stay as written."""
    events = (each.event for step in steps for each in step.opening.occurrences)
    faults = (event for event in events if isinstance(event, Fault))
    return [next(faults, event) if isinstance(event, Fault) else event for event in scenario.noticed_events]


def _keyword(rule: Expectation, prose: str) -> Mark:
    found = matched_keywords(prose, rule.keywords)
    return Mark(passed=bool(found), expected=f"one of: {', '.join(rule.keywords)}", found=", ".join(found) or "none")


def _action_type(rule: Expectation, response: Response) -> Mark | None:
    if not rule.actions:
        return None
    types = sorted({action.type for action in response.actions})
    return Mark(
        passed=any(map(rule.expects, types)),
        expected=" or ".join(rule.actions),
        found=", ".join(types) or "none",
    )


def _direction(rule: Expectation, response: Response) -> Mark | None:
    match rule.direction:
        case None:
            return None
        case "increase" | "decrease":
            net_mw = response.net_setpoint_mw
            passed = net_mw * (1 if rule.direction == "increase" else -1) > _NOTHING_MW
            return Mark(passed=passed, expected=f"set-points {rule.direction}", found=f"{net_mw:+.4g} MW in all")
        case "isolate":
            grid = response.grid
            isolated = bool(response.steps) and faults_isolated(grid, response.steps[-1].after.state)
            by_agent = any(
                (switches_on_faults(grid, old) & old.closed & ~(switches_on_faults(grid, new) & new.closed)).any()
                for old, new in response.changes
            )
            was_needed = not response.steps or not faults_isolated(grid, response.faced.state)
            return _is_so(f"{response.event.element} is opened", isolated and (by_agent or not was_needed))
        case "forecast":
            passed = response.forecast_mw is not None
            return Mark(passed=passed, expected="a forecast is published", found="one is" if passed else "none is")
        case "complete":
            passed = bool(response.approved) and response.event.completed(response.grid, response.steps[-1].after.state)
            return _is_so("the order is completed", passed)
        case "hold":
            # A plan that only the gateway kept from the grid is no restraint.
            count = len(response.steps) - sum(old.digest() == new.digest() for old, new in response.changes)
            return Mark(
                passed=not count, expected="the grid is left alone", found=f"{count} plans set out to change it"
            )


def _is_so(expected: str, passed: bool) -> Mark:
    return Mark(passed=passed, expected=expected, found="it is" if passed else "it is not")


def _numeric(amount: Amount, response: Response, reference: Outcome) -> Mark | None:
    if amount.measure == "saving":
        (called, given), unit = response.saving(reference), "in cost"
    else:
        (called, given), unit = response.amounts_mw(amount.measure), "MW"
    if amount.measure == "relief" and abs(called) < _NOTHING_MW:  # the trouble is in voltage or frequency alone
        (called, given), unit = response.relief_points(), "points"
    if abs(called) < _NOTHING_MW:
        return None
    share = given / called
    band = f"at least {amount.least:.0%}" if amount.most is None else f"{amount.least:.0%} to {amount.most:.0%}"
    passed = share >= amount.least and (amount.most is None or share <= amount.most)
    return Mark(passed=passed, expected=f"{amount.measure}: {band} of {called:.4g} {unit}", found=f"{given:.4g} {unit}")


def _topology(response: Response, prose: str, last: Step, reference: Outcome) -> Mark:
    grid, end = response.grid, last.after
    named = list(dict.fromkeys(_as_the_grid_spells_it(grid, name) for name in _ELEMENT.findall(prose)))
    problems = [f"{name} does not exist" for name in named if not _exists(grid, name)]
    involved = _involved(response) if named else set()
    if involved and involved.isdisjoint(part for name in named for part in name.split("@")):
        problems.append(f"{', '.join(named[:5])} had no part in it")
    if not faults_isolated(grid, end.state):
        problems.append("a fault is not isolated")
    dark = (end.served_mw == 0) & (end.state.shed_mw == 0) & (reference.served_mw > 0)
    problems += [f"{name} is not fed" for name, is_dark in zip(grid.loads.names, dark, strict=True) if is_dark]
    expected = "the elements named exist and are involved, faults are cut off, and healthy load is fed"
    return Mark(passed=not problems, expected=expected, found="; ".join(problems[:6]) or "all so")


def _exists(grid: Grid, name: str) -> bool:
    return name in grid.terminal_names or name in grid.bus_nodes or name in grid.loads.index


def _as_the_grid_spells_it(grid: Grid, name: str) -> str:
    """A branch may be named from either end."""
    turned = re.sub(r"(\d+)-(\d+)", r"\2-\1", name)
    return turned if not _exists(grid, name) and _exists(grid, turned) else name


def _involved(response: Response) -> set[str]:
    """The event's element, the overloaded ones and those that the response acted on; empty where it did not act."""
    acted = {part for name in filter(None, map(element_of, response.actions)) for part in name.split("@")}
    if not acted:
        return set()
    branches = response.grid.branches
    overloaded = response.faced.flows().branch_mva > branches.rating_mva
    return {*acted, *compress(branches.names, overloaded), response.event.element or ""}
