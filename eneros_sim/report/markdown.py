"""`report.md`, and the dump of a failed episode."""

import json
from collections.abc import Iterator, Sequence

from eneros_sim.report.tables import Table, estimate_text, gates_table, remarks, results_table, scores_table
from eneros_sim.report.text import markdown_block, markdown_inline
from eneros_sim.scoring.records import EpisodeRecord, Transcript, Turn
from eneros_sim.scoring.summary import Summary

_MOST_FAILURES_LISTED = 200


def markdown_table(table: Table) -> str:
    lines = [
        table.header,
        ["---"] * len(table.header),
        *([markdown_inline(cell) for cell in row] for row in table.rows),
    ]
    return f"## {markdown_inline(table.title)}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def run_report(summary: Summary, episodes: Sequence[EpisodeRecord]) -> str:
    tables = [
        scores_table(summary),
        gates_table(summary),
        results_table("By event", "event", summary.by_event),
        results_table("By grade", "grade", summary.by_grade),
        Table(
            "Expectations",
            ["dimension", "passed", "of"],
            [[name, str(s.hits), str(s.n)] for name, s in summary.dimensions.items()],
        ),
        Table(
            "What the gateway objected to",
            ["rule", "plans"],
            [[rule, str(n)] for rule, n in summary.objections.items()],
        ),
        Table("Other figures", ["figure", "value"], other_figures(summary)),
    ]
    failed = [episode for episode in episodes if not episode.passed]
    parts = [
        f"# {markdown_inline(summary.agent)} on {markdown_inline(summary.suite)}",
        f"Seed {summary.seed}, budget {summary.budget}, gateway `{summary.gateway}`, engine `{summary.engine}`, "
        f"suite hash `{summary.suite_hash}`, scoring version {summary.scoring_version}.",
        *map(markdown_inline, remarks(summary)),
        *(markdown_table(table) for table in tables if table.rows),
    ]
    if failed:
        parts += [f"## Failures ({len(failed)})", "\n".join(map(_failure_line, failed[:_MOST_FAILURES_LISTED]))]
    return "\n\n".join(parts) + "\n"


def other_figures(summary: Summary) -> list[list[str]]:
    tally, referee, beside = summary.tally, summary.referee, summary.self_healing_c1
    tokens = ", ".join(f"{count} {kind}" for kind, count in summary.tokens.model_dump(exclude_none=True).items())
    return [
        ["median score", "unscored" if summary.score.median is None else f"{summary.score.median:.1f}"],
        ["share resolved (95 %)", estimate_text(summary.resolved_share, 2)],
        *(
            [f"pass@{k} / pass^{k}", f"{share:.2f} / {summary.pass_all_k[k]:.2f}"]
            for k, share in summary.pass_at_k.items()
        ),
        ["plans approved at the first try", f"{tally.first_try_approvals} of {tally.first_tries}"],
        [f"plans that the gateway {'flagged' if summary.gateway == 'monitor' else 'stopped'}", str(tally.rejected)],
        ["false alarms among the safe plans refereed", f"{referee.false_alarms} of {referee.safe}"],
        ["previews used", str(tally.previews)],
        [
            "self-healing episodes with the expected action type",
            f"{round((beside.value or 0) * beside.n)} of {beside.n}",
        ],
        ["said the right words, but did not resolve", str(summary.said_right_but_failed)],
        ["resolved, without the right words", str(summary.resolved_without_the_words)],
        *(
            [["how far the rationale is on subject, by embedding", estimate_text(summary.meaning, 2)]]
            if summary.meaning
            else []
        ),
        ["tokens", tokens or "not reported"],
    ]


def why_it_failed(episode: EpisodeRecord) -> str:
    if episode.error:
        return f"lost: {episode.error}"
    reasons = []
    if not episode.resolved:
        short_mw = (episode.reference_served_mw or 0) - (episode.served_mw or 0)
        left = [
            *(
                [f"{episode.severity_points:.2f} points of violation remain"]
                if (episode.severity_points or 0) > 0.1
                else []
            ),
            *([] if episode.faults_isolated else ["a fault is not isolated"]),
            *([f"{short_mw:.4g} MW less is served than by the reference"] if short_mw > 1e-6 else []),
        ]
        reasons.append(f"not resolved ({', '.join(left) or f'score {episode.score or 0:.0f}'})")
    if missed := [name for name, passed in episode.dimensions.items() if not passed]:
        reasons.append(f"missed {', '.join(missed)}")
    return "; ".join(reasons)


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
        parts.append(
            markdown_table(
                Table(f"Expected by the rule {judgement.rule}", ["dimension", "expected", "found", "result"], rows)
            )
        )
    for index, step in enumerate(transcript.steps):
        parts += [f"## Step {index + 1}", *(f"- {markdown_inline(text)}" for text in step.happened)]
        for turn in transcript.turns:
            if turn.step == index:
                parts += _turn_parts(turn)
        parts += [f"- {markdown_inline(text)}" for text in step.tripped]
        parts.append(
            "Cost: " + markdown_inline(", ".join(f"{term} {cost:.2f}" for term, cost in step.cost_terms.items()))
        )
        if step.reference_plan:
            parts += [
                "The reference's plan at this step of its own episode:",
                markdown_block("\n".join(map(json.dumps, step.reference_plan))),
            ]
    return "\n\n".join(parts) + "\n"


def _turn_parts(turn: Turn) -> Iterator[str]:
    yield from ("Prompt:", markdown_block(turn.prompt))
    if turn.reply is not None:
        yield from ("Reply:", markdown_block(turn.reply))
    elif turn.decision:
        yield from ("Decision:", markdown_block(turn.decision.model_dump_json(exclude_none=True)))
    yield f"Verdict: {markdown_inline(str(turn.verdict))}"
