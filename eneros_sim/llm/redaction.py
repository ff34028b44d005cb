"""Keeping keys out of what a server sends back, since servers echo them."""

import json
import logging
import re
from collections.abc import Iterable
from urllib.parse import quote

HIDDEN = "[hidden]"

# Local servers are given dummy keys such as "x" or "EMPTY". Hiding those in a reply would change its plan.
_SHORTEST_SECRET = 8
_MASKED_KEY = re.compile(r"(?<![\w-])[\w-]++\*{3,}+[\w-]++")
_CREDENTIAL_NAME = re.compile(r"(?:.*[_-])?(?:(?:api)?key|token|secret|password)", re.I)


def names_a_credential(name: str) -> bool:
    """Whether a variable or argument of this name is likely to hold a secret."""
    return bool(_CREDENTIAL_NAME.fullmatch(name))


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
