from contextlib import ExitStack

import pytest

from eneros_sim.llm.providers import PROVIDERS
from tests.stand_in import StandIn


@pytest.fixture(params=[*PROVIDERS, "responses"])
def provider(request, monkeypatch):
    if request.param != "responses":
        return request.param
    monkeypatch.setattr("eneros_sim.llm.openai.OpenAIClient.api", "responses")  # as at OpenAI's own address
    return "openai"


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
