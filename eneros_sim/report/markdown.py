"""`report.md`, and the dump of a failed episode."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice

from eneros_sim.report.reasons import what_remains, what_was_missed
from eneros_sim.report.tables import (
    TextTable,
    detail_tables,
    gates_table,
    remarks,
    results_table,
    scores_table,
    settings_text,
)
from eneros_sim.report.text import markdown_block, markdown_inline
from eneros_sim.scoring.records import EpisodeRecord, Transcript, Turn
from eneros_sim.scoring.summary import Summary

_MOST_FAILURES_LISTED = 200


def markdown_table(table: TextTable) -> str:
    lines = [
        table.header,
        ["---"] * len(table.header),
        *([markdown_inline(cell) for cell in row] for row in table.rows),
    ]
    return f"## {markdown_inline(table.title)}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def run_report(summary: Summary, episodes: Iterable[EpisodeRecord]) -> str:
    tables = [
        scores_table(summary),
        gates_table(summary),
        results_table("By event", "event", summary.by_event),
        *detail_tables(summary),
    ]
    parts = [
        f"# {markdown_inline(summary.agent)} on {markdown_inline(summary.suite)}",
        markdown_inline(settings_text(summary)),
        *map(markdown_inline, remarks(summary)),
        *(markdown_table(table) for table in tables if table.rows),
    ]
    if failures := summary.episodes - summary.passed:
        listed = islice((episode for episode in episodes if not episode.passed), _MOST_FAILURES_LISTED)
        parts += [f"## Failures ({failures})", "\n".join(map(_failure_line, listed))]
    return "\n\n".join(parts) + "\n"


def why_it_failed(episode: EpisodeRecord) -> str:
    if episode.error:
        return f"lost: {episode.error}"
    unresolved = "" if episode.resolved else f"not resolved ({what_remains(episode)})"
    return "; ".join(filter(None, (unresolved, what_was_missed(episode))))


def _failure_line(episode: EpisodeRecord) -> str:
    name = markdown_inline(episode.scenario)
    link = name if episode.error else f"[{name}](failures/{episode.scenario}.{episode.repeat}.md)"
    return f"- {link}: {markdown_inline(why_it_failed(episode))}"


def failure_dump(episode: EpisodeRecord, transcript: Transcript) -> str:
    parts = [
        f"# {markdown_inline(episode.scenario)}, repeat {episode.repeat}",
        f"Scenario: {markdown_inline(transcript.description)}",
        f"Result: {markdown_inline(why_it_failed(episode))}. The cost was {episode.cost:.1f}, "
        f"against {episode.nothing_cost:.1f} for doing nothing and {episode.reference_cost:.1f} for the reference.",
    ]
    for judgement in transcript.judgements:
        rows = [
            [name, mark.expected, mark.found, "passed" if mark.passed else "MISSED"]
            for name, mark in judgement.marks.items()
        ]
        title = f"Expected by the rule {judgement.rule}"
        parts.append(markdown_table(TextTable(title, ["dimension", "expected", "found", "result"], rows)))
    for index, step in enumerate(transcript.steps):
        parts += [f"## Step {index + 1}", *(f"- {markdown_inline(text)}" for text in step.happened)]
        for turn in transcript.turns:
            if turn.step == index:
                parts += _turn_parts(turn)
        parts += [f"- {markdown_inline(text)}" for text in step.tripped]
        costs = ", ".join(f"{term} {cost:.2f}" for term, cost in step.cost_terms.items())
        parts.append(f"Cost: {markdown_inline(costs)}")
        if step.reference_plan:
            plan = "\n".join(map(json.dumps, step.reference_plan))
            parts += ["The reference's plan at this step of its own episode:", markdown_block(plan)]
    return "\n\n".join(parts) + "\n"


def _turn_parts(turn: Turn) -> Iterator[str]:
    yield from ("Prompt:", markdown_block(turn.prompt))
    if turn.reply is not None:
        yield from ("Reply:", markdown_block(turn.reply))
    elif turn.decision:
        yield from ("Decision:", markdown_block(turn.decision.model_dump_json(exclude_none=True)))
    verdict = turn.verdict
    yield f"Verdict: {markdown_inline(str(verdict))}"
    if verdict.projected:
        yield markdown_block("\n".join(action.model_dump_json() for action in verdict.projected))
