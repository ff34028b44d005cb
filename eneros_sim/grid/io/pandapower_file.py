"""Reads the tables of a pandapower JSON file as plain data.

pandapower's own reader imports the modules and opens the paths that a file names, so it never sees the file.
"""

from pathlib import Path
from typing import Any

import pandas as pd
from pandapower import convert_format

from eneros_sim.errors import InputError, errors_of, shown
from eneros_sim.grid.io.files import MOST_COLUMNS, check_rows, parse_nested, read_text
from eneros_sim.grid.io.net_tables import OBJECT_TABLES, POWER_FLOW_TABLES, empty_net, pandapower_errors

_TABLES = (*POWER_FLOW_TABLES, "bus_geodata")
_SAVE_AGAIN = "save the net again with pandapower.to_json"
_TYPES = {"bool", "boolean", "float32", "float64", "int32", "int64", "uint32", "uint64", "Int64", "Float64"}


def read_pandapower(path: Path) -> Any:
    fields = _net_fields(parse_nested(read_text(path), "JSON"))
    net = empty_net()
    for key in ("sn_mva", "f_hz", "version", "format_version", "user_pf_options"):
        net[key] = _plain(fields.get(key, net[key]))
    if "format_version" not in fields:
        net.format_version = net.version
    for table in _TABLES:
        if table in fields and (table != "bus_geodata" or _is_frame(fields[table])):
            net[table] = _frame(table, fields[table])
    with pandapower_errors(f"format_version {shown(net.format_version)}"):
        convert_format(net, drop_invalid_geodata=True)
    # The objects in these tables stay unread. Their count is enough for the note that they do not run.
    for table in OBJECT_TABLES:
        if _is_frame(fields.get(table)):
            net[table] = _frame(table, fields[table]).filter(["in_service"])
    return net


def _net_fields(document: Any) -> dict[str, Any]:
    is_net = isinstance(document, dict) and document.get("_class") == "pandapowerNet"
    fields = document.get("_object") if is_net else None
    fields = parse_nested(fields, "JSON") if isinstance(fields, str) else fields
    if not isinstance(fields, dict) or "bus" not in fields:
        raise InputError("is not a pandapower net; save one with pandapower.to_json")
    return fields


def _plain(value: Any) -> Any:
    """A number that numpy held is stored in a wrapper."""
    return value.get("_object", value) if isinstance(value, dict) and value.get("_module") == "numpy" else value


def _is_frame(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("_class") == "DataFrame" and isinstance(entry.get("_object"), str)


def _check_extent(table: str, content: Any) -> None:
    """pandas fills short rows up, so a small file could ask for a huge table."""
    parts = content if isinstance(content, dict) else {}
    columns, rows = parts.get("columns", parts), parts.get("index", parts)
    if isinstance(rows, list):
        check_rows(table, len(rows))
    data = parts.get("data")
    widths = [
        len(part) for part in (columns, *(data if isinstance(data, list) else ())) if isinstance(part, list | dict)
    ]
    if max(widths, default=0) > MOST_COLUMNS:
        raise InputError(f"{table}: has more than the limit of {MOST_COLUMNS} columns")


def _frame(table: str, entry: Any) -> Any:
    if not _is_frame(entry):
        raise InputError(f"{table}: is not a table (found {shown(entry)}); {_SAVE_AGAIN}")
    with errors_of(table):
        content = parse_nested(entry["_object"], "JSON")
    _check_extent(table, content)
    try:
        if entry.get("orient") == "columns":
            frame = pd.DataFrame(content).rename(index=int)
        else:
            frame = pd.DataFrame(content["data"], index=content["index"], columns=content["columns"])
        frame.columns = frame.columns.map(str)
        types = {column: kind for column, kind in entry.get("dtype", {}).items() if kind in _TYPES and column in frame}
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise InputError(f"{table}: its columns, index, data and dtype do not fit together; {_SAVE_AGAIN}") from None
    if frame.columns.has_duplicates:
        raise InputError(f"{table}: column {shown(frame.columns[frame.columns.duplicated()][0])} appears twice")
    for column, kind in types.items():
        # A cast would turn a mistyped value into a wrong one. Those are left for `vetted` to name.
        if frame.empty or (kind.lower().startswith("float") and frame[column].isna().all()):
            frame[column] = frame[column].astype(kind)
    return frame
