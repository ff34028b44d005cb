"""Playing an episode again from its transcript and calls. It runs no code of the agent's, and needs no server."""

from collections.abc import Iterator, Sequence
from itertools import islice

from eneros_sim.agents.hosting.child import Failed
from eneros_sim.agents.llm_agent import LlmAgent
from eneros_sim.episode.session import Session
from eneros_sim.llm.client import Reply, Request
from eneros_sim.llm.recording import Call, RecordingClient, ReplayMismatch
from eneros_sim.observation.situation import Situation
from eneros_sim.replies.parser import ReplyError
from eneros_sim.runs.play import AGENT_FAILED, Job, drive
from eneros_sim.runs.result import Effort
from eneros_sim.safety.actions import Decision
from eneros_sim.scoring.records import Transcript, Turn
from eneros_sim.scoring.summary import Setup


def play_back(
    job: Job, transcript: Transcript, setup: Setup | None = None, calls: Sequence[Call] = ()
) -> tuple[Session, list[Effort]]:
    """From the recorded decisions or, given a model's `setup` and `calls`, from its raw replies.

    Raises `ReplayMismatch` at the first call or verdict that differs.
    """
    session = job.session()
    agent = _RecordedAgent(session, transcript.turns, setup, calls)
    efforts = drive(session, lambda: agent, proceed=agent.check_verdict)
    agent.check_verdict()
    if len(session.attempts) < len(transcript.turns):
        raise ReplayMismatch(f"it ends after {len(session.attempts)} of the {len(transcript.turns)} recorded decisions")
    return session, efforts


class _RecordedAgent:
    def __init__(self, session: Session, turns: Sequence[Turn], setup: Setup | None, calls: Sequence[Call]) -> None:
        self._attempts, self._turns, self._setup = session.attempts, turns, setup
        self._recorder = RecordingClient(None, calls)
        self._unserved: Iterator[Call] = iter(calls)

    def decide(self, situation: Situation) -> Decision:
        if len(self._attempts) >= len(self._turns):
            raise ReplayMismatch(f"it goes on past the {len(self._turns)} recorded decisions")
        turn = self._turns[len(self._attempts)]
        if self._setup and self._setup.harness and turn.failure != "agent_error":
            return LlmAgent(self, tools=self._setup.harness == "tools").decide(situation)
        self._recorder.calls += islice(self._unserved, turn.calls)
        for _ in range(turn.previews):
            situation.simulate([])  # a preview changes nothing but the budget
        if turn.decision:
            return turn.decision
        if turn.failure == "unparsed":
            raise ReplyError(turn.verdict.reason)
        raise Failed(turn.verdict.reason.removeprefix(AGENT_FAILED))

    def complete(self, request: Request) -> Reply:
        recorded = next(self._unserved, None)
        if recorded and self._setup and self._setup.template_hash:
            # A template is a program, and the folder may be a stranger's: its prompt is taken as recorded.
            messages = (*recorded.request.messages[:1], *request.messages[1:])
            request = request.model_copy(update={"messages": messages})
        return self._recorder.complete(request)

    def check_verdict(self) -> None:
        if self._attempts:
            now, then = self._attempts[-1], self._turns[len(self._attempts) - 1]
            if (now.verdict.approved, now.verdict.actions) != (then.verdict.approved, then.verdict.actions):
                raise ReplayMismatch(
                    f"decision {len(self._attempts)} differs: recorded {then.verdict.actions_text} {then.verdict} "
                    f"Now {now.verdict.actions_text} {now.verdict}"
                )
