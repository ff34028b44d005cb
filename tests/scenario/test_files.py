"""Scenario files and folders, as people write and keep them."""

import json
import shutil

import pytest
from jsonschema import Draft202012Validator

from eneros_sim.episode.role import all_roles
from eneros_sim.errors import InputError
from eneros_sim.runs.preflight import prepare
from eneros_sim.safety.actions import ACTION_KINDS
from eneros_sim.scenario.events import EVENT_KINDS
from eneros_sim.scenario.files import read_scenario, scenario_text
from eneros_sim.scenario.schema import SCHEMA_FILE, scenario_schema
from eneros_sim.scenario.suites import load_suite, shipped_suites
from eneros_sim.shipped import GRIDS, SCENARIOS

EXAMPLE = SCENARIOS / "example.json"


@pytest.fixture(scope="module")
def validator():
    return Draft202012Validator(json.loads(SCHEMA_FILE.read_text()))


@pytest.fixture
def folder(tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    return tmp_path


def test_the_published_schema_is_current(validator):
    all_roles()  # they bring events of their own
    events, actions = (
        {name: kind for name, kind in kinds.items() if kind.__module__.startswith("eneros_sim.")}
        for kinds in (EVENT_KINDS, ACTION_KINDS)
    )
    assert validator.schema == scenario_schema(events, actions), "run: python scenarios/make.py schema"
    assert {*events, *actions} <= set(validator.schema["$defs"])
    Draft202012Validator.check_schema(validator.schema)


def test_the_schema_takes_the_example_and_a_file_of_every_shipped_family(validator):
    paths = {entry.scenario.family: entry.path for name in shipped_suites() for entry in load_suite(name).entries}
    for path in (EXAMPLE, *paths.values()):
        validator.validate(json.loads(path.read_text()))
    assert len(paths) > 20


@pytest.mark.parametrize(
    "event",
    [{"type": "Flood"}, {"generator": "G3"}, {"type": "GenOutage"}, {"type": "GenOutage", "generator": "G3", "mw": 1}],
)
def test_the_schema_refuses_what_the_reader_refuses(validator, event):
    assert not validator.is_valid({"role": "dispatch", "events": [event]})


def test_the_example_passes_preflight():
    problem = prepare(load_suite(EXAMPLE).entries[0], "fast")
    assert problem.references.resolved(problem.references.reference)


def test_a_shipped_file_is_written_back_as_it_was_read():
    for entry in load_suite("semantic-20").entries:
        assert scenario_text(entry.scenario) == entry.path.read_text()


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "example.json").write_text(EXAMPLE.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_scenario(tmp_path / "example.json") == read_scenario(EXAMPLE)


def test_grids_schemas_and_stray_json_in_a_folder_are_no_scenarios(folder):
    shutil.copy(GRIDS / "ieee14.json", folder / "net.json")
    shutil.copy(SCHEMA_FILE, folder)
    (folder / "notes.json").write_text('{"format": "free", "author": "me"}')
    (folder / "numbers.json").write_text("[1, 2]")
    (folder / "old.json").mkdir()
    assert [entry.scenario.id for entry in load_suite(folder).entries] == ["example"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"role": "dispatch", "evnts": []}', "did you mean 'events'?"),
        ('[{"role": "dispatch"}]', "expected one JSON object"),
        ('{"role": "dispatch",\n}', "not valid JSON at line"),
        ('{"role": "a", "role": "b"}', "the key 'role' is given twice"),
        ("[" * 100_000, "nested too deeply"),
        (" " * 5_000_001, "larger than the limit of 5 MB"),
        ('{"id": "example", "role": "dispatch", "events": [{"type": "BusFault", "bus": "B1"}]}', "is also the id of"),
    ],
    ids=lambda text: text[:20],
)
def test_what_might_be_a_scenario_is_never_passed_over(folder, text, message):
    (folder / "other.json").write_text(text)
    with pytest.raises(InputError) as caught:
        load_suite(folder)
    assert "other.json" in str(caught.value) and message in str(caught.value)


def test_a_grid_given_as_a_suite_is_called_a_grid():
    with pytest.raises(InputError, match="this is a grid, not a scenario"):
        load_suite(GRIDS / "ieee14.json")


def test_a_folder_with_a_shipped_suites_name_is_not_mistaken_for_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "calm").mkdir()
    shutil.copy(EXAMPLE, "calm")
    (tmp_path / "calm" / "suite.json").write_text("{}")
    with pytest.raises(InputError, match="both a shipped suite and a folder here"):
        load_suite("calm")
    assert len(load_suite("./calm")) == 1


def test_an_include_that_is_missing_is_named(folder):
    (folder / "suite.json").write_text('{"include": ["../gone"]}')
    with pytest.raises(InputError, match=r"suite.json: include\[0\]: there is no file or folder '../gone'"):
        load_suite(folder)


def test_the_hash_follows_the_content_and_not_the_layout(folder):
    before, content = load_suite(folder).digest(), json.loads(EXAMPLE.read_text())
    (folder / "example.json").write_text(json.dumps(content, sort_keys=True))
    assert load_suite(folder).digest() == before
    (folder / "example.json").write_text(json.dumps(content | {"steps": 4}))
    assert load_suite(folder).digest() != before
