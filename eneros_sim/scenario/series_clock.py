"""Finds the minute, by the local clock, at which the period of each row of a series starts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from statistics import mode
from zoneinfo import ZoneInfo

import numpy as np

from eneros_sim.arrays import Floats, Ints
from eneros_sim.errors import shown
from eneros_sim.scenario.series_columns import Column, doubt
from eneros_sim.scenario.series_table import CsvTable

_DAY_MINUTES = 24 * 60
_BEFORE_CLOCK = re.compile(r"(?<!\d)(?=\d\d?:\d\d)|$")
# After the clock may come a zone, and the end of a period: "00:00 (CET) - 01.01.2024 01:00".
_CLOCK = re.compile(
    r"(?i)(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?)?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*\(?(?P<zone>Z|[+-]\d\d(?::?\d\d)?|[A-Z]{2,4}(?:[+-][\d:]+)?)?\)?(?P<until>\s*[-–] .*)?"
)
_PLAIN_TIME = re.compile(r"date|time|date_?time|time_?stamp")
_HOUR = re.compile(r"time(?!_?zone)|hour|start|^he$|^end")
_UTC = re.compile(r"(?i)(?:utc|gmt)(?! ?[-+])|\dZ$")
_EDGE = re.compile(r"(?i)(?P<start>start|begin)|(?P<end>(?:\b|_|hour|time)end(?:ing|time|_|\b)|^he )")
_DATE_FILLER = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th|t$)|\bat\b|[-./,]")
_ORDERS = ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d")
_DATE_FORMATS = ("%Y %m %d", "%Y%m%d", *(f"{order} {year}" for order in _ORDERS for year in ("%Y", "%y")))
# One zone for each of the common rules for changing the clocks.
_EUROPE = ("Europe/Berlin", "Europe/London", "Europe/Helsinki")
_ZONES = (*_EUROPE, "America/New_York", "America/Santiago", "Australia/Sydney", "Pacific/Auckland")


def time_columns(table: CsvTable, named: dict[str, Column], unused: list[Column]) -> tuple[Column, Column]:
    """The date's column and the clock's, which may be the same. Totals and notes below them leave the table."""
    cells = {each: table.cells(each) for each in (*named.values(), *unused)}
    dated = [each for each in cells if any(_ordinals(cells[each][:1], form) for form in _DATE_FORMATS)]
    days = [each for each in dated if 2 * len(set(cells[each])) <= len(table.rows)]
    clocks = [each for each in cells if each not in days and (each in dated or (days and _HOUR.search(each.name)))]
    clocks = [each for each in clocks if not re.search(r"creat|updat|publish|issue|modif|retriev", each.name)]

    def drawbacks(each: Column) -> tuple[bool, ...]:
        in_utc, local = bool(_UTC.search(f"{each.title} {cells[each][0]}")), "local" in each.title.casefold()
        return in_utc, not local, _edge(each) == "end", not _PLAIN_TIME.fullmatch(each.name), each not in dated

    def best(columns: list[Column], name: str) -> Column:
        if not (first := min(columns, key=drawbacks, default=None)):
            raise doubt("found no column that begins with a date such as 2024-01-31 13:00", name)
        if rivals := [each for each in columns if drawbacks(each) == drawbacks(first) and cells[each] != cells[first]]:
            raise doubt(f"columns {shown(first.title)} and {shown(rivals[0].title)} may both be the {name}", name)
        return first

    clock = named.get("start") or named.get("end") or named.get("time") or best(clocks or days, "time")
    day = named.get("date") or (clock if clock in dated else best(days, "date"))
    while len(table.rows) > 1 and not re.match(r"\d|\w+\W+\d.*\d\W+\d", table.rows[max(table.rows)][day.position]):
        table.rows.popitem()
    return day, clock


def period_starts(table: CsvTable, day: Column, clock: Column, wanted: list[Column]) -> tuple[Ints, str]:
    """Each row's minute, and which edge of the periods the file gives: "start" or "end"."""
    stamps = [_split(cell)[1] if day == clock else cell[:100].removesuffix(".0") for cell in table.cells(clock)]
    parts = {stamp: _CLOCK.fullmatch(stamp) for stamp in set(stamps)}
    days, of_day = _dates(table, day), np.array([_minute_of_day(parts[stamp]) for stamp in stamps])
    counted = all(map(str.isdecimal, stamps))
    # Hours 1 to 24, and times up to 24:00, label each period by its end whatever the clocks do.
    labelled = of_day.min() > 0 if counted else any(stamp.startswith("24") for stamp in parts)
    of_day = 60 * (_clock_hours(days, of_day // 60 - labelled) + labelled) if counted else of_day
    for index in np.flatnonzero((of_day < 0) | (of_day > _DAY_MINUTES))[:1]:
        raise table.error(clock, index, "is not a time of day; write it as 13:00")
    minutes = _DAY_MINUTES * days + of_day
    if 60 % (step := mode(np.diff(np.unique(minutes)).tolist() or [60])):
        raise doubt(f"by {shown(clock.title)}, the rows are {step} minutes apart, not 60 or an even part of it", "time")
    zones = {found["zone"] for found in parts.values() if found}
    may_change = len(zones) > 1 or not (any(zones) or _UTC.search(clock.title))
    edge = "start" if any(found and found["until"] for found in parts.values()) else _edge(clock)
    edge = edge or ("end" if labelled or _runs_to_midnight(table, minutes, step) else "start")
    if edge == "end" and not minutes.min() % step:
        # Stamps that follow the clocks through a change are each the start of the next period.
        follow = not labelled and not any(_breaks(minutes, step, may_change))
        order = np.argsort(minutes, kind="stable")
        minutes[order] = [minutes.min() - step, *minutes[order][:-1]] if follow else minutes[order] - step
    for before, after in _breaks(minutes, step, may_change):
        gap, row = minutes[after] - minutes[before], list(table.rows)[before]
        problem = f"comes {gap} minutes after row {row}, not {step}" if gap else f"repeats the time of row {row}"
        raise table.error(clock, after, f"{problem}; give one row for each time")
    # Some files keep a row without values for the hour that the clocks skip. It leaves the table.
    minute_of = dict(zip(table.rows, minutes.tolist(), strict=True))
    for row, minute in minute_of.items():
        blank = not any(re.search(r"\d", table.rows[row][column.position]) for column in wanted)
        if blank and may_change and _clock_change(minute) > 0:
            del table.rows[row]
    return np.array([minute_of[row] for row in table.rows]), edge


def check_counted_hours(table: CsvTable, clock: Column, minutes: Ints, values: Floats) -> None:
    """Refuses a day counted to 25 hours unless its values, by [column, row], show that the 25th is the day's last.

    Some operators, such as CAISO, give that number to the hour that the clocks repeat. The labels are the same either
    way, so we compare how well the row fits at the end of the day with how well it fits after the repeated hour.
    """
    labels = [cell[:100].removesuffix(".0") for cell in table.cells(clock)]
    if not all(map(str.isdecimal, labels)):
        return
    order = np.argsort(minutes, kind="stable")
    counts, doubled = np.array([int(label) for label in labels])[order], np.flatnonzero(np.diff(minutes[order]) == 0)
    for last in np.flatnonzero(counts == 24 + (counts.min() > 0)):
        for repeated in doubled[(last - 24 <= doubled) & (doubled < last - 1)]:
            if not _fits_at_end(values[:, order[repeated : last + 2]], last - repeated):
                advice = "number that day's hours by the clock, with the repeated hour's number twice"
                raise table.error(clock, order[last], f"may be the hour that the clocks repeat; {advice}")


def _fits_at_end(values: Floats, last: int) -> bool:
    """Whether row `last` is at least twice as close to its neighbours as to the first two rows."""
    usual_change = np.abs(np.diff(values)).mean(axis=1) + 1e-12
    from_neighbours, from_first_two = (
        (np.abs(values[:, last] - rows.mean(axis=1)) / usual_change).sum()
        for rows in (values[:, last - 1 :: 2], values[:, :2])
    )
    return bool(2 * from_neighbours < from_first_two)


def _edge(column: Column) -> str | None:
    found = _EDGE.search(f"{column.name} {column.title}")
    return found.lastgroup if found else None


def _clock_change(minute: int) -> int:
    """1 if some zone's clocks skip this reading, -1 if they show it twice, else 0."""
    moment = datetime.fromordinal(minute // _DAY_MINUTES) + timedelta(minutes=minute % _DAY_MINUTES)
    readings = [[moment.replace(tzinfo=ZoneInfo(zone), fold=fold).timestamp() for fold in (0, 1)] for zone in _ZONES]
    return next((int(np.sign(before - after)) for before, after in readings if before != after), 0)


def _split(stamp: str) -> tuple[str, str]:
    """A date alone is midnight, as spreadsheets write it."""
    day, clock = _BEFORE_CLOCK.split(stamp[:100], maxsplit=1)
    return day.strip(), clock or "0:00"


def _minute_of_day(found: re.Match[str] | None) -> int:
    if not found or (found["half"] and int(found["hour"]) > 12):
        return -1
    hour, minute, second = (int(part or 0) for part in found.group("hour", "minute", "second"))
    hour = hour % 12 + 12 * (found["half"] in "pP") if found["half"] else hour
    return 60 * hour + minute + (second >= 30)  # A spreadsheet's rounding gives 12:59:59 for 13:00.


def _clock_hours(days: Ints, hours: Ints) -> Ints:
    """Hours that are counted in order from midnight, to 23 or 25 where the clocks change, as the clock shows them."""
    for day in np.unique(days).tolist():
        today = days == day
        if abs(skipped := 23 - hours[today].max()) == 1 and (abs(np.diff(hours[today])) == 1).all():
            changes = [hour for hour in range(24) if _clock_change(day * _DAY_MINUTES + 60 * hour) == skipped]
            # The middle one of Europe's three is Central Europe's.
            hours[today & (hours >= (np.median(changes) if changes else 99) + (skipped < 0))] += skipped
    return hours


def _runs_to_midnight(table: CsvTable, minutes: Ints, step: int) -> bool:
    runs = bool(minutes.min() % _DAY_MINUTES == step and minutes.max() % _DAY_MINUTES == 0)
    if runs and re.search(r"[ T]00:00|\+01:?00", ",".join(list(table.rows.values())[minutes.argmin()])):
        raise doubt("the times may end their hours (if so, write end for start) or start those of UTC days", "start")
    return runs


def _dates(table: CsvTable, column: Column) -> Ints:
    """Each row's ordinal. One spelling must fit all dates; of two that do, the one without gaps is meant."""
    cells = [_split(cell)[0] for cell in table.cells(column)]
    texts = list(dict.fromkeys(cells))
    attempts = {_ordinals(texts, form) for form in _DATE_FORMATS}
    if not (readings := [days for days in attempts if len(days) == len(texts)]):
        index = cells.index(texts[max(map(len, attempts))])
        raise table.error(column, index, "is not a date, or is spelt unlike those above; write it as 2024-01-31")
    gapless = [days for days in readings if max(days) - min(days) < len(set(days))]
    if len(readings) > 1 and len(gapless) != 1:
        text, *both = next(found for found in zip(texts, *readings[:2], strict=True) if found[1] != found[2])
        either = " or ".join(str(date.fromordinal(day)) for day in sorted(both))
        raise table.error(column, cells.index(text), f"may be {either}; write dates year first")
    ordinal_of = dict(zip(texts, (gapless or readings)[0], strict=True))
    return np.array([ordinal_of[cell] for cell in cells])


def _ordinals(texts: list[str], form: str) -> tuple[int, ...]:
    """The ordinals up to the first date that the format does not fit."""
    days = []
    with suppress(ValueError):
        for text in texts:
            day = datetime.strptime(" ".join(_DATE_FILLER.sub(" ", _split(text)[0].casefold()).split()), form)
            if not 1900 <= day.year <= 2200:
                break
            days.append(day.toordinal())
    return tuple(days)


def _breaks(minutes: Ints, step: int, clocks_may_change: bool) -> Iterator[tuple[int, int]]:
    """The rows on either side of each time that is missing or doubled, unless the clocks changed there."""
    order = np.argsort(minutes, kind="stable")
    ordered = minutes[order].tolist()
    for at in np.flatnonzero(np.diff(ordered) != step):
        before, after = ordered[at : at + 2]
        doubled = after == before and (at == 0 or ordered[at - 1] != before) and _clock_change(before) < 0
        skipped = after == before + step + 60 and _clock_change(before + step) > 0
        if not (clocks_may_change and (doubled or skipped)):
            yield order[at], order[at + 1]
