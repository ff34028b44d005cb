"""The kinds of problem for dispatch and self-healing, and their weights in the `standard` and `feeder` mixes."""

from functools import partial

from eneros_sim.episode.episode import Episode, Step
from eneros_sim.episode.family import Family, Played
from eneros_sim.roles.control import draws

_SERIOUS_POINTS = 2.5


def serves_all_load(played: Played) -> bool:
    return played.reference[-1].after.unserved_mw < played.opening.screener.unit_mw / 10


def sheds_nothing(played: Played) -> bool:
    """Load behind a fault with no way round it stays off, whatever anybody does."""
    return not played.reference[-1].after.state.shed_mw.any()


def is_serious(opening: Episode, nothing: list[Step]) -> bool:
    """Far enough past the limits that no single lucky move cures it."""
    return opening.now.severity_points >= _SERIOUS_POINTS


# A dispatcher has 15 minutes, the usual time to restore frequency. With 30, the gateway steers a random walk home.
_dispatch = partial(Family, steps=3, planned_outage_share=0.7, promising=is_serious, accepts=serves_all_load)

DISPATCH = (
    _dispatch("line-trip", draws.overloading_line_trip, {"standard": 8}),
    _dispatch("load-rise", partial(draws.load_change, sign=1), {"standard": 8}),
    _dispatch("load-fall", partial(draws.load_change, sign=-1), {"standard": 5}),
    _dispatch("over-frequency", partial(draws.frequency_deviation, sign=1), {"standard": 5}),
    _dispatch("under-frequency", partial(draws.frequency_deviation, sign=-1), {"standard": 6}),
    _dispatch("generator-outage", draws.generator_outage, {"standard": 8}),
)

SELF_HEALING = (
    Family("line-fault", draws.any_line_trip, {"feeder": 12}, accepts=sheds_nothing),
    Family("breaker-failure", draws.breaker_failure, {"standard": 15, "feeder": 10}, accepts=sheds_nothing),
    Family("bus-fault", draws.bus_fault, {"standard": 13, "feeder": 12}, accepts=sheds_nothing),
    Family(
        "load-transfer",
        draws.load_block,
        {"standard": 12, "feeder": 6},
        planned_outage_share=0.7,  # an intact grid can mostly carry a load that has doubled
        accepts=serves_all_load,
    ),
)
