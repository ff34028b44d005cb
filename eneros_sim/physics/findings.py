"""What a screen found, as named findings."""

import numpy as np

from eneros_sim.grid.model import Grid
from eneros_sim.physics.finding import UNITS, Finding, Kind
from eneros_sim.physics.limits import MOST_POINTS_PER_OUTAGE, counted, readings
from eneros_sim.physics.points import case_points
from eneros_sim.physics.screen import Screen, Screener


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
    return float(readings(flows)[reading] * factor + offset)


def breaches(screener: Screener, screen: Screen, case: int = 0, *, emergency: bool) -> dict[int, Finding]:
    """The readings of one solved case that are past a limit, worst first."""
    grid, limits, flows = screener.grid, screener.limits, screen.flows(case)
    low, high = (limits.emergency_low, limits.emergency_high) if emergency else (limits.low, limits.high)
    points, values = np.empty(len(low)), readings(flows)
    case_points(screen.batch, screen.row, case, low, high, limits.points_per_unit, points)
    points *= counted(flows)
    found = {}
    for reading in sorted(np.flatnonzero(points).tolist(), key=lambda at: -points[at]):
        kind, element, factor, offset = describe_reading(grid, reading)
        limit = low[reading] if values[reading] < low[reading] else high[reading]
        found[reading] = Finding(
            kind=kind,
            element=element,
            value=float(values[reading] * factor + offset),
            limit=float(limit * factor + offset),
            unit=UNITS[kind],
            points=float(points[reading]),
            contingency=_contingency(grid, screen, case),
        )
    return found


def case_findings(screener: Screener, screen: Screen, case: int = 0) -> list[Finding]:
    """All that is wrong in one case, worst first: against normal limits now, and emergency limits after an outage."""
    contingency = _contingency(screener.grid, screen, case)
    if not screen.batch.solved[screen.row, case]:
        return [_without_element("diverged", None, MOST_POINTS_PER_OUTAGE, contingency)]
    found = list(breaches(screener, screen, case, emergency=case > 0).values())
    if lost_mw := float(screen.lost_mw[case]):
        found.append(_without_element("lost_load", lost_mw, lost_mw / screener.point_mw, contingency))
    return sorted(found, key=lambda finding: -finding.points)


def n1_findings(screener: Screener, screen: Screen, most: int | None = None) -> list[Finding]:
    """The worst finding of each insecure outage, worst outage first."""
    cases = sorted(
        np.flatnonzero(screen.outage_points).tolist(), key=lambda case: -round(float(screen.outage_points[case]), 4)
    )
    return [case_findings(screener, screen, case)[0] for case in cases[:most]]


def _contingency(grid: Grid, screen: Screen, case: int) -> str | None:
    return grid.switches.names[screen.outages[case]] if case else None


def _without_element(kind: Kind, value: float | None, points: float, contingency: str | None) -> Finding:
    return Finding(
        kind=kind, element=None, value=value, limit=None, unit=UNITS[kind], points=points, contingency=contingency
    )
