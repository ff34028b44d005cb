"""`EnerOS/Operator-v0`: the prompt in, the reply out."""

from typing import Any

from eneros_sim.envs.base import GridEnv, Info
from eneros_sim.envs.text_space import AnyText
from eneros_sim.episode.role import role_named
from eneros_sim.episode.session import DEFAULT_BUDGET, Session
from eneros_sim.errors import InputError, shown
from eneros_sim.replies.parser import ReplyError, parse_reply

_LONGEST_TEXT = 100_000


class OperatorEnv(GridEnv[str, str]):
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

    def step(self, action: str) -> tuple[str, float, bool, bool, Info]:
        self._running()
        if not isinstance(action, str):
            raise InputError(f"action: must be the reply, as text (found {' '.join(shown(action).split())})")
        session, steps_before = self.session, len(self.session.steps)
        try:
            decision = parse_reply(action)
        except ReplyError as error:
            verdict = session.submit_unparsed(str(error))
        else:
            verdict = session.submit(decision)
        step = session.steps[-1] if len(session.steps) > steps_before else None
        reward, terminated, truncated, info = self._result(step, session.attempts[-1].review)
        return self._prompt(), reward, terminated, truncated, info | {"verdict": str(verdict)}

    def _begin(self) -> tuple[str, Info]:
        self.session = Session(self.episode, budget=self.budget, seed=int(self.np_random.integers(2**31)))
        return self._prompt(), {}

    def _prompt(self) -> str:
        return self.session.situation().to_prompt()
