"""Importing a user's code, named by its file or as a module."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from eneros_sim.errors import InputError, shown


def users_module(option: str, place: str) -> ModuleType:
    is_file = place.endswith(".py")
    if is_file and not Path(place).is_file():
        raise InputError(f"{option}: there is no file {place}")
    try:
        return _from_file(Path(place).resolve()) if is_file else _by_name(place)
    except (Exception, SystemExit) as error:
        raise InputError(f"{option}: cannot load {shown(place)}: {type(error).__name__}: {error}") from None


def load_plugin(place: str) -> None:
    """A module that registers roles, actions or events when it is imported."""
    module = users_module("plugin", place)
    if not is_importable(module.__name__):
        raise InputError(f"plugin: a worker could not import {place} by its name; rename it, such as to my_roles.py")


def is_importable(name: str) -> bool:
    """Whether a new process would find this module. `find_spec` alone would trust `sys.modules`."""
    return any(finder.find_spec(name.partition(".")[0], None) for finder in sys.meta_path)


def _by_name(name: str) -> ModuleType:
    sys.path.append(str(Path.cwd()))
    return importlib.import_module(name)


def _from_file(path: Path) -> ModuleType:
    sys.path.append(str(path.parent))  # last, so that a file such as random.py hides nothing
    # Its own name, where that is free, lets the agent's pickles and dataclasses find their module.
    taken = importlib.util.find_spec(path.stem) if path.stem.isidentifier() else None
    name = path.stem if taken and taken.origin == str(path) else f"_agent_{path.stem}"
    found = importlib.util.spec_from_file_location(name, path)
    assert found and found.loader
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module
