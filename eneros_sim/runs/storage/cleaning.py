"""Finding the run folders that we wrote, and removing them and nothing else."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from eneros_sim.audit.chain import LOCK_NAME, LOG_NAME, is_litter, sealed_files
from eneros_sim.errors import InputError
from eneros_sim.runs.storage.access import lock
from eneros_sim.runs.storage.manifest import Manifest
from eneros_sim.runs.storage.reader import FAILURES, MANIFEST, OWN_FILES, PROGRESS, SUITE, read_document, read_summary
from eneros_sim.scoring.score import SCORING_VERSION

_OURS = re.compile(rf"{FAILURES}/[^/]+\.\d+\.md|{PROGRESS}/\d+\.log|{SUITE}/([^/]+\.json|grids/.+)")


def run_folders(place: Path) -> Iterator[Path]:
    """`place` if it is a run folder, else those directly in it. Links are not followed."""
    candidates = [place] if (place / MANIFEST).exists() or not place.is_dir() else sorted(place.iterdir())
    for folder in candidates:
        if not folder.is_symlink() and (folder / LOG_NAME).is_file():
            try:
                read_document(folder / MANIFEST, Manifest)
            except InputError:
                continue
            yield folder


def foreign_file(folder: Path) -> str | None:
    """A file that no run wrote. A sealed folder lists its own; else they are known by their names."""
    sealed = sealed_files(folder)
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if (path.is_symlink() or not path.is_dir()) and not is_litter(path):
            known = name in OWN_FILES or (_OURS.fullmatch(name) and (sealed is None or name in sealed))
            if path.is_symlink() or not known:
                return name
    return None


def unfinished(folder: Path) -> str | None:
    """A remark on a run that was stopped, or that has episodes left to play."""
    with suppress(InputError):
        if sealed_files(folder) is not None and not read_summary(folder).errors:
            return None
    manifest = read_document(folder / MANIFEST, Manifest)
    if (manifest.scoring_version, manifest.versions.get("eneros-sim")) != (SCORING_VERSION, version("eneros-sim")):
        return "unfinished; only the release that began it could resume it"
    return "unfinished; it could be resumed"


def remove(folder: Path) -> None:
    """Raises `InputError` if a run is using it."""
    try:
        with lock(folder):
            for path in folder.iterdir():
                if path.is_dir():
                    shutil.rmtree(path)
                elif path.name != LOCK_NAME:
                    path.unlink()
        folder.resolve().rmdir()
    except OSError as error:
        raise InputError(f"cannot remove {error.filename}: {error.strerror}") from None
