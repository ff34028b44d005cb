"""An agent's response to one event: its approved plans from that step until the next event."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eneros_sim.analysis.screen import Screen
from eneros_sim.episode.episode import Outcome, Step
from eneros_sim.episode.playthrough import play_plans
from eneros_sim.grid.model import Grid
from eneros_sim.physics.limits import POINT_OF_RATING, SECURE_POINTS
from eneros_sim.physics.state import State
from eneros_sim.safety.actions import Action, PublishEvent
from eneros_sim.scenario.events import Event, ForecastRequest
from eneros_sim.scenario.model import Scenario


@dataclass(frozen=True)
class Response:
    grid: Grid
    event: Event
    steps: Sequence[Step]  # those of the event's window; none if the grid blacked out before it
    scenario: Scenario
    episode_steps: Sequence[Step]

    @classmethod
    def to(cls, event: Event, scenario: Scenario, steps: Sequence[Step]) -> "Response":
        until = min(
            (later.step for later in scenario.noticed_events if later.step > event.step), default=scenario.steps
        )
        return cls(steps[0].review.screener.grid, event, steps[event.step : until], scenario, steps)

    @property
    def approved(self) -> list[Step]:
        return [step for step in self.steps if step.review.approved]

    @property
    def actions(self) -> list[Action]:
        return [action for step in self.approved for action in step.review.plan]

    @property
    def changes(self) -> list[tuple[State, State]]:
        return [(step.review.before.state, step.after.state) for step in self.approved]

    @property
    def faced(self) -> Screen:
        """The grid as the event and protection left it."""
        return self.steps[0].review.before

    @property
    def net_setpoint_mw(self) -> float:
        """Of units, plants and storage together."""
        return float(
            sum(
                (getattr(new, name) - getattr(old, name)).sum()
                for old, new in self.changes
                for name in ("setpoint_mw", "plant_mw", "storage_mw")
            )
        )

    @property
    def forecast_mw(self) -> tuple[float, ...] | None:
        return next((action.values for action in self.actions if isinstance(action, PublishEvent)), None)

    def amounts_mw(self, measure: str) -> tuple[float, float]:
        """What the event calls for, and what the response gave."""
        if not self.steps:
            return 1.0, 0.0
        return {
            "balance": self._balance,
            "relief": self._relief,
            "restoration": self._restoration,
            "energy": self._energy,
        }[measure]()

    def relief_points(self) -> tuple[float, float]:
        """The violations faced, past what a resolved grid may keep, and what the plans took off them."""
        relieved = sum(step.review.before.severity_points - step.after.severity_points for step in self.approved)
        return max(self.faced.severity_points - SECURE_POINTS, 0.0), relieved

    def saving(self, reference: Outcome) -> tuple[float, float]:
        """What the reference saves on doing nothing over the whole episode, and what the agent saved."""
        cost = play_plans(self.episode_steps[0].review.screener, self.scenario).outcome.cost
        return cost - reference.cost, cost - sum(step.cost for step in self.episode_steps)

    def _balance(self) -> tuple[float, float]:
        """The imbalance of all that happened in that step, against set-points raised and load taken off."""
        called_mw = sum(each.event.shortfall_mw(self.grid, each.before) for each in self.steps[0].opening.occurrences)
        called_mw -= sum(trip.shed_mw for trip in self.steps[0].opening.trips)
        return called_mw, self.net_setpoint_mw + float(
            sum((after.shed_mw - before.shed_mw).sum() for before, after in self.changes)
        )

    def _relief(self) -> tuple[float, float]:
        """The overload, against what the plans took off it. Power moved to and fro, or elsewhere, relieves nothing."""
        relieved_mva = sum(
            self._overload_mva(step.review.before) - self._overload_mva(step.after) for step in self.approved
        )
        return self._overload_mva(self.faced), relieved_mva

    def _overload_mva(self, screen: Screen) -> float:
        """Summed over the branches, past the 1 % that a resolved grid may keep."""
        tolerated_mva = (1 + SECURE_POINTS * POINT_OF_RATING) * self.grid.branches.rating_mva
        return float(np.maximum(screen.flows().branch_mva - tolerated_mva, 0).sum())

    def _restoration(self) -> tuple[float, float]:
        """The load that was off after the event, against the load brought back."""
        back_mw = sum((step.after.served_mw - step.review.before.served_mw).sum() for step in self.approved)
        return self.faced.unserved_mw, float(back_mw)

    def _energy(self) -> tuple[float, float]:
        """The day's mean, against the forecast's."""
        actual_mw = self.event.actual_mw if isinstance(self.event, ForecastRequest) else (0.0,)
        return float(np.mean(actual_mw)), float(np.mean(self.forecast_mw or (0.0,)))
