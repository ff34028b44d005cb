"""Derives the missing operating data that take power flows to find. docs/grids.md has the method."""

from dataclasses import replace

import numpy as np

from eneros_sim.analysis.derive.dispatch import Security, present_of, secured, security_of, within_limits
from eneros_sim.analysis.derive.program import Movable
from eneros_sim.analysis.findings import case_findings
from eneros_sim.analysis.screen import Screener
from eneros_sim.arrays import Bools, Floats
from eneros_sim.grid.defaults import filled, with_bands, with_ratings
from eneros_sim.grid.io.sources import ImportedGrid
from eneros_sim.grid.model import Grid
from eneros_sim.grid.notes import note_on
from eneros_sim.grid.operating_data import is_stated
from eneros_sim.grid.topology import base_islands
from eneros_sim.physics.limits import SECURE_POINTS

USUAL_BAND_PU = (0.95, 1.05)
SPARE_PU = 0.01
MVAR_TO_MW = 0.75  # a power factor of 0.8 at full output
BASE_LOADING, OUTAGE_LOADING = 0.8, 1.15
LEAST_RATING_SHARE = 0.5


def derive(imported: ImportedGrid) -> Grid:
    grid, given, data = imported
    given = _with_normal_ratings(given, grid)
    grid = replace(grid, branches=with_ratings(given.branches, np.inf))
    fixed_mw, fixed_vm_pu = (
        is_stated(data.generators, grid.generators.names, field) for field in ("setpoint_mw", "setpoint_vm_pu")
    )
    movable = Movable(~fixed_mw, ~fixed_vm_pu, slack=given.generators.stiff)
    if data.radial is None and _is_feeder(grid):
        grid = _noted(
            replace(grid, radial=True), "Radial: stiff infeeds supply it with no loop, and none may be closed."
        )
    if movable.mw.any() or movable.vm_pu.any():
        grid = within_limits(grid, movable)
    if not present_of(grid).solved:
        return _noted(
            imported.grid, "No dispatch was found at which the power flow has a solution, so no limit was derived."
        )
    grid = _with_reactive_limits(_with_bands(grid, imported), given)
    unrated = np.isinf(grid.branches.rating_mva)
    if data.unsecurable is None:
        grid, security = secured(grid, movable)
        grid = _without_unsecurable(_with_ratings(grid, given, unrated, security.worst_mva), security)
    elif unrated.any():
        grid = _with_ratings(grid, given, unrated, security_of(grid).worst_mva)
    return _noted(grid, *_dispatch_notes(grid, imported.grid))


def _noted(grid: Grid, *notes: str) -> Grid:
    return replace(grid, notes=grid.notes + notes)


def _is_feeder(grid: Grid) -> bool:
    units, island = grid.generators, base_islands(grid)
    links = np.unique(np.sort(grid.branches.ends[grid.branches.closed]), axis=0)  # parallel branches are one link
    has_no_loop = len(links) + island.max() + 1 == len(grid.buses)
    infeeds = np.bincount(island[units.bus], units.closed & units.stiff)
    return bool(has_no_loop and (infeeds[island[units.bus[units.closed]]] == 1).all())


def _with_normal_ratings(given: Grid, grid: Grid) -> Grid:
    """A branch with only an emergency rating gets the usual share of that, or more if the file's own flow needs it."""
    branches = given.branches
    if not (np.isnan(branches.rating_mva) & ~np.isnan(branches.emergency_rating_mva)).any():
        return given
    needed_mva = np.fmax(grid.branches.rating_mva, present_of(grid).branch_mva / BASE_LOADING)
    rating_mva = filled(branches.rating_mva, np.minimum(needed_mva, branches.emergency_rating_mva))
    return replace(given, branches=replace(branches, rating_mva=rating_mva))


def _with_bands(grid: Grid, imported: ImportedGrid) -> Grid:
    """A missing band is the usual one. It is widened to hold the base case, as is one that no set-points could meet."""
    present, given, data = present_of(grid), imported.given.buses, imported.data
    vm_pu = np.where(present.live, np.abs(present.flows().voltage_pu), np.nan)[grid.substation]
    low, high = np.floor(100 * (vm_pu - SPARE_PU)) / 100, np.ceil(100 * (vm_pu + SPARE_PU)) / 100
    # Only the grid file's own bands give way. The operating data are the user's last word.
    unmet = (vm_pu < given.min_vm_pu - 1e-4) | (vm_pu > given.max_vm_pu + 1e-4)
    unmet &= not data.voltage.model_fields_set
    unmet[[(grid.bus_nodes | grid.buses.index)[name] for name in data.buses]] = False
    buses = replace(
        given,
        min_vm_pu=np.where(unmet, np.fmin(given.min_vm_pu, low), given.min_vm_pu),
        max_vm_pu=np.where(unmet, np.fmax(given.max_vm_pu, high), given.max_vm_pu),
    )
    missing = np.isnan(given.min_vm_pu + given.max_vm_pu)
    return _noted(
        replace(grid, buses=with_bands(buses, np.fmin(USUAL_BAND_PU[0], low), np.fmax(USUAL_BAND_PU[1], high))),
        *note_on(
            given, missing, "Derived voltage bands, {}..{} pu or as wide as the base case needs".format(*USUAL_BAND_PU)
        ),
        *note_on(given, unmet, "Widened voltage bands, which no set-points were found to meet"),
    )


def _with_reactive_limits(grid: Grid, given: Grid) -> Grid:
    units = grid.generators
    reach_mvar = np.maximum(MVAR_TO_MW * np.abs(units.max_mw), 2 * np.abs(present_of(grid).flows().generator_mvar))
    min_mvar = filled(given.generators.min_mvar, np.minimum(-reach_mvar, units.max_mvar))
    max_mvar = filled(given.generators.max_mvar, np.maximum(reach_mvar, min_mvar))
    missing = np.isnan(given.generators.min_mvar + given.generators.max_mvar) & ~units.stiff
    return _noted(
        replace(grid, generators=replace(units, min_mvar=min_mvar, max_mvar=max_mvar)),
        *note_on(units, missing, "Derived reactive limits, for a power factor of 0.8 or twice the base case's Mvar"),
    )


def _with_ratings(grid: Grid, given: Grid, unrated: Bools, worst_mva: Floats) -> Grid:
    needed_mva = np.maximum(present_of(grid).flows().branch_mva / BASE_LOADING, worst_mva / OUTAGE_LOADING)
    # No outage loads a feeder's far end or its ties, but feeding it from the other side will.
    mean_mva = needed_mva.sum() / max(grid.branches.closed.sum(), 1)
    typical_mva = (needed_mva.max(initial=0) if grid.radial else mean_mva) or grid.base_mva
    rating_mva = _rounded_up(np.maximum(needed_mva, LEAST_RATING_SHARE * typical_mva))
    return _noted(
        replace(grid, branches=with_ratings(given.branches, rating_mva)),
        *note_on(grid.branches, unrated, "Derived ratings, from the flows of the base case and of each outage"),
    )


def _rounded_up(values: Floats) -> Floats:
    """To three significant figures."""
    step = 10.0 ** (np.floor(np.log10(values)) - 2)
    return np.round(np.ceil(values / step) * step, 12)  # type: ignore[no-any-return]


def _without_unsecurable(grid: Grid, security: Security) -> Grid:
    outages = np.arange(len(grid.switches))
    cut_off, insecure = np.isin(outages, security.cut_off_load), np.isin(outages, security.insecure)
    # A feeder's open tie is as radial as its other lines once it carries load.
    insecure[grid.branch_switches] |= grid.radial & ~grid.branches.closed
    unsecurable = np.flatnonzero(insecure)
    unsolved = np.isin(outages, np.setdiff1d(security.insecure, security.cut_off_load))
    return _noted(
        replace(grid, contingencies=np.setdiff1d(grid.contingencies, unsecurable), unsecurable=unsecurable),
        *note_on(grid.switches, cut_off, "Left out of N-1, since they cut off load whatever the dispatch"),
        *note_on(grid.switches, unsolved, "Left out of N-1, since the derived dispatch could not secure them"),
    )


def _dispatch_notes(grid: Grid, filed: Grid) -> tuple[str, ...]:
    units, before, present = grid.generators, filed.generators, present_of(grid)
    moved = units.closed & ~units.stiff & ~np.isclose(units.setpoint_mw, before.setpoint_mw, rtol=1e-3)
    notes = (
        *note_on(units, moved, "Moved setpoint_mw, to balance at nominal frequency and within limits"),
        *note_on(
            units, ~np.isclose(units.setpoint_vm_pu, before.setpoint_vm_pu), "Moved setpoint_vm_pu, to meet limits"
        ),
    )
    if present.severity_points <= SECURE_POINTS:
        return notes
    worst = case_findings(Screener(grid), present)[0]
    return (*notes, f"No dispatch was found within the given limits, which are kept: {worst}.")
