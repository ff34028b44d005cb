"""The textbook switching after a fault, from the situation alone."""

from eneros_sim.observation.situation import Situation
from eneros_sim.safety.actions import SwitchToggle

_LIVE = -1


def isolation(situation: Situation) -> list[SwitchToggle]:
    return [SwitchToggle(switch=name, closed=False) for fault in situation.faults for name in fault.connected_by]


def reclosures(situation: Situation) -> list[SwitchToggle]:
    """Close the healthy branches that have tripped, then ties into what is still dead, and last the units."""
    faulted = {fault.element for fault in situation.faults}
    healthy = [branch for branch in situation.branches if not {branch.from_bus, branch.to_bus} & faulted]
    tripped = [branch for branch in healthy if branch.status == "open"]
    ties = [branch for branch in healthy if branch.status == "normally open"]
    waiting = tripped + ties

    area = {bus: number for number, buses in enumerate(situation.dead_areas) for bus in buses}
    names = []
    # Work outwards from the live grid, one dead area at a time.
    while branch := next(
        (b for b in waiting if (area.get(b.from_bus, _LIVE) == _LIVE) != (area.get(b.to_bus, _LIVE) == _LIVE)), None
    ):
        energised = max(area.get(branch.from_bus, _LIVE), area.get(branch.to_bus, _LIVE))
        area = {bus: number for bus, number in area.items() if number != energised}
        names.append(branch.name)
    if not situation.radial:
        names += [branch.name for branch in tripped if branch.name not in names]
    units = [unit for unit in situation.generators if unit.status == "open" and not unit.stopped]
    names += [unit.name for unit in units if unit.bus not in faulted]
    return [SwitchToggle(switch=name, closed=True) for name in names]
