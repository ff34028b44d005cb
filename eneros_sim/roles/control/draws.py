"""Random events for the real-time roles, sized to the grid at hand."""

from functools import lru_cache

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.episode.family import Draw, NoDraw
from eneros_sim.grid.model import Grid
from eneros_sim.scenario.events import BusFault, Event, FreqDeviation, GenOutage, LineTrip, LoadChange

# In widths of the frequency band: far enough out of it that a token move cannot bring the grid back.
IMBALANCE = (3.0, 7.0)
SMALL_IMBALANCE = (0.15, 0.6)
_STIFF_BAND_SHARE_OF_LOAD = 0.04
_MOST_SHARE_OF_LOAD = 0.4
_LEAST_LOSS = 3.0
_OVERLOADED = 1.08
_BLOCK = (0.4, 1.4)  # times a rating
_FEEDER_RISE = (0.1, 0.45)  # times the load


def _band_mw(draw: Draw, sign: int) -> float:
    """The shortfall, or with a negative sign the surplus, that takes frequency to the edge of its band.

    Behind a stiff infeed it is a like share of the load.
    """
    band_mw = _governed_band_mw(draw.screener.grid, sign)
    return float(_STIFF_BAND_SHARE_OF_LOAD * draw.start.served_mw.sum()) if band_mw is None else band_mw


@lru_cache(maxsize=32)
def _governed_band_mw(grid: Grid, sign: int) -> float | None:
    """It is less where the largest imbalance would be much of the load, or more than the units have room for."""
    units = grid.generators
    if (units.stiff & units.closed).any():
        return None
    band_mw = grid.frequency.band_hz * units.droop_mw_per_hz[units.closed].sum()
    room_mw = (units.max_mw - units.setpoint_mw if sign > 0 else units.setpoint_mw - units.min_mw)[units.closed]
    most_mw = min(room_mw.sum(), _MOST_SHARE_OF_LOAD * grid.loads.p_mw.sum())
    return float(min(band_mw, most_mw / IMBALANCE[1]))


def _imbalance_mw(draw: Draw, sign: int, bands: tuple[float, float]) -> float:
    band_mw = _band_mw(draw, sign)
    return draw.mw(bands[0] * band_mw, bands[1] * band_mw)


def _closed_branches(draw: Draw) -> list[str]:
    grid = draw.screener.grid
    return [grid.branches.names[at] for at in np.flatnonzero(draw.start.state.branch_closed)]


def any_line_trip(draw: Draw) -> list[Event]:
    return [LineTrip(line=draw.element(_closed_branches(draw)))]


def overloading_line_trip(draw: Draw) -> list[Event]:
    """The starting point's own N-1 screen says which trips bite."""
    grid, start = draw.screener.grid, draw.start
    bites = (start.by_case.branch_mva > _OVERLOADED * grid.branches.rating_mva).any(axis=1)
    names = [grid.branches.names[at] for at in start.outages[bites] if 0 <= at < len(grid.branches)]
    return [LineTrip(line=draw.element(names, "no trip in the N-1 set overloads a branch"))]


def load_change(draw: Draw, sign: int, bands: tuple[float, float] = IMBALANCE) -> list[Event]:
    """Two times in three it falls on one load, of at least a fifth of its size."""
    delta_mw, demand_mw = _imbalance_mw(draw, sign, bands), draw.start.state.demand_mw
    large = np.flatnonzero(demand_mw > (delta_mw if sign < 0 else delta_mw / 5))
    names = [name for at in large if draw.may_fault(name := draw.screener.grid.loads.names[at])]
    if demand_mw.sum() < 2 * delta_mw:
        raise NoDraw("the imbalance is over half of the load")
    return [
        LoadChange(delta_mw=sign * delta_mw, load=draw.choose(names) if names and draw.rng.random() < 2 / 3 else None)
    ]


def frequency_deviation(draw: Draw, sign: int, bands: tuple[float, float] = IMBALANCE) -> list[Event]:
    surplus_mw = _imbalance_mw(draw, -sign, bands)
    if draw.screener.grid.generators.stiff.any():
        raise NoDraw("a stiff infeed holds the frequency")
    if draw.start.served_mw.sum() < 2 * surplus_mw:
        raise NoDraw("the imbalance is over half of the load")
    return [FreqDeviation(surplus_mw=sign * surplus_mw)]


def generator_outage(draw: Draw) -> list[Event]:
    """Of a unit whose loss matters. On a stiff grid none does for frequency, so there it is one of the largest."""
    units = draw.screener.grid.generators
    output_mw = draw.start.state.setpoint_mw * (units.closed & ~units.stiff)
    large = output_mw > min(_LEAST_LOSS * _band_mw(draw, 1), units.max_mw.max() / 4)
    names = [units.names[at] for at in np.flatnonzero(large)]
    return [GenOutage(generator=draw.element(names, "no unit runs but the infeed"))]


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
    """A scheduled block of load, about as large as the weakest branch at its bus, on a load that can be rerouted.

    Most loads of a feeder are too small for that, so there the block falls on all of them, as on a cold evening.
    """
    grid, demand_mw = draw.screener.grid, draw.start.state.demand_mw
    movable = np.arange(len(grid.loads)) if grid.radial else np.unique(grid.feeds.load[len(grid.loads) :])
    if not len(movable):
        raise NoDraw("no load has a tie to another bus")
    weakest_mva = _weakest_mva(grid).clip(max=0.2 * demand_mw.sum())
    names = [grid.loads.names[at] for at in movable if demand_mw[at] > _BLOCK[0] * weakest_mva[at]]
    if grid.radial and draw.rng.random() * len(movable) >= len(names):
        return [LoadChange(delta_mw=draw.mw(*(share * demand_mw.sum() for share in _FEEDER_RISE)), scheduled=True)]
    load = grid.loads.index[name := draw.element(names, "no load with a tie is large enough to overload a branch")]
    block_mw = draw.mw(_BLOCK[0] * weakest_mva[load], min(_BLOCK[1] * weakest_mva[load], demand_mw[load]))
    return [LoadChange(load=name, delta_mw=block_mw, scheduled=True)]


@lru_cache(maxsize=16)
def _weakest_mva(grid: Grid) -> Floats:
    """By load, the least rating among the branches at its bus."""
    least_mva = np.full(len(grid.buses), np.inf)
    np.minimum.at(least_mva, grid.branches.ends, grid.branches.rating_mva[:, None])
    return least_mva[grid.feeds.bus[: len(grid.loads)]]
