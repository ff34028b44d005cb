"""What a command writes. No file may land in a run folder, whose seal it would break."""

from itertools import chain, count
from pathlib import Path

import typer

from eneros_sim.errors import InputError
from eneros_sim.report.text import printable


def say(*lines: str, err: bool = False) -> None:
    """A line may quote a file or a model, so it is made such that a terminal shows it and never obeys it."""
    for line in lines:
        typer.echo(printable(line), err=err)


def unused(path: Path) -> Path:
    """`name.html`, or else `name-2.html` and so on: a default name never overwrites."""
    return next(
        each for each in chain([path], (path.with_stem(f"{path.stem}-{n}") for n in count(2))) if not each.exists()
    )


def check_output(option: str, path: Path, *, overwrite: bool) -> None:
    from eneros_sim.runs.storage.reader import check_outside_runs

    if path.is_dir():
        raise InputError(f"{option}: {path} is a folder; give the name of a file")
    check_outside_runs(option, path)
    if path.is_file() and not overwrite:
        raise InputError(f"{option}: {path} exists; choose another name, or add --overwrite")


def write_output(option: str, path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"{option}: cannot write {path}: {error.strerror}") from None
