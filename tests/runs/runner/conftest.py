from contextlib import ExitStack

import pytest

from tests.quick import evaluate
from tests.running import FEW, expert_reply, point_at, scores
from tests.stand_in import StandIn


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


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
    return evaluate("mock", scenario=FEW, out=tmp_path_factory.mktemp("clean"))


@pytest.fixture
def clean_scores(clean_run):
    return scores(clean_run.folder)
