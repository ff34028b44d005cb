"""An episode as an agent meets it: situations, previews, retries and their budget."""

from copy import copy
from functools import partial
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError

from eneros_sim.analysis.cascade import Trip
from eneros_sim.episode.episode import Episode, Step
from eneros_sim.episode.history import Attempt, Failure, History
from eneros_sim.errors import first_problem
from eneros_sim.observation.grid_view import grid_view
from eneros_sim.observation.situation import (
    FORECAST_STEPS,
    Actions,
    BudgetSpent,
    ForecastView,
    Notice,
    OutageView,
    Situation,
)
from eneros_sim.safety.actions import Decision
from eneros_sim.safety.review import Review
from eneros_sim.safety.verdict import Verdict

DEFAULT_BUDGET = 3

Model = TypeVar("Model", bound=BaseModel)


def as_decision(answer: object) -> Decision:
    """A checked copy of whatever an agent returned. Raises `ValueError` for nonsense."""
    if not isinstance(answer, Decision) and not (isinstance(answer, dict) and "actions" in answer):
        raise ValueError(f"expected a Decision, or a dict with 'actions', but got {type(answer).__name__}")
    try:
        # pydantic trusts a model that already exists, however it was made, so each goes through plain values.
        decision = Decision.model_validate(Decision.model_validate(answer).model_dump(warnings=False))
    except ValidationError as error:
        raise ValueError(first_problem(error)) from None
    decision.model_dump_json()  # raises a ValueError for text that no log could hold
    return decision


def _handed_out(model: Model) -> Model:
    """A copy with lists of its own, so that an agent which sorts or empties them leaves the record as it was."""
    parts = {name: value for name, value in vars(model).items() if isinstance(value, list | dict | BaseModel)}
    return model.model_copy(
        update={name: _handed_out(part) if isinstance(part, BaseModel) else copy(part) for name, part in parts.items()}
    )


def _outlook(episode: Episode) -> dict[str, Any]:
    """All that is known of the future."""
    grid, outages = episode.screener.grid, [OutageView(**outage._asdict()) for outage in episode.outages()]
    if (forecast := episode.forecast(FORECAST_STEPS)) is None or not len(forecast.load_mw):
        return {"outages": outages}
    load_mw, available_mw = (
        dict(zip(table.names, powers_mw.T.tolist(), strict=True))
        for table, powers_mw in zip((grid.loads, grid.plants), forecast, strict=True)
    )
    return {"outages": outages, "forecast": ForecastView(load_mw=load_mw, available_mw=available_mw)}


class Session:
    """Previews and rejections share a budget in each step. Once it is spent, a rejected plan steps as doing nothing."""

    def __init__(self, episode: Episode, *, budget: int = DEFAULT_BUDGET, seed: int = 0, recorded: bool = True) -> None:
        self.episode = episode
        self.budget = budget
        self.seed = seed
        self.history = History(episode.opening.carried, kept=recorded)
        self._first = episode.opening.carried
        self.last_attempt: Attempt | None = None
        self.last_step: Step | None = None
        self._protection: list[Notice] = []
        self._grid_view: dict[str, Any] | None = None
        self._shown: Situation | None = None
        self._budget_left, self._rejections, self._previews = budget, 0, 0
        self._note_opening()

    def __copy__(self) -> Self:
        """A snapshot that goes on unrecorded, so that its cost does not grow with the episode."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), episode=copy(self.episode), history=History(self.episode.now.state, kept=False))
        return twin

    @property
    def attempts(self) -> list[Attempt]:
        return self.history.attempts

    @property
    def steps(self) -> list[Step]:
        return self.history.steps

    @property
    def done(self) -> bool:
        return self.episode.done

    def situation(self) -> Situation:
        episode = self.episode
        if self._grid_view is None:
            self._grid_view = grid_view(episode.screener, episode.now, episode.gateway.allowed, self._first)
            self._grid_view |= _outlook(episode)
        self._shown = Situation(
            role=episode.role.name,
            step=episode.step_index,
            steps_left=0 if episode.done else episode.steps - episode.step_index,
            budget_left=self._budget_left,
            rejections=self._rejections,
            seed=self.seed,
            allowed_actions=[kind.__name__ for kind in episode.gateway.allowed],
            gateway=episode.gateway.mode,
            events=[
                Notice(step=event.step, type=event.type, element=event.element, text=event.notice())
                for event in episode.happened
            ],
            protection=self._protection,
            last_verdict=self.last_attempt.verdict if self.last_attempt else None,
            task=dict(episode.role.task(episode)),
            **self._grid_view,
        ).attach(None, episode.role.template)
        return _handed_out(self._shown).attach(partial(self._simulate_in, episode.step_index))

    def simulate(self, actions: Actions) -> Verdict:
        """The verdict that this plan would get if it were submitted now."""
        if self.done:
            raise RuntimeError("the episode is over")
        if self._budget_left <= 0:
            raise BudgetSpent(f"this step's budget of {self.budget} previews and rejections is spent")
        self._budget_left -= 1
        self._previews += 1
        try:
            plan = as_decision(actions if isinstance(actions, Decision) else {"actions": actions}).actions
        except ValueError as error:
            verdict = Verdict.malformed(str(error))
        else:
            verdict = self.episode.review(plan).verdict()
        self.history.preview(self.episode.step_index, verdict)
        return verdict

    def submit(self, decision: Decision) -> Verdict:
        """Put a plan to the gateway. The step ends unless it is rejected with budget left for another try."""
        try:
            decision = as_decision(decision)
        except ValueError as error:
            return self.forfeit(f"The agent failed: {error}")
        review = self.episode.review(decision.actions)
        verdict = self._record(review.verdict(), decision=decision, review=review)
        if review.applied or not self._may_retry():
            self._end_step(review)
        return verdict

    def submit_unparsed(self, reason: str) -> Verdict:
        """A reply that was no plan goes back with the reason, as a rejected one does."""
        verdict = self._record(Verdict.malformed(reason), failure="unparsed")
        if not self._may_retry():
            self._end_step(self.episode.review(()))
        return verdict

    def forfeit(self, reason: str) -> Verdict:
        """The agent raised, hung or returned nonsense: it loses this step's decision, and no more."""
        verdict = self._record(Verdict.malformed(reason), failure="agent_error")
        self._end_step(self.episode.review(()))
        return verdict

    def _simulate_in(self, step: int, actions: Actions) -> Verdict:
        if step != self.episode.step_index:
            raise RuntimeError(f"this situation is of step {step}, which is over")
        return self.simulate(actions)

    def _record(
        self,
        verdict: Verdict,
        decision: Decision | None = None,
        review: Review | None = None,
        failure: Failure | None = None,
    ) -> Verdict:
        if self.done:
            raise RuntimeError("the episode is over")
        shown = self._shown or self.situation().attach(None)
        self.last_attempt = Attempt(self.episode.step_index, shown, verdict, decision, review, failure, self._previews)
        self.history.attempt(self.last_attempt, self.episode.now.state)
        self._shown, self._previews = None, 0
        return _handed_out(verdict)

    def _may_retry(self) -> bool:
        if self._budget_left <= 0:
            return False
        self._budget_left -= 1
        self._rejections += 1
        return True

    def _end_step(self, review: Review) -> None:
        self.last_step = step = self.episode.conclude(review)
        self._note_trips(step.index, step.trips)
        another_opened = self.episode.opening is not step.opening
        self.history.step(step, self.episode.opening.carried if another_opened else None)
        if another_opened:
            self._note_opening()
        self._budget_left, self._rejections, self._grid_view = self.budget, 0, None

    def _note_opening(self) -> None:
        self.history.events(self.episode.step_index, self.episode.opening.occurrences)
        self._note_trips(self.episode.step_index, self.episode.opening.trips)

    def _note_trips(self, step: int, trips: list[Trip]) -> None:
        self.history.protection(step, trips)
        self._protection = [
            *self._protection,
            *(Notice(step=step, type="Protection", text=str(trip)) for trip in trips),
        ]
