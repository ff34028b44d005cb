import io
import json
import random
import re

import numpy as np
import pandapower as pp
import pytest
import scipy.io

from eneros_sim import shipped
from eneros_sim.analysis.check import check
from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.errors import InputError
from eneros_sim.grid.io import files
from eneros_sim.grid.io.m_file import read_m

NUMBERS = ["0", "-1", "1e308", "1e-300", "NaN", "Inf", "99", "2", "4", "0.5", "", "x", "[", "]", ";", "1 2"]
VALUES = [None, 0, -1, 1e308, "x", "", True, [], {}, [1], 10**30, 0.5, 99, "1.5"]


def outcomes(paths):
    """Each file gives an answer or one line that names it. Any other exception fails the test."""
    seen = set()
    for number, path in enumerate(paths):
        try:
            seen.add(type(check(path, classic=number % 2 == 0).secure))
        except InputError as error:
            assert path.stem in str(error)
            assert "\n" not in str(error)
            seen.add(InputError)
    return seen


def with_a_number_changed(text, rng):
    found = rng.choice(list(re.finditer(r"(?<=\s)-?\d[\d.]*", text)))
    return text[: found.start()] + rng.choice(NUMBERS) + text[found.end() :]


def test_damaged_m_files_give_only_clear_errors(write, small_case):
    texts = (with_a_number_changed(small_case, random.Random(seed)) for seed in range(40))
    assert outcomes(write("fuzzed.m", text) for text in texts) == {bool, InputError}


def test_damaged_operating_data_give_only_clear_errors(write):
    path = write("fuzzed.json", (shipped.GRIDS / "ieee14.json").read_text())
    clean = (shipped.GRIDS / "ieee14.operating.toml").read_text()
    texts = (with_a_number_changed(clean, random.Random(seed)) for seed in range(15))
    assert outcomes(write("fuzzed.operating.toml", text) and path for text in texts) == {bool, InputError}


def test_damaged_json_files_give_only_clear_errors(write):
    def damaged(rng):
        document = json.loads((shipped.GRIDS / "ieee14.json").read_text())
        entry = document["_object"][rng.choice(["bus", "line", "trafo", "gen", "ext_grid", "load", "shunt"])]
        table = json.loads(entry["_object"])
        cells = rng.choice([table["columns"], table["index"], table["data"], *table["data"][:1] * 5])
        cells[rng.randrange(len(cells))] = rng.choice(VALUES)
        entry["_object"] = json.dumps(table)
        return write("fuzzed.json", json.dumps(document))

    assert outcomes(damaged(random.Random(seed)) for seed in range(25)) == {bool, InputError}


def test_a_mat_file_that_crashes_scipy_is_refused(write, small_case):
    packed = io.BytesIO()
    scipy.io.savemat(packed, {"bus": read_m(write("small.m", small_case))["bus"]})
    content = bytearray(packed.getvalue())
    content[176] = 0  # the type of the matrix's numbers
    with pytest.raises(InputError, match=r"a\.mat: is damaged"):
        load_grid(write("a.mat", content))


def test_a_mat_file_counts_at_its_unpacked_size(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"bus": np.zeros(files.MOST_BYTES // 8 + 1)}, do_compression=True)
    with pytest.raises(InputError, match="more than the limit of 50 MB"):
        load_grid(tmp_path / "a.mat")


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(files.MOST_BYTES + 1)
    with pytest.raises(InputError, match="more than the limit of 50 MB"):
        load_grid(tmp_path / "a.json")


def test_too_many_buses_are_refused(write):
    net = pp.create_empty_network()
    pp.create_buses(net, files.MOST_BUSES + 1, 20)
    for source in (net, write("a.m", "mpc.bus = [" + "1;" * (files.MOST_BUSES + 1) + "];")):
        with pytest.raises(InputError, match="bus: 20,001 rows are more than the limit of 20,000"):
            load_grid(source)


@pytest.mark.parametrize("depth", [files.MOST_DEPTH + 2, 100_000])
def test_deep_nesting_is_refused(write, small_case, depth):
    with pytest.raises(InputError, match="nested deeper than the limit"):
        load_grid(write("a.json", "[" * depth + "]" * depth))
    for text in ("a = " + "[" * depth + "]" * depth, "a" + ".a" * depth + " = 1"):
        write("b.operating.toml", text)
        with pytest.raises(InputError, match="nested deeper than the limit"):
            load_grid(write("b.m", small_case))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.p", "", "unknown file type '.p'"),
        ("a.json", "", "is not valid JSON"),
        ("a.json", '{"bus": []}', "is not a pandapower net"),
        ("a.json", "{}".encode("utf-16"), "save it as UTF-8"),
        ("a.m", "", "baseMVA: must be one number"),
    ],
)
def test_a_file_of_another_kind_is_refused(write, name, content, message):
    with pytest.raises(InputError, match=message):
        load_grid(write(name, content))


@pytest.mark.parametrize(
    ("source", "message"),
    [("ieee-14", "did you mean 'ieee14'"), ("missing/case.m", "there is no grid file"), (14, "found int")],
)
def test_an_unknown_source_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        load_grid(source)
