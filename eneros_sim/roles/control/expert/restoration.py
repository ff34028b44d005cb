"""The expert's restoration of a radial feeder: one tie where it can carry the dead area, and else two with a cut."""

from collections.abc import Iterator
from itertools import combinations

from eneros_sim.observation.situation import BranchView, Situation
from eneros_sim.safety.actions import Action, SwitchToggle

_POWER_FACTOR = 0.85
_MOST_BRANCHES_TO_STUDY = 60


def back_feed_plans(situation: Situation) -> list[list[Action]]:
    """Ways to feed every dead area that can be reached, the likeliest to fit the ratings first."""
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
        if load.fed_by and (bus := load.fed_by.rpartition("@")[2]) in area:
            load_mw[bus] += load.p_mw - load.shed_mw

    def worst(feed: BranchView, branches: list[BranchView]) -> float:
        return _carried(feed, min(_ends(feed) & area), branches, load_mw)[1]

    for feed in feeds:
        loading = worst(feed, inside)
        yield (max(loading, 1), 1, feed.status != "open", loading), [_toggle(feed, True)]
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
            yield (max(loading, 1), 3, True, loading), [opened, *(_toggle(feed, True) for feed in pair)]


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


def _toggle(branch: BranchView, closed: bool) -> SwitchToggle:
    return SwitchToggle(switch=branch.name, closed=closed)
