"""Watching what a user's agent imports from outside site-packages, at the moment that it does."""

import hashlib
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from traceback import walk_stack
from typing import Any

from eneros_sim.observation.templates import content_of

MISSING = "missing"
_INSTALLED = "installed"
_STANDARD_LIBRARY, _THIS_PACKAGE = Path(os.__file__).parent, Path(__file__).parents[2]


def fingerprint(content: bytes | None) -> str:
    return MISSING if content is None else hashlib.sha256(content).hexdigest()[:16]


class ImportWatch:
    """Tells `note` each module's name and fingerprint, or the file's path if it is loaded by that.

    It does so before the module runs, so one that fails or crashes is known too. The modules of `package`, the
    agent's own, count wherever they are installed.
    """

    def __init__(self, package: str | None, note: Callable[[str, str], None]) -> None:
        self._package, self._note = package, note
        self._found_by_name: set[str] = set()

    def is_too_late(self) -> bool:
        """Whether this process has imported user code already, which may since have been changed in memory."""
        files = {name: getattr(each, "__dict__", {}).get("__file__") for name, each in list(sys.modules.items())}
        return any(
            isinstance(file, str) and Path(file).is_file() and self._is_users(file, name)
            for name, file in files.items()
            if name not in ("__main__", "__mp_main__")
        )

    def start(self) -> None:
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._on_event)

    def stop(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """The import system asks us first. We only look, and leave the import to the other finders."""
        spec = _spec(name, path)
        if spec is None:
            callers = (frame.f_code.co_filename for frame, _ in walk_stack(sys._getframe(1)))
            if self._is_users(next((file for file in callers if "importlib" not in file), "<none>")):
                self._note(name, MISSING)
        elif (digest := self._fingerprint(name, spec)) != _INSTALLED:
            self._found_by_name.add(str(spec.origin))
            self._note(name, digest)

    def look_up(self, names: list[str]) -> list[str]:
        """The fingerprint of what importing each name would load now. It runs no module."""
        return [self._look_up(name) for name in names]

    def _look_up(self, name: str) -> str:
        top, *inner = name.split(".")
        spec = _spec(top, None)
        for part in inner:  # by its whole name, a folder with no `__init__.py` would need its parent imported
            spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
        return self._fingerprint(name, spec) if spec else MISSING

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """`runpy` and `spec_from_file_location` ask no finder."""
        if event in ("compile", "exec") and self in sys.meta_path:
            file = str(arguments[1] if event == "compile" else getattr(arguments[0], "co_filename", ""))
            if file.endswith(".py") and file not in self._found_by_name and self._is_users(file):
                self._note(str(Path(file).absolute()), fingerprint(content_of(Path(file))))

    def _fingerprint(self, name: str, spec: ModuleSpec) -> str:
        read = getattr(spec.loader, "get_data", None)  # it also reads from a zip file
        users = read and spec.has_location and self._is_users(str(spec.origin), name)
        return fingerprint(read(spec.origin)) if read and users else _INSTALLED

    def _is_users(self, file: str, module: str = "") -> bool:
        path = Path(file)
        if file.startswith("<") or path.is_relative_to(_THIS_PACKAGE):
            return False
        installed = {"site-packages", "dist-packages"} & {*path.parts} or path.is_relative_to(_STANDARD_LIBRARY)
        return not installed or module.partition(".")[0] == self._package


def _spec(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    finders = [each for each in sys.meta_path if hasattr(each, "find_spec") and not isinstance(each, ImportWatch)]
    return next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)
