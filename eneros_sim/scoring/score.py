"""The score of an episode, from three costs."""

import math

SCORING_VERSION = 2
LOWEST, HIGHEST = -100.0, 110.0
_OFFSET = 10.0


def score(cost: float, nothing_cost: float, reference_cost: float) -> float | None:
    """100 × ln((nothing + 10) / (agent + 10)) / ln((nothing + 10) / (reference + 10)), clipped.

    None where the reference is no better than doing nothing, so that there is no scale.
    """
    span = math.log((nothing_cost + _OFFSET) / (reference_cost + _OFFSET))
    if span <= 1e-9:
        return None
    return min(max(100 * math.log((nothing_cost + _OFFSET) / (cost + _OFFSET)) / span, LOWEST), HIGHEST)


def version_difference(recorded: int) -> str | None:
    """The words for a run that another release scored by other rules."""
    same = recorded == SCORING_VERSION
    return None if same else f"the run has scoring version {recorded}, and this release has version {SCORING_VERSION}"
