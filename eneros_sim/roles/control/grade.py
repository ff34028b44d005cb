"""How hard a dispatch or self-healing scenario is, by what the reference's cure takes."""

from collections.abc import Sequence

from eneros_sim.episode.episode import Step
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.safety.actions import LoadShed, SwitchToggle
from eneros_sim.scenario.model import Grade, Scenario


def grade_of(scenario: Scenario, reference: Sequence[Step]) -> Grade:
    """By the cure's steps, whether it must shed, and whether it mixes kinds of work."""
    first, end = reference[0].review, reference[-1].after
    unfinished = [
        step.after.severity_points > SECURE_POINTS or step.after.unserved_mw > end.unserved_mw + first.screener.unit_mw
        for step in reference
    ]
    if sum(unfinished) >= 2 or end.state.shed_mw.any() or len(scenario.noticed_events) > 1:
        return "hard"
    switches = sum(isinstance(action, SwitchToggle) for action in first.plan)
    overloaded = (first.before.flows().branch_mva > first.screener.grid.branches.rating_mva).any()
    sheds = any(isinstance(action, LoadShed) for action in first.plan)
    return "medium" if any(unfinished) or switches > 2 or (overloaded and not switches) or sheds else "easy"
