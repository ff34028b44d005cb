"""Whatever an agent hands over, as plain data that a published file can hold."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from eneros_sim.llm.redaction import Redactor, names_a_credential

LONGEST_TEXT = 100_000
_MOST_CHARACTERS = 1_000_000
_CHARACTERS_PER_VALUE = 10
_DEEPEST = 50
_LARGEST_WHOLE_NUMBER = 2**63
_LONGEST_ERROR = 500
_FOLDERS = re.compile(r"(?<![\w:/.])(?:/|[A-Z]:\\+)(?:[\w.@+-]+[/\\]+)+")


class Tidier:
    """Long text is cut, half a surrogate pair becomes `?`, and keys in the environment or `arguments` are hidden."""

    def __init__(self, arguments: Mapping[str, object] | None = None) -> None:
        named = [*os.environ.items(), *(arguments or {}).items()]
        self._redactor = Redactor(text for name, text in named if isinstance(text, str) and names_a_credential(name))

    def text(self, text: str, longest: int | None = LONGEST_TEXT) -> str:
        whole = self._redactor.reply(text.encode(errors="replace").decode())
        return whole if longest is None or len(whole) <= longest else whole[:longest] + " [cut]"

    def error(self, message: str) -> str:
        """A message that goes into the next prompt and the run folder, without this machine's folders."""
        return self.text(_FOLDERS.sub(".../", self.text(message)), _LONGEST_ERROR)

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


class _Walk:
    def __init__(self, tidier: Tidier) -> None:
        self._tidier, self._room = tidier, _MOST_CHARACTERS

    def plain(self, value: object, depth: int = 0) -> Any:
        if hasattr(value, "tolist"):  # numpy's and torch's numbers and arrays
            value = value.tolist()
        self._room -= min(len(value), LONGEST_TEXT) if isinstance(value, str) else 0
        self._room -= _CHARACTERS_PER_VALUE
        if self._room < 0 or depth > _DEEPEST:
            raise ValueError(f"it is over the limit of {_MOST_CHARACTERS:,} characters or {_DEEPEST} levels")
        if isinstance(value, str):
            return self._tidier.text(value)
        if isinstance(value, int) and abs(value) >= _LARGEST_WHOLE_NUMBER:
            raise ValueError("it holds a whole number of over 63 bits")
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, BaseModel | Mapping):
            return {self.plain(str(key)): self.plain(item, depth + 1) for key, item in dict(value).items()}
        if isinstance(value, Iterable):
            return [self.plain(item, depth + 1) for item in value]
        raise ValueError(f"expected a Decision or plain data, but got {type(value).__name__}")
