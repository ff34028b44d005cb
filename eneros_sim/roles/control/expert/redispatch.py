"""The expert's redispatch: the least movement that balances each island and, by the sensitivities shown, clears each
violation."""

import math

import numpy as np

from eneros_sim.analysis.linear import Row, least_cost_moves, round_to_step
from eneros_sim.observation.situation import Situation
from eneros_sim.safety.actions import Action, GeneratorSetpoint, VoltageSetpoint

_MARGIN = {"thermal": 3.0, "voltage": 0.003}
_PRICE_PER_UNIT = {"thermal": 2.0, "voltage": 1000.0}  # 20 for a point
_PRICE_PER_MW_OFF_BALANCE = 1.0
_PRICE_PER_MOVE = 0.1
_MOST_CENTI_PU = 2.0


def redispatch(situation: Situation, relief_share: float) -> list[Action]:
    """With a `relief_share` of 0 it only hands what the governors have taken up over to the set-points."""
    in_island = {name for island in situation.islands for name in island.generators}
    units = [unit for unit in situation.generators if unit.status in ("running", "infeed") and unit.name in in_island]
    if not units:
        return []
    # The levers: each unit's output in MW from the nearest that it can reach to now, then its voltage in 0.01 pu.
    start_mw = np.array([min(max(unit.p_mw, unit.min_mw), unit.max_mw) for unit in units])
    lag_mw = np.array(
        [0.0 if unit.status == "infeed" else start - unit.p_mw for unit, start in zip(units, start_mw, strict=True)]
    )
    low = [unit.min_mw - start for unit, start in zip(units, start_mw, strict=True)]
    high = [unit.max_mw - start for unit, start in zip(units, start_mw, strict=True)]
    low += [
        max(100 * ((unit.min_vm_pu or unit.setpoint_vm_pu) - unit.setpoint_vm_pu), -_MOST_CENTI_PU) for unit in units
    ]
    high += [
        min(100 * ((unit.max_vm_pu or unit.setpoint_vm_pu) - unit.setpoint_vm_pu), _MOST_CENTI_PU) for unit in units
    ]

    rows = []
    for island in situation.islands:
        here = np.array([unit.name in island.generators for unit in units])
        if any(unit.status == "infeed" and unit.name in island.generators for unit in units):
            continue
        surplus_mw = (start_mw - [unit.setpoint_mw for unit in units])[here].sum() - island.shortfall_mw
        slopes, price = np.concatenate([here, np.zeros(len(units))]), _PRICE_PER_MW_OFF_BALANCE / situation.unit_mw
        rows += [Row(surplus_mw, slopes, price), Row(-surplus_mw, -slopes, price)]
    for violation in situation.violations[:6]:
        if violation.kind in _MARGIN and relief_share:
            worse = math.copysign(1, violation.value - violation.limit)
            # Reactive flow answers too unevenly to voltage for a rule of thumb to relieve a branch with it.
            per_centi_pu = violation.per_centi_pu if violation.kind == "voltage" else {}
            slopes = worse * np.array(
                [effects.get(unit.name, 0.0) for effects in (violation.per_mw, per_centi_pu) for unit in units]
            )
            excess = relief_share * (abs(violation.value - violation.limit) + _MARGIN[violation.kind])
            rows.append(Row(excess + slopes[: len(units)] @ lag_mw, slopes, _PRICE_PER_UNIT[violation.kind]))

    prices = np.repeat([_PRICE_PER_MOVE / situation.unit_mw, _PRICE_PER_MOVE], len(units))
    moves = least_cost_moves(np.array(low), np.array(high), prices, prices, rows)
    actions: list[Action] = []
    for unit, p_mw, centi_pu in zip(units, start_mw + moves[: len(units)], moves[len(units) :], strict=True):
        if unit.status == "running" and abs(p_mw - unit.setpoint_mw) >= 0.2 * situation.unit_mw:
            actions.append(
                GeneratorSetpoint(
                    generator=unit.name, p_mw=round_to_step(p_mw, unit.min_mw, unit.max_mw, situation.unit_mw / 10)
                )
            )
        if abs(centi_pu) >= 0.1:
            actions.append(VoltageSetpoint(generator=unit.name, vm_pu=round(unit.setpoint_vm_pu + centi_pu / 100, 3)))
    return actions
