"""Finds the header, the rows and the numbers in a CSV file of series. Rows are counted as an editor counts lines."""

import csv
import re
from typing import NamedTuple

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.errors import InputError, shown
from eneros_sim.scenario.series_columns import Column, doubt

_MOST_TITLE_ROWS, _MOST_COLUMNS, _MOST_CELLS = 50, 1000, 2_000_000
_DIGITS = r"[-+]?(?:(?:\d{1,30}|[1-9]\d{0,2}(?:[G ']\d{3}){1,9})(?:[M]\d*)?|[M]\d+)(?:[eE][-+]?\d{1,2})?"
_NUMBER = {mark: re.compile(_DIGITS.replace("M", mark).replace("G", grouping)) for mark, grouping in (".,", ",.")}
_PLAIN = str.maketrans("\u00a0\u202f\u2212\u2019", "  -'", "€$£")
_FLAGS = {"": "0", "no": "0", "false": "0", "yes": "1", "true": "1"}


class CsvTable(NamedTuple):
    header: list[Column]
    rows: dict[int, list[str]]  # by their number in the file
    separator: str

    def cells(self, column: Column) -> list[str]:
        cells = [row[column.position] for row in self.rows.values()]
        return [_FLAGS.get(cell.casefold(), cell) for cell in cells] if column.name == "holiday" else cells

    def error(self, column: Column, index: int, problem: str) -> InputError:
        row, cell = list(self.rows)[index], self.cells(column)[index]
        return InputError(f"row {row}, column {shown(column.title)}: {shown(cell)} {problem}")


def read_table(text: str, named: dict[str, str]) -> CsvTable:
    lines = text.split("\n")
    places = [(at, separator) for at in range(min(len(lines), _MOST_TITLE_ROWS + 1)) for separator in ",;\t|"]
    above, separator = max(places, key=lambda place: _header_merit(lines[place[0]], place[1], named))
    if not any(_header_merit(lines[above], separator, named)[:2]):
        raise doubt("found no header such as time,load,solar,wind, in a CSV file saved as UTF-8", "load")
    reader = csv.reader((f"{line}\n" for line in lines[above:]), delimiter=separator, skipinitialspace=True)
    rows: dict[int, list[str]] = {}
    try:
        titles = [cell.strip() for cell in next(reader)]
        for raw in reader:
            number, cells = above + reader.line_num, [cell.strip() for cell in raw]
            if any(cells) and not cells[0].startswith("#") and cells != titles:
                rows[number] = cells + [""] * (len(titles) - len(cells))
            if len(titles) > _MOST_COLUMNS or len(rows) * len(titles) > _MOST_CELLS:
                raise InputError(f"over the limit of {_MOST_CELLS:,} cells or {_MOST_COLUMNS:,} columns; keep fewer")
    except csv.Error as error:
        raise InputError(f"row {above + reader.line_num} is not CSV ({error}); check its quotes") from None
    if not rows:
        raise InputError(f"no rows follow the header in row {above + 1}")
    has_units = len(rows) > 1 and not any(re.match(r"[-+]?[.,]?\d", cell) for cell in rows[min(rows)])
    units = rows.pop(min(rows)) if has_units else [""] * len(titles)
    return CsvTable([Column.of(at, title, units[at]) for at, title in enumerate(titles)], rows, separator)


def _header_merit(line: str, separator: str, named: dict[str, str]) -> tuple[int, int, bool]:
    """How many titles are known, how many speak of a time or a load, and whether the first could be a time's."""
    titles = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))[:_MOST_COLUMNS]
    wanted = {title.strip().casefold() for title in named.values() if title}
    known = [bool(Column.of(0, title).quantity) or title.strip().casefold() in wanted for title in titles]
    hints = sum(bool(re.search(r"(?i)date|time|hour|mtu|load|demand|solar|wind", title)) for title in titles)
    return (sum(known), hints, not known[0]) if len(titles) > 1 else (0, 0, False)


def numbers(table: CsvTable, columns: list[Column]) -> list[Floats]:
    """Each column's values. The cells show which decimal mark is in use; where they cannot, nothing is guessed."""
    for number in (number for number, cells in table.rows.items() if any(cells[len(table.header) :])):
        raise InputError(f"row {number} has more cells than the header; quote values that hold {table.separator!r}")
    texts = [[cell.translate(_PLAIN).strip() for cell in table.cells(column)] for column in columns]
    marks = [_possible_marks(table, column, cells) for column, cells in zip(columns, texts, strict=True)]
    proven = "".join({mark for mark in marks if len(mark) == 1})
    values = []
    for column, cells, possible in zip(columns, texts, marks, strict=True):
        mark = possible if len(possible) == 1 else proven
        # Where a comma parts the cells, a point is no thousands mark.
        doubtful = (at for at, cell in enumerate(cells) if "," in cell or ("." in cell and table.separator != ","))
        if len(mark) != 1 and (at := next(doubtful, None)) is not None:
            raise table.error(column, at, "may have a decimal or a thousands mark; remove thousands marks")
        plain = str.maketrans(",", ".", ". '") if mark == "," else str.maketrans("", "", ", '")
        values.append(np.array([float(cell.translate(plain)) for cell in cells]))
    return values


def _possible_marks(table: CsvTable, column: Column, texts: list[str]) -> str:
    misfits = {mark: {text for text in set(texts) if not form.fullmatch(text)} for mark, form in _NUMBER.items()}
    if marks := "".join(mark for mark, found in misfits.items() if not found):
        return marks
    fewest = min(misfits.values(), key=len)
    index = next(index for index, text in enumerate(texts) if text in fewest)
    if all(texts[index] in found for found in misfits.values()):
        raise table.error(column, index, "is not a number; fill it in, as gaps are never guessed")
    raise table.error(column, index, "has another decimal mark than the rest of its column; use one throughout")
