import pytest

from eneros_sim.llm.client import FunctionClient, Message, PromptTooLong, ProviderError, Request
from eneros_sim.llm.providers import connect
from eneros_sim.llm.recording import Call, RecordingClient, ReplayMismatch
from tests.stand_in import Answer


def ask(text, **fields):
    return Request(messages=(Message(role="user", content=text),), **fields)


def recording(*texts):
    client = RecordingClient(FunctionClient(str.upper))
    for text in texts:
        client.complete(ask(text))
    return client.calls


def test_a_conversation_replays_from_json_with_no_server(serve, client_for):
    def converse(client):
        first = client.complete(ask("go", reply_schema={"type": "object"}, seed=3))
        with pytest.raises(PromptTooLong, match="413"):
            client.complete(ask("too much"))
        return first, client.complete(Request(messages=(*ask("go").messages, first.as_message())))

    serve(lambda prompt: Answer("é", "hm", [("look", {"p_mw": 0.1})]), faults=[None, 413])
    lines = []
    live = converse(RecordingClient(client_for(), [], lambda c: lines.append(c.model_dump_json())))
    assert converse(RecordingClient(None, [Call.model_validate_json(line) for line in lines])) == live


def test_a_resumed_episode_pays_only_from_the_first_new_call():
    reported = []
    client = RecordingClient(FunctionClient(lambda prompt: "new"), recording("a", "b", "c"), reported.append)
    assert client.complete(ask("a")).text == "A"
    assert client.complete(ask("x")).text == "new"
    assert [call.request for call in reported] == [ask("x")]
    assert client.complete(ask("c")).text == "new"
    assert [call.reply.text for call in client.calls] == ["A", "new", "new"]


def test_an_outage_is_not_recorded(serve):
    serve(faults=[500])
    reported = []
    client = RecordingClient(connect("ollama/stand-in", retries=0), [], reported.append)
    with pytest.raises(ProviderError):
        client.complete(ask("a"))
    assert reported == client.calls == []


@pytest.mark.parametrize(
    ("request_", "where"),
    [
        (ask("head\nG2 at 36 MW"), "messages[0].content, line 2: recorded 'G2 at 35 MW', now 'G2 at 36 MW'"),
        (ask("head\nG2 at 35 MW", seed=1), "seed: recorded None, now 1"),
        (Request(messages=()), "messages: recorded 1 items, now 0"),
    ],
)
def test_a_replay_names_the_first_call_that_differs_and_where(request_, where):
    client = RecordingClient(None, recording("a", "head\nG2 at 35 MW"))
    client.complete(ask("a"))
    with pytest.raises(ReplayMismatch) as caught:
        client.complete(request_)
    assert str(caught.value) == f"call 2 differs from the recording at {where}"


def test_a_replay_cannot_run_past_its_recording():
    with pytest.raises(ReplayMismatch, match="call 1 is not in the recording"):
        RecordingClient(None).complete(ask("a"))
