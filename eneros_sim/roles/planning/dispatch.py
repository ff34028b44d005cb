"""The cheapest secure outputs in many periods at once, by linear programs on the AC flow's own sensitivities."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from eneros_sim.analysis.linear import LinearProgram
from eneros_sim.analysis.screen import Screen
from eneros_sim.analysis.sensitivity import Lever
from eneros_sim.analysis.soft_limits import excess_slopes, signed_excess_points, swing_excess
from eneros_sim.arrays import Bools, Floats
from eneros_sim.roles.day.periods import Operated, Periods
from eneros_sim.roles.day.units import column
from eneros_sim.roles.planning.expert import by_size_mw
from eneros_sim.roles.planning.simulator import DaySimulator, Schedule

MUST_BE_SECURE = 1e5  # dollars a point: more than any fuel that a violation could save
_REACH_SHARES_OF_CAPACITY = (0.4, 0.25, 0.12, 0.05)  # how far a unit may move in each round
_NUDGE_MW = 0.5
_WATCHED_WITHIN_POINTS = 2.0
_MARGIN_POINTS = 0.03
_RAMP_MARGIN_MW = 1.0


def cheapest_secure(day: DaySimulator, on: Bools, load_mw: Floats, hours: list[int]) -> tuple[Floats, list[Screen]]:
    """Each period on its own: its outputs, and their screen, which says whether they are secure after all."""
    periods, each = day.periods(on, load_mw, hours), np.ones(len(hours))
    dispatch = SecureDispatch(day, periods, on, each, MUST_BE_SECURE * each)
    operated = dispatch.solve(by_size_mw(day.view.units, on, load_mw))
    return operated.output_mw, periods.screens(operated)


@dataclass(frozen=True)
class SecureDispatch:
    day: DaySimulator
    periods: Periods
    on: Bools  # [period, unit]
    weight: Floats  # [period]: of its fuel
    dollars_per_point: Floats  # [period]: of its worst violation
    ties: Sequence[tuple[int, int, int]] = ()  # (period, period, unit): the same output in both
    ramps: Sequence[tuple[int, int]] = ()  # periods that follow each other

    def solve(self, base_mw: Floats) -> Operated:
        operated = self.day.operate(self.periods, Schedule(self.on, base_mw))
        for reach in _REACH_SHARES_OF_CAPACITY:
            operated = self.day.operate(self.periods, Schedule(self.on, self._improved_mw(operated, reach)))
        return operated

    def _improved_mw(self, operated: Operated, reach: float) -> Floats:
        units, output_mw, program = self.day.view.units, operated.output_mw, LinearProgram()
        max_mw, total_mw = column(units, "max_mw"), output_mw.sum(axis=1)
        low_mw = self.on * np.maximum(column(units, "min_mw"), output_mw - reach * max_mw)
        high_mw = self.on * np.minimum(max_mw, output_mw + reach * max_mw)
        outputs = program.variables(np.outer(self.weight, column(units, "cost_per_mwh")), low_mw, high_mw)
        worst = program.variables(self.dollars_per_point)[:, None]  # each period's worst violation, in points

        for period, screen in enumerate(self.periods.screens(operated)):
            slopes, room = self._limits(screen)
            past = worst[period], -np.ones((len(room), 1))
            program.constrain((outputs[period], slopes), past, high=room + slopes @ output_mw[period])
        for sign, (earlier, later) in product((1, -1), self.ramps):
            rise = np.transpose([outputs[later], outputs[earlier]]), (sign, -sign)
            past = worst[later], -np.ones((len(units), 1))
            program.constrain(rise, past, high=column(units, "ramp_mw_per_h") - _RAMP_MARGIN_MW)
        program.constrain((outputs, 1), low=total_mw, high=total_mw)
        for one, other, unit in self.ties:
            program.constrain((outputs[[one, other], unit], (1, -1)), low=0, high=0)
        x = program.solve()
        return output_mw if x is None else np.clip(x[outputs], low_mw, high_mw)

    def _limits(self, screen: Screen) -> tuple[Floats, Floats]:
        """For each reading near a limit in some case: its points per MW of each unit, and its points of room."""
        screener = self.day.screener
        over, under = signed_excess_points(screener, screen).swapaxes(0, 1)
        past, units = np.maximum(over, under), [Lever("setpoint_mw", at) for at in range(self.on.shape[1])]
        case, reading = watched = np.nonzero(past > -_WATCHED_WITHIN_POINTS)
        slopes = excess_slopes(screener, screen, units, case, (over <= under)[watched], reading, _NUDGE_MW)
        swing_points, swing_slopes = swing_excess(screener, screen, units, len(units))
        return np.vstack([slopes, swing_slopes]), -np.append(past[watched], swing_points) - _MARGIN_POINTS
