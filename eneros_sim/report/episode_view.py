"""One episode as the data that the page shows: why it failed, each step's answers, its diagrams and its plots."""

from collections.abc import Iterable
from typing import Any

from eneros_sim.report.plots import grid_plots, plan_plots
from eneros_sim.report.reasons import decision_problems, left_on_the_grid, missed_expectations
from eneros_sim.report.replay import Replay, replay_agent, replay_reference
from eneros_sim.report.styles import caption, state_problems, style_of
from eneros_sim.report.text import printable, shortened
from eneros_sim.scenario.suites import Entry
from eneros_sim.scoring.records import EpisodeRecord, Transcript, Turn

Data = dict[str, Any]
_LONGEST_LINE = 400
_MOST_TROUBLES = 5
_DIFFERS = "This release plays the episode to another cost than the run recorded, so no diagram is shown."


def episode_view(record: EpisodeRecord, transcript: Transcript, entry: Entry, gateway: str) -> Data:
    agent, reference = replay_agent(entry, transcript, gateway), replay_reference(entry, transcript)
    faithful = agent.matches(record.cost)
    on_grid = faithful and _concerns_the_grid(agent, reference)
    reference_terms = reference.cost_terms() if faithful and reference.matches(record.reference_cost) else {}
    reasons = [] if faithful else [_DIFFERS]
    if not record.resolved:
        left = state_problems(agent.screener, agent.steps[-1].after) if on_grid and left_on_the_grid(record) else []
        reasons += (
            [f"At the end: {'; '.join(_few(left, 3))}."] if left else _largest_extra_cost(record, reference_terms)
        )
        reasons += decision_problems(transcript)
    elif not record.passed:
        reasons += missed_expectations(transcript)
    return {
        "description": shortened(transcript.description),
        "reasons": [shortened(reason, _LONGEST_LINE) for reason in reasons],
        "steps": _steps(transcript),
        "moments": _moments(agent) if on_grid else [{"step": at} for at in range(len(transcript.steps))],
        "plots": (grid_plots(agent, reference if reference_terms else None) if on_grid else [])
        + plan_plots(transcript, entry),
        "costs": _cost_rows(record, reference_terms),
        "marks": [
            [judgement.rule, name, *map(shortened, (mark.expected, mark.found)), "met" if mark.passed else "MISSED"]
            for judgement in transcript.judgements
            for name, mark in judgement.marks.items()
        ],
    }


def _concerns_the_grid(agent: Replay, reference: Replay) -> bool:
    """A forecast or a bid leaves the present grid as it is, and a diagram would only distract."""
    first = agent.steps[0]
    states = {moment.screen.state.digest() for replay in (agent, reference) for moment in replay.moments}
    return len(states | {first.opening.carried.digest()}) > 1 or bool(state_problems(agent.screener, first.after))


def _moments(replay: Replay) -> list[Data]:
    grid, moments, previous = replay.screener.grid, [], None
    for step, decided, screen in replay.moments:
        if screen is not previous:
            picture = {
                **style_of(grid, screen)._asdict(),
                "caption": printable(caption(grid, screen)),
                "troubles": _few(state_problems(replay.screener, screen), _MOST_TROUBLES),
            }
        moments.append({"step": step, "decided": decided, **picture})
        previous = screen
    return moments


def _steps(transcript: Transcript) -> list[Data]:
    steps: list[Data] = [
        {
            "happened": [shortened(text) for text in step.happened],
            "tripped": step.tripped,
            "turns": [],
            "reference": _plan_lines(step.reference_plan),
            "cost": f"{sum(step.cost_terms.values()):,.1f}",
        }
        for step in transcript.steps
    ]
    for turn in transcript.turns:
        steps[turn.step]["turns"].append(_turn(turn))
    return steps


def _turn(turn: Turn) -> Data:
    verdict = turn.verdict
    texts = {"Prompt": turn.prompt, "Thinking": turn.thinking, "Reply": turn.reply}
    return {
        "approved": verdict.approved,
        "outcome": _outcome(turn),
        "objections": [shortened(objection.message) for objection in verdict.objections],
        "rationale": shortened(turn.decision.rationale) if turn.decision else "",
        "actions": _plan_lines(turn.plan) if turn.decision else None,
        "projected": _plan_lines(action.model_dump(mode="json") for action in verdict.projected or ()),
        "texts": {name: shortened(text) for name, text in texts.items() if text is not None},
    }


def _outcome(turn: Turn) -> str:
    verdict = turn.verdict
    if turn.failure:
        return {"unparsed": "Not a plan", "agent_error": "The agent failed"}[turn.failure]
    if verdict.projected is not None:
        return f"Replaced by the nearest safe set-points, {verdict.projection_distance:.4g} MW away"
    return "Approved" if verdict.approved else "Applied, with objections" if verdict.applied else "Rejected"


def _plan_lines(actions: Iterable[Any]) -> list[str]:
    return [shortened(_worded(action), _LONGEST_LINE) for action in actions]


def _worded(value: Any) -> str:
    """Any role's action, as `GeneratorSetpoint G2 p_mw=35`."""
    if isinstance(value, dict):
        return " ".join(each if isinstance(each, str) else f"{key}={_worded(each)}" for key, each in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(_worded, value))}]"
    return f"{value:.5g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)


def _largest_extra_cost(record: EpisodeRecord, reference_terms: dict[str, float]) -> list[str]:
    extra = {term: cost - reference_terms.get(term, 0.0) for term, cost in record.cost_terms.items()}
    if not reference_terms or len(extra) < 2:
        return []
    term = max(extra, key=lambda each: extra[each])
    ours, theirs = record.cost_terms[term], reference_terms.get(term, 0.0)
    return [f"The largest extra cost is {term}: {ours:,.1f}, against the reference's {theirs:,.1f}."]


def _cost_rows(record: EpisodeRecord, reference_terms: dict[str, float]) -> list[list[str]]:
    def cell(cost: float | None) -> str:
        return "" if cost is None else f"{cost:,.1f}"

    rows = [[term, cell(cost), cell(reference_terms.get(term)), ""] for term, cost in record.cost_terms.items()]
    return [*rows, ["total", cell(record.cost), cell(record.reference_cost), cell(record.nothing_cost)]]


def _few(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most} more"]
