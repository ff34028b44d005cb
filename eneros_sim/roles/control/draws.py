"""Random events for the real-time roles, sized to the grid at hand."""

from functools import lru_cache

import numpy as np

from eneros_sim.analysis.faults import switches_at
from eneros_sim.episode.family import Draw, NoDraw
from eneros_sim.grid.model import Grid
from eneros_sim.scenario.events import BusFault, Event, FreqDeviation, GenOutage, LineTrip, LoadChange

# In widths of the frequency band: far enough out of it that a token move cannot bring the grid back.
IMBALANCE = (3.0, 7.0)
SMALL_IMBALANCE = (0.15, 0.6)
_MOST_SHARE_OF_LARGEST_UNIT = 0.5
_LEAST_LOSS = 3.0
_OVERLOADED = 1.08


def _band_mw(draw: Draw) -> float:
    """The imbalance that takes frequency to the edge of its band. Behind a stiff infeed, a like share of the load.

    A large grid is so stiff that it would take a third of its load, so there events are sized by its largest unit.
    """
    band_mw = _governed_band_mw(draw.screener.grid)
    return float(0.04 * draw.start.served_mw.sum()) if band_mw is None else band_mw


@lru_cache(maxsize=16)
def _governed_band_mw(grid: Grid) -> float | None:
    units = grid.generators
    if units.stiff.any():
        return None
    band_mw = grid.frequency.band_hz * units.droop_mw_per_hz[units.closed].sum()
    return float(min(band_mw, _MOST_SHARE_OF_LARGEST_UNIT * units.max_mw[units.closed].max() / IMBALANCE[1]))


def _imbalance_mw(draw: Draw, bands: tuple[float, float]) -> float:
    return draw.mw(bands[0] * _band_mw(draw), bands[1] * _band_mw(draw))


def _closed_branches(draw: Draw) -> list[str]:
    grid = draw.screener.grid
    return [grid.branches.names[at] for at in np.flatnonzero(draw.start.state.branch_closed)]


def any_line_trip(draw: Draw) -> list[Event]:
    return [LineTrip(line=draw.element(_closed_branches(draw)))]


def overloading_line_trip(draw: Draw) -> list[Event]:
    """The starting point's own N-1 screen says which trips bite."""
    grid, start = draw.screener.grid, draw.start
    bites = (start.by_case.branch_mva > _OVERLOADED * grid.branches.rating_mva).any(axis=1)
    return [
        LineTrip(
            line=draw.element([grid.branches.names[at] for at in start.outages[bites] if 0 <= at < len(grid.branches)])
        )
    ]


def load_change(draw: Draw, sign: int, bands: tuple[float, float] = IMBALANCE) -> list[Event]:
    """Two times in three it falls on one load, of at least a fifth of its size."""
    delta_mw, demand_mw = _imbalance_mw(draw, bands), draw.start.state.demand_mw
    large = np.flatnonzero(demand_mw > (delta_mw if sign < 0 else delta_mw / 5))
    names = [name for at in large if draw.may_fault(name := draw.screener.grid.loads.names[at])]
    if demand_mw.sum() < 2 * delta_mw:
        raise NoDraw("the imbalance is over half of the load")
    return [
        LoadChange(delta_mw=sign * delta_mw, load=draw.choose(names) if names and draw.rng.random() < 2 / 3 else None)
    ]


def frequency_deviation(draw: Draw, sign: int, bands: tuple[float, float] = IMBALANCE) -> list[Event]:
    surplus_mw = _imbalance_mw(draw, bands)
    if draw.screener.grid.generators.stiff.any():
        raise NoDraw("a stiff infeed holds the frequency")
    if draw.start.served_mw.sum() < 2 * surplus_mw:
        raise NoDraw("the imbalance is over half of the load")
    return [FreqDeviation(surplus_mw=sign * surplus_mw)]


def generator_outage(draw: Draw) -> list[Event]:
    units = draw.screener.grid.generators
    producing = units.closed & ~units.stiff & (draw.start.state.setpoint_mw > _LEAST_LOSS * _band_mw(draw))
    return [GenOutage(generator=draw.element([units.names[at] for at in np.flatnonzero(producing)]))]


def breaker_failure(draw: Draw) -> list[Event]:
    grid, line = draw.screener.grid, draw.element(_closed_branches(draw))
    branch = grid.branches.index[line]
    end = draw.choose([grid.branches.from_bus[branch], grid.branches.to_bus[branch]])
    return [LineTrip(line=line, failed_breaker_at=grid.buses.names[end])]


def bus_fault(draw: Draw) -> list[Event]:
    """At a bus with load, since only there does protection leave something to isolate."""
    grid = draw.screener.grid
    return [BusFault(bus=draw.element([grid.buses.names[bus] for bus in np.unique(grid.feeds.bus[: len(grid.loads)])]))]


def load_block(draw: Draw) -> list[Event]:
    """A scheduled block of load, about as large as the weakest branch at its bus, on a load that can be rerouted."""
    grid = draw.screener.grid
    movable = range(len(grid.loads)) if grid.radial else np.unique(grid.feeds.load[len(grid.loads) :]).tolist()
    name = draw.element([grid.loads.names[at] for at in movable])
    at_bus = switches_at(grid, np.arange(len(grid.buses)) == grid.feeds.bus[grid.loads.index[name]])[
        grid.branch_switches
    ]
    rating_mva = min(grid.branches.rating_mva[at_bus].min(initial=np.inf), 0.2 * draw.start.served_mw.sum())
    return [LoadChange(load=name, delta_mw=draw.mw(0.6 * rating_mva, 1.4 * rating_mva), scheduled=True)]
