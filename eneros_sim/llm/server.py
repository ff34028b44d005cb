"""JSON over HTTP to a model server: retries, limits, and what each failure means."""

import json
import logging
import math
import re
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import cache

import httpx
import stamina
from pydantic import JsonValue

from eneros_sim.llm.address import Address, Site
from eneros_sim.llm.client import JsonObject, PromptTooLong, ProviderError, ProviderRefusal
from eneros_sim.llm.redaction import Redactor

LARGEST_RESPONSE_BYTES = 16_000_000

_CONNECT_TIMEOUT_S = 10.0
_LOOKUP_TIMEOUT_S = 20.0
_LONGEST_BACKOFF_S = 30.0
_PATIENCE_S = 600.0
_LONGEST_DETAIL = 300

_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|prompt is too long|maximum (?:context|model) length"
    r"|exceeds? (?:the )?(?:available )?context",
    re.I,
)
_DECLINED = re.compile(r"content_filter|content_policy_violation|invalid_prompt|error parsing tool call")
_SPENT = re.compile(r"insufficient_quota|enforced_spend_limit_reached")
# Ollama reports these as faults of its own.
_HOPELESS = re.compile(r"must be of type|requires more system memory")

# Without a handler, Python prints a bare "stamina.retry_scheduled" across the progress bar.
logging.getLogger("stamina").addHandler(logging.NullHandler())
_ssl_context = cache(httpx.create_ssl_context)


class NotOffered(ProviderRefusal):
    """The server has no such path or model, or none for this key."""


class Declined(ProviderError):
    """The server gave an error in place of this one answer, because of what the prompt or the model said."""


class _Outage(Exception):
    def __init__(self, message: str, *, retry_after_s: float | None = None, unreachable: bool = False) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s
        self.unreachable = unreachable


@dataclass(frozen=True)
class Patience:
    timeout_s: float
    retries: int
    retry_wait_s: float


class Server:
    """Each attempt has a connection of its own, so threads and forked workers share nothing."""

    def __init__(self, site: Site, address: Address, headers: dict[str, str], patience: Patience, start: str) -> None:
        self._site, self._address, self._patience, self._start = site, address, patience, start
        self._headers = {"Accept-Encoding": "identity", "Content-Type": "application/json", **headers}
        if address.basic or address.key:
            self._headers["Authorization"] = f"Basic {address.basic}" if address.basic else f"Bearer {address.key}"
        self._redactor = Redactor([address.key, address.basic, address.password])

    def ask(self, path: str, body: JsonObject) -> tuple[JsonValue, float]:
        """The answer to a chat call, and the seconds that the successful attempt took."""
        return self._retried("POST", path, body, self._patience.timeout_s, await_start=True)

    def look_up(self, path: str, *, method: str = "GET", body: JsonObject | None = None) -> JsonValue:
        """The answer to a call that runs no model. A server that is not there is reported at once."""
        return self._retried(method, path, body, min(self._patience.timeout_s, _LOOKUP_TIMEOUT_S), await_start=False)[0]

    def _retried(
        self, method: str, path: str, body: JsonObject | None, timeout_s: float, *, await_start: bool
    ) -> tuple[JsonValue, float]:
        if self._site.needs_key and self._address.url == self._site.default_url and not self._address.key:
            raise ProviderRefusal(f"{self._address.url} needs a key: {self._key_advice()}")

        def backoff(error: BaseException) -> bool | float:
            if not isinstance(error, _Outage) or (error.unreachable and not await_start):
                return False
            return True if error.retry_after_s is None else error.retry_after_s

        attempts = stamina.retry_context(
            on=backoff,
            attempts=self._patience.retries + 1,
            timeout=timeout_s + _PATIENCE_S,
            wait_initial=self._patience.retry_wait_s,
            wait_jitter=self._patience.retry_wait_s,
            wait_max=_LONGEST_BACKOFF_S,
        )
        try:
            for attempt in attempts:
                with attempt:
                    started = time.perf_counter()
                    answer = self._attempt(method, path, body, timeout_s)
        except _Outage as outage:
            tries = f" (tried {attempt.num} times)" if attempt.num > 1 else ""
            raise ProviderError(f"{outage}{tries}") from None
        return answer, time.perf_counter() - started

    def _attempt(self, method: str, path: str, body: JsonObject | None, timeout_s: float) -> JsonValue:
        response, text = self._exchange(method, path, body, timeout_s)
        if not response.is_success:
            raise self._failure(response.status_code, response.headers, text)
        try:
            answer = self._cleaned(json.loads(text if text or method != "DELETE" else "null"))
        except (ValueError, RecursionError):
            if text.lstrip()[:1] in ("", "{"):
                raise _Outage(f"{self._address.url} sent broken JSON") from None
            raise NotOffered(f"{self._address.url}{path} does not answer in JSON; check the address") from None
        if isinstance(answer, dict) and (error := answer.get("error")):
            # Gateways send 200 to hold the connection, and report a later failure in the body.
            code = error.get("code") if isinstance(error, dict) else None
            raise self._failure(code if isinstance(code, int) else 502, response.headers, text)
        return answer

    def _exchange(
        self, method: str, path: str, body: JsonObject | None, timeout_s: float
    ) -> tuple[httpx.Response, str]:
        url = self._address.url
        deadline = time.monotonic() + timeout_s
        try:
            with (
                httpx.Client(
                    headers=self._headers,
                    timeout=httpx.Timeout(timeout_s, connect=_CONNECT_TIMEOUT_S),
                    verify=_ssl_context(),
                    trust_env=not self._address.is_local,  # a proxy cannot reach this machine, and would see the key
                    follow_redirects=False,
                ) as http,
                http.stream(method, url + path, content=None if body is None else json.dumps(body)) as response,
            ):
                return response, self._read(response, deadline)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            outage = _Outage(f"cannot reach {url} ({self._shown(str(error))}); {self._start}", unreachable=True)
        except httpx.TimeoutException:
            outage = _Outage(f"{url} gave no answer in {timeout_s:g} s; if the model is that slow, raise timeout_s")
        except httpx.TransportError as error:
            outage = _Outage(f"the connection to {url} broke ({self._shown(str(error))})")
        # Raised out here so that it keeps no link to httpx's error, which holds the request and its key.
        raise outage

    def _read(self, response: httpx.Response, deadline: float) -> str:
        content = bytearray()
        for chunk in response.iter_raw():
            content += chunk
            if len(content) > LARGEST_RESPONSE_BYTES:
                raise ProviderError(f"{self._address.url} sent more than {LARGEST_RESPONSE_BYTES:,} bytes")
            if time.monotonic() > deadline:
                raise httpx.ReadTimeout("the answer is still trickling in")
        return content.decode(errors="replace")

    def _cleaned(self, value: JsonValue) -> JsonValue:
        """A value with no key in it, and nothing that a JSON file could not hold."""
        if isinstance(value, dict):
            return {str(self._cleaned(key)): self._cleaned(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._cleaned(item) for item in value]
        if isinstance(value, str):
            return self._redactor.reply(value).encode(errors="replace").decode()
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    def _failure(self, status: int, headers: httpx.Headers, text: str) -> Exception:
        said = f"{self._address.url} answered {status}: {self._shown(_error_message(text))}"
        if 300 <= status < 400:
            return ProviderRefusal(
                f"{self._address.url} redirects, and no redirect is followed; give the final address"
            )
        if status in (401, 403):
            return (NotOffered if status == 403 else ProviderRefusal)(f"{said}; {self._key_advice()}")
        if status == 402 or _SPENT.search(text):
            return ProviderRefusal(f"{said}; check the account's billing")
        if status == 413 or (status != 429 and _TOO_LONG.search(text)):
            return PromptTooLong(said)
        if status in (400, 500) and _DECLINED.search(text):
            return Declined(said)
        if status in (404, 405, 501):
            return NotOffered(f"{said}; check the model's name and the address")
        if (status in (408, 409, 429) or status >= 500) and not _HOPELESS.search(text):
            return _Outage(said, retry_after_s=_retry_after_s(headers.get("Retry-After", "")))
        return ProviderRefusal(said)

    def _key_advice(self) -> str:
        site = self._site
        if self._address.key_withheld:
            return f"{site.key_variable} is sent only to {site.url_variable}, so set that in place of base_url"
        return f"{'check' if self._address.key else 'set'} {site.key_variable}"

    def _shown(self, text: str) -> str:
        """A server's words, on one short line that is safe to print."""
        printable = "".join(
            char if char.isprintable() else " " for char in self._redactor.error(text)[:_LONGEST_DETAIL]
        )
        return " ".join(printable.split())


def _error_message(text: str) -> str:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return text
    for key in ("error", "message"):
        if isinstance(found, dict):
            found = found.get(key, found)
    return found if isinstance(found, str) else json.dumps(found)


def _retry_after_s(header: str) -> float | None:
    if re.fullmatch(r"[0-9]{1,9}(?:\.[0-9]+)?", header):
        return float(header)
    date = parsedate_tz(header)
    return max(0.0, mktime_tz(date) - time.time()) if date and date[0] < 10_000 else None
