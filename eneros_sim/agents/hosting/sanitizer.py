"""Whatever an agent hands over, as plain data that a published file can hold."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel

from eneros_sim.agents.hosting.files import home
from eneros_sim.llm.client import Client, PromptTooLong, ProviderError, Reply, Request
from eneros_sim.llm.redaction import Redactor, split_secrets
from eneros_sim.safety.actions import ACTION_KINDS, Decision

LONGEST_TEXT = 100_000
_MOST_CHARACTERS = 1_000_000
_CHARACTERS_PER_VALUE = 10
_DEEPEST = 50
_LARGEST_WHOLE_NUMBER = 2**63
_LONGEST_ERROR = 500
_SHORTEST_IN_A_MESSAGE = 4
_ROOT = r"(?:(?<![\w/\\.])(?:/|[A-Za-z]:[/\\]+|\\{2,})|(?<=file://)/)"
# A folder's name may hold spaces and punctuation. It does not end as the words between two paths would.
_FOLDER = r"""(?![\s'"])[^/\\\n:"]+(?<![\s'(\[=])[/\\]+"""


class Sanitizer:
    """Long text is cut, half a surrogate pair becomes `?`, and secrets in the environment or `given` are hidden."""

    def __init__(self, *given: object) -> None:
        secrets = split_secrets(given)[1]
        self._of_given = Redactor(secret for secret in secrets if len(secret) >= _SHORTEST_IN_A_MESSAGE)
        # `{"sort_key": "generator"}` holds no secret, and hiding that word would spoil every plan.
        words = {word for name, kind in ACTION_KINDS.items() for word in (name, *kind.model_fields)}
        self._redactor = Redactor({*secrets, *split_secrets(os.environ)[1]} - words - {*Decision.model_fields})

    def text(self, text: str, longest: int | None = LONGEST_TEXT) -> str:
        whole = self._redactor.reply(text.encode(errors="replace").decode())
        return whole if longest is None or len(whole) <= longest else whole[:longest] + " [cut]"

    def message(self, message: str) -> str:
        """For the terminal. It changes no plan, so a secret that was given is hidden even if it is short."""
        return self._of_given.error(self.text(message))

    def error(self, message: str) -> str:
        """A message that goes into the next prompt and the run folder, without this machine's folders."""
        folders = rf"{_ROOT}(?:{_FOLDER})+(?:{re.escape(home().name)}(?![\w.-]))?"  # that one is the user's name
        return self.text(re.sub(folders, ".../", self.message(message)), _LONGEST_ERROR)

    def around(self, client: Client) -> Client:
        """The client, without the secrets that its server echoes."""
        return SimpleNamespace(complete=partial(self._complete, client))

    def _complete(self, client: Client, request: Request) -> Reply:
        try:
            reply = client.complete(request)
        except (ProviderError, PromptTooLong) as error:
            error.args = (self.message(str(error)),)
            raise
        fields = _with_each_text(reply.model_dump(exclude={"carry"}), partial(self.text, longest=None))
        # `carry` may be signed, so it must not change over a dummy key in the environment, such as "anything".
        return Reply(**fields, carry=_with_each_text(reply.carry, self._of_given.reply))

    def answer(self, answer: object) -> Any:
        """Raises `ValueError` for what is no data, or too much. An unfit trace is dropped: no score needs it."""
        fields = dict(answer) if isinstance(answer, BaseModel) else answer
        if not isinstance(fields, dict) or fields.get("trace") is None:
            return _Walk(self).plain(fields)
        try:
            trace = _Walk(self).plain(fields["trace"])
        except ValueError as error:
            trace = f"[dropped: {error}]"
        return _Walk(self).plain(fields | {"trace": None}) | {"trace": trace}


def _with_each_text(value: object, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _with_each_text(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


class _Walk:
    def __init__(self, sanitizer: Sanitizer) -> None:
        self._sanitizer, self._room = sanitizer, _MOST_CHARACTERS

    def plain(self, value: object, depth: int = 0) -> Any:
        if hasattr(value, "tolist"):  # numpy's and torch's numbers and arrays
            value = value.tolist()
        self._room -= min(len(value), LONGEST_TEXT) if isinstance(value, str) else 0
        self._room -= _CHARACTERS_PER_VALUE
        if self._room < 0 or depth > _DEEPEST:
            raise ValueError(f"it is over the limit of {_MOST_CHARACTERS:,} characters or {_DEEPEST} levels")
        if isinstance(value, str):
            return self._sanitizer.text(value)
        if isinstance(value, int) and abs(value) >= _LARGEST_WHOLE_NUMBER:
            raise ValueError("it holds a whole number of over 63 bits")
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, BaseModel | Mapping):
            return {self.plain(str(key)): self.plain(item, depth + 1) for key, item in dict(value).items()}
        if isinstance(value, Iterable):
            return [self.plain(item, depth + 1) for item in value]
        raise ValueError(f"expected a Decision or plain data, but got {type(value).__name__}")
