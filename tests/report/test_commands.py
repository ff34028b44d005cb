"""`report`, `compare` and the results table."""

import csv
import json
import shutil
import subprocess
import sys

import pytest

from eneros_sim import InputError, load_results
from eneros_sim.cli.main import main
from eneros_sim.report.story import story_of
from eneros_sim.scenario.suites import load_suite


def exit_code(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(each) for each in arguments])
    return stopped.value.code


def test_reports_that_have_gone_come_back_byte_for_byte(run_copy):
    (run_copy / "report.html").unlink()
    (run_copy / "report.md").unlink()
    assert exit_code("audit", run_copy) == 1
    assert exit_code("report", run_copy) == 0
    assert exit_code("audit", run_copy) == 0


def test_a_page_that_differs_goes_beside_the_folder_and_overwrites_nothing(run_copy, tmp_path, capsys):
    (tmp_path / "run.html").write_text("mine")
    assert exit_code("report", run_copy, "--scenario", "load-rise-01") == 0
    assert f"Report: {tmp_path / 'run-2.html'}" in capsys.readouterr().out
    assert (tmp_path / "run.html").read_text() == "mine"
    assert exit_code("audit", run_copy) == 0


def test_a_new_process_knows_the_events_of_every_role(run_copy, tmp_path):
    (tmp_path / "suite").mkdir()
    shutil.copy(load_suite("planning").entries[0].path, tmp_path / "suite")
    shutil.rmtree(run_copy / "suite")
    shutil.move(tmp_path / "suite", run_copy)
    done = subprocess.run([sys.executable, "-m", "eneros_sim", "report", run_copy], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("option", ["--out", "--csv", "--decisions"])
def test_nothing_is_written_into_a_run_folder(run_copy, option, capsys):
    assert exit_code("report", run_copy, option, run_copy / "failures" / "new") == 2
    assert "would break its audit" in capsys.readouterr().err
    assert exit_code("audit", run_copy) == 0


def test_results_load_into_pandas(run_folder, stored):
    results = load_results(run_folder, run_folder)
    assert len(results) == 6 and results.score.mean() == pytest.approx(stored[0].score.mean)
    assert results.filter(like="cost_terms.").sum(axis=1).tolist() == pytest.approx(results.cost.tolist())
    assert len(load_results(run_folder, per="decision")) == stored[0].tally.decisions
    with pytest.raises(InputError, match="not a run folder"):
        load_results(run_folder.parent)


def test_a_csv_file_keeps_a_models_text_as_text_and_numbers_as_numbers(run_folder, tmp_path, markup):
    episodes, decisions = tmp_path / "episodes.csv", tmp_path / "decisions.csv"
    assert exit_code("report", run_folder, "--csv", episodes, "--decisions", decisions) == 0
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
    assert "pens" in story_of(record, transcript, entry, "enforce")["moments"][0]
    story = story_of(record.model_copy(update={"cost": record.cost + 5}), transcript, entry, "enforce")
    assert "pens" not in story["moments"][0] and "another cost" in story["reasons"][0]


def test_compare_names_a_mismatch_and_tells_two_runs_of_one_agent_apart(run_copy, tmp_path, monkeypatch, capsys):
    other = shutil.copytree(run_copy, tmp_path / "other")
    summary = json.loads((other / "summary.json").read_text())
    (other / "summary.json").write_text(json.dumps(summary | {"budget": 9}))
    monkeypatch.chdir(tmp_path)
    assert exit_code("compare", "run", "other") == 0
    shown = capsys.readouterr().out
    assert "The budget differs" in shown and "(other) has 9" in shown
    assert "not significant" in (tmp_path / "leaderboard.html").read_text()


def test_compare_refuses_one_run_or_a_folder_that_is_none(run_folder, tmp_path, capsys):
    assert exit_code("compare", run_folder) == 2
    assert exit_code("compare", run_folder, tmp_path, "--out", tmp_path / "page.html") == 2
    assert "not a run folder" in capsys.readouterr().err and not (tmp_path / "page.html").exists()
