"""The lines of `Grid.notes`, which tell the user what was derived, changed or left out."""

from collections.abc import Iterable
from itertools import compress

from eneros_sim.arrays import Bools
from eneros_sim.grid.model import Table

_MOST_LISTED = 8


def listed(names: Iterable[str]) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def note(text: str, names: Iterable[str]) -> tuple[str, ...]:
    """A note that ends with the names, or no note if there are none."""
    return (f"{text} {some}.",) if (some := listed(names)) else ()


def note_on(table: Table, chosen: Bools, text: str) -> tuple[str, ...]:
    return note(f"{text}:", compress(table.names, chosen))
