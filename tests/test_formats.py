"""Files as format 1 wrote them still open. The samples are never made anew: a change of format adds a folder."""

import json
import shutil
from pathlib import Path

import pytest

from eneros_sim import InputError, check, load_grid, load_results
from eneros_sim.physics.check import CheckResult
from eneros_sim.runs.audit import read_records
from eneros_sim.runs.plan import Plan
from eneros_sim.runs.stored import read_calls, read_document, read_episodes, read_summary, read_transcripts
from eneros_sim.scenario.suites import load_suite
from eneros_sim.shipped import GRIDS
from tests.running import intact, lines

SAMPLES = Path(__file__).parent / "samples" / "format-1"
RUN = SAMPLES / "run"


@pytest.fixture
def copy(tmp_path):
    folder = shutil.copytree(SAMPLES, tmp_path / "samples")
    shutil.copy(GRIDS / "ieee14.json", folder / "grid.json")
    return folder


def test_a_run_folder():
    summary, (episode,), (transcript,) = read_summary(RUN), read_episodes(RUN), read_transcripts(RUN)
    assert (summary.format, summary.agent, summary.passed) == (1, "mock", 1)
    assert episode.score == summary.score.mean == lines(RUN)[0]["score"] == load_results(RUN).score[0]
    assert [call.reply.text for call in read_calls(RUN)] == [turn.reply for turn in transcript.turns]
    assert [entry.scenario.id for entry in load_suite(RUN / "suite").entries] == [episode.scenario]
    assert read_document(RUN / "run.json", Plan).suite_hash == summary.suite_hash


def test_an_audit_log():
    assert lines(RUN, "audit.jsonl")[0]["start"]["format"] == 1
    assert {"proposal", "verdict", "result"} <= {record["kind"] for record in read_records(RUN)}
    assert intact(RUN)


@pytest.mark.parametrize("name", ["scenario.json", "suite"])
def test_a_scenario_and_a_suite(name):
    (entry,) = load_suite(SAMPLES / name).entries
    scenario = entry.scenario
    assert (scenario.id, scenario.events[0].line, scenario.start.loads_mw["D3"]) == ("line-trip-01", "L1-2", 85.2)
    assert scenario.witness[0][0].p_mw == 90.5


def test_a_grids_operating_data(copy):
    grid = load_grid(copy / "grid.json")
    assert (grid.frequency.nominal_hz, grid.branches.rating_mva[grid.branches.names.index("L1-2")]) == (60, 180)
    assert list(check(grid).contingencies) == ["L1-2", "G2"]


def test_the_json_of_check():
    text = (SAMPLES / "check.json").read_text()
    assert json.loads(CheckResult.model_validate_json(text).model_dump_json()) == json.loads(text)
    assert check("ieee14", classic=True, contingencies=False).format == json.loads(text)["format"]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("run/summary.json", lambda folder: read_summary(folder / "run")),
        ("run/run.json", lambda folder: read_document(folder / "run" / "run.json", Plan)),
        ("scenario.json", lambda folder: load_suite(folder / "scenario.json")),
        ("suite/suite.json", lambda folder: load_suite(folder / "suite")),
        ("grid.operating.toml", lambda folder: load_grid(folder / "grid.json")),
    ],
)
def test_a_newer_format_is_refused(copy, name, read):
    text = (copy / name).read_text()
    (copy / name).write_text(text.replace('"format": 1', '"format": 2').replace("format = 1", "format = 2"))
    with pytest.raises(InputError, match=rf"{Path(name).name}: format: .*2"):
        read(copy)
