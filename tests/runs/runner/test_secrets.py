"""No secret, and no folder of this machine, reaches a run folder or a message."""

import json
import random

import pytest

from eneros_sim import InputError, ProviderError
from eneros_sim.agents.hosting.sanitizer import Sanitizer
from eneros_sim.llm.redaction import split_secrets
from tests.quick import command, evaluate
from tests.running import ONE, contents
from tests.stand_in import Raw

SECRET = "made-up-0123456789"
SECRET_NAMES = ["access_token", "accessToken", "X-API-Key", "apikey", "client_secret", "AWS_SECRET_ACCESS_KEY"]
SECRET_NAMES += ["Authorization", "password", "PGPASSWORD", "credentials", "Cookie", "extra_headers", "API_KEY_2"]
PLAIN_NAMES = ["max_tokens", "tokenizer", "stop_token_ids", "keep_alive", "monkey", "author", "PWD", "top_k"]


def stored(out):
    return b"".join(contents(out).values()).decode()


@pytest.mark.parametrize("seed", range(5))
def test_a_secret_is_found_at_any_depth_and_nothing_else_is_touched(seed):
    rng = random.Random(seed)
    for name in SECRET_NAMES + PLAIN_NAMES:
        value = {name: rng.choice([SECRET, [SECRET], {"value": SECRET}])}
        for _ in range(rng.randrange(5)):
            value = rng.choice([[1, value], {rng.choice(PLAIN_NAMES): value, "n": None}])
        public, secrets = split_secrets(value)
        expected = json.dumps(value).replace(SECRET, "[hidden]" if name in SECRET_NAMES else SECRET)
        assert (json.dumps(public), SECRET in secrets) == (expected, name in SECRET_NAMES)


@pytest.mark.parametrize(
    "text", ["postgres://me:{}@db/x", "http://box/v1?a=1&token={}&b=2", "{{'api_key': '{}'}}", "{{api_key:{}}}"]
)
def test_a_secret_within_a_text_is_found(text):
    assert split_secrets(text.format(SECRET)) == (text.format("[hidden]"), [SECRET])


def test_a_models_option_is_sent_but_neither_recorded_nor_echoed(serve, out):
    server = serve(lambda prompt: json.dumps({"rationale": SECRET, "actions": []}))
    options = {"extra_body": {"route": [{"access_token": SECRET, "region": "eu"}]}}
    summary = evaluate("openai/stand-in", scenario=ONE, out=out, agent_args=options).summary
    assert SECRET in str(server.chats[0].body) and SECRET not in stored(out)
    assert summary.model_options["options"]["extra_body"] == {"route": [{"access_token": "[hidden]", "region": "eu"}]}

    options["extra_body"]["route"][0]["access_token"] = "another"
    with pytest.raises(InputError, match="a secret among its arguments has changed"):
        evaluate("openai/stand-in", scenario=ONE, out=out, agent_args=options)
    evaluate("openai/stand-in", scenario=ONE, out=out, agent_args=options, assume_same_agent=True)


def test_a_servers_error_does_not_show_it(serve):
    serve(faults=[Raw(400, f"bad field {SECRET}")])
    with pytest.raises(ProviderError, match=r"bad field \[hidden\]"):
        evaluate("openai/stand-in", scenario=ONE, agent_args={"extra_body": {"access_token": SECRET}})


@pytest.mark.parametrize("in_process", [False, True])
def test_nor_does_an_agent_of_the_users(in_process, out, capfd):
    def decide(situation, settings, access_token, password):
        if situation.step:
            return {"rationale": f"{settings} {access_token}", "actions": []}
        raise ValueError(f"{settings} {access_token} {password}")

    arguments = {"settings": {"db": {"apiKey": SECRET}}, "access_token": 918273645546, "password": "hunter2"}
    evaluate(decide, scenario=ONE, out=out, in_process=in_process, agent_args=arguments)
    everything = stored(out) + capfd.readouterr().err
    assert "ValueError" in everything and not any(each in everything for each in (SECRET, "918273645546", "hunter2"))


def test_nor_does_a_mistyped_argument(capsys):
    assert command("run", "--agent-arg", f"access_token:{SECRET}") == 2
    assert SECRET not in capsys.readouterr().err


def test_a_word_of_a_plan_is_no_secret():
    plan = {"actions": [{"type": "GeneratorSetpoint", "generator": "G2", "p_mw": 1}]}
    assert Sanitizer({"sort": [{"key": "generator"}, {"key": "GeneratorSetpoint"}]}).answer(plan) == plan


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("No such file: '/home/Jane Doe/my project/a b.txt'", "No such file: '.../a b.txt'"),
        ("cannot open /srv/O'Brien & Co (old)/x.py, sorry", "cannot open .../x.py, sorry"),
        (r"'C:\\Users\\Jane Doe\\OneDrive - Acme, Inc\\x.py'", "'.../x.py'"),
        (r"\\server\Jane Doe\x.py and C:/Jane Doe/y.py", ".../x.py and .../y.py"),
        ("'/a b/c.txt' -> '/d e/f.txt'", "'.../c.txt' -> '.../f.txt'"),
        ("path:/a b/c or file:///a b/d", "path:.../c or file://.../d"),
        ("/home/Jane Doe is a folder", ".../ is a folder"),
        ("3 MW/s and/or 1 / 2 / 3 at http://box/v1/chat", "3 MW/s and/or 1 / 2 / 3 at http://box/v1/chat"),
    ],
)
def test_an_error_loses_its_folders_whatever_their_names_hold(message, expected, monkeypatch):
    monkeypatch.setenv("HOME", "/home/Jane Doe")
    assert Sanitizer().error(message) == expected
