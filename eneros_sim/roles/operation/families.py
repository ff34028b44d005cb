"""The kinds of switching order, and their weights in the `operation` mix."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress

from eneros_sim.episode.episode import Episode, Step
from eneros_sim.episode.family import Draw, Family
from eneros_sim.roles.operation.bay import MOST_CHARGING_UNITS, bays_of, charging_mva, ends_of
from eneros_sim.roles.operation.orders import Alarm, AlarmKind, ReleaseOrder, ReturnOrder, SwitchingOrder
from eneros_sim.roles.operation.procedure import meets_level
from eneros_sim.roles.operation.task import operation_view, study
from eneros_sim.scenario.events import Event

_CLEARLY_OVER_POINTS = 1.0


def _order(kind: type[SwitchingOrder], alarms: Sequence[AlarmKind], draw: Draw) -> list[Event]:
    """With one of these alarms, if any. A blocked breaker is drawn only where a disconnector can stand in for it."""
    grid, state = draw.screener.grid, draw.start.state
    alarm = draw.choose(alarms) if alarms else None
    names = list(compress(grid.branches.names, state.closed if kind is ReleaseOrder else state.locked_out))
    if alarm == "breaker_blocked":
        most_mva = MOST_CHARGING_UNITS * draw.screener.unit_mw
        names = [name for name in names if charging_mva(grid, grid.branches.index[name]) <= most_mva]
    name = draw.element(names)
    end = grid.buses.names[draw.choose(ends_of(grid, grid.branches.index[name]))]
    standing = (Alarm(kind=alarm, at=end, crew_steps=draw.choose((1, 2))),) if alarm else ()
    return [kind.model_validate({"branch": name, "alarms": standing})]


def _swap(draw: Draw) -> list[Event]:
    return _order(ReturnOrder, (), draw) + _order(ReleaseOrder, (), draw)


def _starts_clean(opening: Episode, nothing: list[Step]) -> bool:
    return opening.now.severity_points == 0


def _needs_redispatch(opening: Episode, nothing: list[Step]) -> bool:
    found = operation_view(opening.screener, opening.now).study
    assert found, "a release is on order"
    return found.severity_points + max(found.n1_points - found.most_n1_points, 0) > _CLEARLY_OVER_POINTS


def _needs_the_return_first(opening: Episode, nothing: list[Step]) -> bool:
    state = opening.now.state.copy()
    _, out = bays_of(state)
    state.parts = ()
    ReleaseOrder(branch=opening.screener.grid.branches.names[out.branch]).apply(opening.screener.grid, state)
    return _starts_clean(opening, nothing) and not meets_level(study(opening.screener, opening.now, state))


def _release(
    name: str, weight: int, *alarms: AlarmKind, promising: Callable[[Episode, list[Step]], bool] = _starts_clean
) -> Family:
    draw = partial(_order, ReleaseOrder, alarms)
    return Family(name, draw, {"operation": weight}, promising=promising)


_from_an_outage = partial(Family, planned_outage_share=1.0, promising=_starts_clean)

FAMILIES = (
    _release("release-plain", 2),
    _release("release-redispatch", 6, promising=_needs_redispatch),
    _release("release-blocked", 3, "breaker_blocked"),
    _release("release-motor", 3, "motor_failed"),
    _from_an_outage("return-plain", partial(_order, ReturnOrder, ()), {"operation": 1}),
    _from_an_outage("return-earthed", partial(_order, ReturnOrder, ("earth_left_on",)), {"operation": 3}),
    _from_an_outage(
        "return-alarm", partial(_order, ReturnOrder, ("breaker_blocked", "motor_failed")), {"operation": 3}
    ),
    _from_an_outage(
        "return-then-release",
        _swap,
        {"operation": 3},
        promising=_needs_the_return_first,
    ),
)
