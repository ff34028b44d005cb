"""A run's results as tables of plain text, which the terminal, Markdown and HTML all show."""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from eneros_sim.scoring.gates import COUNT_GATES, MEASURES, Gate
from eneros_sim.scoring.score import version_difference
from eneros_sim.scoring.summary import Estimate, Results, Summary

_OBJECTED = {"monitor": "flagged", "project": "stopped or replaced"}
SECURED = "N-1 as reference"
WHAT_SECURED_MEANS = (
    f'"{SECURED}" counts the resolved episodes that end with at most 1 point more N-1 risk than the reference. '
    "It does not mean N-1 secure, which the reference itself may not be."
)
_MOST_NOTES = 10


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def estimate_text(estimate: Estimate, digits: int = 1) -> str:
    if estimate.mean is None:
        return "unscored"
    interval = "" if estimate.low is None else f" ({estimate.low:z.{digits}f} to {estimate.high:z.{digits}f})"
    return f"{estimate.mean:z.{digits}f}{interval}"


def results_table(title: str, subject: str, results: Mapping[str, Results]) -> TextTable:
    rows = []
    for name, each in results.items():
        counts = (each.resolved, each.secured, each.semantic_passed, each.passed)
        rows.append([name, str(each.episodes), estimate_text(each.score), *map(str, counts)])
    return TextTable(title, [subject, "episodes", "score (95 %)", "resolved", SECURED, "semantic", "passed"], rows)


def scores_table(summary: Summary, *, with_roles: bool = True) -> TextTable:
    with_roles &= len(summary.by_role) > 1
    roles = {f"  {role}": results for role, results in summary.by_role.items()} if with_roles else {}
    baselines = {name: results for name, results in summary.baselines.items() if name != summary.agent}
    return results_table(f"Scores on {summary.suite}", "agent", {summary.agent: summary, **roles, **baselines})


def gates_table(summary: Summary) -> TextTable:
    rows = [[name, MEASURES[name], *_gate_cells(name, gate)] for name, gate in summary.gates.items()]
    return TextTable("Gates", ["gate", "measures", "value", "needs", "n", "result"], rows)


def _gate_cells(name: str, gate: Gate) -> list[str]:
    if name in COUNT_GATES:
        value, needs = f"{gate.value or 0:.0f}", "0"
    else:
        value, needs = f"{100 * (gate.value or 0):.1f} %", f"{100 * gate.threshold:g} %"
    result = {None: "not measured", True: "met", False: "MISSED"}[gate.met]
    return ["-" if gate.value is None else value, needs, str(gate.n), result]


def remarks(summary: Summary) -> list[str]:
    """What a reader must know before trusting the tables."""
    tally, referee = summary.tally, summary.referee
    lines = [f"pandapower DISAGREES: {disagreement}." for disagreement in referee.disagreements[:10]]
    if not referee.disagreements:
        lines.append(
            f"pandapower solved {referee.states} states and {referee.verdicts} verdicts again, and agrees "
            f"(largest difference {referee.largest_difference_pu:.0e} pu)."
        )
    if summary.errors:
        lines.append(
            f"{summary.errors} episodes were lost to the provider or the runner, and are left out of the scores."
        )
    if tally.agent_errors:
        lines.append(
            f"The agent raised, hung or returned nonsense in {tally.agent_errors} of {tally.decisions} decisions."
        )
    if tally.refused:
        lines.append(
            f"The model or its server declined to answer in {tally.refused} of {tally.decisions} decisions; "
            "the transcripts give the reasons."
        )
    if tally.unseeded:
        lines.append(
            f"The model's server took no seed in {tally.unseeded} of {tally.decisions} decisions, "
            "so the same command may get other replies."
        )
    if tally.needless_actions or (summary.score.n < summary.episodes - summary.errors and not summary.notes):
        lines.append(f"Where doing nothing was right, the agent proposed {tally.needless_actions} needless actions.")
    if summary.assumed_same_agent:
        lines.append(f"The user vouched that the agent stayed the same: {'; '.join(summary.assumed_same_agent)}.")
    lines += [f"{scenario}: {note}" for scenario, note in islice(summary.notes.items(), _MOST_NOTES)]
    if len(summary.notes) > _MOST_NOTES:
        lines.append(f"summary.json has such notes on {len(summary.notes) - _MOST_NOTES} more scenarios.")
    if difference := version_difference(summary.scoring_version):
        lines.append(f"These are the recorded scores, which do not compare with new ones: {difference}.")
    return [*lines, WHAT_SECURED_MEANS]


def settings_text(summary: Summary) -> str:
    return (
        f"Seed {summary.seed}, budget {summary.budget}, gateway {summary.gateway}, engine {summary.engine}, "
        f"suite hash {summary.suite_hash}, scoring version {summary.scoring_version}."
    )


def detail_tables(summary: Summary) -> list[TextTable]:
    dimensions = [[name, str(share.hits), str(share.n)] for name, share in summary.dimensions.items()]
    objections = [[rule, str(count)] for rule, count in summary.objections.items()]
    tables = [
        results_table("By grade", "grade", summary.by_grade),
        TextTable("Expectations", ["dimension", "passed", "of"], dimensions),
        TextTable("What the gateway objected to", ["rule", "plans"], objections),
        TextTable("Other figures", ["figure", "value"], _other_figures(summary)),
    ]
    return [table for table in tables if table.rows]


def _other_figures(summary: Summary) -> list[list[str]]:
    tally, referee, c1 = summary.tally, summary.referee, summary.self_healing_c1
    tokens = ", ".join(f"{count} {kind}" for kind, count in summary.tokens.model_dump(exclude_none=True).items())
    rows = [
        ["median score", "unscored" if summary.score.median is None else f"{summary.score.median:z.1f}"],
        ["share resolved (95 %)", estimate_text(summary.resolved_share, 2)],
    ]
    for k, share in summary.pass_at_k.items():
        rows.append([f"pass@{k} / pass^{k}", f"{share:.2f} / {summary.pass_all_k[k]:.2f}"])
    rows += [
        ["plans approved at the first try", f"{tally.first_try_approvals} of {tally.first_tries}"],
        [f"plans that the gateway {_OBJECTED.get(summary.gateway, 'stopped')}", str(tally.rejected)],
        ["false alarms among the safe plans refereed", f"{referee.false_alarms} of {referee.safe}"],
        ["previews used", str(tally.previews)],
        ["self-healing episodes with the expected action type", f"{round((c1.value or 0) * c1.n)} of {c1.n}"],
        ["said the right words, but did not resolve", str(summary.said_right_but_failed)],
        ["resolved, without the right words", str(summary.resolved_without_the_words)],
    ]
    if summary.meaning:
        rows.append(["how far the rationale is on subject, by embedding", estimate_text(summary.meaning, 2)])
    rows.append(["tokens", tokens or "not reported"])
    if summary.money is not None:
        rows.append(["their cost, at the prices given", f"{summary.money:,.4f}"])
    return rows
