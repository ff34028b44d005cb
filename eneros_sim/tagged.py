"""Open sets of kinds, such as actions and events, which JSON tells apart by a `type` field."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TypeVar

from pydantic import BaseModel

from eneros_sim.errors import unknown

Kind = TypeVar("Kind", bound=BaseModel)


@cache
def shipped_roles() -> ModuleType:
    """They bring kinds of their own. They are imported by name and on first use, since they build on every layer."""
    return import_module("eneros_sim.roles.builtin")


def register_kind(kinds: dict[str, type[Kind]], kind: type[Kind]) -> None:
    """A subclass that fixes a `type` of its own is a kind. Any other is a base, or a variant of its parent."""
    tag = kind.model_fields["type"]
    if "type" in kind.__annotations__ and not tag.is_required():
        kinds[tag.default] = kind


def of_its_kind(noun: str, kinds: Mapping[str, type[BaseModel]]) -> Callable[[object], object]:
    """A validator that reads a dict as the kind that it names."""

    def read(value: object) -> object:
        if not isinstance(value, dict):
            return value
        tag = value.get("type")
        if isinstance(tag, str) and tag not in kinds:
            shipped_roles()
        if not isinstance(tag, str) or tag not in kinds:
            raise ValueError("type: " + ("is missing" if tag is None else unknown(noun, str(tag), kinds)))
        return kinds[tag].model_validate(value)

    return read
