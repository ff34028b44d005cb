"""A comparison of runs, as tables and as a page."""

from collections.abc import Mapping

from eneros_sim.report.charts import interval_chart
from eneros_sim.report.page import render_page
from eneros_sim.report.tables import SECURED, WHAT_SECURED_MEANS, TextTable, estimate_text
from eneros_sim.scoring.compare import ComparedRun, Pair, mismatches, pairs, why_unranked

METHOD = (
    "A difference is the first run less the second, over the scenarios that both played, with repeats averaged. "
    "Scenarios of one event kind on one element count as one cluster. With more than two runs the p-values, "
    "but not the intervals, are adjusted by Holm's method. " + WHAT_SECURED_MEANS
)


def comparison_tables(runs: Mapping[str, ComparedRun]) -> list[TextTable]:
    unranked = why_unranked(runs)
    standings = []
    for rank, (name, run) in enumerate(runs.items(), start=1):
        each, place = run.summary, f"none: {unranked[name]}" if name in unranked else str(rank)
        counts = map(str, (each.resolved, each.secured, each.passed))
        missed = ", ".join(key for key, gate in each.gates.items() if gate.met is False) or "none"
        standings.append([place, name, each.suite, str(each.episodes), estimate_text(each.score), *counts, missed])
    header = ["rank", "run", "suite", "episodes", "score (95 %)", "resolved", SECURED, "passed", "gates missed"]
    differences = [[*pair[:3], str(pair.scenarios), *_difference_cells(pair)] for pair in pairs(runs)]
    pair_header = ["first", "second", "measure", "scenarios", "difference (95 %)", "p", "result"]
    return [TextTable("Leaderboard", header, standings), TextTable("Paired differences", pair_header, differences)]


def _difference_cells(pair: Pair) -> list[str]:
    if pair.difference is None:
        return ["-", "-", "nothing to pair"]
    mean, low, high, p_value, significant = pair.difference
    digits = 1 if pair.measure == "score" else 2
    if p_value is None:
        return [f"{mean:+.{digits}f}", "-", "too few to test"]
    return [
        f"{mean:+.{digits}f} ({low:.{digits}f} to {high:.{digits}f})",
        "< 0.001" if p_value < 0.001 else f"{p_value:.3f}",
        "significant" if significant else "not significant",
    ]


def leaderboard_page(runs: Mapping[str, ComparedRun], tables: list[TextTable]) -> str:
    """The baselines stand beside the runs only where all had the same conditions."""
    scores, unlike = {name: each.summary.score for name, each in runs.items()}, mismatches(runs)
    baselines = {} if unlike else next(iter(runs.values())).summary.baselines
    scores |= {name: results.score for name, results in baselines.items() if name not in scores}
    return render_page(
        "compare.jinja",
        title=f"{len(runs)} runs compared",
        mismatches=unlike,
        chart=interval_chart(scores, runs),
        tables=tables,
        method=METHOD,
    )
