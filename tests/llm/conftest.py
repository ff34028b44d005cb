from contextlib import ExitStack

import pytest

from eneros_sim.llm.providers import PROVIDERS, connect
from tests.stand_in import StandIn


@pytest.fixture(params=[*PROVIDERS, "responses"])
def protocol(request):
    return request.param


@pytest.fixture
def provider(protocol):
    return "openai" if protocol == "responses" else protocol


@pytest.fixture
def client_for(protocol, provider):
    """Connects to a model by the protocol under test."""
    api = {"api": "responses"} if protocol == "responses" else {}
    return lambda model="stand-in", **options: connect(f"{provider}/{model}", **api, **options)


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
