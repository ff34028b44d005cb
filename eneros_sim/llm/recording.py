"""Recording an episode's model calls, and serving them again, so that no call is paid for twice."""

import copy
from collections.abc import Callable, Sequence
from os.path import commonprefix
from typing import Self

from pydantic import BaseModel, ConfigDict, JsonValue, model_validator

from eneros_sim.errors import shown
from eneros_sim.llm.client import Client, PromptTooLong, ProviderRefusal, Reply, Request

_LEAD_IN = 15


class Call(BaseModel):
    """A request and its reply, or the server's word that it was too long, which also shaped the episode."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    request: Request
    reply: Reply | None
    too_long: str | None = None

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if (self.reply is None) == (self.too_long is None):
            raise ValueError("a call has either a reply or too_long")
        return self


class ReplayMismatch(ProviderRefusal):
    """A replay asked for a call that was not recorded. Like any refusal, it ends the run."""


class RecordingClient:
    """A client for one episode.

    It serves `recorded` in order for as long as the requests match. From the first that does not, each goes to `inner`
    and is reported to `on_call` before its reply is returned. `calls` is the episode so far, served and new.
    A new reply is bounded before anything sees it, so a replay reads just what the episode read.
    `before_call` may raise, to keep a new call from being made.
    """

    def __init__(
        self,
        inner: Client | None,
        recorded: Sequence[Call] = (),
        on_call: Callable[[Call], object] | None = None,
        before_call: Callable[[], object] = lambda: None,
    ) -> None:
        self._inner, self._recorded, self._on_call = inner, list(recorded), on_call
        self._before_call = before_call
        self.calls: list[Call] = []

    def through(self, inner: Client) -> Self:
        """The same recording, with new calls going to another client."""
        view = copy.copy(self)
        view._inner = inner
        return view

    def complete(self, request: Request) -> Reply:
        index = len(self.calls)
        # A prompt that did not fit may be why the episode stopped, and the server may have more room by now.
        ask_again = self._inner is not None and index == len(self._recorded) - 1 and self._recorded[index].reply is None
        if index < len(self._recorded) and self._recorded[index].request == request and not ask_again:
            call = self._recorded[index]
        elif self._inner is None:
            raise ReplayMismatch(self._mismatch(index, request))
        else:
            self._before_call()
            del self._recorded[index:]
            call = _call(self._inner, request)
            if self._on_call is not None:
                self._on_call(call)
        self.calls.append(call)
        if call.reply is None:
            raise PromptTooLong(call.too_long)
        return call.reply

    def _mismatch(self, index: int, request: Request) -> str:
        if index >= len(self._recorded):
            return f"call {index + 1} is not in the recording, which holds {len(self._recorded)}"
        where = _difference(self._recorded[index].request.model_dump(mode="json"), request.model_dump(mode="json"), "")
        return f"call {index + 1} differs from the recording at {where.removeprefix('.')}"


def _call(client: Client, request: Request) -> Call:
    try:
        return Call(request=request, reply=client.complete(request).bounded())
    except PromptTooLong as error:
        return Call(request=request, reply=None, too_long=str(error))


def _difference(then: JsonValue, now: JsonValue, path: str) -> str:
    """Where two unequal values first differ, and how."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            if then.get(key) != now.get(key):
                return _difference(then.get(key), now.get(key), f"{path}.{key}")
    if isinstance(then, list) and isinstance(now, list):
        for index, (old, new) in enumerate(zip(then, now, strict=False)):
            if old != new:
                return _difference(old, new, f"{path}[{index}]")
        return f"{path}: recorded {len(then)} items, now {len(now)}"
    if isinstance(then, str) and isinstance(now, str):
        shared = commonprefix([then, now])  # noqa: RUF071 (these are not paths)
        line = shared.count("\n") + 1
        start = max(len(shared) - _LEAD_IN, shared.rfind("\n") + 1)
        path, then, now = f"{path}, line {line}", then[start:], now[start:]
    return f"{path}: recorded {shown(then)}, now {shown(now)}"
