"""What counts as a secret, and keeping secrets out of records and of what a server sends back."""

import json
import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

HIDDEN = "[hidden]"

# Local servers are given dummy keys such as "x" or "EMPTY". Hiding those in a reply would change its plan.
_SHORTEST_SECRET = 8
_MASKED_KEY = re.compile(r"(?<![\w-])[\w-]++\*{3,}+[\w-]++")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_CREDENTIAL_NAME = re.compile(
    r"(?:.* )?(?:key|(?:api|access|private) ?keys?|(?:api|access|auth|refresh)?token|auth|authorization|bearer|jwt"
    r"|credentials?|cookies?|headers)(?: ?\d+)?|.*(?:secret|password|passwd|passphrase).*"
)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_NAMED_IN_TEXT = re.compile(r"""(?<![\w-])(?=([\w-]++)['"]?(?:[=:]\s*['"]|[=:])(?:Bearer )?([^\s'"&,;{}]+))""")


def names_a_credential(name: str) -> bool:
    """Whether a variable, argument or field of this name is likely to hold a secret, however its words are joined."""
    return bool(_CREDENTIAL_NAME.fullmatch(_WORD_BREAK.sub(" ", name).lower().strip()))


def split_secrets(value: object) -> tuple[Any, list[str]]:
    """A copy of a value with `HIDDEN` in the place of each secret, and those secrets.

    A secret is whatever stands, at any depth, under a name that `names_a_credential`. Within a text, it is the
    password of an address, or the value in `token=value` or `"token": "value"`.
    """
    secrets: list[str] = []

    def public(item: Any, is_secret: bool) -> Any:
        if isinstance(item, BaseModel) or (is_dataclass(item) and not isinstance(item, type)):
            item = getattr(item, "__dict__", item)
        if isinstance(item, Mapping):
            return {name: public(each, is_secret or names_a_credential(str(name))) for name, each in item.items()}
        if isinstance(item, list | tuple):
            return [public(each, is_secret) for each in item]
        if is_secret and isinstance(item, str | int | float) and not isinstance(item, bool):
            secrets.extend([str(item), re.sub(r"(?i)^(?:bearer|basic) ", "", str(item))])
            return HIDDEN
        if isinstance(item, str):
            named = [text for name, text in _NAMED_IN_TEXT.findall(item) if names_a_credential(name)]
            for secret in sorted([*_PASSWORD_IN_ADDRESS.findall(item), *named], key=len, reverse=True):
                secrets.append(secret)
                item = item.replace(secret, HIDDEN)
        return item

    return public(value, False), secrets


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets if secret for form in (secret, quote(secret, ""), json.dumps(secret)[1:-1])}
        self._forms = tuple(sorted(forms, key=len, reverse=True))
        _LOG_FILTER.watch(self._forms)

    def reply(self, text: str) -> str:
        return _without(text, self._forms)

    def error(self, text: str) -> str:
        """Also hides short keys, and a key that the server masked only in part."""
        text = self.reply(text)
        for form in self._forms:
            text = re.sub(rf"(?<!\w){re.escape(form)}(?!\w)", HIDDEN, text)
        return _MASKED_KEY.sub(HIDDEN, text)


def _without(text: str, forms: Iterable[str]) -> str:
    for form in forms:
        if len(form) >= _SHORTEST_SECRET:
            text = text.replace(form, HIDDEN)
    return text


class _LogFilter(logging.Filter):
    """httpx logs a response's status line, and httpcore its headers."""

    _forms: frozenset[str] = frozenset()

    def watch(self, forms: Iterable[str]) -> None:
        self._forms |= set(forms)

    def filter(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if (clean := _without(message, self._forms)) != message:
            record.msg, record.args = clean, ()
        return True


_LOG_FILTER = _LogFilter()
logging.getLogger("httpx").addFilter(_LOG_FILTER)
logging.getLogger("httpcore.http11").addFilter(_LOG_FILTER)
