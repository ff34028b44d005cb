"""Finds the header, the rows and the numbers in a CSV file of series. Rows are counted as an editor counts lines."""

import csv
import io
import re
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.errors import InputError, shown

_MOST_TITLE_ROWS = 50
_MOST_COLUMNS = 1000
_MOST_CELLS = 2_000_000

_TIME = re.compile(r"(?:(?:utc|local|start)_)?(?:date|datum|date_?time|time_?stamp|time|hour|mtu|start)(?:_\w+)?")
_NAMES = {
    alias: name
    for name, aliases in {
        "load": "demand total_load",
        "solar": "pv solar_power solar_generation",
        "wind": "wind_power wind_generation",
        "temperature_c": "temperature temp temp_c",
        "irradiance_w_m2": "irradiance ghi",
        "wind_speed_m_s": "wind_speed windspeed",
        "price": "",
        "holiday": "",
    }.items()
    for alias in (name, *aliases.split())
}
_UNIT_SUFFIX = re.compile(r"_(?:[kmg]wh?|[km]var|pu|km_?h|mph|(?:eur|usd|gbp)\w*)$|(?<=temperature)_[fk]$")
_WEATHER_UNITS = {
    "temperature_c": ("c", "degc", "celsius"),
    "irradiance_w_m2": ("wm2", "wm"),
    "wind_speed_m_s": ("ms",),
}

_EXPONENT = r"(?:[eE][-+]?\d{1,2})?"
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d{{1,30}}|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}}){{1,9}})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    )
    for mark, group in (".,", ",.")
}
_PLAIN = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u2212": "-", "\u2019": "'", "€": "", "$": "", "£": ""})
_FLAGS = {"": "0", "no": "0", "false": "0", "yes": "1", "true": "1"}


@dataclass(frozen=True)
class Column:
    title: str
    unit: str
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """The data rows: each one's number in the file, its date and time as text, and the columns that we know."""

    rows: list[int]
    stamps: list[str]
    columns: dict[str, Column]
    separator: str


def read_table(text: str) -> Table:
    header_row, separator = _find_header(text)
    rows = _rows(text, header_row, separator)
    _, header = rows.pop(0)
    times = _time_columns(header)
    rows = [(number, cells + [""] * (len(header) - len(cells))) for number, cells in rows if cells != header]
    while rows and not any(re.match(r"\d|\w+\W+\d.*\d:\d", rows[-1][1][index]) for index in times):
        rows.pop()  # Totals and notes.
    if not rows:
        raise InputError(f"no rows with a date follow the header in row {header_row}; write dates as 2024-01-31 13:00")
    has_units = not any(re.match(r"[-+]?[.,]?\d", cell) for cell in rows[0][1])
    units = rows.pop(0)[1] if has_units and len(rows) > 1 else [""] * len(header)
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"row {number} has more cells than the header; quote values that hold {separator!r}")
    columns: dict[str, Column] = {}
    for index, title in enumerate(header):
        name, unit = _name_and_unit(f"{title} ({units[index]})" if units[index] else title)
        if index not in times and _is_wanted(name, unit, title):
            if name in columns:
                raise InputError(f"columns {shown(columns[name].title)} and {shown(title)} are both {name}; rename one")
            columns[name] = Column(title, unit, [cells[index] for _, cells in rows])
    stamps = [_stamp([cells[index] for index in times]) for _, cells in rows]
    return Table([number for number, _ in rows], stamps, columns, separator)


def numbers(table: Table) -> dict[str, Floats]:
    """Each column's values. The cells show which decimal mark is in use; where they cannot, nothing is guessed."""
    cells = {name: _number_texts(name, column) for name, column in table.columns.items()}
    marks = {name: _possible_marks(table, name, texts) for name, texts in cells.items()}
    proven = {found for found in marks.values() if len(found) == 1}
    values = {}
    for name, texts in cells.items():
        mark = marks[name] if len(marks[name]) == 1 else next(iter(proven)) if len(proven) == 1 else None
        if mark is None:
            _refuse_ambiguous(table, name, texts)
        plain = str.maketrans(",", ".", ". '") if mark == "," else str.maketrans("", "", ", '")
        value_of = {text: float(text.translate(plain)) for text in set(texts)}
        values[name] = np.array([value_of[text] for text in texts])
    return values


def cell_error(table: Table, name: str, index: int, problem: str) -> InputError:
    column = table.columns[name]
    return InputError(f"row {table.rows[index]}, column {shown(column.title)}: {shown(column.cells[index])} {problem}")


def _find_header(text: str) -> tuple[int, str]:
    """The row and separator that give the most known columns beside a time column."""
    best, found = 0, None
    for number, line in zip(range(1, _MOST_TITLE_ROWS + 2), io.StringIO(text), strict=False):
        for separator in ",;\t|":
            cells = [cell.strip(' "\n') for cell in line[:100_000].split(separator, _MOST_COLUMNS)]
            known = sum(_is_known(_name_and_unit(cell)[0]) for cell in cells)
            if known and (times := _time_columns(cells)):
                merit = known + bool(_TIME.fullmatch(_name_and_unit(cells[times[0]])[0]))
                if merit > best:
                    best, found = merit, (number, separator)
    if found is None:
        raise InputError(
            "found no header that names a time and one of load, solar or wind; "
            "save the file as CSV in UTF-8, with a header such as time,load,solar,wind"
        )
    return found


def _rows(text: str, header_row: int, separator: str) -> list[tuple[int, list[str]]]:
    lines = io.StringIO(text)
    for _ in range(header_row - 1):
        next(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[tuple[int, list[str]]] = []
    try:
        for raw in reader:
            number, cells = header_row - 1 + reader.line_num, [cell.strip() for cell in raw]
            if len(cells) > _MOST_COLUMNS:
                raise InputError(f"row {number} has over {_MOST_COLUMNS} columns, the limit; remove some")
            if not rows or (any(cells) and not cells[0].startswith("#")):
                rows.append((number, cells))
            if len(rows) * len(rows[0][1]) > _MOST_CELLS:
                raise InputError(f"row {number} passes the limit of {_MOST_CELLS:,} cells; keep fewer rows or columns")
    except csv.Error as error:
        raise InputError(f"row {header_row - 1 + reader.line_num} is not CSV ({error}); check its quotes") from None
    return rows


def _name_and_unit(title: str) -> tuple[str, str]:
    """`Wind speed [m/s]` is (wind_speed_m_s, ms), and `load_north_mw` is (load_north, mw)."""
    words, _, bracketed = title[:200].casefold().replace("[", "(").partition("(")
    name = re.sub(r"[\W_]+|(?<=^load)(?=\d)", "_", words).strip("_")
    suffix = _UNIT_SUFFIX.search(name)
    name = name[: suffix.start()] if suffix else name
    unit = re.sub(r"[^a-z0-9%]", "", suffix[0] if suffix else bracketed.partition(")")[0])
    if name == "wind" and unit in ("ms", "kmh", "mph", "kn"):
        name = "wind_speed"
    elif name == "solar" and unit in _WEATHER_UNITS["irradiance_w_m2"]:
        name = "irradiance"
    return _NAMES.get(name, name), unit


def _is_known(name: str) -> bool:
    return name in _NAMES or name.startswith("load_")


def _is_wanted(name: str, unit: str, title: str) -> bool:
    """Other columns are left out, but not one that looks like a slip of the keyboard."""
    if not _is_known(name):
        if nearest := get_close_matches(name, _NAMES, n=1, cutoff=0.75):
            raise InputError(f"unknown column {shown(title)}; name it {_NAMES[nearest[0]]!r}, or remove it")
        return False
    if unit and name in _WEATHER_UNITS and unit not in _WEATHER_UNITS[name]:
        raise InputError(f"column {shown(title)} is in another unit than {name}; convert it, and give it that name")
    return not unit.endswith("var")


def _time_columns(header: list[str]) -> list[int]:
    """The date's column and then the clock's, where they are apart; else the first time column, else the first."""
    names = [_name_and_unit(title)[0] for title in header]
    times = [index for index, name in enumerate(names) if _TIME.fullmatch(name)]
    dates = [index for index in times if names[index] in ("date", "datum")]
    clocks = [index for index in times if re.match(r"(start_)?time(?!_?stamp)|hour|start$", names[index])]
    if dates and clocks:
        return [dates[0], clocks[0]]
    return [index for index in times if names[index] != "hour"][:1] or ([] if _is_known(names[0]) else [0])


def _stamp(cells: list[str]) -> str:
    if len(cells) == 1 or ":" in cells[0]:
        return cells[0]
    return f"{cells[0]} {cells[1]}:00" if cells[1].isdigit() else " ".join(cells)


def _number_texts(name: str, column: Column) -> list[str]:
    if name == "holiday":
        return [_FLAGS.get(cell.casefold(), cell) for cell in column.cells]
    plain = {cell: cell.translate(_PLAIN).strip() for cell in set(column.cells)}
    return [plain[cell] for cell in column.cells]


def _possible_marks(table: Table, name: str, texts: list[str]) -> str:
    distinct = set(texts)
    misfits = {mark: {text for text in distinct if not form.fullmatch(text)} for mark, form in _NUMBER.items()}
    if marks := "".join(mark for mark, found in misfits.items() if not found):
        return marks
    fewest = min(misfits.values(), key=len)
    index = next(index for index, text in enumerate(texts) if text in fewest)
    if all(texts[index] in found for found in misfits.values()):
        raise cell_error(table, name, index, "is not a number; fill it in, as gaps are never guessed")
    raise cell_error(table, name, index, "has another decimal mark than the rest of its column; use one throughout")


def _refuse_ambiguous(table: Table, name: str, texts: list[str]) -> None:
    # Where a comma parts the cells, a point is no thousands mark.
    doubtful = "," if table.separator == "," else ",."
    for index, text in enumerate(texts):
        if any(mark in text for mark in doubtful):
            raise cell_error(
                table, name, index, "may have a decimal or a thousands mark; remove thousands marks, or add a decimal"
            )
