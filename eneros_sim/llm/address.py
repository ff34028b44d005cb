"""Where a provider's server is, and whether the key in the environment may go there."""

import ipaddress
import os
import re
from base64 import b64encode
from dataclasses import dataclass, field

import httpx

from eneros_sim.errors import InputError

_HOSTED_SERVICES = ("ollama.com", "api.openai.com", "api.anthropic.com")
# A server may listen on every address, but a client has to name one.
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Address:
    """`url` holds no credentials, so it may be shown. `basic` is the encoded user and password that it came with."""

    url: str
    key: str = field(default="", repr=False)
    basic: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    key_withheld: bool = False

    @property
    def is_local(self) -> bool:
        host = httpx.URL(self.url).host
        try:
            number = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost" or host.endswith(".localhost")
        return number.is_loopback or number.is_unspecified

    def is_under(self, *domains: str) -> bool:
        return _is_under(httpx.URL(self.url), domains)


@dataclass(frozen=True)
class Site:
    """A provider's environment variables. With `bare_port`, an address may be `host`, `:port` or `host:port`."""

    default_url: str
    url_variable: str
    key_variable: str
    needs_key: bool
    bare_port: int | None = None

    def address(self, base_url: str | None) -> Address:
        """The key belongs to the environment's address, else to the default one.

        `base_url` can come from a settings file that somebody else wrote, so it never draws the key to itself.
        """
        home = self._parsed(
            os.environ.get(self.url_variable, "").strip(" \t\r\n\"'") or self.default_url, self.url_variable
        )
        url = home if base_url is None else self._parsed(base_url.strip(), "base_url")
        key = os.environ.get(self.key_variable, "").strip()
        at_home = _public(url) == _public(home)
        if at_home and not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.key_variable} holds a character that no key has; copy the key again")
        return Address(
            url=_public(url),
            key=key if at_home else "",
            basic=b64encode(f"{url.username}:{url.password}".encode()).decode() if url.userinfo else "",
            password=url.password or url.username,
            key_withheld=bool(key) and not at_home,
        )

    def _parsed(self, text: str, source: str) -> httpx.URL:
        # The message leaves the value out, since an address can hold a password.
        problem = InputError(f"{source} must be an address such as {self.default_url}, with no query")
        bare = self.bare_port is not None and "://" not in text
        if bare:
            text = f"[{text}]" if re.fullmatch(r"[0-9a-f]*(?::[0-9a-f]*){2,}", text, re.I) else text
            text = f"http://127.0.0.1{text}" if text.startswith(":") else f"http://{text}"
        try:
            url = httpx.URL(text)
        except httpx.InvalidURL:
            raise problem from None
        if url.scheme not in ("http", "https") or not url.host or url.query or url.fragment or b"@" in url.raw_path:
            raise problem
        if not 0 <= (url.port or 0) < 2**16:
            raise problem
        if url.scheme == "http" and _is_under(url, _HOSTED_SERVICES):
            if not bare:
                raise InputError(f"{source}: http:// would send the key to {url.host} in clear; write https://")
            return httpx.URL(text.replace("http", "https", 1))
        url = url.copy_with(host=_LOOPBACK_FOR.get(url.host, url.host))
        # httpx reports port 80 as no port.
        portless = url.port is None and not text.split("/")[2].endswith(":80")
        return url.copy_with(port=self.bare_port) if bare and portless else url


def _is_under(url: httpx.URL, domains: tuple[str, ...]) -> bool:
    return f".{url.host.rstrip('.')}".endswith(tuple(f".{domain}" for domain in domains))


def _public(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode()}".rstrip("/")
