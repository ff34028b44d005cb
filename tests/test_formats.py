"""Files as format 1 wrote them still open. The samples are never made anew: a change of format adds a folder."""

import base64
import json
import shutil
import zlib
from pathlib import Path

import pytest

from eneros_sim import InputError, check, evaluate, load_grid, load_results
from eneros_sim.analysis.check import CheckResult
from eneros_sim.audit.log import read_records
from eneros_sim.report.run_page import PackedReplays
from eneros_sim.runs.storage.manifest import Manifest
from eneros_sim.runs.storage.reader import read_calls, read_document, read_episodes, read_summary, read_transcripts
from eneros_sim.scenario.suites import load_suite
from eneros_sim.shipped import GRIDS
from tests import quick
from tests.running import command, contents, intact, lines

SAMPLES = Path(__file__).parent / "samples" / "format-1"
RUN = SAMPLES / "run"
# The scores that each run of scoring version 1 recorded. Today's gateway rejects a plan in each episode of the second,
# and the third is on a user's grid with an sgen, whose cables are now judged by their current.
RECORDED = {"run": [93.8], "run-stricter-gateway": [100, 100], "run-own-grid": [100, None]}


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
    assert read_document(RUN / "run.json", Manifest).suite_hash == summary.suite_hash


def stories(page):
    drawings = PackedReplays.of_page(page)
    return {at: json.loads(zlib.decompress(base64.b64decode(each.story))) for at, each in drawings.replays.items()}


@pytest.mark.parametrize("name", RECORDED)
def test_a_run_opens_with_its_recorded_scores_and_diagrams(copy, name, capsys):
    folder, page = copy / name, copy / "again.html"
    assert [each.score and round(each.score, 1) for each in read_episodes(folder)] == RECORDED[name]
    assert len(load_results(folder, per="decision")) == read_summary(folder).tally.decisions
    assert command("report", folder, "--out", page, "--csv", copy / "episodes.csv") == 0
    assert "the run has scoring version 1, and this release has version" in capsys.readouterr().out
    assert stories(page) == stories(folder / "report.html")
    assert [bool(story["moments"][0]["caption"]) for story in stories(page).values()] == [True] * len(RECORDED[name])
    assert command("audit", folder) == 0
    assert contents(folder) == contents(SAMPLES / name)


def test_a_run_that_has_lost_its_page_is_drawn_by_its_recorded_verdicts_and_not_changed(copy):
    folder = copy / "run-stricter-gateway"
    recorded = stories(folder / "report.html")
    (folder / "report.html").unlink()
    assert command("report", folder) == 0
    again = stories(copy / "run-stricter-gateway.html")
    for part in ("moments", "costs"):
        assert [again[at][part] for at in recorded] == [story[part] for story in recorded.values()]
    assert not (folder / "report.html").exists(), "a page that differs from the sealed one would fail the audit"


@pytest.mark.parametrize("name", RECORDED)
def test_replay_and_compare_name_the_scoring_version(copy, name, capsys):
    assert command("replay", copy / name) == 1
    assert "the run has scoring version 1, and this release has version" in capsys.readouterr().out
    new = quick.evaluate("noop", copy / name / "suite", out=copy / "new")
    assert command("compare", copy / name, new.folder, "--out", copy / "board.html") == 0
    assert "The scoring version differs" in capsys.readouterr().out
    assert "none: scoring version 1" in (copy / "board.html").read_text()


def test_a_witness_that_the_gateway_now_rejects_gives_way_to_the_oracle(copy):
    run = evaluate("oracle", copy / "run-stricter-gateway" / "suite", out=copy / "new")
    assert [(round(each.score), each.resolved) for each in run.episodes] == [(100, True)] * 2
    notes = run.summary.notes
    assert "in place of the stored one" in notes["bus-fault-04"] and "Once D5@B4 closes" in notes["bus-fault-04"]
    assert "Leave out (GeneratorSetpoint G6 41.8)" in notes["under-frequency-03"]
    assert "in place of the stored one" in (run.folder / "report.md").read_text()
    assert all(story["costs"][0][2] for story in stories(run.folder / "report.html").values()), "the reference's costs"
    assert command("replay", run.folder) == 0


def test_a_scenario_that_no_longer_certifies_runs_unscored(copy, caplog):
    """The cable was at 98.5 % in MVA, and is over 101 % in amperes. So what was calm no longer is."""
    run = quick.evaluate("oracle", copy / "run-own-grid" / "suite", out=copy / "new")
    assert [(each.scenario, each.error) for each in run.episodes] == [("load-rise", None), ("quiet-rise", None)]
    assert run.summary.notes["quiet-rise"].startswith("It runs unscored (scored: it is false, but doing nothing")
    assert "It runs unscored" in caplog.text and "ring.json: Left out of N-1" in caplog.text


def test_a_scored_scenario_that_doing_nothing_now_resolves_is_left_out_of_the_mean(copy):
    suite = copy / "run-own-grid" / "suite"
    (suite / "grids" / "0" / "ring.operating.toml").write_text("format = 1\n[branches]\nL0-1 = { rating_mva = 30 }\n")
    run = quick.evaluate("noop", suite, scenario="load-rise", out=copy / "new")
    assert (run.summary.score.n, run.episodes[0].score) == (0, None)
    assert "It runs unscored (events: doing nothing resolves" in run.episodes[0].note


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
    added_since = {"branches": {"__all__": {"max_loading_percent"}}}
    added_since["contingencies"] = {"__all__": {"rocof_hz_per_s", "nadir_hz"}}
    assert json.loads(CheckResult.model_validate_json(text).model_dump_json(exclude=added_since)) == json.loads(text)
    assert check("ieee14", classic=True, contingencies=False).format == json.loads(text)["format"]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("run/summary.json", lambda folder: read_summary(folder / "run")),
        ("run/run.json", lambda folder: read_document(folder / "run" / "run.json", Manifest)),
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
