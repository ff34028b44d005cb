"""The `flex` mix: problems that only curtailment, storage or a second busbar can cure."""

from functools import partial

import numpy as np

from eneros_sim.analysis.moves import busbar_moves, moved
from eneros_sim.episode.family import Draw, Family, NoDraw, Played, Setting
from eneros_sim.roles.control import draws
from eneros_sim.roles.control.families.needs import needs, rule_for
from eneros_sim.roles.control.families.standard import is_serious
from eneros_sim.safety.actions import Curtail, SetBusbar, StorageSetpoint
from eneros_sim.scenario.events import BusFault, Event, PlantChange

_SURGE = (0.7, 1.0)  # of the room between a plant's available power and its capacity


def _with_full_storage(draw: Draw) -> Setting:
    state = draw.start.state.copy()
    state.stored_mwh = state.first_stored_mwh = draw.screener.grid.storage.max_mwh
    state.storage_mw = state.storage_mw.clip(0)
    return Setting(draw.screener.screen(state, near=draw.start))


def _surge(draw: Draw) -> list[Event]:
    """The schedule makes room for it, so frequency holds and the trouble is in the network."""
    plants = draw.screener.grid.plants
    room_mw = plants.max_mw - draw.start.state.available_mw
    name = draw.element([plants.names[at] for at in np.flatnonzero(room_mw > draw.screener.unit_mw)])
    low_mw, high_mw = np.multiply(_SURGE, room_mw[plants.index[name]])
    return [PlantChange(plant=name, delta_mw=draw.mw(low_mw, high_mw), scheduled=True)]


def _trip_with_storage(draw: Draw) -> list[Event]:
    if not len(draw.screener.grid.storage):
        raise NoDraw("the grid has no storage")
    return draws.overloading_line_trip(draw)


def _with_a_split(draw: Draw) -> Setting:
    """A substation has been left split, as after work on its coupler, and the grid is within its normal limits."""
    grid, start = draw.screener.grid, draw.start
    substation = grid.buses.index[draw.choose(_double_substations(draw))]
    move = draw.choose(busbar_moves(grid, start.state, [substation]), "the substation has too few elements to split")
    state = moved(grid, start.state, move)
    state.cooldown_steps[:] = 0
    split = draw.screener.screen(state, near=start)
    if split.severity_points > start.severity_points or split.unserved_mw > start.unserved_mw:
        raise NoDraw("its start is past a normal limit")
    return Setting(split)


def _busbar_fault(draw: Draw) -> list[Event]:
    return [BusFault(bus=draw.element(_double_substations(draw)))]


def _double_substations(draw: Draw) -> list[str]:
    grid = draw.screener.grid
    if not len(grid.double_busbars):
        raise NoDraw("no substation has two busbars")
    return [grid.buses.names[bus] for bus in grid.double_busbars]


def _needs_clearly(kind: type, played: Played) -> bool:
    """Without this action the reference also costs half as much again, and at least 5 more."""
    cost = sum(step.cost for step in played.reference)
    return needs(kind, played, max(1.5 * cost, cost + 5))


_flex = partial(Family, weights={"flex": 5}, steps=3, planned_outage_share=0.7, most_draws=600)
_CURTAIL = ("curtail", "wind", "solar", "cap", "limit"), "The lines cannot carry the plant's power, so I curtail it."
_STORAGE = ("storage", "battery", "charge", "discharge"), "No generator can relieve the line, so I use the storage."
_SPLIT = (
    ("busbar", "split", "substation", "couple", "rearrange"),
    "I rearrange the split substation to relieve the line.",
)
_MOVE = ("busbar", "fault", "isolate", "restore"), "I isolate the faulted busbar, and move its elements to the other."

DISPATCH = (
    _flex(
        "plant-surge",
        _surge,
        prepare=_with_full_storage,
        expectations=(rule_for("plant-surge", "dispatch", "PlantChange", Curtail, *_CURTAIL),),
        promising=is_serious,
        accepts=partial(_needs_clearly, Curtail),
    ),
    _flex(
        "storage-relief",
        _trip_with_storage,
        expectations=(rule_for("storage-relief", "dispatch", "LineTrip", StorageSetpoint, *_STORAGE),),
        promising=is_serious,
        accepts=partial(_needs_clearly, StorageSetpoint),
    ),
)

SELF_HEALING = (
    _flex(
        "split-substation",
        draws.overloading_line_trip,
        prepare=_with_a_split,
        expectations=(rule_for("split-substation", "self_healing", "LineTrip", SetBusbar, *_SPLIT),),
        promising=is_serious,
        accepts=partial(_needs_clearly, SetBusbar),
    ),
    _flex(
        "busbar-fault",
        _busbar_fault,
        steps=6,
        expectations=(rule_for("busbar-fault", "self_healing", "BusFault", SetBusbar, *_MOVE, "restoration"),),
        accepts=partial(_needs_clearly, SetBusbar),
    ),
)
