"""Reads the fields of a MATPOWER case from a `.m` file. Nothing in the file is run."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.errors import InputError, shown
from eneros_sim.grid.io.files import check_rows, read_text

Case = dict[str, Floats]

_TEXT_OR_COMMENT = re.compile(r"""'[^'\n]*'|"[^"\n]*"|[%#].*|\.\.\..*\n?""")
_DELIMITER = re.compile(r"[\[\]{}();,\n]")
_FIELD = re.compile(r"(\w+)((?:\.\w+)*)\s*=(.*)", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|[Ii]nf|NaN|nan)", re.ASCII)
_HEADER = re.compile(r"function\s+\[?\s*(\w+)\s*\]?\s*=")
_HARMLESS = re.compile(r"function\s.*|end|endfunction|return|define_constants|\[[\w\s,]*\]\s*=\s*idx_\w+", re.DOTALL)
_VERSION_1_FIELDS = ("baseMVA", "bus", "gen", "branch", "gencost", "areas")


def _kilowatts(case: Case) -> None:
    case["bus"][:, 2:4] /= 1e3


def _volts(case: Case) -> None:
    case["Vbase"] = case["bus"][0, 9] * 1e3


def _volt_amperes(case: Case) -> None:
    case["Sbase"] = case["baseMVA"].reshape(()) * 1e6


def _ohms(case: Case) -> None:
    case["branch"][:, 2:4] /= case.pop("Vbase") ** 2 / case.pop("Sbase")


# MATPOWER's distribution cases convert their units in exactly these statements.
_CONVERSIONS: dict[str, Callable[[Case], None]] = {
    "mpc.bus(:[PDQD])=mpc.bus(:[PDQD])/1e3": _kilowatts,
    "Vbase=mpc.bus(1BASE_KV)*1e3": _volts,
    "Sbase=mpc.baseMVA*1e6": _volt_amperes,
    "mpc.branch(:[BR_RBR_X])=mpc.branch(:[BR_RBR_X])/(Vbase^2/Sbase)": _ohms,
}


def read_m(path: Path) -> Case:
    case: Case = {}
    variable = "mpc"
    for statement in _statements(_without_comments(read_text(path))):
        if header := _HEADER.match(statement):
            variable = header[1]
        if statement == "return":
            break
        if conversion := _CONVERSIONS.get(re.sub(r"[\s,]", "", statement[:200])):
            try:
                with np.errstate(all="ignore"):
                    conversion(case)
            except (LookupError, ValueError):
                raise InputError(f"{shown(statement)} comes before the values that it needs") from None
        elif not _HARMLESS.fullmatch(statement):
            _assign(case, variable, statement)
    return case


def _without_comments(text: str) -> str:
    """Quoted text is emptied too, and continued lines are joined."""
    lines, depth = [], 0
    for line in re.split(r"\r\n?|\n", text):
        depth += line.strip() == "%{"
        if not depth:
            lines.append(line)
        depth -= depth > 0 and line.strip() == "%}"
    return _TEXT_OR_COMMENT.sub(lambda found: "''" if found[0][0] in "'\"" else " ", "\n".join(lines))


def _statements(code: str) -> Iterator[str]:
    start = depth = 0
    for found in _DELIMITER.finditer(code + "\n"):
        depth += (found[0] in "[{(") - (found[0] in "]})")
        if depth == 0 and found[0] in ";,\n":
            if statement := code[start : found.start()].strip():
                yield statement
            start = found.end()
    if depth:
        raise InputError(f"a bracket in {shown(code[start:].strip())} has no partner; is the file cut short?")


def _assign(case: Case, variable: str, statement: str) -> None:
    found = _FIELD.fullmatch(statement)
    if found and ((found[1] == variable and found[2]) or (found[1] in _VERSION_1_FIELDS and not found[2])):
        field, value = found[2][1:] or found[1], found[3].strip()
        if value == "''" or (value[:1], value[-1:]) == ("{", "}"):  # labels
            return
        if (value[:1], value[-1:]) == ("[", "]") or _NUMBER.fullmatch(value):
            case[field] = _matrix(field, value.removeprefix("[").removesuffix("]"))
            return
    raise InputError(f"{shown(statement)} is code, which is never run; write the case out with MATPOWER's savecase")


def _matrix(field: str, body: str) -> Floats:
    rows = [cells for row in re.split(r"[;\n]", body) if (cells := row.replace(",", " ").split())]
    check_rows(field, len(rows))
    for number, cells in enumerate(rows, 1):
        if bad := next((cell for cell in cells if not _NUMBER.fullmatch(cell)), None):
            raise InputError(f"{field}, row {number}: {shown(bad)} is not a plain number")
        if len(cells) != len(rows[0]):
            raise InputError(f"{field}, row {number}: has {len(cells)} values, but row 1 has {len(rows[0])}")
    return np.array(rows, dtype=np.float64, ndmin=2)
