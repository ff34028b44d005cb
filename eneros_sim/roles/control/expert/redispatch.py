"""The expert's redispatch by the sensitivities shown, and its load shedding for an overload that stays."""

import math

import numpy as np

from eneros_sim.analysis.linear import Row, least_cost_moves, round_to_step
from eneros_sim.observation.situation import GeneratorView, PlantView, Situation, StorageView, Violation
from eneros_sim.safety.actions import Action, Curtail, GeneratorSetpoint, LoadShed, StorageSetpoint, VoltageSetpoint

_MARGIN = {"thermal": 3.0, "voltage": 0.003}
_PRICE_PER_UNIT = {"thermal": 2.0, "voltage": 1000.0}  # 20 for a point
_PRICE_PER_MW_OFF_BALANCE = 1.0
_PRICE_PER_MOVE = 0.1
_PRICE_PER_MW_CURTAILED = 0.4  # units go first, then storage, and wind is spilt last
_PRICE_PER_MW_OF_STORAGE = 0.2
_LEAST_MOVE_UNITS = 0.2
_MOST_CENTI_PU = 2.0
_SHED_MARGIN_PERCENT = 0.5
_MOST_SHOWN = 2  # a prompt lists the loads that bear on this many violations


def redispatch(situation: Situation, relief_share: float) -> list[Action]:
    """The least movement that balances each island and clears this share of each violation.

    With a `relief_share` of 0 it only hands what the governors have taken up over to the set-points.
    """
    in_island = {name for island in situation.islands for name in island.generators}
    units = [unit for unit in situation.generators if unit.status in ("running", "infeed") and unit.name in in_island]
    if not units:
        return []
    # The levers: each unit's output in MW from the nearest that it can reach to now, then its voltage in 0.01 pu, and
    # last the output of each plant and storage unit.
    others = flexible_sources(situation)
    now_mw, set_mw, min_mw, max_mw = np.transpose(
        [(each.p_mw, each.setpoint_mw, each.min_mw, each.max_mw) for each in units]
    )
    start_mw, is_infeed = now_mw.clip(min_mw, max_mw), np.array([unit.status == "infeed" for unit in units])
    on_spur = [unit.spur is not None for unit in units]  # to move one would load the line on which it hangs
    min_mw, max_mw = np.where(on_spur, start_mw, [min_mw, max_mw])
    lag_mw = np.where(is_infeed, 0.0, start_mw - now_mw)
    down, up = np.transpose([_room_centi_pu(unit) for unit in units])
    low = np.r_[min_mw - start_mw, down.clip(-_MOST_CENTI_PU), [room_mw(each)[0] for each in others]]
    high = np.r_[max_mw - start_mw, up.clip(None, _MOST_CENTI_PU), [room_mw(each)[1] for each in others]]

    rows = []
    for island in situation.islands:
        here = np.array([unit.name in island.generators for unit in units])
        if is_infeed[here].any():
            continue
        surplus_mw = (start_mw - set_mw)[here].sum() - island.shortfall_mw
        slopes = np.r_[here, np.zeros(len(units)), [each.name in island.plants + island.storage for each in others]]
        price = _PRICE_PER_MW_OFF_BALANCE / situation.unit_mw
        rows += [Row(surplus_mw, slopes, price), Row(-surplus_mw, -slopes, price)]
    for violation in situation.violations[:6]:
        if violation.kind in _MARGIN and relief_share:
            worse = math.copysign(1, violation.value - violation.limit)
            # Reactive flow answers too unevenly to voltage for a rule of thumb to relieve a branch with it.
            per_centi_pu = violation.per_centi_pu if violation.kind == "voltage" else {}
            slopes = worse * np.array(
                [effects.get(unit.name, 0.0) for effects in (violation.per_mw, per_centi_pu) for unit in units]
                + [effect_per_mw(violation, each) for each in others]
            )
            excess = relief_share * (abs(violation.value - violation.limit) + _MARGIN[violation.kind])
            rows.append(Row(excess + slopes[: len(units)] @ lag_mw, slopes, _PRICE_PER_UNIT[violation.kind]))

    prices = np.repeat([_PRICE_PER_MOVE / situation.unit_mw, _PRICE_PER_MOVE], len(units))
    dearer = [_PRICE_PER_MW_CURTAILED if isinstance(each, PlantView) else _PRICE_PER_MW_OF_STORAGE for each in others]
    prices = np.r_[prices, np.divide(dearer, situation.unit_mw)]
    moves = np.split(least_cost_moves(low, high, prices, prices, rows), [len(units), 2 * len(units)])
    least_mw = _LEAST_MOVE_UNITS * situation.unit_mw
    actions = [
        output(situation, each, each.p_mw + mw)
        for each, mw in zip(others, moves[2], strict=True)
        if abs(mw) >= least_mw
    ]
    for unit, p_mw, centi_pu in zip(units, start_mw + moves[0], moves[1], strict=True):
        if unit.status == "running" and abs(p_mw - unit.setpoint_mw) >= least_mw:
            actions.append(setpoint(situation, unit, p_mw))
        if abs(centi_pu) >= 0.1:
            actions.append(VoltageSetpoint(generator=unit.name, vm_pu=round(unit.setpoint_vm_pu + centi_pu / 100, 3)))
    return actions


def flexible_sources(situation: Situation) -> list[PlantView | StorageView]:
    """The live plants and storage units that the role may move."""
    live = {name for island in situation.islands for name in island.plants + island.storage}
    plants = situation.plants if Curtail.__name__ in situation.allowed_actions else []
    storage = situation.storage if StorageSetpoint.__name__ in situation.allowed_actions else []
    sources: list[PlantView | StorageView] = [*plants, *storage]
    return [each for each in sources if each.name in live]


def room_mw(source: PlantView | StorageView) -> tuple[float, float]:
    """How far its output may move down, and up."""
    low_mw, high_mw = (0.0, source.available_mw) if isinstance(source, PlantView) else (source.min_mw, source.max_mw)
    return min(low_mw - source.p_mw, 0.0), max(high_mw - source.p_mw, 0.0)


def effect_per_mw(violation: Violation, source: PlantView | StorageView) -> float:
    if isinstance(source, PlantView):
        return -violation.per_mw_curtailed.get(source.name, 0.0)
    return violation.per_mw_discharged.get(source.name, 0.0)


def output(situation: Situation, source: PlantView | StorageView, p_mw: float) -> Action:
    """A plant that is to give all that it can is released, so that it follows the weather again."""
    step_mw = situation.unit_mw / 10
    if isinstance(source, StorageView):
        return StorageSetpoint(storage=source.name, p_mw=round_to_step(p_mw, source.min_mw, source.max_mw, step_mw))
    max_mw = source.capacity_mw if p_mw > source.available_mw - step_mw else p_mw
    return Curtail(plant=source.name, max_mw=round_to_step(max_mw, 0, source.capacity_mw, step_mw))


def release(situation: Situation, share: float) -> list[Action]:
    """Give this share of the curtailed power back, and of a discharge. The units make up the difference."""
    actions, more_mw = [], 0.0
    for each in flexible_sources(situation):
        change_mw = share * (room_mw(each)[1] if isinstance(each, PlantView) else -max(each.p_mw, 0.0))
        if abs(change_mw) >= _LEAST_MOVE_UNITS * situation.unit_mw:
            actions.append(output(situation, each, each.p_mw + change_mw))
            more_mw -= change_mw
    units_only = situation.model_copy(update={"plants": [], "storage": []})
    return actions and [*actions, *(rebalance(units_only, more_mw) if len(situation.islands) == 1 else ())]


def _room_centi_pu(unit: GeneratorView) -> list[float]:
    """How far its voltage set-point may move down, and up."""
    return [100 * (end_pu - unit.setpoint_vm_pu) if end_pu else 0.0 for end_pu in (unit.min_vm_pu, unit.max_vm_pu)]


def setpoint(situation: Situation, unit: GeneratorView, p_mw: float) -> GeneratorSetpoint:
    """Within the unit's reach, and with the digits that a prompt shows."""
    rounded_mw = round_to_step(p_mw, unit.min_mw, unit.max_mw, situation.unit_mw / 10)
    return GeneratorSetpoint(generator=unit.name, p_mw=rounded_mw)


def rebalance(situation: Situation, more_mw: float, relief_share: float = 0.0, without: str = "") -> list[Action]:
    """The redispatch of the first island, once it needs this much more from its units, less the one named."""
    islands = []
    for island in situation.islands[:1]:
        units = [name for name in island.generators if name != without]
        islands.append(island.model_copy(update={"shortfall_mw": island.shortfall_mw + more_mw, "generators": units}))
    return redispatch(situation.model_copy(update={"islands": islands}), relief_share)


def shedding(situation: Situation) -> list[Action]:
    """Take off the least of the load that bears most on each overload, and as much generation with it."""
    loads = {load.name: load for load in situation.loads}
    more_mw: dict[str, float] = {}
    for violation in situation.violations[:_MOST_SHOWN]:
        excess = violation.value - violation.limit + _SHED_MARGIN_PERCENT
        excess += sum(violation.per_mw_shed.get(name, 0.0) * mw for name, mw in more_mw.items())
        if violation.kind == "thermal" and violation.per_mw_shed and excess > 0:
            name, effect = next(iter(violation.per_mw_shed.items()))
            if name in loads:
                more_mw[name] = min(more_mw.get(name, 0.0) - excess / effect, loads[name].served_mw)
    if not more_mw:
        return []
    sheds = [
        LoadShed(load=name, p_mw=round_to_step(loads[name].shed_mw + mw, 0, loads[name].p_mw, situation.unit_mw / 10))
        for name, mw in more_mw.items()
    ]
    return [*sheds, *(rebalance(situation, -sum(more_mw.values())) if len(situation.islands) == 1 else ())]
