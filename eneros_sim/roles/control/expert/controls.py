"""The expert's rules for starting and stopping units, and for taps and shunts."""

import math
from collections.abc import Iterator

from eneros_sim.observation.situation import Situation
from eneros_sim.roles.control.expert.redispatch import rebalance, redispatch
from eneros_sim.roles.control.task import ControlsView, UnitView
from eneros_sim.safety.actions import Action, StepPosition, UnitCommit

_MARGIN_PU = 0.002
_LEAST_EFFECT_PU = 0.001
_MOST_DEVICES = 2


def starts(situation: Situation) -> list[Action]:
    """A start leaves the flows as they are, so it can join any plan."""
    controls = ControlsView.model_validate(situation.task)
    standby = [unit for unit in controls.units if unit.status == "standby" and unit.steps < situation.steps_left]
    wanted = _needs_units(situation, controls) and not _too_many_units(situation, controls)
    return [UnitCommit(generator=unit.name, running=True) for unit in standby if wanted]


def control_plans(situation: Situation) -> Iterator[list[Action]]:
    controls = ControlsView.model_validate(situation.task)
    if _too_many_units(situation, controls):
        for unit in sorted((unit for unit in controls.units if unit.may_stop), key=lambda unit: unit.min_mw)[:2]:
            yield _committed(situation, unit, running=False)
    elif _needs_units(situation, controls):
        yield from (_committed(situation, unit, running=True) for unit in controls.units if unit.status == "ready")
    if positions := _positions(situation, controls):
        yield [*positions, *redispatch(situation, 0.0)]


def _over_frequency(situation: Situation) -> bool:
    return any(each.kind == "frequency" and each.value > each.limit for each in situation.violations)


def _needs_units(situation: Situation, controls: ControlsView) -> bool:
    short = situation.violations or "reserve" in controls.missed or any(load.shed_mw for load in situation.loads)
    return bool(short) and not _over_frequency(situation)


def _too_many_units(situation: Situation, controls: ControlsView) -> bool:
    """Frequency is high, and every unit already gives its minimum."""
    output_mw = {unit.name: unit.p_mw for unit in situation.generators}
    room_mw = [output_mw.get(unit.name, math.inf) - unit.min_mw for unit in controls.units if unit.status == "running"]
    return _over_frequency(situation) and max(room_mw, default=math.inf) < situation.unit_mw / 10


def _committed(situation: Situation, unit: UnitView, *, running: bool) -> list[Action]:
    """The unit joins at its minimum, or leaves, and the others make up the difference."""
    setpoint_mw = next((each.setpoint_mw for each in situation.generators if each.name == unit.name), 0.0)
    balance = rebalance(situation, -unit.min_mw if running else setpoint_mw, 1.0 if running else 0.0, unit.name)
    return [UnitCommit(generator=unit.name, running=running), *balance]


def _positions(situation: Situation, controls: ControlsView) -> list[Action]:
    """Move the devices that bear most on the worst voltage, as far as it needs."""
    worst = next((each for each in situation.violations if each.kind == "voltage"), None)
    if worst is None:
        return []
    way = math.copysign(1, worst.limit - worst.value)
    wanted_pu, actions = abs(worst.limit - worst.value) + _MARGIN_PU, list[Action]()
    for device in sorted(controls.steppers, key=lambda each: -abs(each.per_position.get(worst.element, 0.0))):
        effect_pu = way * device.per_position.get(worst.element, 0.0)
        if wanted_pu <= 0 or abs(effect_pu) < _LEAST_EFFECT_PU or len(actions) == _MOST_DEVICES:
            break
        count = int(math.copysign(math.ceil(wanted_pu / abs(effect_pu)), effect_pu))
        position = min(max(device.position + count, device.lowest), device.highest)
        if position != device.position:
            actions.append(StepPosition(device=device.name, position=position))
            wanted_pu -= (position - device.position) * effect_pu
    return actions
