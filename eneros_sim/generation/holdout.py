"""Splits a grid's elements in two, so that a test set faults none that a training set has."""

import hashlib
import re
from collections.abc import Iterable

from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.grid.model import Grid

_SHARE = re.compile(r"(\d+(?:\.\d+)?)\s*%")


def held_out_elements(grid: Grid, wanted: Iterable[str]) -> frozenset[str]:
    """Each text holds names such as `L2-4,B9`, or a share of each kind of element such as `30%`."""
    kinds = (grid.branches.names, grid.buses.names, grid.generators.names, grid.loads.names)
    known = [name for names in kinds for name in names]
    held: set[str] = set()
    for part in (part.strip() for text in wanted for part in text.split(",")):
        if share := _SHARE.fullmatch(part):
            held.update(name for names in kinds for name in _share_of(names, float(share[1]), part))
        elif part in known:
            held.add(part)
        elif part in grid.bus_nodes:  # a fused bus is faulted under its node's name
            held.add(grid.buses.names[grid.bus_nodes[part]])
        else:
            raise InputError(f"hold-out: {unknown('element', part, known)} (or give a share, such as 30%)")
    return frozenset(held)


def _share_of(names: tuple[str, ...], percent: float, text: str) -> list[str]:
    """By the names alone, so that sets made from different seeds still split alike."""
    if not 0 < percent < 100:
        raise InputError(f"hold-out: a share must be above 0% and below 100% (found {shown(text)})")
    shuffled = sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())
    return shuffled[: round(len(names) * percent / 100)]
