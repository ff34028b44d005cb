"""`EnerOS/Operator-v0`: the prompt in, the reply out."""

from copy import copy
from typing import Any, NamedTuple

from eneros_sim.analysis.screen import Screen, Screens
from eneros_sim.envs.base import GridEnv, Info, constraint_costs, only
from eneros_sim.envs.text_space import AnyText
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.role import role_named
from eneros_sim.episode.session import DEFAULT_BUDGET, Session
from eneros_sim.errors import InputError, shown
from eneros_sim.replies.parser import ReplyError, parse_reply
from eneros_sim.scenario.model import Scenario

_LONGEST_TEXT = 100_000


class _Playing(NamedTuple):
    scenario: Scenario
    session: Session

    def __copy__(self) -> "_Playing":
        return _Playing(self.scenario, copy(self.session))


class OperatorEnv(GridEnv[str, str, _Playing]):
    """One reply is one step of the environment. While the budget lasts, a rejected one is asked for again, free."""

    roles = ("dispatch", "self_healing")
    plays_any_role = True

    def __init__(self, *, role: str | None = None, budget: int = DEFAULT_BUDGET, **options: Any) -> None:
        if not isinstance(budget, int) or budget < 0:
            raise InputError(f"budget: must be a whole number, 0 or more (found {shown(budget)})")
        if role is not None:
            if options.get("day") and role not in self.roles:
                raise InputError(f"day: only {' and '.join(self.roles)} play a day step by step (found {shown(role)})")
            self.roles, self.plays_any_role = (role_named(str(role)).name,), False  # type: ignore[assignment]
        super().__init__(**options)
        self.budget = budget
        self.observation_space = AnyText(_LONGEST_TEXT)
        self.action_space = AnyText(_LONGEST_TEXT)

    @property
    def session(self) -> Session:
        return self._started().session

    @property
    def scenario(self) -> Scenario:
        return self._started().scenario

    @property
    def now(self) -> Screen:
        return self.session.episode.now

    def step(self, action: str) -> tuple[str, float, bool, bool, Info]:
        session, step_before = self.session, self.session.last_step
        self._require_running(session.done)
        if not isinstance(action, str):
            raise InputError(f"action: must be the reply, as text (found {' '.join(shown(action).split())})")
        try:
            decision = parse_reply(action)
        except ReplyError as error:
            verdict = session.submit_unparsed(str(error))
        else:
            verdict = session.submit(decision)
        step = None if session.last_step is step_before else session.last_step  # None where it may try again
        reward, terminated = -float(step.cost) if step else 0.0, session.done and session.episode.blacked_out
        info = {
            "approved": verdict.approved,
            "applied": verdict.applied,
            "projection_distance": verdict.projection_distance or 0.0,
            "rejected_by": " ".join(objection.rule for objection in verdict.objections),
            "cost_terms": {term: float(cost) for term, cost in step.cost_terms.items()} if step else {},
            **self._constraint_costs(step.after if step else self.now, terminated),
            "verdict": str(verdict),
        }
        return session.situation().to_prompt(), reward, terminated, session.done and not terminated, info

    def fits(self) -> tuple[object, ...]:
        return *super().fits(), self.budget

    def _begin(self, wanted: str | None) -> tuple[str, Info]:
        [(screener, timeline)] = self.source.pick([self.np_random], wanted)
        scenario, seed = timeline.to_scenario(), int(self.np_random.integers(2**31))
        session = Session(Episode(screener, scenario, self.mode), budget=self.budget, seed=seed, recorded=False)
        self._playing = _Playing(scenario, session)
        return session.situation().to_prompt(), self._constraint_costs(self.now)

    def _constraint_costs(self, screen: Screen, blacked_out: bool = False) -> Info:
        later = Screens.of([self.now]) if blacked_out else None
        return only(constraint_costs(Screens.of([screen]), later, blacked_out))
