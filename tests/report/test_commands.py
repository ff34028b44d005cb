"""`report`, `compare` and the results table."""

import csv
import json
import shutil
import subprocess
import sys
import tracemalloc

import pytest

from eneros_sim import InputError, load_results
from eneros_sim.report.episode_view import episode_view
from eneros_sim.report.run_page import MOST_REPLAYS
from eneros_sim.report.writer import reports
from eneros_sim.scenario.suites import load_suite
from tests.running import command


def test_reports_that_have_gone_come_back_byte_for_byte(run_copy):
    (run_copy / "report.html").unlink()
    (run_copy / "report.md").unlink()
    assert command("audit", run_copy) == 1
    assert command("report", run_copy) == 0
    assert command("audit", run_copy) == 0


def test_a_page_that_differs_goes_beside_the_folder_and_overwrites_nothing(run_copy, tmp_path, capsys):
    (tmp_path / "run.html").write_text("mine")
    assert command("report", run_copy, "--scenario", "load-rise-01") == 0
    assert f"Report: {tmp_path / 'run-2.html'}" in capsys.readouterr().out
    assert (tmp_path / "run.html").read_text() == "mine"
    assert command("audit", run_copy) == 0


def test_a_new_process_knows_the_events_of_every_role(run_copy, tmp_path):
    (tmp_path / "suite").mkdir()
    shutil.copy(load_suite("planning").entries[0].path, tmp_path / "suite")
    shutil.rmtree(run_copy / "suite")
    shutil.move(tmp_path / "suite", run_copy)
    done = subprocess.run([sys.executable, "-m", "eneros_sim", "report", run_copy], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("option", ["--out", "--csv", "--decisions"])
def test_nothing_is_written_into_a_run_folder(run_copy, option, capsys):
    assert command("report", run_copy, option, run_copy / "failures" / "new") == 2
    assert "would break its audit" in capsys.readouterr().err
    assert command("audit", run_copy) == 0


@pytest.mark.parametrize("option", ["--out", "--csv", "--decisions"])
def test_a_file_is_replaced_only_on_request(run_folder, tmp_path, option):
    (mine := tmp_path / "mine").write_text("mine")
    assert (command("report", run_folder, option, mine), mine.read_text()) == (2, "mine")
    assert command("report", run_folder, option, mine, "--overwrite") == 0
    assert "load-rise-01" in mine.read_text(encoding="utf-8")


def test_two_outputs_cannot_share_a_file(run_folder, tmp_path):
    assert command("report", run_folder, "--csv", tmp_path / "a.csv", "--decisions", tmp_path / "a.csv") == 2
    assert not (tmp_path / "a.csv").exists()


def test_a_folder_of_runs_is_answered_with_one_of_them(run_folder, capsys):
    assert command("report", run_folder.parent) == 2
    assert f"such as {run_folder}" in capsys.readouterr().err


def test_the_reports_keep_under_a_kilobyte_of_each_episode(stored):
    summary, episodes, transcripts, suite = stored

    def peak_bytes(count):
        def many():
            return (episodes[at % 3].model_copy(update={"repeat": at // 3}, deep=True) for at in range(count))

        tracemalloc.start()
        try:
            reports(summary, many, transcripts, suite)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    reports(summary, lambda: episodes, transcripts, suite)  # loads what is loaded once
    assert peak_bytes(MOST_REPLAYS + 3000) - peak_bytes(MOST_REPLAYS) < 3000 * 1000


def test_results_load_into_pandas(run_folder, stored):
    results = load_results(run_folder, run_folder)
    assert len(results) == 6 and results.score.mean() == pytest.approx(stored[0].score.mean)
    assert results.filter(like="cost_terms.").sum(axis=1).tolist() == pytest.approx(results.cost.tolist())
    assert len(load_results(run_folder, per="decision")) == stored[0].tally.decisions
    with pytest.raises(InputError, match="not a run folder"):
        load_results(run_folder.parent)


def test_a_csv_file_keeps_a_models_text_as_text_and_numbers_as_numbers(run_folder, tmp_path, markup):
    episodes, decisions = tmp_path / "episodes.csv", tmp_path / "decisions.csv"
    assert command("report", run_folder, "--csv", episodes, "--decisions", decisions) == 0
    with decisions.open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.DictReader(file))["rationale"] == "'" + markup.replace("\x1b", "\\x1b")
    with episodes.open(encoding="utf-8-sig", newline="") as file:
        assert [float(row["score"]) for row in csv.DictReader(file)] == load_results(run_folder).score.tolist()


def test_markdown_keeps_a_models_text_in_a_fence(run_folder):
    dump = (run_folder / "failures" / "breaker-failure-01.0.md").read_text()
    outside = "".join(dump.split("```")[::2])
    assert "<img" in dump and "\x1b" not in dump
    assert "<img" not in outside and "<i>" not in outside and r"\<i\>" in outside


def test_a_replay_that_does_not_match_the_record_shows_no_diagram(stored):
    _, (record, *_), (transcript, *_), suite = stored
    [entry] = suite.select(ids=(record.scenario,)).entries
    assert "pens" in episode_view(record, transcript, entry, "enforce")["moments"][0]
    story = episode_view(record.model_copy(update={"cost": record.cost + 5}), transcript, entry, "enforce")
    assert "pens" not in story["moments"][0] and "another cost" in story["reasons"][0]


def test_compare_names_a_mismatch_and_tells_two_runs_of_one_agent_apart(run_copy, tmp_path, monkeypatch, capsys):
    other = shutil.copytree(run_copy, tmp_path / "other")
    summary = json.loads((other / "summary.json").read_text())
    (other / "summary.json").write_text(json.dumps(summary | {"budget": 9}))
    monkeypatch.chdir(tmp_path)
    assert command("compare", "run", "other") == 0
    shown = capsys.readouterr().out
    assert "The budget differs" in shown and "(other) has 9" in shown
    assert "not significant" in (tmp_path / "leaderboard.html").read_text()


def test_compare_refuses_one_run_or_a_folder_that_is_none(run_folder, tmp_path, capsys):
    assert command("compare", run_folder) == 2
    assert command("compare", run_folder, tmp_path, "--out", tmp_path / "page.html") == 2
    assert "not a run folder" in capsys.readouterr().err and not (tmp_path / "page.html").exists()
