import pytest

from eneros_sim.episode.episode import Episode
from eneros_sim.episode.session import Session


@pytest.fixture
def cost_as_an_agent():
    """Plays an environment's present scenario anew, as a run does."""

    def play(agent, env):
        session = Session(Episode(env.now.screener, env.scenario))
        while not session.done:
            session.submit(agent.decide(session.situation()))
        return session.episode.outcome().cost

    return play
