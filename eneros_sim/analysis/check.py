"""One AC power flow of a grid, and one for each single outage."""

import math
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import islice
from operator import ior
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from eneros_sim.analysis.finding import Finding
from eneros_sim.analysis.findings import case_findings
from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.outages import Progress, screen_outages
from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener, losses_mw
from eneros_sim.core.points import measured, write_swings
from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.grid.io.sources import GridSource
from eneros_sim.grid.model import Grid
from eneros_sim.physics.limits import NOISE_POINTS, SECURE_POINTS
from eneros_sim.physics.state import State
from eneros_sim.powerflow.engines import ENGINES

FORMAT = 1
_MOST_LOAD_SCALE = 1000
_OUTCOMES: dict[bool, Literal["solved", "diverged"]] = {True: "solved", False: "diverged"}


# There is one of each for every element, so they are plain dataclasses: a model takes longer to make than a flow.
@dataclass(slots=True)
class BusResult:
    vm_pu: float | None  # None where it is dead, or the power flow has no solution


@dataclass(slots=True)
class BranchResult:
    mva: float  # the larger of its two ends
    loading_percent: float | None  # as `runpp` gives it where the limit is a current; None where it has no rating
    max_loading_percent: float = 100.0


@dataclass(slots=True)
class ContingencyResult:
    outcome: Literal["solved", "diverged"]
    secure: bool
    lost_load_mw: float
    points: float
    unsecurable: bool  # it cuts off load, or the grid has it down as one that no dispatch secures
    worst: Finding | None
    # These two are signed, and None where there is no inertia or no solution. After a surplus, the "nadir" is a peak.
    rocof_hz_per_s: float | None = None  # over the first 500 ms
    nadir_hz: float | None = None  # from nominal


class CheckResult(BaseModel):
    """`secure` covers the present state and every outage, except those that the operating data list as unsecurable."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    grid: str
    engine: str
    classic: bool
    load_scale: float
    outcome: Literal["solved", "diverged"]
    secure: bool
    load_mw: float
    unserved_mw: float
    losses_mw: float | None  # None where there is no solution, or the grid has elements that only pandapower models
    violations: list[Finding]
    notes: list[str]
    buses: dict[str, BusResult]
    branches: dict[str, BranchResult]
    contingencies: dict[str, ContingencyResult]


def check(
    grid: GridSource,
    *,
    classic: bool = False,
    load_scale: float = 1.0,
    engine: str = "fast",
    contingencies: bool = True,
    progress: Progress | None = None,
) -> CheckResult:
    """Solves the grid against its normal limits, and each single outage against its emergency limits.

    `classic` takes the file's own dispatch and slacks, and no reactive limits. `load_scale` multiplies every load's P
    and Q, and moves no set-point. `progress` is called with the number of outages done and their total.
    """
    check_options(load_scale, engine)
    loaded = load_grid(grid, classic=classic)
    screener, state = Screener(loaded, engine), State.initial(loaded, load_scale)
    present = screener.screen(state, outages=PRESENT_ONLY)
    outages = _outages(screener, present, engine == "fast", progress) if contingencies else {}
    accepted = {loaded.switches.names[at] for at in loaded.unsecurable if loaded.unsecurable_accepted}
    judged = [outage for name, outage in outages.items() if name not in accepted] if accepted else outages.values()
    points = max(present.severity_points, sum(outage.points for outage in judged))
    only_pandapower = [f"Solved by pandapower, since the fast engine has no model of: {', '.join(loaded.unmodelled)}."]
    return CheckResult(
        grid=loaded.name,
        engine="pandapower" if loaded.unmodelled else engine,
        classic=loaded.classic,
        load_scale=load_scale,
        outcome=_OUTCOMES[present.solved],
        secure=points <= SECURE_POINTS and all(outage.secure for outage in judged),
        load_mw=state.demand_mw.sum(),
        unserved_mw=present.unserved_mw,
        losses_mw=losses_mw(loaded, present) if present.solved and not loaded.unmodelled else None,
        violations=[_as_runpp(loaded, found) for found in case_findings(screener, present)],
        notes=[*loaded.notes, *(only_pandapower if loaded.unmodelled else [])],
        buses=_buses(loaded, present),
        branches=_branches(loaded, present) if present.solved else {},
        contingencies=outages,
    )


def check_options(load_scale: float, engine: str) -> None:
    if not 0 <= load_scale <= _MOST_LOAD_SCALE:
        raise InputError(f"load scale: must be a number from 0 to {_MOST_LOAD_SCALE} (found {shown(load_scale)})")
    if engine not in ENGINES:
        raise InputError(unknown("engine", engine, ENGINES))


def _buses(grid: Grid, present: Screen) -> dict[str, BusResult]:
    """The second busbars are left out, since nothing is on them."""
    vm_pu = present.vm_pu[: grid.substation_count].tolist()
    return {name: BusResult(vm_pu[node] or None) for name, node in grid.bus_nodes.items() if node < len(vm_pu)}


def _branches(grid: Grid, present: Screen) -> dict[str, BranchResult]:
    branches, flows = grid.branches, present.flows()
    voltage_pu, carries = flows.voltage_pu[branches.ends], flows.branch_mva > 0
    for at, open_end in grid.stubs:  # no current leaves its open end, which gives the voltage there
        mutual, own = (branches.y_tf_pu, branches.y_tt_pu) if open_end else (branches.y_ft_pu, branches.y_ff_pu)
        voltage_pu[at, open_end], carries[at] = -mutual[at] / own[at] * voltage_pu[at, 1 - open_end], True
    end_mva = np.abs(voltage_pu * branches.currents_pu(voltage_pu)) * grid.base_mva * carries[:, None]
    compared_mva = np.where(flows.branch_mva > 0, flows.branch_mva, branches.compared_mva(end_mva, np.abs(voltage_pu)))
    columns = np.where(branches.by_current, end_mva.max(axis=1), compared_mva), compared_mva, branches.full_load_mva
    rows = zip(branches.names, *(column.tolist() for column in (*columns, branches.rating_mva)), strict=True)
    return {
        name: BranchResult(mva, 100 * compared / full, 100 * (rating / full))
        if full < math.inf
        else BranchResult(mva, None)
        for name, mva, compared, full, rating in rows
    }


def _as_runpp(grid: Grid, found: Finding) -> Finding:
    """A screen gives loading in per cent of the rating, and `runpp` in per cent of the rated current."""
    if found.kind != "thermal" or found.element is None or found.value is None or found.limit is None:
        return found
    at = grid.branches.index[found.element]
    share = float(grid.branches.rating_mva[at] / grid.branches.full_load_mva[at])
    return replace(found, value=found.value * share, limit=found.limit * share)


def _outages(
    screener: Screener, present: Screen, threads: bool, progress: Progress | None
) -> dict[str, ContingencyResult]:
    listed = np.sort(np.concatenate([screener.grid.contingencies, screener.grid.unsecurable]))
    in_service = listed[present.state.closed[listed]]
    chunks = screen_outages(
        screener, present, in_service, partial(_chunk, screener), threads=threads, progress=progress
    )
    return reduce(ior, chunks, {})


def _swings(screener: Screener, screen: Screen) -> list[list[float | None]]:
    """The RoCoF and the nadir by case. Unlike a screen, it also follows the outages that only add to the losses."""
    if not screener.network.has_inertia:
        return []
    (flows, row), found = screen.flows_and_row, np.full((3, len(screen.outages)), np.nan)
    write_swings(screener.network, screen.state, measured(flows), row, screen.outages, True, tuple(found))
    return [[None if math.isnan(value) else value for value in column] for column in found[:2].tolist()]


def _chunk(screener: Screener, screen: Screen) -> dict[str, ContingencyResult]:
    grid, points, lost_mw, (flows, row) = screener.grid, screen.outage_points, screen.lost_mw, screen.flows_and_row
    outcomes = [_OUTCOMES[solved] for solved in flows.solved[row].tolist()]
    secure = (points <= SECURE_POINTS) & (lost_mw == 0)
    listed = np.zeros(len(grid.switches), np.bool_)
    listed[grid.unsecurable] = True
    hopeless = ~secure & ((lost_mw > 0) | listed[screen.outages])
    worst: list[Finding | None] = [None] * len(points)
    for case in np.flatnonzero(points > NOISE_POINTS).tolist():
        worst[case] = _as_runpp(grid, case_findings(screener, screen, case, 1)[0])
    columns = outcomes, secure.tolist(), lost_mw.tolist(), points.tolist(), hopeless.tolist(), worst
    results = map(ContingencyResult, *columns, *_swings(screener, screen))
    return dict(
        zip(map(grid.switches.names.__getitem__, screen.outages[1:].tolist()), islice(results, 1, None), strict=True)
    )
