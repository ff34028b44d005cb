"""The geometry of a grid's one-line diagram. Text, pictures and the report all draw this one layout.

A substation is a card, with a row for each busbar, unit, plant, storage unit and load. Where it has two busbars, the
rows are sorted under them, and a tag at each line's end says which it is on. A large grid has dots and no labels.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from eneros_sim.arrays import Floats, Ints
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.report.positions import MOST_LABELLED_BUSES, bus_positions, separate_boxes

CHAR_PX, ROW_PX, FONT_PX = 7, 14, 11.5  # a monospaced font is 0.6 of its size wide
VALUE_CHARS = 5
_TWO_VALUES_CHARS = 10  # a plant and a storage unit show two
_TAG_PX = np.array([CHAR_PX + 4, ROW_PX], float)
_ROOM_FOR_TAGS_PX = 30
_MARGIN_PX = 16
_FEEDER_GAP_PX, _MESH_GAP_PX = (22, 26), (52, 34)
_MOST_BUSES_SPREAD_OUT = 40
_CELL_PX = 4
_BOWS_PX = (0, 18, -18, 48, -48, 72, -72, 96, -96)
_ALONG = (0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74, 0.18, 0.82)
_ASIDE_PX = (0, 12, -12, 24, -24, 34, -34)
_ARROW_FROM_LABEL_PX = 19
_ARROW = np.array([(5, 0), (-4, 4), (-4, -4), (5, 0)])


class Shape(NamedTuple):
    """A polyline. `part` and `element` say what it stands for; later shapes cover earlier ones."""

    part: str  # branch, forward, backward, tie, card, bar, or a divider above the label whose place is its element
    element: int
    points: Floats


class Label(NamedTuple):
    """A box for one line of text, by its centre and its width in characters."""

    part: str  # branch, bus, unit, plant, storage, load or terminal
    element: int
    x: float
    y: float
    chars: int


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    shapes: list[Shape]
    labels: list[Label]
    centres: Floats  # [substation]
    sorted_rows: Sequence[slice] = ()  # the labels of each card with two busbars


class _Occupancy:
    """Which cells are taken, and by which bus's card or by a label."""

    def __init__(self) -> None:
        self.owners: dict[tuple[int, int], int] = {}

    def take(self, centre: Floats, size: Floats, owner: int = -1) -> None:
        self.owners.update(dict.fromkeys(self._cells(centre, size), owner))

    def is_free(self, centre: Floats, size: Floats) -> bool:
        return self.owners.keys().isdisjoint(self._cells(centre, size))

    def crossed(self, path: Floats) -> set[int]:
        cells = map(tuple, (_samples(path) // _CELL_PX).astype(int).tolist())
        return {self.owners[cell] for cell in cells if cell in self.owners}

    @staticmethod
    def _cells(centre: Floats, size: Floats) -> "product[tuple[int, int]]":
        (left, top), (right, bottom) = (centre - size / 2) // _CELL_PX, (centre + size / 2) // _CELL_PX
        return product(range(int(left), int(right) + 1), range(int(top), int(bottom) + 1))


@lru_cache(maxsize=8)
def layout_of(grid: Grid) -> Layout:
    return _labelled(grid) if grid.substation_count <= MOST_LABELLED_BUSES else _dotted(grid)


def _dotted(grid: Grid) -> Layout:
    centres = bus_positions(grid, 1.0)
    centres *= 45 * len(centres) ** 0.5 / np.ptp(centres, axis=0).max()
    ends = zip(grid.branches.from_bus, grid.branches.to_bus, strict=True)
    shapes = [Shape("branch", at, centres[[first, second]]) for at, (first, second) in enumerate(ends)]
    shapes += [Shape("bar", at, _box(centre, np.array([4, 4]))) for at, centre in enumerate(centres)]
    return _on_page(shapes, [], centres)


def _labelled(grid: Grid) -> Layout:
    rows, widths = _rows(grid)
    sizes = np.column_stack([widths * CHAR_PX + 6, [len(card) * ROW_PX + 6 for card in rows]]).astype(float)
    is_double = np.isin(np.arange(len(rows)), grid.double_busbars)
    # A mesh needs room for the branches that cross it. A feeder does not, and is long enough as it is.
    is_compact = grid.radial or (len(rows) > _MOST_BUSES_SPREAD_OUT and not is_double.any())
    spacing_px = sizes[:, 0].min() + (24 if is_compact else 56) + _ROOM_FOR_TAGS_PX * is_double.any()
    spaces = sizes + (_FEEDER_GAP_PX if grid.radial else _MESH_GAP_PX) + _ROOM_FOR_TAGS_PX * is_double[:, None]
    centres = separate_boxes(bus_positions(grid, spacing_px), spaces)

    page, cards, labels, sorted_rows = _Occupancy(), [], list[Label](), []
    for bus, (centre, size) in enumerate(zip(centres, sizes, strict=True)):
        page.take(centre, size, bus)
        top = centre[1] - size[1] / 2
        cards += [Shape("card", bus, _box(centre, size))]
        cards += [Shape("bar", bus, _box(np.array([centre[0], top]), np.array([size[0], 2])))]
        first, chars = len(labels), int(widths[bus])
        labels += [Label(*row, centre[0], top + 4 + ROW_PX * (at + 0.5), chars) for at, row in enumerate(rows[bus])]
        if is_double[bus]:
            sorted_rows.append(slice(first, len(labels)))
            ends = np.array([(-size[0], 1 - ROW_PX), (size[0], 1 - ROW_PX)]) / 2
            cards += [Shape("divider", at, ends + labels[at][2:4]) for at in range(first + 1, len(labels))]

    lines = _routed(grid, centres, page)
    branches = sorted((line for line in lines if line.part == "branch"), key=lambda line: _length(line.points))
    labels += _tags(grid, branches, page)
    placed = [_branch_label(line, page) for line in branches]
    labels += filter(None, placed)
    arrows = [arrow for line, label in zip(branches, placed, strict=True) for arrow in _arrows(line, label, page)]
    labels += _tags(grid, lines[len(branches) :], page)
    return replace(_on_page([*lines, *arrows, *cards], labels, centres), sorted_rows=sorted_rows)


def _rows(grid: Grid) -> tuple[list[list[tuple[str, int]]], Ints]:
    """Each card's rows, and its width in characters."""
    tables = grid.buses, grid.generators, grid.loads, grid.plants, grid.storage
    rows: list[list[tuple[str, int]]] = [[] for _ in range(grid.substation_count)]
    for part, buses in rows_at(grid, State.initial(grid)).items():
        for element, bus in enumerate(grid.substation[buses].tolist()):
            rows[bus].append((part, element))
    widths = np.full(len(rows), max(len(name) for table in tables for name in table.names) + 1 + VALUE_CHARS)
    for table in grid.plants, grid.storage:
        np.maximum.at(widths, table.bus, [len(name) + 1 + _TWO_VALUES_CHARS for name in table.names])
    return rows, widths


def rows_at(grid: Grid, state: State) -> dict[str, Ints]:
    """The bus under which each row stands, by its part and element. A load stands at its own feeder."""
    sources = {"unit": state.unit_bus, "plant": state.plant_bus, "storage": state.storage_bus}
    return {"bus": np.arange(len(grid.buses)), **sources, "load": state.feed_bus[: len(grid.loads)]}


def _tags(grid: Grid, lines: list[Shape], page: _Occupancy) -> list[Label]:
    """At each end that has two busbars, on the first free spot past the card."""
    tags, branches = [], len(grid.branches)
    for part, at, points in lines:
        ends = {at: points, branches + at: points[::-1]}
        for terminal, path in (
            ends if part == "branch" else {branches + grid.feed_switches.start + at: points[::-1]}
        ).items():
            if grid.terminal_bus[terminal] in grid.double_busbars:
                spots = _samples(path)
                spot = next((spot for spot in spots[: len(spots) * 2 // 3] if page.is_free(spot, _TAG_PX + 4)), None)
                if spot is not None:
                    page.take(spot, _TAG_PX)
                    tags.append(Label("terminal", terminal, spot[0], spot[1], 1))
    return tags


def _samples(path: Floats) -> Floats:
    return np.concatenate([np.linspace(a, b, 2 + int(np.hypot(*(b - a)) / (2 * _CELL_PX))) for a, b in pairwise(path)])


def _routed(grid: Grid, centres: Floats, page: _Occupancy) -> list[Shape]:
    """Straight, unless a line would pass under another bus or on top of its twin."""
    feeds, branches = grid.feeds, grid.branches
    links = [("branch", at, branches.from_bus[at], branches.to_bus[at]) for at in range(len(branches))]
    links += [("tie", at, feeds.bus[feeds.load[at]], feeds.bus[at]) for at in range(len(grid.loads), len(feeds))]
    used: Counter[tuple[int, int, int]] = Counter()
    lines = []
    for part, element, first, second in links:
        low, high = sorted((int(first), int(second)))
        best: tuple[int, int, Floats] | None = None
        for bow in _BOWS_PX:
            path = _bowed(centres[low], centres[high], bow)
            faults = 2 * used[low, high, bow] + len(page.crossed(path) - {low, high})
            best = (faults, bow, path) if best is None or faults < best[0] else best
            if not faults:
                break
        assert best
        used[low, high, best[1]] += 1
        lines.append(Shape(part, element, best[2] if first == low else best[2][::-1]))
    return lines


def _bowed(start: Floats, end: Floats, bow_px: float) -> Floats:
    if not bow_px:
        return np.array([start, end])
    length = max(float(np.hypot(*(end - start))), 1.0)
    along = (end - start) / length
    aside, lead = bow_px * np.array([along[1], -along[0]]), along * min(abs(bow_px) * 0.8, length / 4)
    return np.array([start, start + lead + aside, end - lead + aside, end])


def _length(path: Floats) -> float:
    return float(np.hypot(*np.diff(path, axis=0).T).sum())


def _at(path: Floats, share: float) -> tuple[Floats, Floats]:
    """A point on a path's middle stretch, and the direction there."""
    start, end = path[len(path) // 2 - 1], path[len(path) // 2]
    return start + share * (end - start), (end - start) / max(float(np.hypot(*(end - start))), 1.0)


def _branch_label(line: Shape, page: _Occupancy) -> Label | None:
    """On its line or beside it. Where there is no room it has no label, since none may hide another."""
    size = np.array([VALUE_CHARS * CHAR_PX, ROW_PX + 4], float)
    for aside_px, share in product(_ASIDE_PX, _ALONG):
        point, along = _at(line.points, share)
        centre = point + aside_px * np.array([along[1], -along[0]])
        if page.is_free(centre, size):
            page.take(centre, size)
            return Label("branch", line.element, centre[0], centre[1], VALUE_CHARS)
    return None


def _arrows(line: Shape, label: Label | None, page: _Occupancy) -> list[Shape]:
    """On a short line, the only room is right beside its label, whose text seldom fills its box."""
    middle, along = _at(line.points, 0.5)
    points = [point for share in _ALONG if page.is_free(point := _at(line.points, share)[0], np.array([6.0, 6.0]))]
    if label:
        points.append(middle + along * (along @ ((label.x, label.y) - middle) - _ARROW_FROM_LABEL_PX))
    turned = _ARROW @ np.array([along, [-along[1], along[0]]])
    ways = (("forward", turned), ("backward", -turned))
    return [Shape(way, line.element, point + tip) for point in points[:1] for way, tip in ways]


def _box(centre: Floats, size: Floats) -> Floats:
    return centre + size / 2 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])  # type: ignore[no-any-return]


def _on_page(shapes: list[Shape], labels: list[Label], centres: Floats) -> Layout:
    boxes = [_box(np.array([each.x, each.y]), np.array([each.chars * CHAR_PX, ROW_PX])) for each in labels]
    points = np.concatenate([shape.points for shape in shapes] + boxes)
    shift = _MARGIN_PX - points.min(axis=0)
    width, height = np.ceil(points.max(axis=0) + shift + _MARGIN_PX).astype(int).tolist()
    return Layout(
        width,
        height,
        [shape._replace(points=shape.points + shift) for shape in shapes],
        [label._replace(x=label.x + shift[0], y=label.y + shift[1]) for label in labels],
        centres + shift,
    )
