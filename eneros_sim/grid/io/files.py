"""The limits on what a grid file may hold, and reading one within them."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any, Literal

from eneros_sim.errors import InputError

MOST_BYTES = 50_000_000
MOST_DEPTH = 32
MOST_BUSES = 20_000
MOST_COLUMNS = 200
MOST_ROWS = 100_000

_TOO_DEEP = f"is nested deeper than the limit of {MOST_DEPTH} levels"
# tomllib takes time with the square of a dotted key's length.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){{{MOST_DEPTH}}}""")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    check_size(len(content))
    return content


def read_text(path: Path) -> str:
    # Only comments and labels hold more than ASCII, and no number depends on them.
    text = read_bytes(path).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("is not UTF-8 text; save it as UTF-8")
    return text


def check_size(size_bytes: int) -> None:
    if size_bytes > MOST_BYTES:
        raise InputError(f"holds more than the limit of {MOST_BYTES // 10**6} MB; use a smaller grid")


def check_rows(table: str, rows: int) -> None:
    most = MOST_BUSES if table == "bus" else MOST_ROWS
    if rows > most:
        raise InputError(f"{table}: {rows:,} rows are more than the limit of {most:,}; use a smaller grid")


def parse_nested(text: str, language: Literal["JSON", "TOML"]) -> Any:
    if language == "TOML" and _DEEP_KEY.search(text):
        raise InputError(_TOO_DEEP)
    try:
        document = json.loads(text) if language == "JSON" else tomllib.loads(text)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except ValueError as error:
        raise InputError(f"is not valid {language}: {error}") from None
    level = [document]
    for _ in range(MOST_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return document
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise InputError(_TOO_DEEP)
