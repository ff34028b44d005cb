"""What a screen found, as named findings."""

import math

import numpy as np

from eneros_sim.analysis.finding import UNITS, Finding, Kind
from eneros_sim.analysis.screen import Screen, Screener
from eneros_sim.arrays import Floats
from eneros_sim.core.points import EMERGENCY_LIMITS, NO_READING, NORMAL_LIMITS, case_points, measured, rocof_points
from eneros_sim.grid.model import Grid
from eneros_sim.physics.limits import MOST_POINTS_PER_OUTAGE, NOISE_POINTS, Limits, counted


def describe_reading(grid: Grid, reading: int) -> tuple[Kind, str, float, float]:
    """A reading's kind and element, and the factor and offset that turn it into the units shown."""
    if reading < len(grid.branches):
        return "thermal", grid.branches.names[reading], 100 / float(grid.branches.rating_mva[reading]), 0.0
    is_frequency, bus = divmod(reading - len(grid.branches), len(grid.buses))
    if is_frequency:
        return "frequency", grid.buses.names[bus], 1.0, grid.frequency.nominal_hz
    return "voltage", grid.buses.names[bus], 1.0, 0.0


def shown_value(grid: Grid, screen: Screen, reading: int, case: int = 0) -> float | None:
    """A reading in the units shown, or None where it is dead or the case has no solution."""
    flows = screen.flows(case)
    kind, element, factor, offset = describe_reading(grid, reading)
    if not flows.solved or (kind != "thermal" and not flows.voltage_pu[grid.buses.index[element]]):
        return None
    return _value(screen, case, reading) * factor + offset


def breaches(
    screener: Screener, screen: Screen, case: int = 0, *, emergency: bool, most: int | None = None
) -> dict[int, Finding]:
    """The readings of one solved case that are past a limit, worst first."""
    (flows, row), found = screen.flows_and_row, np.empty((2, len(screener.limits.low)))
    case_points(screener.network, measured(flows), row, case, EMERGENCY_LIMITS if emergency else NORMAL_LIMITS, found)
    points = found[1]
    past = np.flatnonzero((points > NOISE_POINTS) & counted(screen.flows(case)))
    worst_first = past[np.argsort(-points[past].round(5), kind="stable")][:most].tolist()
    return {reading: _breach(screener, screen, case, reading, emergency) for reading in worst_first}


def swing_findings(screener: Screener, screen: Screen, case: int) -> list[Finding]:
    """The RoCoF and the nadir of an outage that starts a swing. One that is within its limit has no points."""
    if not (rocof := float(screen.rocof_hz_per_s[case])):
        return []
    frequency, contingency = screener.grid.frequency, _contingency(screener.grid, screen, case)
    most_rocof = math.copysign(frequency.max_rocof_hz_per_s, rocof)
    nadir_hz, least_hz = (frequency.nominal_hz + hz for hz in (screen.nadir_hz[case], -frequency.emergency_band_hz))
    return [
        _without_element("rocof", rocof, rocof_points(screener.network, rocof), contingency, most_rocof),
        _without_element("nadir", float(nadir_hz), float(screen.nadir_points[case]), contingency, least_hz),
    ]


def case_findings(screener: Screener, screen: Screen, case: int = 0, most: int | None = None) -> list[Finding]:
    """All that is wrong in one case, worst first: against normal limits now, and emergency limits after an outage."""
    contingency = _contingency(screener.grid, screen, case)
    flows, row = screen.flows_and_row
    if not flows.solved[row, case]:
        return [_without_element("diverged", None, MOST_POINTS_PER_OUTAGE, contingency)]
    if case and most == 1:  # the screen has found it already
        reading = int(screen.worst_reading[case])
        found = [] if reading == NO_READING else [_breach(screener, screen, case, reading, True)]
    else:
        found = list(breaches(screener, screen, case, emergency=case > 0, most=most).values())
    found += [finding for finding in swing_findings(screener, screen, case) if finding.points]
    if lost_mw := float(screen.lost_mw[case]):
        found.append(_without_element("lost_load", lost_mw, lost_mw / screener.point_mw, contingency))
    return sorted(found, key=lambda finding: -finding.points)[:most]


def n1_findings(screener: Screener, screen: Screen, most: int | None = None) -> list[Finding]:
    """The worst finding of each insecure outage, worst outage first."""
    cases = sorted(
        np.flatnonzero(screen.outage_points).tolist(), key=lambda case: -round(float(screen.outage_points[case]), 4)
    )
    return [case_findings(screener, screen, case, 1)[0] for case in cases[:most]]


def _bounds(limits: Limits, emergency: bool) -> tuple[Floats, Floats]:
    return (limits.emergency_low, limits.emergency_high) if emergency else (limits.low, limits.high)


def _value(screen: Screen, case: int, reading: int) -> float:
    (flows, row), buses = screen.flows_and_row, screen.sizes.bus
    if reading < screen.sizes.branch:
        return float(flows.branch_mva[row, case, reading])
    is_frequency, bus = divmod(reading - screen.sizes.branch, buses)
    return float(flows.deviation_hz[row, case, bus] if is_frequency else abs(flows.voltage_pu[row, case, bus]))


def _breach(screener: Screener, screen: Screen, case: int, reading: int, emergency: bool) -> Finding:
    kind, element, factor, offset = describe_reading(screener.grid, reading)
    value, (low, high) = _value(screen, case, reading), _bounds(screener.limits, emergency)
    limit = float(low[reading] if value < low[reading] else high[reading])
    return Finding(
        kind=kind,
        element=element,
        value=value * factor + offset,
        limit=limit * factor + offset,
        unit=UNITS[kind],
        points=abs(value - limit) * float(screener.limits.points_per_unit[reading]),
        contingency=_contingency(screener.grid, screen, case),
    )


def _contingency(grid: Grid, screen: Screen, case: int) -> str | None:
    return grid.switches.names[screen.outages[case]] if case else None


def _without_element(
    kind: Kind, value: float | None, points: float, contingency: str | None, limit: float | None = None
) -> Finding:
    return Finding(
        kind=kind, element=None, value=value, limit=limit, unit=UNITS[kind], points=points, contingency=contingency
    )
