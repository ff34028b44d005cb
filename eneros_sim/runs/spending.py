"""What a run has spent, against its limits on time, tokens and money."""

import threading
import time
from collections import Counter
from typing import NoReturn

from eneros_sim.llm.client import ProviderError
from eneros_sim.llm.recording import Call
from eneros_sim.runs.options import RunOptions
from eneros_sim.safety.actions import Usage


class Stopped(ProviderError):
    """The run stops, so this episode does. Like an outage, it is no fault of the agent."""


class Spending:
    """Tokens and money count over the whole run, and time since it was last resumed. Threads may share it."""

    def __init__(self, options: RunOptions) -> None:
        self._options = options
        self._started = time.monotonic()
        self._lock = threading.Lock()
        self._spent: Counter[str] = Counter()
        self._under_way: dict[int, Counter[str]] = {}
        self._any_finished = False
        self.halted: str | None = None  # why no more is played

    def note_call(self, index: int, call: Call) -> None:
        if reply := call.reply:
            tokens = Counter(input=reply.input_tokens or 0, output=reply.output_tokens or 0)
            with self._lock:
                self._under_way.setdefault(index, Counter()).update(tokens)
                self._spent.update(tokens)

    def note_episode(self, index: int, tokens: Usage) -> None:
        """Adds what its calls have not shown: an agent that calls its own model reports with its decisions."""
        with self._lock:
            self._any_finished = True
            noted = self._under_way.pop(index, Counter())
            self._spent.update(Counter(input=tokens.input or 0, output=tokens.output or 0) - noted)

    def halt(self, reason: str) -> None:
        self.halted = self.halted or reason

    def proceed(self) -> None:
        if reason := self.halted or self._limit_reached():
            self.stop(reason)

    def stop(self, reason: str) -> NoReturn:
        """Halts the run, and ends the episode that calls it."""
        self.halt(reason)
        raise Stopped(reason) from None

    def _limit_reached(self) -> str | None:
        options, read, written = self._options, self._spent["input"], self._spent["output"]
        if options.max_time_s and time.monotonic() - self._started >= options.max_time_s:
            return f"the limit max_time_s = {options.max_time_s:g} was reached"
        if options.max_tokens and read + written >= options.max_tokens:
            return f"the limit max_tokens = {options.max_tokens} was reached"
        if options.max_cost and (options.money(read, written) or 0) >= options.max_cost:
            return f"the limit max_cost = {options.max_cost:g} was reached"
        if self._any_finished and not read + written and (options.max_tokens or options.max_cost):
            return "the agent reports no token counts, so the limit on tokens or money cannot be held"
        return None
