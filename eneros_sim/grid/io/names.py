"""The names of elements, from the numbers that the source gives its buses."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

BRANCH_ENDS = {"line": ("from_bus", "to_bus"), "trafo": ("hv_bus", "lv_bus"), "impedance": ("from_bus", "to_bus")}
_MOST_LISTED = 8


def numbered(names: Iterable[str]) -> list[str]:
    """The same names, with `#2` on the second of a kind, `#3` on the third and so on."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return unique


def listed(names: Iterable[str]) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def name_elements(net: Any) -> None:
    """Fills the `name` columns. A branch whose `letter` column is set takes that letter."""
    net.bus["name"] = [f"B{bus}" for bus in net.bus.index]
    net.gen["name"] = numbered(f"G{bus}" for bus in net.gen.bus)
    net.load["name"] = numbered(f"D{bus}" for bus in net.load.bus)
    net.shunt["name"] = numbered(f"C{bus}" for bus in net.shunt.bus)
    names = iter(numbered(name for table in BRANCH_ENDS for name in _branch_names(net, table)))
    for table in BRANCH_ENDS:
        net[table]["name"] = [next(names) for _ in net[table].index]


def _branch_names(net: Any, table: str) -> list[str]:
    rows = net[table]
    starts, ends = (rows[column] for column in BRANCH_ENDS[table])
    usual = "T" if table == "trafo" else "L"
    letters = [letter if letter in ("T", "S") else usual for letter in rows.get("letter", [None] * len(rows))]
    return [f"{letter}{start}-{end}" for letter, start, end in zip(letters, starts, ends, strict=True)]
