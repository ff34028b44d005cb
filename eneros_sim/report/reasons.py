"""Why an episode failed, in words."""

from collections import Counter
from collections.abc import Iterator

from eneros_sim.physics.limits import SECURE_POINTS
from eneros_sim.scoring.records import EpisodeRecord, Transcript

_FAILURES = {"unparsed": "replies could not be read as a plan", "agent_error": "decisions were lost to an error"}


def what_remains(episode: EpisodeRecord) -> str:
    """Of an episode that is not resolved. Where the grid is well, the role's own cost was too high."""
    costs = f"it cost {episode.cost or 0:,.1f}, against the reference's {episode.reference_cost or 0:,.1f}"
    return ", ".join(left_on_the_grid(episode)) or costs


def left_on_the_grid(episode: EpisodeRecord) -> list[str]:
    left = []
    if not episode.faults_isolated:
        left.append("a fault is not isolated")
    if (short_mw := (episode.reference_served_mw or 0) - (episode.served_mw or 0)) > 1e-6:
        left.append(f"{short_mw:.4g} MW less is served than by the reference")
    if (episode.severity_points or 0) > SECURE_POINTS:
        left.append(f"{episode.severity_points:.2f} points of violation remain")
    return left


def what_was_missed(episode: EpisodeRecord) -> str:
    missed = [name for name, passed in episode.dimensions.items() if not passed]
    return f"missed {', '.join(missed)}" if missed else ""


def decision_problems(transcript: Transcript) -> Iterator[str]:
    """What went wrong between the agent and the grid."""
    turns = transcript.turns
    for failure, wording in _FAILURES.items():
        if failed := [turn for turn in turns if turn.failure == failure]:
            yield f"{len(failed)} of {len(turns)} {wording}. The first: {failed[0].verdict.reason}"
    plans = [turn for turn in turns if turn.decision and turn.decision.actions]
    if rejected := [turn for turn in plans if not turn.verdict.approved]:
        objections = [turn.verdict.objections[0] for turn in rejected if turn.verdict.objections]
        rule = Counter(objection.rule for objection in objections).most_common(1)
        example = next((objection.message for objection in objections if objection.rule == rule[0][0]), "")
        verb = "objected to" if any(turn.verdict.applied for turn in rejected) else "rejected"
        yield f"The gateway {verb} {len(rejected)} of {len(plans)} plans. For example: {example}"
    if not plans and not any(turn.failure for turn in turns):
        yield "The agent proposed no action."
    for index, step in enumerate(transcript.steps):
        # Protection at the start, or with an event, answers that event and not the agent.
        unprompted = index > 0 and all(text.startswith("Protection") for text in step.happened)
        if trips := [*(step.happened if unprompted else []), *step.tripped]:
            more = f" And {len(trips) - 1} more." if len(trips) > 1 else ""
            yield f"Step {index + 1}: {trips[0]}{more}"
            break


def missed_expectations(transcript: Transcript) -> Iterator[str]:
    for judgement in transcript.judgements:
        for name, mark in judgement.marks.items():
            if not mark.passed:
                yield f"Missed {name}: expected {mark.expected}; found {mark.found}."
