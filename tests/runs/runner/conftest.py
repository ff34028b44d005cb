from contextlib import ExitStack

import pytest

from eneros_sim.runs.runner import evaluate
from tests.running import FEW, expert_reply, point_at, scores, skip_the_referee
from tests.stand_in import StandIn


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path, request):
    monkeypatch.chdir(tmp_path)
    if "with_referee" not in request.fixturenames:
        skip_the_referee(monkeypatch)


@pytest.fixture
def with_referee():
    """Asking for this keeps the referee in the run."""


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def serve(monkeypatch):
    with ExitStack() as stack:
        yield lambda answer=expert_reply, sent_key=None, **options: point_at(
            monkeypatch, stack.enter_context(StandIn(answer, **options)), sent_key
        )


@pytest.fixture(scope="session")
def clean_run(tmp_path_factory):
    """The expert's rules on FEW, undisturbed."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        skip_the_referee(monkeypatch)
        return evaluate("mock", scenario=FEW, out=tmp_path_factory.mktemp("clean"))


@pytest.fixture
def clean_scores(clean_run):
    return scores(clean_run.folder)
