"""A run that is played from outside, one request at a time. A client reads the docstrings of the requests."""

import operator
import threading
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Self

from eneros_sim.agents import tools
from eneros_sim.agents.baselines import Noop
from eneros_sim.agents.hosting.sanitizer import Sanitizer
from eneros_sim.episode.validation import check_names
from eneros_sim.errors import InputError
from eneros_sim.grid.io.sources import import_grid, is_shipped
from eneros_sim.observation.situation import Situation
from eneros_sim.replies.parser import ReplyError
from eneros_sim.report.writer import PAGE
from eneros_sim.runs.agent_spec import AgentSpec
from eneros_sim.runs.open_run import FinalSteps, OpenRun, no_progress
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.result import Effort
from eneros_sim.runs.storage.access import lock, writing
from eneros_sim.runs.storage.reader import read_summary
from eneros_sim.safety.actions import Decision
from eneros_sim.scenario.suites import Suite, load_suite


class InteractiveRun:
    """Threads that share it hold its `lock`. Leaving early leaves a folder that the same command resumes.

    Making one checks all that needs no power flow. The rest waits for the first request, because the solver may have
    to be compiled, and a client waits only seconds for its server to start.
    """

    def __init__(
        self, name: str, suite: str | Path, options: RunOptions, out: Path | None, final_steps: FinalSteps | None = None
    ) -> None:
        self._final_steps = final_steps or FinalSteps()
        self.lock, self._sanitizer = threading.Lock(), Sanitizer()
        self._shown_at: float | None = None
        # The client plays; the spec only lends the run its name.
        spec = AgentSpec(name, lambda episode, client: Noop())
        self._run = OpenRun(spec, _read_suite(suite, options), options, out, no_progress)
        self._finished, self._opened = self._run.finished, False
        if not self._finished:
            _check_can_write(out.expanduser() if out else Path("runs"), is_run_folder=out is not None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            if self._opened and not self._finished:
                self._run.close()

    def observe(self) -> str:
        """Your role, the actions that it may use, and the grid as it stands. It is free."""
        self._open()
        if self._finished:
            summary = read_summary(self._finished)
            score = "" if summary.score.mean is None else f", with a mean score of {summary.score.mean:.1f}"
            outcome = f"{summary.resolved} of {summary.episodes} episodes resolved{score}"
            return f"The run is finished: {outcome}. Report: {self._finished / PAGE}"
        situation = self._situation()
        heading = f"Episode {self._index + 1} of {self._run.total}. Previews left: {situation.budget_left}."
        return f"{heading}\n{situation.to_prompt().rstrip()}\nGive that JSON's fields to the tool act."

    def look_up(self, name: str) -> str:
        return tools.look_up(self._situation(), name)

    def n1_findings(self) -> str:
        return tools.n1_findings(self._situation())

    def simulate(self, actions: list[dict[str, Any]]) -> str:
        return tools.verdict_text(self._situation().simulate(self._decision("", actions)))

    def act(self, actions: list[dict[str, Any]], rationale: str = "") -> str:
        """Commit to this step's plan, in the form that observe shows. No actions holds the grid as it is."""
        self._situation()
        self._efforts.append(Effort(time.perf_counter() - (self._shown_at or 0)))
        try:
            verdict = self._session.submit(self._decision(rationale, actions))
        except (ReplyError, ValueError) as error:  # it counts as a model's reply that does not parse
            verdict = self._session.submit_unparsed(self._sanitizer.text(str(error)))
        self._shown_at = None
        ending = [self._end_episode()] if self._session.done else []
        return "\n\n".join([tools.verdict_text(verdict), *ending, self.observe()])

    def _decision(self, rationale: str, actions: object) -> Decision:
        return tools.decision_in(self._sanitizer.answer({"rationale": rationale, "actions": actions}))

    def _open(self) -> None:
        if not self._opened and not self._finished:
            self._run.open()
            self._opened, self._waiting = True, self._run.folder.lacks(self._run.total)
            self._next_episode()

    def _situation(self) -> Situation:
        """A decision's time runs from the client's first look at its situation."""
        self._open()
        if self._finished:
            raise InputError(self.observe())
        self._shown_at = self._shown_at or time.perf_counter()
        return self._session.situation()

    def _end_episode(self) -> str:
        result = self._run.job(self._index).result(self._session, self._efforts)
        self._run.add(self._index, result)
        self._next_episode()
        return f"That episode is over, and {'is' if result.record.resolved else 'is not'} resolved."

    def _next_episode(self) -> None:
        if (index := next(self._waiting, None)) is None:
            self._run.finish(partial(map, operator.call), self._final_steps)
            self._run.close()
            self._finished = self._run.folder.path.absolute()
            return
        self._index, self._session = index, self._run.job(index).session()
        self._efforts: list[Effort] = []


def _read_suite(source: str | Path, options: RunOptions) -> Suite:
    """A user's grid is only read here: the checks of its scenarios need data that a power flow derives."""
    suite = load_suite(source).select(role=options.role, ids=options.scenario, limit=options.limit)
    for entry in suite.entries:
        if is_shipped(entry.grid_source) or not Path(entry.grid_source).is_file():
            check_names(entry)
    for grid_source in {entry.grid_source for entry in suite.entries}:
        import_grid(grid_source)
    return suite


def _check_can_write(path: Path, *, is_run_folder: bool) -> None:
    with writing(path):
        TemporaryFile(dir=next(each for each in (path, *path.absolute().parents) if each.exists())).close()
        if is_run_folder and path.exists():
            with lock(path):
                pass
