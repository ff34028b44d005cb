"""Too much wind for the few units that run, where stopping one would let the loss of another trip the relays."""

import numpy as np

from eneros_sim.analysis.screen import PRESENT_ONLY
from eneros_sim.analysis.sensitivity import shortfalls_mw
from eneros_sim.arrays import Floats
from eneros_sim.episode.episode import Episode, Step
from eneros_sim.episode.family import Draw, Family, NoDraw, Played, Setting
from eneros_sim.grid.model import Grid
from eneros_sim.physics.limits import NOISE_POINTS, SECURE_POINTS
from eneros_sim.roles.control.families.commitment import OVER_FREQUENCY_HZ, balanced_start, is_clear
from eneros_sim.safety.actions import Action, Curtail, GeneratorSetpoint, StorageSetpoint, UnitCommit
from eneros_sim.safety.controls import Controls, added_controls
from eneros_sim.safety.review import Review
from eneros_sim.scenario.events import Event, PlantChange
from eneros_sim.scenario.expectation import Amount, Expectation

_LIGHT_LOAD = (0.4, 0.7)  # of a busy hour's
_OUTPUT = (1.1, 1.4)  # times the units' minimum
_LOWER_PU = (0.02, 0.05)  # voltage set-points, since a light load raises the voltage
_STANDBY_SHARE = 0.45
_CLEAR_POINTS = 0.5


def _wind_capacity_mw(grid: Grid) -> Floats:
    return grid.plants.max_mw * [kind == "wind" for kind in grid.plants.kind]


def _on_a_windy_night(draw: Draw) -> Setting:
    """Some units stand by, and wind carries most of the load. The largest unit must run, as one that supplies heat."""
    grid, state = draw.screener.grid, draw.start.state.copy()
    units = grid.generators
    wind_mw = _wind_capacity_mw(grid)
    if not draw.screener.network.has_inertia or units.stiff.any() or not wind_mw.any():
        raise NoDraw("it takes wind, inertia data and no stiff infeed")
    optional = [unit for unit in np.flatnonzero(state.unit_closed).tolist() if unit != units.max_mw.argmax()]
    for unit in optional:
        if draw.rng.random() < _STANDBY_SHARE:
            state.open(grid, grid.generator_switches.start + unit)
    state.set_demand((state.demand_mw * draw.rng.uniform(*_LIGHT_LOAD)).round(3))
    state.setpoint_mw = np.minimum(
        units.min_mw * np.where(state.unit_closed, draw.rng.uniform(*_OUTPUT), 1), units.max_mw
    )
    left_mw = max(state.demand_mw.sum() - state.setpoint_mw[state.unit_closed].sum(), 0.0)
    state.available_mw = np.minimum((wind_mw * left_mw / wind_mw.sum()).round(3), wind_mw)
    lower_pu = (state.setpoint_vm_pu - draw.rng.uniform(*_LOWER_PU)).round(3)
    state.setpoint_vm_pu = np.maximum(lower_pu, draw.screener.network.min_vm_pu)
    controls = Controls(startup_steps={units.names[unit]: draw.choose((2, 3)) for unit in optional})
    return Setting(balanced_start(draw, state, controls), controls)


def _rise_past_the_minimum(draw: Draw) -> list[Event]:
    """The governors close down to every unit's minimum, and load damping alone takes the rest."""
    grid, state = draw.screener.grid, draw.start.state
    room_mw = float((state.setpoint_mw - grid.generators.min_mw)[state.unit_closed].sum())
    damping_mw_per_hz = float(state.demand_mw.sum()) * grid.frequency.load_damping_per_hz
    delta_mw = draw.mw(*(room_mw + damping_mw_per_hz * hz for hz in OVER_FREQUENCY_HZ))
    able = state.available_mw + delta_mw <= _wind_capacity_mw(grid)
    return [PlantChange(plant=draw.element([grid.plants.names[at] for at in np.flatnonzero(able)]), delta_mw=delta_mw)]


def stopping_plans(episode: Episode) -> list[list[Action]]:
    """For each unit that may be stopped, the dearest first, a plan that stops it and restores nominal frequency.

    The smallest unit takes up the difference, so the largest possible loss is as small as it can be.
    """
    screener, now = episode.screener, episode.now
    grid, units, plans = screener.grid, screener.grid.generators, list[list[Action]]()
    stoppable = [each.unit for each in added_controls(now.state).units if now.state.unit_closed[each.unit]]
    for unit in sorted(stoppable, key=lambda unit: -units.cost_per_mwh[unit]):
        state = now.state.copy()
        state.open(grid, grid.generator_switches.start + unit)
        state.setpoint_mw, left = units.min_mw, np.flatnonzero(state.unit_closed)
        for _ in range(2):
            present = screener.screen(state.copy(), near=now, outages=PRESENT_ONLY)
            state.setpoint_mw[left[units.min_mw[left].argmin()]] += sum(shortfalls_mw(screener, present).values())
        moves = [GeneratorSetpoint(generator=units.names[at], p_mw=round(state.setpoint_mw[at], 2)) for at in left]
        plans.append([UnitCommit(generator=units.names[unit], running=False), *moves])
    return plans


def _fails_on_the_nadir_alone(review: Review) -> bool:
    after = review.after
    if after is None or review.approved or after.severity_points:
        return False
    return after.n1_points >= _CLEAR_POINTS and abs(after.n1_points - after.nadir_points.sum()) < NOISE_POINTS


def _no_unit_can_stop(opening: Episode, nothing: list[Step]) -> bool:
    if not is_clear(opening, nothing) or opening.now.n1_points > SECURE_POINTS:
        return False
    reviews = [opening.review(plan) for plan in stopping_plans(opening)]
    return bool(reviews) and _fails_on_the_nadir_alone(reviews[0]) and not any(each.approved for each in reviews)


def _keeps_every_unit(played: Played) -> bool:
    running = played.opening.now.state.unit_closed
    return all(step.after.state.unit_closed[running].all() for step in played.reference)


_RULE = Expectation(
    name="low-inertia",
    role="dispatch",
    event="PlantChange",
    keywords=("inertia", "nadir", "curtail", "charge"),
    meaning="Stopping a unit would leave too little inertia, so I curtail the wind or charge the storage.",
    actions=(Curtail.__name__, StorageSetpoint.__name__),
    amount=Amount(measure="relief", least=0.5),
)

DISPATCH = (
    Family(
        "low-inertia",
        _rise_past_the_minimum,
        {"flex": 5},
        steps=3,
        prepare=_on_a_windy_night,
        expectations=(_RULE,),
        promising=_no_unit_can_stop,
        accepts=_keeps_every_unit,
        most_draws=300,
    ),
)
