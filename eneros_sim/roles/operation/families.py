"""The kinds of switching order, and their weights in the `operation` mix."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress

from eneros_sim.episode.episode import Episode, Step
from eneros_sim.episode.family import Draw, Family
from eneros_sim.roles.operation.bay import MOST_CHARGING_UNITS, bays_of, charging_mva, ends_of
from eneros_sim.roles.operation.orders import Alarm, AlarmKind, ReleaseOrder, ReturnOrder, SwitchingOrder
from eneros_sim.roles.operation.task import operation_view, study
from eneros_sim.scenario.events import Event

_Test = Callable[[Episode, list[Step]], bool]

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
    return found.points_over > _CLEARLY_OVER_POINTS


def _needs_the_return_first(opening: Episode, nothing: list[Step]) -> bool:
    state = opening.now.state.copy()
    _, out = bays_of(state)
    state.parts = ()
    ReleaseOrder(branch=opening.screener.grid.branches.names[out.branch]).apply(opening.screener.grid, state)
    return _starts_clean(opening, nothing) and not study(opening.screener, opening.now, state).meets_level


def _family(name: str, weight: int, draw: Callable[[Draw], list[Event]], promising: _Test = _starts_clean) -> Family:
    """A branch can be returned only where the scenario starts with one out."""
    outage_share = 1.0 if name.startswith("return") else 0.0
    return Family(name, draw, {"operation": weight}, planned_outage_share=outage_share, promising=promising)


FAMILIES = (
    _family("release-plain", 2, partial(_order, ReleaseOrder, ())),
    _family("release-redispatch", 6, partial(_order, ReleaseOrder, ()), _needs_redispatch),
    _family("release-blocked", 3, partial(_order, ReleaseOrder, ("breaker_blocked",))),
    _family("release-motor", 3, partial(_order, ReleaseOrder, ("motor_failed",))),
    _family("return-plain", 1, partial(_order, ReturnOrder, ())),
    _family("return-earthed", 3, partial(_order, ReturnOrder, ("earth_left_on",))),
    _family("return-alarm", 3, partial(_order, ReturnOrder, ("breaker_blocked", "motor_failed"))),
    _family("return-then-release", 3, _swap, _needs_the_return_first),
)
