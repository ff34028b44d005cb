"""What operating a device does: its device check, its interlocks, and the fault that follows where one is broken."""

from dataclasses import replace

from eneros_sim.grid.model import Table
from eneros_sim.roles.operation.bay import EARTHS, MOST_CHARGING_UNITS, Bay, Device, bays_of, charging_mva, put_bay
from eneros_sim.safety.actions import Operate, SendCrew, SwitchToggle
from eneros_sim.safety.devices import Draft, carry_out, position, refused
from eneros_sim.safety.verdict import Objection


@carry_out.register
def _(action: SendCrew, draft: Draft) -> None:
    bay, device = _find(draft, action.device)
    if device.crew_steps is None:
        cause = "is blocked, and no crew can free it." if device.blocked else "works by remote control: send no crew."
        raise refused("available", device.name, cause)
    if not device.crew_sent:
        draft.touched = True
        put_bay(draft.state, bay.changed(replace(device, crew_sent=True)))


@carry_out.register
def _(action: Operate, draft: Draft) -> None:
    bay, device = _find(draft, action.device)
    if device.closed == action.closed:
        return
    _check_device(draft, device)
    after = bay.changed(replace(device, closed=action.closed))
    arc = _arc(draft, bay, device) if device.kind == "DS" else None
    faulted = draft.state.faulted_branch[bay.branch]
    if faulted and len(after.connected_buses) > len(bay.connected_buses):
        message = f"Closing {device.name} closes onto the branch's fault: leave it open."
        draft.interlocks.append(Objection("interlock", "onto_fault", message, device.name))
    if objection := _earthing_objection(bay, device) or arc:
        draft.interlocks.append(objection)
    _switch_branch(draft, bay, after)
    if arc:
        draft.state.faulted_bus[device.bus] = True
    shorted = action.closed and (after.earths_on or faulted) and draft.now.live[after.connected_buses].any()
    put_bay(draft.state, _short_circuit(draft, after) if shorted else after)


def _switch_branch(draft: Draft, before: Bay, after: Bay) -> None:
    """The branch's one switch follows its devices, in one operation. A fault may hang on one end's blocked breaker."""
    operations = draft.operations
    if after.conducts != before.conducts or not after.connected_buses:
        name = draft.screener.grid.branches.names[after.branch]
        carry_out(SwitchToggle(switch=name, closed=after.conducts), draft)
    draft.touched, draft.operations = True, operations + 1


def _find(draft: Draft, name: str) -> tuple[Bay, Device]:
    pairs = [(bay, device) for bay in bays_of(draft.state) for device in bay.devices]
    return pairs[position(Table(tuple(device.name for _, device in pairs)), "device", name)]


def _check_device(draft: Draft, device: Device) -> None:
    if device.blocked:
        raise refused("blocked", device.name, "is blocked and cannot move: switch at the other end.")
    if device.awaits_crew:
        advice = f"it arrives in {device.crew_steps} step(s)." if device.crew_sent else "use SendCrew, and wait for it."
        raise refused("crew", device.name, f"can only be moved by a crew: {advice}")
    if (device.name, "position") in draft.given:
        raise refused("twice", device.name, "moves once in a step: do not move it back.")
    draft.given.add((device.name, "position"))


def _arc(draft: Draft, bay: Bay, disconnector: Device) -> Objection | None:
    """A disconnector cannot make or break load current, nor more than a little charging current."""
    name, breaker = disconnector.name, bay.at(disconnector.bus, "CB")
    if not breaker.closed:
        return None
    far = next(each for each in bay.of("CB") if each is not breaker)
    if far.bus in bay.connected_buses and draft.now.live[[breaker.bus, far.bus]].any():
        first = far if breaker.blocked else breaker
        return Objection("interlock", "under_load", f"{name} would switch load: {first.name} must be open first.", name)
    mva, most_mva = charging_mva(draft.screener.grid, bay.branch), MOST_CHARGING_UNITS * draft.screener.unit_mw
    if mva > most_mva and draft.now.live[breaker.bus]:
        message = f"{name} would switch {mva:.2g} MVA of charging (at most {most_mva:g}): {breaker.name} must be open."
        return Objection("interlock", "under_load", message, name, after=mva, limit=most_mva, unit="MVA")
    return None


def _earthing_objection(bay: Bay, device: Device) -> Objection | None:
    """An earth and a disconnector of one branch are never closed together."""
    if device.closed:
        return None
    if device.kind in EARTHS and (closed := [each.name for each in bay.of("DS") if each.closed]):
        rule, part = ("earth_live", "is live") if bay.connected_buses else ("earth_unisolated", "is not isolated")
        message = f"Closing {device.name} earths a branch that {part}: {' and '.join(closed)} must be open first."
        return Objection("interlock", rule, message, device.name)
    connects = device.kind == "DS" or (device.kind == "CB" and bay.at(device.bus, "DS").closed)
    if connects and (earths := [each.name for each in bay.earths_on]):
        message = f"Closing {device.name} closes onto an earth: {' and '.join(earths)} must be open first."
        return Objection("interlock", "onto_earth", message, device.name)
    return None


def _short_circuit(draft: Draft, bay: Bay) -> Bay:
    """The branch is faulted, and left closed for protection to clear. A blocked breaker takes its bus with it."""
    state = draft.state
    state.faulted_branch[bay.branch] = state.closed[bay.branch] = True
    for bus in bay.tripped().connected_buses:
        state.stuck_bus[bay.branch] = bus
    return bay.tripped()
