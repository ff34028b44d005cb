"""Which buses hang together."""

import numpy as np

from eneros_sim.arrays import Ints
from eneros_sim.grid.model import Grid


def components(count: int, starts: Ints, ends: Ints) -> Ints:
    """Each vertex's component. They are numbered from 0, in the order of their lowest vertices."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(count, count))
    return np.array(connected_components(graph, directed=False)[1], dtype=np.int64)


def base_islands(grid: Grid) -> Ints:
    branches = grid.branches
    return components(len(grid.buses), branches.from_bus[branches.closed], branches.to_bus[branches.closed])
