"""One episode as the data that the page shows: why it failed, each step's answers, its diagrams and its plots."""

from collections.abc import Iterable
from typing import Any

from eneros_sim.report.frame import caption, frame_of, troubles
from eneros_sim.report.reasons import conduct, left_on_the_grid, missed_expectations
from eneros_sim.report.replay import Replay, grid_plots, replay_agent, replay_reference
from eneros_sim.report.text import printable
from eneros_sim.scenario.events import ForecastRequest
from eneros_sim.scenario.suites import Entry
from eneros_sim.scoring.records import EpisodeRecord, Transcript, Turn

Data = dict[str, Any]
_LONGEST_TEXT = 20_000
_LONGEST_LINE = 400
_MOST_TROUBLES = 5
_MOST_CURVES = 8
_LEAST_POINTS_IN_A_CURVE = 4
_DIFFERS = "This release plays the episode to another cost than the run recorded, so no diagram is shown."


def story_of(record: EpisodeRecord, transcript: Transcript, entry: Entry, gateway: str) -> Data:
    agent, reference = replay_agent(entry, transcript, gateway), replay_reference(entry, transcript)
    faithful = agent.matches(record.cost)
    on_grid = faithful and _concerns_the_grid(agent, reference)
    reference_terms = reference.cost_terms() if faithful and reference.matches(record.reference_cost) else {}
    reasons = [] if faithful else [_DIFFERS]
    if not record.resolved:
        left = troubles(agent.screener, agent.steps[-1].after) if on_grid and left_on_the_grid(record) else []
        reasons += [f"At the end: {'; '.join(_few(left, 3))}."] if left else _dearest(record, reference_terms)
        reasons += conduct(transcript)
    elif not record.passed:
        reasons += missed_expectations(transcript)
    return {
        "description": _cut(transcript.description),
        "reasons": [_cut(reason, _LONGEST_LINE) for reason in reasons],
        "steps": _steps(transcript),
        "moments": _moments(agent) if on_grid else [{"step": at} for at in range(len(transcript.steps))],
        "plots": (grid_plots(agent, reference if reference_terms else None) if on_grid else [])
        + _plan_plots(transcript, entry),
        "costs": _cost_rows(record, reference_terms),
        "marks": [
            [name, _cut(mark.expected), _cut(mark.found), "met" if mark.passed else "MISSED"]
            for judgement in transcript.judgements
            for name, mark in judgement.marks.items()
        ],
    }


def _concerns_the_grid(agent: Replay, reference: Replay) -> bool:
    """A forecast or a bid leaves the present grid as it is, and a diagram would only distract."""
    first = agent.steps[0]
    states = {moment.screen.state.digest() for replay in (agent, reference) for moment in replay.moments}
    return len(states | {first.opening.carried.digest()}) > 1 or bool(troubles(agent.screener, first.after))


def _moments(replay: Replay) -> list[Data]:
    grid, moments, previous = replay.screener.grid, [], None
    for step, decided, screen in replay.moments:
        if screen is not previous:
            picture = {
                **frame_of(grid, screen)._asdict(),
                "caption": printable(caption(grid, screen)),
                "troubles": _few(troubles(replay.screener, screen), _MOST_TROUBLES),
            }
        moments.append({"step": step, "decided": decided, **picture})
        previous = screen
    return moments


def _steps(transcript: Transcript) -> list[Data]:
    steps: list[Data] = [
        {
            "happened": [_cut(text) for text in step.happened],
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
    outcome = "Approved" if verdict.approved else "Applied, with objections" if verdict.applied else "Rejected"
    texts = {"Prompt": turn.prompt, "Thinking": turn.thinking, "Reply": turn.reply}
    return {
        "approved": verdict.approved,
        "outcome": {"unparsed": "Not a plan", "agent_error": "The agent failed"}.get(turn.failure or "", outcome),
        "objections": [_cut(objection.message) for objection in verdict.objections],
        "rationale": _cut(turn.decision.rationale) if turn.decision else "",
        "actions": _plan_lines(_actions(turn)) if turn.decision else None,
        "texts": {name: _cut(text) for name, text in texts.items() if text is not None},
    }


def _actions(turn: Turn) -> list[Data]:
    return [action.model_dump(mode="json") for action in turn.decision.actions] if turn.decision else []


def _plan_lines(actions: Iterable[Any]) -> list[str]:
    return [_cut(_worded(action), _LONGEST_LINE) for action in actions]


def _worded(value: Any) -> str:
    """Any role's action, as `GeneratorSetpoint G2 p_mw=35`."""
    if isinstance(value, dict):
        return " ".join(each if isinstance(each, str) else f"{key}={_worded(each)}" for key, each in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(_worded, value))}]"
    return f"{value:.5g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)


def _plan_plots(transcript: Transcript, entry: Entry) -> list[Data]:
    """Each row of numbers in the last plan, such as a forecast or a unit's schedule, beside the reference's."""
    plans = {
        "reference": [step.reference_plan for step in transcript.steps],
        "agent": [_actions(turn) for turn in transcript.turns],
    }
    curves: dict[str, dict[str, list[float]]] = {}
    for who, each in plans.items():
        for action in next(filter(None, reversed(each)), []):  # type: ignore[call-overload]
            subject = " ".join(value for value in action.values() if isinstance(value, str))
            for field, values in action.items():
                if _is_curve(values):
                    curves.setdefault(f"{subject}: {field}", {})[who] = values
    requests = [event for event in entry.scenario.events if isinstance(event, ForecastRequest)]
    actual = {"actual": list(requests[-1].actual_mw)} if requests else {}
    return [
        {
            "title": _cut(title, 60),
            "axis": "period",
            "limits": [],
            "lines": {who: list(enumerate(values, start=1)) for who, values in (actual | lines).items()},
        }
        for title, lines in list(curves.items())[:_MOST_CURVES]
    ]


def _is_curve(values: object) -> bool:
    if not isinstance(values, list) or not _LEAST_POINTS_IN_A_CURVE <= len(values) <= _LONGEST_LINE:
        return False
    return all(isinstance(value, int | float) and abs(value) < 1e12 for value in values)


def _dearest(record: EpisodeRecord, reference_terms: dict[str, float]) -> list[str]:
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


def _cut(text: str, longest: int = _LONGEST_TEXT) -> str:
    return printable(text if len(text) <= longest else f"{text[:longest]}… ({len(text) - longest:,} more characters)")
