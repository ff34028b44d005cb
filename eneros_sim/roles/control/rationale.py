"""A plan in an operator's words."""

from collections.abc import Sequence

from eneros_sim.observation.situation import Situation
from eneros_sim.safety.actions import (
    Action,
    Curtail,
    Decision,
    GeneratorSetpoint,
    LoadShed,
    SetBusbar,
    StepPosition,
    StorageSetpoint,
    SwitchToggle,
    UnitCommit,
    VoltageSetpoint,
)


def explained(situation: Situation, actions: Sequence[Action]) -> Decision:
    if not actions:
        state = "I see no safe move that helps" if situation.violations else "All is within limits"
        return Decision(rationale=f"{state}, so I hold.")
    cause = " ".join(event.text for event in situation.events[-2:])
    return Decision(
        rationale=f"{cause} I {', '.join(_words(situation, action) for action in actions)}.", actions=list(actions)
    )


def _words(situation: Situation, action: Action) -> str:
    match action:
        case GeneratorSetpoint(generator=name, p_mw=p_mw):
            before_mw = next((unit.setpoint_mw for unit in situation.generators if unit.name == name), p_mw)
            return f"{'increase' if p_mw >= before_mw else 'reduce'} {name} to {p_mw:g} MW"
        case VoltageSetpoint(generator=name, vm_pu=vm_pu):
            return f"hold {name} at {vm_pu:g} pu"
        case LoadShed(load=name, p_mw=p_mw):
            return f"hold {p_mw:g} MW of {name} off" if p_mw else f"restore {name}"
        case Curtail(plant=name, max_mw=max_mw):
            before_mw = next((plant.max_mw for plant in situation.plants if plant.name == name), max_mw)
            return f"{'release' if max_mw > before_mw else 'curtail'} {name} to {max_mw:g} MW"
        case StorageSetpoint(storage=name, p_mw=p_mw):
            return f"{'discharge' if p_mw > 0 else 'charge'} {name} at {abs(p_mw):g} MW" if p_mw else f"rest {name}"
        case SetBusbar(element=name, substation=substation, busbar=busbar):
            return f"move {name} to busbar {busbar} of {substation}"
        case SwitchToggle(switch=name, closed=closed):
            return f"{'close' if closed else 'open'} {name}"
        case UnitCommit(generator=name, running=running):
            return f"{'commit' if running else 'stop'} {name}"
        case StepPosition(device=name, position=position):
            return f"move the {'shunt' if name.startswith('C') else 'tap of'} {name} to position {position}"
    return action.type
