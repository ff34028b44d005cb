"""A suite's folder while `generate` fills it. Each file appears whole, so that it may be killed at any time."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, Field, JsonValue

from eneros_sim.audit.chain import LOCK_NAME
from eneros_sim.errors import InputError, shown
from eneros_sim.generation.generator import Tally
from eneros_sim.runs.storage.access import lock, writing
from eneros_sim.runs.storage.reader import check_outside_runs
from eneros_sim.scenario.files import read_json, validated

GRID_FOLDER = "grid"
UNFINISHED = ".unfinished.json"
_PARTIAL = ".partial"


class Unfinished(BaseModel):
    """What the folder's scenarios were made from, and how far the search has come."""

    origin: dict[str, JsonValue]
    tally: Tally = Field(default_factory=Tally)


def unfinished_in(out: Path) -> Unfinished | None:
    """None for a new or empty folder. Raises `InputError` for one that holds anything else."""
    check_outside_runs("out", out)
    try:
        if (out / UNFINISHED).is_file():
            return validated(Unfinished, read_json(out / UNFINISHED), out / UNFINISHED)
        if out.exists() and (not out.is_dir() or {each.name for each in out.iterdir()} - {LOCK_NAME, _PARTIAL}):
            raise InputError(f"out: {out} is not an empty folder, and nothing is ever overwritten; choose another")
        if not (parent := next(each for each in out.absolute().parents if each.exists())).is_dir():
            raise InputError(f"out: {parent} is a file, so it cannot hold {out}")
    except OSError as error:
        raise InputError(f"out: {out}: {error.strerror}") from None
    return None


def write_whole(path: Path, text: str) -> None:
    path.with_name(_PARTIAL).write_text(text, encoding="utf-8", newline="\n")
    path.with_name(_PARTIAL).replace(path)


def save(out: Path, unfinished: Unfinished) -> None:
    write_whole(out / UNFINISHED, unfinished.model_dump_json())


@contextmanager
def drafting(out: Path, origin: dict[str, JsonValue]) -> Iterator[Unfinished]:
    """Takes up a new folder, or an unfinished one of the same origin. A refusal with nothing made leaves nothing."""
    is_new = not out.exists()
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        try:
            with lock(out):
                unfinished = unfinished_in(out) or Unfinished(origin=origin)
                _check_origin(out, unfinished.origin, origin)
                save(out, unfinished)
                try:
                    yield unfinished
                except InputError as error:
                    if made := unfinished.tally.made.total():
                        raise InputError(f"{error}. {out} keeps the {made} that were found") from None
                    shutil.rmtree(out / GRID_FOLDER, ignore_errors=True)
                    (out / UNFINISHED).unlink()
                    raise
                (out / UNFINISHED).unlink()
        finally:
            if is_new:
                with suppress(OSError):  # it holds something
                    out.rmdir()


def _check_origin(out: Path, earlier: dict[str, JsonValue], now: dict[str, JsonValue]) -> None:
    for name in earlier | now:
        if earlier.get(name) != now.get(name):
            raise InputError(
                f"out: {out} holds an unfinished suite whose {name} is {shown(earlier.get(name))}, not "
                f"{shown(now.get(name))}; repeat the command that began it, or choose another folder"
            )
