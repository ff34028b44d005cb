"""Everything about a suite that can be checked before an agent is called."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.playthrough import Playthrough, play_plans
from eneros_sim.episode.validation import check_names
from eneros_sim.errors import InputError
from eneros_sim.generation.certify import ReferenceCosts, play_oracle, play_reference, reference_costs, unfit
from eneros_sim.grid.io.sources import is_shipped
from eneros_sim.safety.review import Plan
from eneros_sim.scenario.model import Scenario
from eneros_sim.scenario.suites import Entry

_log = logging.getLogger("eneros_sim")


@dataclass(frozen=True)
class Problem:
    """A scenario that is fit to be played, with its reference costs."""

    scenario: Scenario
    grid_source: str
    references: ReferenceCosts
    reference_plans: list[Plan]
    note: str | None = None  # where it cannot be judged as its file says


def log_notes(grid_sources: Iterable[str]) -> None:
    """What was derived for a user's grid, and what in its file is not used."""
    for source in dict.fromkeys(grid_sources):
        for note in () if is_shipped(source) else load_grid(source).notes:
            _log.warning("%s: %s", Path(source).name, note)


def prepare(entry: Entry, engine: str) -> Problem:
    """Replay doing nothing and the witness. Costs come from here, and never from stored numbers."""
    check_names(entry)
    scenario, screener = entry.scenario, screener_for(entry.grid_source, engine)
    nothing, reference = play_plans(screener, scenario), play_reference(screener, scenario)
    costs, notes = reference_costs(scenario, nothing, reference), []
    problem = unfit(scenario, nothing, reference)
    if problem and not _may_be_from_an_earlier_release(entry, costs, reference):
        raise InputError(f"{entry.path}: {problem}")
    if problem and scenario.witness is not None:
        notes.append(f"The oracle's play is the reference, in place of the stored one ({problem.rstrip('.')}).")
        reference = play_oracle(screener, scenario)
        costs = reference_costs(scenario, nothing, reference)
        problem = unfit(scenario.model_copy(update={"witness": None}), nothing, reference)
    if problem:
        notes.append(f"It runs unscored ({problem.rstrip('.')}).")
        costs = replace(costs, scored=False)
    if note := " ".join(notes):
        _log.warning("%s: %s", entry.path, note)
    return Problem(scenario, entry.grid_source, costs, reference.plans, note or None)


def _may_be_from_an_earlier_release(entry: Entry, costs: ReferenceCosts, reference: Playthrough) -> bool:
    """Whether a scenario that is unfit today may have been fit under an earlier scoring version, and so must still run.

    What has changed is how a user's grid is read, and the gateway's word on a plan's parts and stages.
    """
    if rejected := next((step.review for step in reference.steps if not step.review.approved), None):
        return rejected.after is not None and (not rejected.broken or not is_shipped(entry.grid_source))
    oracle_failed = entry.scenario.witness is None and entry.scenario.scored and not costs.resolved(costs.nothing)
    return oracle_failed or not is_shipped(entry.grid_source)
