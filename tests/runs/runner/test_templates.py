"""A run plays the template that it records, and a template's typo is never scored."""

from pathlib import Path

import pytest

from eneros_sim import InputError, LlmAgent
from eneros_sim.runs.storage.reader import read_transcripts
from tests.quick import command, evaluate
from tests.running import ONE, contents

ROLES_OWN = '{% include situation.role ~ ".jinja" %}'
HOLD = '{"actions": []}'


def write(**templates):
    for name, text in templates.items():
        Path(f"{name}.jinja").write_text(text)


def openings(folder):
    return {turn.prompt[:7] for transcript in read_transcripts(folder) for turn in transcript.turns}


def test_each_run_in_one_process_plays_its_own_version():
    hashes = set()
    for number, (top, part) in enumerate([("one", "old"), ("two", "old"), ("two", "new")]):
        write(top=top + " {% include 'part.jinja' %}" + ROLES_OWN, part=part)
        run = evaluate("mock", scenario=ONE, template="top.jinja", out=str(number))
        assert openings(run.folder) == {f"{top} {part}"}
        assert (run.folder / "template.jinja").read_text().startswith(top)
        hashes.add(run.summary.template_hash)
    assert len(hashes) == 3


@pytest.mark.parametrize("agent", ["mock", "mine.py:ask"])
def test_an_edit_during_a_run_is_neither_played_nor_recorded(agent, out):
    Path("mine.py").write_text(f"def ask(prompt):\n    return {HOLD!r}")
    write(top=(text := "one {% include 'part.jinja' %}"), part="old")

    def edit(stage, done, total):
        write(top="two {% include 'part.jinja' %}", part="new")

    run = evaluate(agent, scenario=ONE, repeats=2, workers=2, template="top.jinja", out=out, progress=edit)
    assert openings(out) == {"one old"} and (out / "template.jinja").read_text() == text and not run.summary.errors


@pytest.mark.parametrize("edited", ["top", "late2", "_turn"])
def test_a_folder_is_not_reused_after_an_edit_of_whatever_was_included(edited, out):
    write(top=ROLES_OWN + "{% include 'late' ~ situation.step ~ '.jinja' ignore missing %}", late2="old")
    evaluate("mock", scenario=ONE, template="top.jinja", out=out)
    before = contents(out)
    evaluate("mock", scenario=ONE, template="top.jinja", out=out)
    write(**{edited: "new"})
    with pytest.raises(InputError, match=rf"template/{edited}\.jinja has changed"):
        evaluate("mock", scenario=ONE, template="top.jinja", out=out)
    assert contents(out) == before


@pytest.mark.parametrize(
    ("typo", "cause"),
    [
        ("{{ situation.stpe }}", "no attribute 'stpe'"),
        ("{{ 1 | rond }}", "rond"),
        ("{{ mw('text') }}", "doesn't define __round__"),
        ("{% if %}", "Expected an expression"),
        ("{% include 'gone.jinja' %}", "there is no file 'gone.jinja'"),
        ("{% include 'late2.jinja' %}", "recursion"),
    ],
)
def test_a_typo_that_shows_late_and_in_an_include_is_bad_input(typo, cause, out, capsys):
    write(top=ROLES_OWN + "{% include 'late' ~ situation.step ~ '.jinja' ignore missing %}", late2=f"fine\n{typo}")
    assert command("run", "--agent", "mock", "--scenario", ONE, "--template", "top.jinja", "--out", out) == 2
    said = capsys.readouterr().err
    assert "late2.jinja, line 2: " in said and cause in said and not (out / "summary.json").exists()


@pytest.mark.parametrize("in_process", [False, True])
@pytest.mark.parametrize("caught", [(), Exception])
def test_so_is_one_in_a_model_that_the_users_code_builds_even_if_it_is_caught(caught, in_process, out):
    def decide(situation):
        try:
            return LlmAgent(lambda prompt: HOLD, "top.jinja").decide(situation)
        except caught:
            return {"actions": []}

    write(top="fine\n\n{% if situation.steps_left == 1 %}{{ situation.stpe }}{% endif %}")
    with pytest.raises(InputError, match=r"top\.jinja, line 3: .*'stpe'"):
        evaluate(decide, scenario=ONE, out=out, in_process=in_process)
    assert not (out / "summary.json").exists()
