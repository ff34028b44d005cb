"""From hourly outputs to the few blocks of a plan."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eneros_sim.arrays import Bools, Floats
from eneros_sim.roles.day.task import spans
from eneros_sim.roles.day.units import Unit, column
from eneros_sim.roles.planning.checks import MOST_BLOCKS_FOR_A_UNIT
from eneros_sim.safety.day_actions import UnitBlock

_LEAST_GAIN_MWH = 10.0


class Block(NamedTuple):
    unit: int
    first: int
    end: int
    follows: bool  # it is the cheapest unit that runs, so the load sets its output

    def order(self, units: Sequence[Unit], output_mw: Floats) -> UnitBlock:
        """At the highest of its hourly outputs."""
        unit = units[self.unit]
        wanted_mw = 0.0 if self.follows else round(float(output_mw[self.first : self.end, self.unit].max()), 1)
        base_mw = min(max(wanted_mw, unit.min_mw), unit.max_mw)
        return UnitBlock(generator=unit.name, from_hour=self.first, to_hour=self.end, p_mw=base_mw)


def blocks_for(units: Sequence[Unit], on: Bools, output_mw: Floats) -> list[Block]:
    """Each unit's runs, cut where that saves most of the output which a flat base point would waste."""
    cheapest = np.where(on, column(units, "cost_per_mwh"), np.inf).argmin(axis=1)
    blocks = []
    for at in range(len(units)):
        following = [Block(at, *span, True) for span in spans(on[:, at] & (cheapest == at))]
        held = spans(on[:, at] & (cheapest != at))
        while len(following) + len(held) < MOST_BLOCKS_FOR_A_UNIT:
            cuts = [(_gain_mwh(output_mw[:, at], *span, cut), span, cut) for span in held for cut in range(*span)[1:]]
            gain_mwh, span, cut = max(cuts, default=(0.0, (0, 0), 0))
            if gain_mwh < _LEAST_GAIN_MWH:
                break
            held = [*(other for other in held if other != span), (span[0], cut), (cut, span[1])]
        blocks += [*following, *(Block(at, *span, False) for span in held)]
    return sorted(blocks)


def _gain_mwh(output_mw: Floats, first: int, end: int, cut: int) -> float:
    def flat_mwh(low: int, high: int) -> float:
        return float(output_mw[low:high].max()) * (high - low)

    return round(flat_mwh(first, end) - flat_mwh(first, cut) - flat_mwh(cut, end), 2)
