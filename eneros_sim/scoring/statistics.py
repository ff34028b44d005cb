"""Means with 95 % intervals, pass@k and paired comparisons.

Episodes of one event kind on one element, and repeats of one scenario, tend to fail together. They form a cluster, and
only clusters count as independent.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from math import comb, fsum, sqrt
from statistics import fmean
from typing import NamedTuple

ALPHA = 0.05


class Interval(NamedTuple):
    """A mean and its 95 % interval. One cluster gives no interval."""

    mean: float
    low: float | None
    high: float | None


class Difference(NamedTuple):
    """The mean of a − b with its 95 % interval, and the two-sided p-value of "no difference"."""

    mean: float
    low: float | None
    high: float | None
    p_value: float | None
    significant: bool


def clustered_interval(values: Sequence[float], clusters: Sequence[Hashable]) -> Interval:
    """mean ± Student's t × the jackknife's standard error over the clusters. Needs at least one value."""
    groups = _grouped(values, clusters)
    mean = fmean(values)
    if len(groups) < 2:
        return Interval(mean, None, None)
    margin = _t_quantile(groups) * _standard_error(groups, mean)
    return Interval(mean, mean - margin, mean + margin)


def clustered_rate(successes: Sequence[bool], clusters: Sequence[Hashable]) -> Interval:
    """A share with Wilson's interval, which stays within 0..1 and is not a point at 20 of 20.

    Its sample size is the number of independent trials that would give the clustered standard error. Where all
    outcomes are alike, nothing shows how far a cluster moves together, and each counts as one trial.
    """
    groups = _grouped(successes, clusters)
    rate = fmean(successes)
    if len(groups) < 2:
        return Interval(rate, None, None)
    error = _standard_error(groups, rate)
    trials = min(len(successes), rate * (1 - rate) / error**2) if error > 1e-12 else len(groups)
    spread = _t_quantile(groups) ** 2 / trials
    centre, margin = rate + spread / 2, sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    low, high = (centre - margin) / (1 + spread), (centre + margin) / (1 + spread)
    return Interval(rate, 0.0 if rate == 0 else low, 1.0 if rate == 1 else high)


def paired_difference(a: Sequence[float], b: Sequence[float], clusters: Sequence[Hashable]) -> Difference:
    """Compare two runs, scenario by scenario, by a clustered t-test.

    If D clusters differ, chance alone points them all one way with probability 2^(1 − D). The p-value is never below
    that, so a few clusters that happen to agree are not significant, even where the interval leaves out 0.
    """
    from scipy.special import stdtr

    differences = [float(first) - float(second) for first, second in zip(a, b, strict=True)]
    interval = clustered_interval(differences, clusters)
    groups = _grouped(differences, clusters)
    if len(groups) < 2:
        return Difference(*interval, p_value=None, significant=False)
    error = _standard_error(groups, interval.mean)
    by_t = 2 * float(stdtr(_degrees_of_freedom(groups), -abs(interval.mean) / error)) if error else 0.0
    differing = sum(abs(fsum(group)) > 1e-9 for group in groups)
    p_value = min(1.0, max(by_t, 2.0 ** (1 - differing)))
    return Difference(*interval, p_value=p_value, significant=p_value < ALPHA)


def pass_at_k(counts: Iterable[tuple[int, int]], k: int) -> float:
    """The chance that at least one of k tries passes, from each scenario's (successes, trials). Unbiased."""
    return 1 - pass_all_k(((trials - successes, trials) for successes, trials in counts), k)


def pass_all_k(counts: Iterable[tuple[int, int]], k: int) -> float:
    """pass^k, the chance that all of k tries pass: the mean of C(successes, k) / C(trials, k). Unbiased."""
    chances = []
    for successes, trials in counts:
        if not 1 <= k <= trials:
            raise ValueError(f"k = {k} must be from 1 to the number of trials, {trials}")
        chances.append(comb(successes, k) / comb(trials, k))
    return fmean(chances)


def _grouped(values: Sequence[float], clusters: Sequence[Hashable]) -> list[list[float]]:
    groups = defaultdict(list)
    for value, cluster in zip(values, clusters, strict=True):
        groups[cluster].append(value)
    return list(groups.values())


def _standard_error(groups: list[list[float]], mean: float) -> float:
    """sqrt((G − 1) / G × Σ (mean without cluster g − mean)²). The usual sandwich is too small for uneven clusters."""
    count = sum(map(len, groups))
    shifts = [fsum(mean - value for value in group) / (count - len(group)) for group in groups]
    return sqrt((len(groups) - 1) / len(groups) * fsum(shift**2 for shift in shifts))


def _degrees_of_freedom(groups: list[list[float]]) -> float:
    """(Σ size)² / Σ size² − 1, at least 1. That is G − 1 for even clusters, and less where large ones dominate."""
    return max(1.0, sum(map(len, groups)) ** 2 / sum(len(group) ** 2 for group in groups) - 1)


def _t_quantile(groups: list[list[float]]) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(_degrees_of_freedom(groups), 1 - ALPHA / 2))
