"""The limits on what a grid file may hold, and reading one within them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eneros_sim.errors import InputError

MOST_BYTES = 50_000_000
MOST_DEPTH = 32
MOST_BUSES = 20_000
MOST_COLUMNS = 200
MOST_ROWS = 100_000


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


def too_deep() -> InputError:
    return InputError(f"is nested deeper than the limit of {MOST_DEPTH} levels")


def check_depth(value: object) -> None:
    level = [value]
    for _ in range(MOST_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise too_deep()


@contextmanager
def errors_of(origin: object) -> Iterator[None]:
    """Puts the file's name before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
