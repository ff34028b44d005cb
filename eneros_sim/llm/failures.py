"""What a server's error means: for this attempt, for this prompt, or for the whole run."""

import json
import re
import time
from email.utils import mktime_tz, parsedate_tz

import httpx
from pydantic import JsonValue

from eneros_sim.llm.client import PromptTooLong, ProviderError, ProviderRefusal

_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|(?:prompt|input) is too long|maximum (?:context|model) length"
    r"|exceeds? (?:the )?(?:available )?context|input token count.{0,20} exceeds",
    re.I,
)
_FLAGGED = re.compile(
    r"content[_ ]filter(?!_error)|(?:content|misalignment|cyber|bio)_policy|invalid_prompt|requires moderation"
)
_SPENT = re.compile(r"insufficient_quota|spend_limit_reached|billing_error")
# Ollama reports these as faults of its own, though they are the model's, or the user's.
_GARBLED = re.compile(r"error parsing tool call|token repeat limit")
_HOPELESS = re.compile(r"must be of type|requires more system memory")


class NotOffered(ProviderRefusal):
    """The server has no such path or model, or none for this key."""


class SeedRejected(ProviderRefusal):
    """The server rejects the request, and names the seed."""


class Declined(ProviderError):
    """The server gave an error in place of this one answer, because of what the prompt or the model said."""


class TransientFailure(Exception):
    """A failure that another attempt may not meet."""

    def __init__(self, message: str, *, retry_after_s: float | None = None, unreachable: bool = False) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s
        self.unreachable = unreachable


class ErrorInBody(Exception):
    """A failure under the status 200, which a server sends early in order to hold the connection."""

    def __init__(self, error: JsonValue) -> None:
        code = error.get("code") if isinstance(error, dict) else None
        self.status = code if isinstance(code, int) and 400 <= code < 600 else 200
        self.text = json.dumps({"error": error})


def failure(status: int, headers: httpx.Headers, text: str, *, said: str, key_advice: str) -> Exception:
    """The exception for a response whose body is `text`. `said` is that response in words that are safe to show."""
    if (status in (200, 400, 403, 422) and _FLAGGED.search(text)) or _GARBLED.search(text):
        return Declined(said)
    if status in (401, 403):
        return (NotOffered if status == 403 else ProviderRefusal)(f"{said}; {key_advice}")
    if status == 402 or _SPENT.search(text):
        return ProviderRefusal(f"{said}; check the account's billing")
    if status == 413 or (status != 429 and _TOO_LONG.search(text)):
        return PromptTooLong(said)
    if status in (404, 405, 501):
        return NotOffered(f"{said}; check the model's name and the address")
    should_retry = headers.get("x-should-retry")
    if should_retry == "true" or ((status in (200, 408, 409, 429) or status >= 500) and not _HOPELESS.search(text)):
        retry_after_s = _retry_after_s(headers.get("Retry-After", ""))
        return ProviderError(said) if should_retry == "false" else TransientFailure(said, retry_after_s=retry_after_s)
    if "/v1/responses" in text:
        return ProviderRefusal(f"{said}; pass the option api=responses")
    return (SeedRejected if "seed" in text.lower() else ProviderRefusal)(said)


def error_message(text: str) -> str:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if isinstance(found, list) and found:  # as Gemini sends it
        found = found[0]
    for key in ("error", "message"):
        if isinstance(found, dict):
            found = found.get(key, found)
    return found if isinstance(found, str) else json.dumps(found)


def _retry_after_s(header: str) -> float | None:
    if re.fullmatch(r"[0-9]{1,9}(?:\.[0-9]+)?", header):
        return float(header)
    date = parsedate_tz(header)
    return max(0.0, mktime_tz(date) - time.time()) if date and date[0] < 10_000 else None
