"""Where each bus stands in the one-line diagram, in pixels with y downwards."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import KDTree

from eneros_sim.arrays import Floats
from eneros_sim.grid.model import Grid

MOST_LABELLED_BUSES = 300
_PIVOTS = 40
_STRESS_ROUNDS = 150
_MOST_SPAN_PER_ROOT_OF_BUSES = 8  # in typical spacings; past it, a map is a few specks on an empty page
_MOST_HUDDLED_SHARE = 0.05
_GOLDEN_ANGLE = 2.399963


def bus_positions(grid: Grid, spacing_px: float) -> Floats:
    """The source's own places if it has usable ones, scaled so that a typical bus is `spacing_px` from its nearest."""
    count = grid.substation_count
    xy = None if grid.bus_xy is None else grid.bus_xy[:count]
    if count == 1:
        return np.zeros((1, 2))
    if (
        xy is None
        or not 0 < np.ptp(xy, axis=0).max() < _MOST_SPAN_PER_ROOT_OF_BUSES * count**0.5 * _spacing(xy)
        or (len(grid.double_busbars) and _is_huddled(grid, xy))
    ):
        xy = _from_topology(grid)
    return xy * [1, -1] * spacing_px / _spacing(xy)


def separate_boxes(centres: Floats, sizes: Floats) -> Floats:
    """Push boxes of these sizes off each other, the short way. Where that is slow to settle, stretch the page."""
    centres = centres + 1e-3 * _spiral(len(centres))
    first, second = np.triu_indices(len(centres), 1)
    needed = (sizes[first] + sizes[second]) / 2
    while True:
        for _ in range(30):
            gap = centres[second] - centres[first]
            overlap = needed - np.abs(gap)
            clash = np.flatnonzero((overlap > 0.01).all(axis=1))
            if not len(clash):
                return centres
            short_way = overlap[clash] == overlap[clash].min(axis=1, keepdims=True)
            push = np.copysign(overlap[clash], gap[clash]) * short_way / 2
            np.add.at(centres, second[clash], push)
            np.add.at(centres, first[clash], -push)
        centres *= 1.04


def _is_huddled(grid: Grid, xy: Floats) -> bool:
    """A map puts both sides of a transformer on one spot. Its lines then run together, with no room for their tags."""
    lengths = np.hypot(*(xy[grid.branches.from_bus] - xy[grid.branches.to_bus]).T)
    return bool((lengths < _spacing(xy) / 4).mean() > _MOST_HUDDLED_SHARE)


def _spacing(xy: Floats) -> float:
    return float(np.median(KDTree(xy).query(xy, 2)[0][:, 1]))


def _spiral(count: int) -> Floats:
    """Offsets that all differ, which part buses that stand on one spot without a random number."""
    angle = _GOLDEN_ANGLE * np.arange(count)
    return np.column_stack([np.cos(angle), np.sin(angle)])


def _from_topology(grid: Grid) -> Floats:
    """Places whose distances follow the number of branches between buses: pivot MDS, then stress majorisation."""
    count, ends = grid.substation_count, (grid.branches.from_bus, grid.branches.to_bus)
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(count, count)).tocsr()
    small = count <= MOST_LABELLED_BUSES
    pivots = np.linspace(0, count - 1, count if small else _PIVOTS).round().astype(int)
    hops = shortest_path(graph, directed=False, unweighted=True, indices=pivots).T
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    squared = hops**2 - (hops**2).mean(axis=0)
    axes, weights, _ = np.linalg.svd(squared - squared.mean(axis=1, keepdims=True), full_matrices=False)
    xy = axes[:, :2] * np.sqrt(weights[:2])
    xy = xy * hops.max() / np.ptp(xy, axis=0).max() + 0.1 * _spiral(count)
    if small:
        pull = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
        inverse = np.linalg.pinv(np.diag(pull.sum(axis=1)) - pull)
        for _ in range(_STRESS_ROUNDS):
            ratio = pull * hops / np.maximum(np.linalg.norm(xy[:, None] - xy, axis=2), 1e-9)
            xy = inverse @ (ratio.sum(axis=1, keepdims=True) * xy - ratio @ xy)
    return xy  # type: ignore[no-any-return]
