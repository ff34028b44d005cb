"""JSON over HTTP to a model server: retries, limits, and no key in what comes back."""

import json
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TypeVar

import httpx
import stamina
from pydantic import JsonValue

from eneros_sim.llm.address import Address, Site
from eneros_sim.llm.client import JsonObject, ProviderError, ProviderRefusal
from eneros_sim.llm.failures import ErrorInBody, NotOffered, TransientFailure, error_message, failure
from eneros_sim.llm.redaction import Redactor

LARGEST_RESPONSE_BYTES = 16_000_000
LARGEST_STREAM_BYTES = 64_000_000  # an event spends over 100 bytes on each few characters

_CONNECT_TIMEOUT_S = 10.0
_LOOKUP_TIMEOUT_S = 20.0
_LONGEST_BACKOFF_S = 30.0
_RETRY_WINDOW_S = 600.0
_LONGEST_DETAIL = 300

_Read = TypeVar("_Read")

# Without a handler, Python prints a bare "stamina.retry_scheduled" across the progress bar.
logging.getLogger("stamina").addHandler(logging.NullHandler())
_ssl_context = cache(httpx.create_ssl_context)


@dataclass
class Server:
    """Each attempt has a connection of its own, so threads and forked workers share nothing."""

    site: Site
    address: Address
    own_headers: dict[str, str] = field(repr=False)
    how_to_start: str
    timeout_s: float
    retries: int
    retry_wait_s: float

    def __post_init__(self) -> None:
        address = self.address
        self._headers = {"Accept-Encoding": "identity", "Content-Type": "application/json", **self.own_headers}
        if address.basic or address.key:
            self._headers["Authorization"] = f"Basic {address.basic}" if address.basic else f"Bearer {address.key}"
        self._redactor = Redactor([address.key, address.basic, address.password])

    def ask(
        self,
        path: str,
        body: JsonObject,
        read: Callable[[JsonValue], _Read],
        join_events: Callable[[str], JsonValue],
    ) -> tuple[_Read, float]:
        """What `read` makes of the answer to a chat call, and the seconds that the successful attempt took.

        `join_events` turns a streamed answer into a whole one. Either function may raise `ErrorInBody`.
        """
        attempt = partial(self._attempt, "POST", path, body, self.timeout_s, read, join_events)
        return self._retried(attempt, self.timeout_s, await_start=True)

    def look_up(self, path: str, *, method: str = "GET", body: JsonObject | None = None) -> JsonValue:
        """The answer to a call that runs no model. A server that is not there is reported at once."""
        timeout_s = min(self.timeout_s, _LOOKUP_TIMEOUT_S)
        attempt = partial(self._attempt, method, path, body, timeout_s, lambda answer: answer, json.loads)
        return self._retried(attempt, timeout_s, await_start=False)[0]

    def _retried(self, call: Callable[[], _Read], timeout_s: float, *, await_start: bool) -> tuple[_Read, float]:
        if self.site.needs_key and self.address.url == self.site.default_url and not self.address.key:
            raise ProviderRefusal(f"{self.address.url} needs a key: {self._key_advice()}")

        def backoff(error: BaseException) -> bool | float:
            if not isinstance(error, TransientFailure) or (error.unreachable and not await_start):
                return False
            return True if error.retry_after_s is None else error.retry_after_s

        attempts = stamina.retry_context(
            on=backoff,
            attempts=self.retries + 1,
            timeout=timeout_s + _RETRY_WINDOW_S,
            wait_initial=self.retry_wait_s,
            wait_jitter=self.retry_wait_s,
            wait_max=_LONGEST_BACKOFF_S,
        )
        try:
            for attempt in attempts:
                with attempt:
                    started = time.perf_counter()
                    answer = call()
        except TransientFailure as transient:
            tries = f" (tried {attempt.num} times)" if attempt.num > 1 else ""
            raise ProviderError(f"{transient}{tries}") from None
        return answer, time.perf_counter() - started

    def _attempt(
        self,
        method: str,
        path: str,
        body: JsonObject | None,
        timeout_s: float,
        read: Callable[[JsonValue], _Read],
        join_events: Callable[[str], JsonValue],
    ) -> _Read:
        response, text = self._exchange(method, path, body, timeout_s)
        if not response.is_success:
            raise self._failure(response.status_code, response.headers, text)
        try:
            try:
                decode = join_events if _is_stream(response) else json.loads
                answer = self._cleaned(decode(text if text or method != "DELETE" else "null"))
            except (ValueError, RecursionError):
                if _is_stream(response) or text.lstrip()[:1] in ("", "{"):
                    raise TransientFailure(f"{self.address.url} sent broken JSON") from None
                raise NotOffered(f"{self.address.url}{path} does not answer in JSON; check the address") from None
            if isinstance(answer, dict) and answer.get("error"):
                raise ErrorInBody(answer["error"])
            return read(answer)
        except ErrorInBody as error:
            raise self._failure(error.status, response.headers, error.text) from None

    def _exchange(
        self, method: str, path: str, body: JsonObject | None, timeout_s: float
    ) -> tuple[httpx.Response, str]:
        url, unreachable = self.address.url, False
        deadline = time.monotonic() + timeout_s
        try:
            with (
                httpx.Client(
                    headers=self._headers,
                    timeout=httpx.Timeout(timeout_s, connect=_CONNECT_TIMEOUT_S),
                    verify=_ssl_context(),
                    trust_env=not self.address.is_local,  # a proxy cannot reach this machine, and would see the key
                    follow_redirects=False,
                ) as http,
                http.stream(method, url + path, content=None if body is None else json.dumps(body)) as response,
            ):
                return response, self._read(response, deadline)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            problem, unreachable = f"cannot reach {url} ({self._shown(str(error))}); {self.how_to_start}", True
        except httpx.TimeoutException:
            problem = f"{url} gave no answer in {timeout_s:g} s; if the model is that slow, raise timeout_s"
        except httpx.TransportError as error:
            problem = f"the connection to {url} broke ({self._shown(str(error))})"
        # Raised out here so that it keeps no link to httpx's error, which holds the request and its key.
        raise TransientFailure(problem, unreachable=unreachable)

    def _read(self, response: httpx.Response, deadline: float) -> str:
        content, largest = bytearray(), LARGEST_STREAM_BYTES if _is_stream(response) else LARGEST_RESPONSE_BYTES
        for chunk in response.iter_raw():
            content += chunk
            if len(content) > largest:
                raise ProviderError(f"{self.address.url} sent more than {largest:,} bytes")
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
        url = self.address.url
        if 300 <= status < 400:
            return ProviderRefusal(f"{url} redirects, and no redirect is followed; give the final address")
        said = f"{url} answered {status}: {self._shown(error_message(text))}"
        return failure(status, headers, text, said=said, key_advice=self._key_advice())

    def _key_advice(self) -> str:
        if self.address.key_withheld:
            return (
                f"{self.site.key_variable} is sent only to {self.site.url_variable}, so set that in place of base_url"
            )
        return f"{'check' if self.address.key else 'set'} {self.site.key_variable}"

    def _shown(self, text: str) -> str:
        """A server's words, on one short line that is safe to print."""
        printable = "".join(
            char if char.isprintable() else " " for char in self._redactor.error(text)[:_LONGEST_DETAIL]
        )
        return " ".join(printable.split())


def _is_stream(response: httpx.Response) -> bool:
    return "text/event-stream" in response.headers.get("Content-Type", "")
