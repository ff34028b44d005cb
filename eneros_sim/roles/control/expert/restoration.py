"""The expert's switching after a fault: isolate, reclose, and feed what is still dead through ties."""

from collections.abc import Iterator
from itertools import combinations

from eneros_sim.agents.restoration import isolation, reclosures
from eneros_sim.observation.situation import BranchView, Situation
from eneros_sim.safety.actions import Action, SetBusbar, SwitchToggle

_TRIES_IN_A_STEP = 3
_POWER_FACTOR = 0.85
_MOST_BRANCHES_TO_STUDY = 60


def restorations(situation: Situation) -> Iterator[list[Action]]:
    """The plans to try in turn. On a radial feeder, each step takes up the list of ways where the last one left off."""
    isolate, reclose = isolation(situation), reclosures(situation)
    if evacuation := _evacuation(situation):
        yield [*isolate, *evacuation]
    if situation.radial and (plans := _feeder_plans(situation)):
        since = situation.step - max((event.step for event in situation.events), default=0)
        first = 0 if isolate else _TRIES_IN_A_STEP * max(since - 1, 0) % len(plans)
        for plan in (plans[first:] + plans[:first])[:_TRIES_IN_A_STEP]:
            yield [*isolate, *plan]
    yield [*isolate, *reclose, *_back_feeds(situation, reclosing=bool(reclose))]
    # A line that tripped on overload trips again, unless its load has moved to a tie.
    yield [*isolate, *_back_feeds(situation, reclosing=False), *reclose]
    yield [*isolate, *reclose]
    yield [*isolate]


def _evacuation(situation: Situation) -> list[Action]:
    """Move everything off each faulted busbar whose other busbar is healthy, and close again as if it had no fault."""
    faulted, left, moves = {fault.element for fault in situation.faults}, set[str](), list[SetBusbar]()
    for substation in situation.substations:
        for number, (bus, elements) in enumerate(substation.busbars.items(), 1):
            if faulted & substation.busbars.keys() == {bus}:
                left.add(bus)
                moves += [SetBusbar(element=name, substation=substation.name, busbar=3 - number) for name in elements]
    mended = situation.model_copy(update={"faults": [each for each in situation.faults if each.element not in left]})
    moved = {move.element for move in moves}
    feeds = [
        next((feed for feed in ([load.fed_by] if load.fed_by else load.other_feeds[:1]) if feed in moved), None)
        for load in situation.loads
    ]
    moves = [move for move in moves if "@" not in move.element or move.element in feeds]  # an open tie may stay
    closings = [SwitchToggle(switch=feed, closed=True) for feed in feeds if feed]
    return [*moves, *closings, *reclosures(mended)] if moves else []


def _back_feeds(situation: Situation, *, reclosing: bool) -> list[SwitchToggle]:
    """Move each load that is cut off for good onto its tie."""
    faulted = {fault.element for fault in situation.faults}
    isolated = {switch for fault in situation.faults for switch in fault.connected_by}
    actions = []
    for load in situation.loads:
        waits_for_its_bus = reclosing and load.fed_by is not None and load.fed_by not in isolated
        ties = [feed for feed in load.other_feeds if situation.bus_of_feed(feed) not in faulted]
        if load.served_mw == 0 and load.shed_mw < load.p_mw and ties and not waits_for_its_bus:
            if load.fed_by and load.fed_by not in isolated:
                actions.append(SwitchToggle(switch=load.fed_by, closed=False))
            actions.append(SwitchToggle(switch=ties[0], closed=True))
    return actions


def _feeder_plans(situation: Situation) -> list[list[Action]]:
    """Ways to feed every dead area that can be reached, the likeliest to fit the ratings first.

    That is one tie where it can carry the area, and else two with a cut between them.
    """
    faulted = {fault.element for fault in situation.faults}
    dead = {bus for area in situation.dead_areas for bus in area}
    ways_in = [
        branch
        for branch in situation.branches
        if branch.status in ("open", "normally open") and not _ends(branch) & faulted and len(_ends(branch) & dead) == 1
    ]
    ranked = [
        [plan for _, plan in sorted(_options(situation, set(area), ways_in), key=lambda option: option[0])]
        for area in situation.dead_areas
    ]
    ranked = [plans for plans in ranked if plans]
    return [
        [action for plans in ranked for action in plans[min(choice, len(plans) - 1)]]
        for choice in range(max(map(len, ranked), default=0))
    ]


def _options(
    situation: Situation, area: set[str], ways_in: list[BranchView]
) -> Iterator[tuple[tuple[float, int, bool, float], list[Action]]]:
    """Each with its rank: by overload, then operations, then the area's own line before a tie, then loading."""
    inside = [branch for branch in situation.branches if branch.status == "closed" and _ends(branch) <= area]
    inside = inside if len(inside) <= _MOST_BRANCHES_TO_STUDY else []
    feeds = [branch for branch in ways_in if _ends(branch) & area]
    load_mw = dict.fromkeys(area, 0.0)
    for load in situation.loads:
        if load.fed_by and (bus := situation.bus_of_feed(load.fed_by)) in area:
            load_mw[bus] += load.p_mw - load.shed_mw

    def worst(feed: BranchView, branches: list[BranchView]) -> float:
        return _carried(feed, min(_ends(feed) & area), branches, load_mw)[1]

    for feed in feeds:
        loading = worst(feed, inside)
        yield (max(loading, 1), 1, feed.status != "open", loading), [_close(feed)]
    for pair in combinations(feeds, 2):
        start, goal = (min(_ends(feed) & area) for feed in pair)
        loading, cut = min(
            (
                (max(worst(feed, [each for each in inside if each is not cut]) for feed in pair), cut.name)
                for cut in _path(start, goal, inside) or ()
            ),
            default=(0.0, None),
        )
        if cut:
            opened = SwitchToggle(switch=cut, closed=False)
            yield (max(loading, 1), 3, True, loading), [opened, *map(_close, pair)]


def _carried(way: BranchView, bus: str, branches: list[BranchView], load_mw: dict[str, float]) -> tuple[float, float]:
    """The MW that flow through `way` into `bus` and beyond, and the highest loading from there on."""
    here = [branch for branch in branches if bus in _ends(branch)]
    rest = [branch for branch in branches if bus not in _ends(branch)]
    onward = [_carried(branch, min(_ends(branch) - {bus}), rest, load_mw) for branch in here]
    mw = load_mw[bus] + sum(mw for mw, _ in onward)
    own = mw / _POWER_FACTOR / way.rating_mva if way.rating_mva else 0.0
    return mw, round(max([own, *(loading for _, loading in onward)]), 2)


def _path(start: str, goal: str, branches: list[BranchView]) -> list[BranchView] | None:
    if start == goal:
        return []
    for branch in branches:
        if start in _ends(branch):
            rest = _path(min(_ends(branch) - {start}), goal, [each for each in branches if each is not branch])
            if rest is not None:
                return [branch, *rest]
    return None


def _ends(branch: BranchView) -> set[str]:
    return {branch.from_bus, branch.to_bus}


def _close(branch: BranchView) -> SwitchToggle:
    return SwitchToggle(switch=branch.name, closed=True)
