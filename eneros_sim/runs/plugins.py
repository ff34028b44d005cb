"""A user's module that registers roles, actions or events when it is imported."""

from pathlib import Path

import eneros_sim.roles.builtin  # noqa: F401 (first, so that the shipped roles keep their order)
from eneros_sim.errors import InputError, shown
from eneros_sim.runs.agent_loading import imported
from eneros_sim.runs.child import described


def load_plugin(place: str) -> None:
    """`place` is a .py file or a module's name."""
    is_file = place.endswith(".py")
    if is_file and not Path(place).is_file():
        raise InputError(f"plugin: there is no file {place}")
    try:
        module = imported(place)
    except (Exception, SystemExit) as error:
        raise InputError(f"plugin: cannot load {shown(place)}: {described(error)}") from None
    if is_file and module.__name__ != Path(place).resolve().stem:
        raise InputError(f"plugin: a worker could not import {place} by its name; rename it, such as to my_roles.py")
