import json
import re
import shutil
from itertools import count as counter
from pathlib import Path

import pytest

from eneros_sim.cli.main import main
from eneros_sim.runs.preflight import prepare
from eneros_sim.scenario.series import SIMBENCH
from eneros_sim.scenario.suites import load_suite
from eneros_sim.shipped import GRIDS


def generate(out, *options, count=3, seed=5):
    with pytest.raises(SystemExit) as stopped:
        main(["generate", "--out", str(out), "--count", str(count), "--seed", str(seed), *map(str, options)])
    return stopped.value.code


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def elements(folder):
    return {event.element for entry in load_suite(folder).entries for event in entry.scenario.events}


def test_the_same_seed_gives_the_same_bytes_and_another_gives_others(tmp_path):
    assert [generate(tmp_path / name, seed=seed) for name, seed in (("a", 5), ("b", 5), ("c", 6))] == [0, 0, 0]
    assert files(tmp_path / "a") == files(tmp_path / "b")
    assert load_suite(tmp_path / "a").digest() != load_suite(tmp_path / "c").digest()


def interrupt_at_write(monkeypatch, number):
    """Just before a file takes its name. Nothing is tidied up on the way out, so this stands for a kill too."""
    writes, replace = counter(1), Path.replace

    def replace_or_stop(path, target):
        if next(writes) == number:
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_or_stop)


def test_interrupted_at_any_write_it_goes_on_to_the_same_bytes(tmp_path, monkeypatch):
    options = ("--grid", "ieee33", "--mix", "calm")  # one of its families gives out
    assert generate(tmp_path / "whole", *options, count=2) == 0
    for number in counter(1):
        with monkeypatch.context() as patch:
            interrupt_at_write(patch, number)
            if generate(tmp_path / str(number), *options, count=2) == 0:
                break
        assert generate(tmp_path / str(number), *options, count=2) == 0
        assert files(tmp_path / str(number)) == files(tmp_path / "whole")
    assert number > 7


def test_an_unfinished_suite_keeps_its_scenarios_and_seed_and_refuses_other_options(tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        interrupt_at_write(patch, 6)
        assert generate(tmp_path) == 130
    kept = {entry.path: entry.path.stat().st_ino for entry in load_suite(tmp_path).entries}
    assert len(kept) == 2
    assert generate(tmp_path, seed=6) == 2
    assert "an unfinished suite whose seed is 5, not 6" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="0"):
        main(["generate", "--out", str(tmp_path), "--count", "3"])
    assert "Wrote 3 scenarios from seed 5" in capsys.readouterr().out
    assert kept == {path: path.stat().st_ino for path in kept}
    assert generate(tmp_path) == 2


def test_it_reports_discarded_draws_and_what_the_grid_rules_out(tmp_path, capsys):
    assert generate(tmp_path, "--grid", "ieee33", count=4) == 0
    made, shown = json.loads((tmp_path / "suite.json").read_text())["generated"], capsys.readouterr().out
    assert {"line-trip", "load-forecast"} <= set(made["ruled_out"])
    assert f"discarded {sum(made['discarded'].values())} draws" in shown
    assert all(text in shown for text in (*made["discarded"], *made["ruled_out"], *made["given_up_because"].values()))
    assert len(load_suite(tmp_path)) == 4


def test_a_folder_carries_the_users_grid_and_overrides_wherever_it_goes(tmp_path):
    (tmp_path / "mine").mkdir()
    for suffix in (".json", ".operating.toml"):
        shutil.copy(GRIDS / f"ieee14{suffix}", tmp_path / "mine" / f"ieee30{suffix}")
    assert generate(tmp_path / "made", "--grid", tmp_path / "mine" / "ieee30.json", count=1) == 0
    digest = load_suite(tmp_path / "made").digest()
    shutil.rmtree(tmp_path / "mine")
    moved = (tmp_path / "made").rename(tmp_path / "moved")

    assert not any(str(tmp_path).encode() in content for content in files(moved).values())
    assert load_suite(moved).digest() == digest
    assert len(prepare(load_suite(moved).entries[0], "fast").references.reference.served_mw) == 11
    overrides = moved / "grid" / "ieee30.operating.toml"
    overrides.write_text(overrides.read_text().replace("rating_mva = 105.6", "rating_mva = 106"))
    assert load_suite(moved).digest() != digest


def test_held_out_elements_are_faulted_in_the_complementary_set_alone(tmp_path):
    assert generate(tmp_path / "train", "--hold-out", "40%,B9", count=10, seed=1) == 0
    assert generate(tmp_path / "test", "--hold-out", "40%,B9", "--only-held-out", count=5, seed=2) == 0
    held = set(json.loads((tmp_path / "test" / "suite.json").read_text())["generated"]["only_faults"])
    assert "B9" in held
    assert elements(tmp_path / "test") <= held
    assert not elements(tmp_path / "train") & held


def test_a_users_series_sets_the_starting_points(tmp_path):
    stamps = [line.partition(",")[0] for line in SIMBENCH.read_text().splitlines()[1:49]]
    (tmp_path / "flat.csv").write_text("time,load\n" + "".join(f"{stamp},7\n" for stamp in stamps))
    assert generate(tmp_path / "out", "--series", tmp_path / "flat.csv", count=2) == 0
    assert [entry.scenario.start.loads_mw["D3"] for entry in load_suite(tmp_path / "out").entries] == pytest.approx(
        [94.2] * 2, abs=0.011
    )


def test_it_takes_the_columns_that_are_named_and_shows_how_each_was_read(tmp_path, capsys):
    stamps = [line.partition(",")[0] for line in SIMBENCH.read_text().splitlines()[2:50]]
    rows = "".join(f"{stamp},7,{hour}\n" for hour, stamp in enumerate(stamps))
    (tmp_path / "mine.csv").write_text("Zeit,Last [mw],load\n" + rows)
    assert generate(tmp_path / "out", "--series", tmp_path / "mine.csv", "--column", "load=Last [mw]", count=1) == 0
    assert re.search(r"Zeit\W+period's end\W+Last \[mw\]\W+load\W+load\W+left out", capsys.readouterr().out)
    assert load_suite(tmp_path / "out").entries[0].scenario.start.loads_mw["D3"] == pytest.approx(94.2, abs=0.011)
    made = json.loads((tmp_path / "out" / "suite.json").read_text())["generated"]
    assert made["series_columns"] == {"load": "Last [mw]"}


@pytest.mark.parametrize("out", [".", "keep.txt", "keep.txt/below"])
def test_nothing_is_overwritten(tmp_path, out):
    (tmp_path / "keep.txt").write_text("mine")
    assert generate(tmp_path / out) == 2
    assert list(files(tmp_path).values()) == [b"mine"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--mix", "hrad"], "mix: unknown mix 'hrad'; did you mean 'hard'?"),
        (["--count", "0"], "count: must be from 1"),
        (["--grid", "ieee15"], "unknown grid 'ieee15'"),
        (["--series", "gone.csv"], "gone.csv: no such file"),
        (["--column", "load"], "column: give each quantity once, as NAME=TITLE (found 'load')"),
        (["--column", "load=load_hs5", "--column", "load=load_hs6"], "give each quantity once"),
        (["--column", "wind=wnd"], "unknown column 'wnd'; did you mean 'wind'?"),
        (["--hold-out", "L2-44"], "hold-out: unknown element 'L2-44'; did you mean 'L2-4'?"),
        (["--hold-out", "100%"], "below 100%"),
        (["--only-held-out"], "it needs --hold-out"),
        (["--grid", "ieee33", "--mix", "calm", "--hold-out", "G1", "--only-held-out"], "gave only 0 of 3 scenarios"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_folder(tmp_path, capsys, options, message):
    assert generate(tmp_path / "out", *options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()
