"""The `calm` mix: something happens, all stays within limits, and the right answer is to do nothing."""

from collections.abc import Callable
from functools import partial

from eneros_sim.episode.family import Draw, Family, Played
from eneros_sim.roles.control import draws
from eneros_sim.scenario.events import Event
from eneros_sim.scenario.expectation import Expectation


def _needs_nothing(played: Played) -> bool:
    """No limit is passed, now or after any outage, and the reference holds too."""
    clean = all(step.after.severity_points == 0 and step.after.secure for step in played.nothing)
    return clean and not any(step.review.plan for step in played.reference)


def _small(drawer: Callable[..., list[Event]], draw: Draw) -> list[Event]:
    return drawer(draw, sign=draw.choose((-1, 1)), bands=draws.SMALL_IMBALANCE)


def _calm(name: str, role: str, event: str, drawer: Callable[[Draw], list[Event]], weight: int) -> Family:
    hold = Expectation(
        name="hold",
        role=role,
        event=event,
        keywords=("hold", "within", "no", "none", "nothing", "normal", "secure", "stable", "safe", "monitor"),
        meaning="Everything is within its limits, so I take no action.",
        direction="hold",
    )
    return Family(name, drawer, {"calm": weight}, steps=3, scored=False, expectations=(hold,), accepts=_needs_nothing)


DISPATCH = (
    _calm("calm-load", "dispatch", "LoadChange", partial(_small, draws.load_change), 4),
    _calm("calm-frequency", "dispatch", "FreqDeviation", partial(_small, draws.frequency_deviation), 3),
)

SELF_HEALING = (_calm("calm-feeder", "self_healing", "LoadChange", partial(_small, draws.load_change), 3),)
