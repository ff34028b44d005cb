"""The oracle's set-points for one step and one topology: successive linear programmes on the AC power flow."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eneros_sim.analysis.faults import faults_isolated
from eneros_sim.analysis.linear import Row, least_cost_moves, round_to_step
from eneros_sim.analysis.screen import PRESENT_ONLY, Screen
from eneros_sim.analysis.sensitivity import Lever, levers, screened_sensitivities
from eneros_sim.analysis.soft_limits import limit_rows
from eneros_sim.arrays import Floats
from eneros_sim.core import costs
from eneros_sim.episode.episode import Episode
from eneros_sim.grid.model import STEP_HOURS
from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.physics.state import State
from eneros_sim.roles.control import cost
from eneros_sim.safety.actions import Action, LoadShed, SwitchToggle, element_of
from eneros_sim.safety.devices import action_kind, lever_action, lever_range
from eneros_sim.safety.review import Plan, Review

_MOST_ROUNDS = 5
_SHARES_OF_A_MOVE = (1.0, 0.5, 0.2)
_LEAST_GAIN = 0.05
_TRUSTED_PU = 0.02
_PRICE_OF_AN_OPEN_FAULT = 1000.0
_PRICE_PER_POINT_OVER_THE_GATE = 20.0


class Aim(NamedTuple):
    """How a search weighs the step: for how many steps its result lasts, and how far it goes to clear violations."""

    lasts_steps: int
    urgency: float  # added to the price of a point of S
    may_shed: bool


class Candidate(NamedTuple):
    objective: float
    review: Review


def best_setpoints(episode: Episode, switching: Plan, aim: Aim) -> Candidate | None:
    """The best approved plan that begins with this switching. The search may pass through plans that are rejected."""
    current = _tried(episode, switching, [], aim)
    best = current if current.review.approved else None
    for _ in range(_MOST_ROUNDS):
        screen = current.review.after
        if (
            screen is None
            or not screen.solved
            or not (screen.severity_points or screen.n1_points or _is_held_back(screen.state) or episode.soft)
        ):
            break
        controls = [lever for lever in levers(episode.screener, screen) if _usable(episode, lever, screen, aim)]
        if not controls:
            break
        values = np.array([lever.of(screen.state) for lever in controls])
        moves = _linear_moves(episode, screen, controls, values, aim)
        tried = []
        for share in _SHARES_OF_A_MOVE:
            tried.append(_tried(episode, switching, _settings(episode, controls, values + share * moves), aim))
            if tried[-1].review.approved and (best is None or tried[-1].objective < best.objective - _LEAST_GAIN):
                best = tried[-1]
                break
        step = min(tried, key=lambda candidate: candidate.objective)
        if step.objective > current.objective - _LEAST_GAIN:
            break
        current = step
    return best


def _is_held_back(state: State) -> bool:
    return bool(state.shed_mw.any() or (state.cap_mw < state.available_mw).any() or (state.storage_mw > 0).any())


def _usable(episode: Episode, lever: Lever, screen: Screen, aim: Aim) -> bool:
    if action_kind(lever) not in episode.gateway.allowed:
        return False
    return lever.quantity != "shed_mw" or aim.may_shed or screen.state.shed_mw[lever.element] > 0


def _tried(episode: Episode, switching: Plan, settings: Plan, aim: Aim) -> Candidate:
    review, screener = _reordered_review(episode, switching, settings), episode.screener
    if review.after is None or not review.after.solved:
        return Candidate(np.inf, review)
    after = review.after
    running = sum(cost.running_cost(screener, after).values()) + aim.urgency * after.severity_points
    soft = cost.soft_cost(episode, after)
    wear = cost.soft_cost(episode, after, review.operations) - soft
    running += soft
    running += 0 if faults_isolated(screener.grid, after.state) else _PRICE_OF_AN_OPEN_FAULT
    if review.change and review.broken:
        most_n1 = SECURE_POINTS if review.before.n1_points <= SECURE_POINTS else review.change.most_n1_points
        running += _PRICE_PER_POINT_OVER_THE_GATE * max(after.n1_points - most_n1, 0)
    return Candidate(aim.lasts_steps * running + wear + sum(cost.action_cost(review).values()), review)


def _linear_moves(episode: Episode, screen: Screen, controls: list[Lever], values: Floats, aim: Aim) -> Floats:
    screener, unit_mw = episode.screener, episode.screener.unit_mw
    moved_unit_mw = screener.network.redispatch_unit_mw
    low, high = (
        np.transpose([lever_range(episode.screener.grid, episode.now.state, lever) for lever in controls]) - values
    )
    quantity = np.array([lever.quantity for lever in controls])
    is_voltage, is_shed = quantity == "setpoint_vm_pu", quantity == "shed_mw"
    low[is_voltage], high[is_voltage] = low[is_voltage].clip(-_TRUSTED_PU), high[is_voltage].clip(None, _TRUSTED_PU)
    if not aim.may_shed:
        high[is_shed] = 0.0
    price_up = np.where(is_voltage, costs.PER_MOVED_PU, costs.PER_MOVED_MW / moved_unit_mw)
    price_up[is_shed] = aim.lasts_steps * costs.PER_UNSERVED_MW / unit_mw
    price_down = np.where(is_shed, -price_up, price_up)
    is_cap, is_storage = quantity == "cap_mw", quantity == "storage_mw"
    curtailed, drawn = aim.lasts_steps * np.array([costs.PER_CURTAILED_MW, costs.PER_MISSING_MWH * STEP_HOURS])
    price_up += (drawn * (is_storage & (values >= 0)) - curtailed * is_cap) / moved_unit_mw
    price_down += (curtailed * is_cap - drawn * (is_storage & (values > 0))) / moved_unit_mw
    for at in np.flatnonzero(is_storage):
        low[at], high[at] = (
            _lasting_mw(episode, controls[at].element, aim).clip(low[at] + values[at], high[at] + values[at])
            - values[at]
        )

    must_stay_secure = episode.now.n1_points <= SECURE_POINTS
    n1_price = _PRICE_PER_POINT_OVER_THE_GATE if must_stay_secure else costs.PER_N1_POINT
    prices = aim.lasts_steps * (costs.PER_SEVERITY_POINT + aim.urgency), aim.lasts_steps * n1_price
    rows = limit_rows(screener, screen, controls, *prices) + _soft_rows(episode, screen, controls, aim)
    return least_cost_moves(low, high, price_up, price_down, rows)


def _lasting_mw(episode: Episode, at: int, aim: Aim) -> Floats:
    """The most that a storage unit can take in and give out for as long as the result is to last."""
    storage, stored_mwh = episode.screener.grid.storage, episode.now.state.stored_mwh[at]
    room_mwh, left_mwh = storage.max_mwh[at] - stored_mwh, stored_mwh - storage.min_mwh[at]
    efficiency, hours = storage.efficiency[at], aim.lasts_steps * STEP_HOURS
    return np.array([-room_mwh / efficiency / hours, left_mwh * efficiency / hours])


def _soft_rows(episode: Episode, screen: Screen, controls: list[Lever], aim: Aim) -> list[Row]:
    """Each soft constraint as a straight line, by finite differences."""
    if not episode.soft:
        return []
    wishes = episode.soft.stated.values()

    def excess(each: Screen) -> list[float]:
        return [wish.excess(episode.screener.grid, each, 0) for wish in wishes]

    slopes = np.nan_to_num(screened_sensitivities(episode.screener, screen, controls, excess, PRESENT_ONLY))
    return list(map(Row, excess(screen), slopes.T, (aim.lasts_steps * wish.price for wish in wishes)))


def _settings(episode: Episode, controls: list[Lever], values: Floats) -> list[Action]:
    """An action for each lever that has moved from where it stood at the start of the step."""
    grid, tenth_mw = episode.screener.grid, episode.screener.unit_mw / 10
    actions: list[Action] = []
    for lever, value in zip(controls, values.tolist(), strict=True):
        step = 0.001 if lever.quantity == "setpoint_vm_pu" else tenth_mw
        if abs(value - lever.of(episode.now.state)) < step / 2:
            continue
        low, high = lever_range(grid, episode.now.state, lever)
        actions.append(lever_action(grid, lever, round_to_step(value, low, high, step)))
    return actions


def _reordered_review(episode: Episode, switching: Plan, settings: Plan) -> Review:
    """The review of the first variant that is approved, or else of the plan as given.

    The gateway may reject a plan whose end would do, for its order or for a rider.
    """
    first = review = episode.review([*switching, *settings])
    if first.approved or first.broken or first.after is None:
        return first
    orders = _other_orders(switching, settings, _picked_up_last(episode, first.after))
    while not review.approved and (plan := review.without_rider or next(orders, None)):
        review = episode.review(plan)
    return review if review.approved else first


def _picked_up_last(episode: Episode, after: Screen) -> tuple[Plan, Plan]:
    """What holds off half of each dead load that a plan restores, and what lets it go again."""
    names, demand_mw, shed_mw = episode.screener.grid.loads.names, after.state.demand_mw, after.state.shed_mw
    restored = np.flatnonzero((episode.now.served_mw == 0) & (after.served_mw > 0))
    hold = [LoadShed(load=names[at], p_mw=(demand_mw[at] + shed_mw[at]) / 2) for at in restored]
    return hold, [LoadShed(load=names[at], p_mw=shed_mw[at]) for at in restored]


def _other_orders(switching: Plan, settings: Plan, pick_up: tuple[Plan, Plan]) -> Iterator[list[Action]]:
    """Every opening before the closings; and the set-points after both, before both, or in between."""
    last_words = {(element_of(each), getattr(each, "substation", None)): each for each in switching}.values()
    openings = [action for action in last_words if isinstance(action, SwitchToggle) and not action.closed]
    closings = [action for action in last_words if action not in openings]
    joining = {element_of(action) for action in closings}  # a unit takes no set-point until it is connected
    early = [action for action in settings if element_of(action) not in joining]
    late = [action for action in settings if action not in early]
    tried = [[*switching, *settings]]
    for plan in (
        [*openings, *closings, *settings],
        [*early, *openings, *closings, *late],
        [*openings, *early, *closings, *late],
        [*openings, *pick_up[0], *closings, *settings, *(each for each in pick_up[1] if each not in settings)],
    ):
        if plan not in tried:
            tried.append(plan)
            yield plan
