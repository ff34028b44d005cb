"""The limits near a state as straight lines in its levers, for a linear programme."""

import numpy as np

from eneros_sim.analysis.linear import Row
from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener
from eneros_sim.analysis.sensitivity import Lever, screened_sensitivities, sensitivities
from eneros_sim.arrays import Floats, Ints
from eneros_sim.physics.limits import MOST_POINTS_PER_OUTAGE, POINT_HZ, POINT_HZ_PER_S, counted, readings

_MARGIN_POINTS = 0.02
_NEAR_POINTS = 4.0
_MOST_ROWS = 60
_MOST_OUTAGES = 12
_MOST_NUDGED_BUSES = 60_000  # levers × outages × buses in one round, so a large grid watches fewer outages


def limit_rows(
    screener: Screener, screen: Screen, controls: list[Lever], present_price: float, n1_price: float
) -> list[Row]:
    """A soft limit for each reading that is past or near its limit, now or after one of the most pressing outages."""
    excess = signed_excess_points(screener, screen)
    excess[screen.outage_points >= MOST_POINTS_PER_OUTAGE] = -np.inf  # no small move can change these
    outages = min(_MOST_OUTAGES, max(_MOST_NUDGED_BUSES // (len(controls) * len(screener.grid.buses)), 1))
    pressing = np.argsort(-excess[1:].max(axis=(1, 2)).round(6), kind="stable")[:outages] + 1
    cases = np.concatenate([[0], pressing])
    present, after = _nearest(excess[:1]), _nearest(excess[pressing]) + excess[0].size
    case, side, reading = np.unravel_index(np.concatenate([present, after]), excess[cases].shape)
    slopes = excess_slopes(screener, screen, controls, cases[case], side, reading)
    rows = [
        Row(points + _MARGIN_POINTS, row, n1_price if after_outage else present_price)
        for points, row, after_outage in zip(excess[cases][case, side, reading], slopes, case, strict=True)
    ]
    swings = zip(*swing_excess(screener, screen, controls, outages), strict=True)
    return rows + [Row(points + _MARGIN_POINTS, row, n1_price) for points, row in swings]


def swing_excess(screener: Screener, screen: Screen, controls: list[Lever], most: int) -> tuple[Floats, Floats]:
    """The points by which RoCoF and nadir are past their limits after the `most` worst outages, and their slopes."""
    network, nothing = screener.network, (np.zeros(0), np.zeros((0, len(controls))))
    if not network.has_inertia:
        return nothing

    def excess(each: Screen) -> Floats:
        """[case, RoCoF or nadir], in points."""
        steep = (np.abs(each.rocof_hz_per_s) - network.max_rocof_hz_per_s) / POINT_HZ_PER_S
        return np.stack([steep, (-each.nadir_hz - network.emergency_band_hz) / POINT_HZ], axis=1)

    nearness = np.where(screen.rocof_hz_per_s != 0, excess(screen).max(axis=1), -np.inf).round(6)
    cases = np.argsort(-nearness, kind="stable")[: min(most, np.count_nonzero(nearness > -_NEAR_POINTS))]
    if not len(cases):
        return nothing
    outages = screen.outages[np.r_[0, cases]]
    few = screener.screen(screen.state, near=screen, outages=outages)
    slopes = screened_sensitivities(screener, few, controls, lambda each: excess(each)[1:].ravel().tolist(), outages)
    return excess(few)[1:].ravel(), np.nan_to_num(slopes).T


def excess_slopes(
    screener: Screener,
    screen: Screen,
    controls: list[Lever],
    case: Ints,
    side: Ints,
    reading: Ints,
    step_mw: float | None = None,
) -> Floats:
    """d points / d lever for these entries of `signed_excess_points`, as [entry, lever]."""
    cases, among = np.unique(np.append(0, case), return_inverse=True)
    per_unit = screener.limits.points_per_unit
    watched = among[1:] * len(per_unit) + reading
    slopes = sensitivities(screener, screen, controls, screen.outages[cases], watched, step_mw)
    return np.transpose(slopes * per_unit[reading] * np.where(side, -1, 1))


def signed_excess_points(screener: Screener, screen: Screen) -> Floats:
    """[case, above or below, reading]; −inf for what does not count."""
    limits, flows = screener.limits, screen.by_case
    values = readings(flows)
    excess = np.stack([values - limits.emergency_high, limits.emergency_low - values], axis=1)
    excess[0] = [values[0] - limits.high, limits.low - values[0]]
    counts = counted(flows) & flows.solved[:, None] & (limits.points_per_unit > 0)
    return np.multiply(excess, limits.points_per_unit, out=np.full_like(excess, -np.inf), where=counts[:, None])


def _nearest(excess: Floats) -> Ints:
    flat = excess.ravel().round(6)
    order = np.argsort(-flat, kind="stable")[:_MOST_ROWS]
    return order[flat[order] > -_NEAR_POINTS]


def drift_rows(screener: Screener, screen: Screen, controls: list[Lever], price: float) -> list[Row]:
    """Each island's distance from nominal frequency in points, as one row for each side."""
    flows, limits = screen.flows(), screener.limits
    watched = len(limits.low) - len(flows.island) + np.unique(flows.island[screen.live])
    scale = limits.points_per_unit[watched]
    slopes = sensitivities(screener, screen, controls, PRESENT_ONLY, watched) * scale
    lines = zip(readings(flows)[watched] * scale, slopes.T, strict=True)
    return [Row(side * points, side * row, price) for points, row in lines for side in (1, -1)]
