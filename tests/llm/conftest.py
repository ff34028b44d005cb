from contextlib import ExitStack

import pytest

from eneros_sim.llm.providers import PROVIDERS
from tests.stand_in import StandIn


@pytest.fixture(params=PROVIDERS)
def provider(request):
    return request.param


@pytest.fixture
def serve(monkeypatch):
    """Starts a stand-in, and points the environment at it."""
    with ExitStack() as stack:

        def start(*arguments, sent_key=None, **options):
            server = stack.enter_context(StandIn(*arguments, **options))
            for name, value in server.environment(sent_key).items():
                monkeypatch.setenv(name, value)
            return server

        yield start
