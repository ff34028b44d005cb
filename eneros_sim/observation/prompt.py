"""A situation as text, through a Jinja template."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from eneros_sim.observation.templates import TEMPLATES as TEMPLATES
from eneros_sim.observation.templates import render

if TYPE_CHECKING:
    from eneros_sim.observation.situation import (
        BranchView,
        GeneratorView,
        LoadView,
        PlantView,
        Situation,
        StorageView,
        SubstationView,
        Violation,
    )

Named = TypeVar("Named", "PlantView", "StorageView", "SubstationView")

_MOST_VIOLATIONS = 6
_VIOLATIONS_WITH_LEVERS = 4  # as in _grid.jinja
_MOST_UNITS = 20
_UNITS_FOR_BALANCE = 8
_MOST_UNITS_FOR_A_LARGE_IMBALANCE = 60
_ROOM_TO_IMBALANCE = 4  # with less, a few units must move so far that they overload their lines
_MOST_STOPPED = 3
_MOST_PLANTS = 10
_MOST_STORAGE = 6
_MOST_SUBSTATIONS = 8
_MOST_LOADS = 24
_MOST_BRANCHES = 36
_MOST_DEAD_AREAS = 12
_MOST_DEAD_BUSES = 60


def render_prompt(situation: Situation, template: Path | str | None) -> str:
    """The template sees `situation`, and a bounded part of it that matters most: `violations`, `units`, `plants`,
    `storage`, `substations`, `loads`, `branches` and `dead_areas`."""
    digits = 1 - round(math.log10(situation.unit_mw))
    violations = situation.violations[:_MOST_VIOLATIONS]
    loads = _loads_that_matter(situation, violations)

    def mw(value: float, towards: int = 0) -> str:
        """A range's ends are rounded inwards, so that every value printed can be reached."""
        scaled = round(value * 10**digits, 6)
        rounded = towards * math.ceil(towards * scaled) if towards else round(scaled)
        return f"{rounded / 10**digits + 0.0:.{digits}f}"

    return render(
        template or TEMPLATES / f"{situation.role}.jinja",
        situation=situation,
        violations=violations,
        units=_units_that_matter(situation, violations, has_room=len(loads) < _MOST_LOADS),
        plants=_plants_that_matter(situation, violations),
        storage=_storage_that_matters(situation, violations),
        substations=_substations_that_matter(situation, violations),
        loads=loads,
        branches=_branches_that_matter(situation),
        dead_areas=_dead_areas(situation),
        mw=mw,
    )


def _units_that_matter(situation: Situation, violations: list[Violation], has_room: bool) -> list[GeneratorView]:
    """All of a small grid's. Else those with most room to balance each island, and those that bear on violations.

    A large imbalance takes most of an island's units, so those follow if the prompt has room.
    """
    units = {unit.name: unit for unit in situation.generators}
    wanted = [unit.name for unit in situation.generators if unit.status == "open" and not unit.stopped]
    del wanted[_UNITS_FOR_BALANCE:]
    most, further = _MOST_UNITS, list[str]()
    for island in situation.islands:
        short = island.shortfall_mw > 0
        room_mw = {
            name: abs((units[name].max_mw if short else units[name].min_mw) - units[name].setpoint_mw)
            for name in island.generators
        }
        by_room = sorted(room_mw, key=lambda name: -room_mw[name])
        wanted += by_room[:_UNITS_FOR_BALANCE]
        shown_mw = sum(room_mw[name] for name in by_room[:_UNITS_FOR_BALANCE])
        if has_room and shown_mw < _ROOM_TO_IMBALANCE * abs(island.shortfall_mw):
            most, further = _MOST_UNITS_FOR_A_LARGE_IMBALANCE, further + by_room
    for violation in violations:
        wanted += violation.per_centi_pu if violation.kind == "voltage" else violation.per_mw
    if "SwitchToggle" in situation.allowed_actions:
        wanted += [unit.name for unit in situation.generators if unit.stopped][:_MOST_STOPPED]
    shown = set(list(dict.fromkeys(wanted + further))[:most]) if len(units) > _MOST_UNITS else units
    levers = {name for violation in violations[:_VIOLATIONS_WITH_LEVERS] for name in violation.per_mw}
    return [unit for unit in situation.generators if unit.name in shown or unit.name in levers]


def _first(views: list[Named], most: int, *wanted: Iterable[str]) -> list[Named]:
    """Those that are wanted first, in the grid's order."""
    names = {view.name for view in views}
    shown = [name for name in dict.fromkeys(chain(*wanted)) if name in names][:most]
    return [view for view in views if view.name in shown][:most]


def _plants_that_matter(situation: Situation, violations: list[Violation]) -> list[PlantView]:
    """Those that bear on the worst violations, those that are held back most, and the largest."""
    few = len(situation.plants) <= _MOST_PLANTS
    active = [plant for plant in situation.plants if few or plant.available_mw]
    ranked = sorted(active, key=lambda plant: (plant.p_mw - plant.available_mw, -plant.p_mw))
    bearing = (violation.per_mw_curtailed for violation in violations)
    return _first(situation.plants, _MOST_PLANTS, *bearing, (plant.name for plant in ranked))


def _storage_that_matters(situation: Situation, violations: list[Violation]) -> list[StorageView]:
    """Those that bear on the worst violations, those that discharge most, and the largest."""
    ranked = sorted(situation.storage, key=lambda unit: (-max(unit.p_mw, 0), unit.min_mw - unit.max_mw))
    bearing = (violation.per_mw_discharged for violation in violations)
    return _first(situation.storage, _MOST_STORAGE, *bearing, (unit.name for unit in ranked))


def _substations_that_matter(situation: Situation, violations: list[Violation]) -> list[SubstationView]:
    """All of a small grid's. Else those with a fault, a second busbar in use, a violation, or a split on offer."""
    if len(views := situation.substations) <= _MOST_SUBSTATIONS:
        return views
    faulted, violated = {each.element for each in situation.faults}, {each.element for each in violations}
    options = [option for violation in violations for option in violation.switching]
    return _first(
        views,
        _MOST_SUBSTATIONS,
        (view.name for view in views if faulted & view.busbars.keys()),
        (view.name for view in views if view.cooldown_steps or [*view.busbars.values()][1]),
        (getattr(option.actions[0], "substation", "") for option in options),
        (view.name for view in views if violated.intersection(chain(view.busbars, *view.busbars.values()))),
    )


def _loads_that_matter(situation: Situation, violations: list[Violation]) -> list[LoadView]:
    """Those that are not fully served, largest first, and those that bear on the worst violations."""
    bearing = {name for violation in violations[:2] for name in violation.per_mw_shed}
    short = sorted(
        (load for load in situation.loads if load.served_mw < load.p_mw), key=lambda load: load.served_mw - load.p_mw
    )
    return (short + [load for load in situation.loads if load.name in bearing and load not in short])[:_MOST_LOADS]


def _branches_that_matter(situation: Situation) -> list[BranchView]:
    """Those that can be closed, ways into a dead area first; on a radial grid also those at which it can be split."""
    dead = {bus for area in situation.dead_areas for bus in area}
    tripped = [branch for branch in situation.branches if branch.status == "open"]
    ties = [branch for branch in situation.branches if branch.status == "normally open"]
    ties.sort(key=lambda branch: not {branch.from_bus, branch.to_bus} & dead)
    inside = [branch for branch in situation.branches if branch.status == "closed" and branch.from_bus in dead]
    return (tripped + ties + (inside if situation.radial else []))[:_MOST_BRANCHES]


def _dead_areas(situation: Situation) -> list[list[str]]:
    areas, room = [], _MOST_DEAD_BUSES
    for area in situation.dead_areas[:_MOST_DEAD_AREAS]:
        areas.append(area[: max(room, 1)])
        room -= len(areas[-1])
    return areas
