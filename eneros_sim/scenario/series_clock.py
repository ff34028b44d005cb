"""Turns a file's dates and times into whole days of 24 hours by the local clock."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from eneros_sim.arrays import Floats, Ints
from eneros_sim.errors import InputError, shown

_DAY_MINUTES = 24 * 60
_LONGEST_STAMP = 80
_CLOCK = re.compile(
    r"(?<!\d)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?m\.?)?(.*)", re.IGNORECASE | re.DOTALL
)
# After the clock may come a zone, or the end of a period: "00:00 - 01.01.2024 01:00".
_AFTER_CLOCK = re.compile(r"\s*(?:(Z|[+-]\d\d(?::?\d\d)?|[A-Z]{2,4}(?:[+-][\d:]+)?)|[-–] .*)?")
_DATE_FILLER = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th|t$)|\bat\b|[-./,]")
_DATE_FORMATS = [
    "%Y %m %d",
    "%Y%m%d",
    *(f"{order} {year}" for order in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d") for year in ("%Y", "%y")),
]
# One zone for each of the common rules for changing the clocks.
_ZONES = (
    "Europe/Berlin",
    "Europe/London",
    "Europe/Helsinki",
    "America/New_York",
    "America/Santiago",
    "Australia/Sydney",
    "Pacific/Auckland",
)


class _Clock(NamedTuple):
    minute: int
    zone: str
    ends_day: bool


@dataclass(frozen=True)
class Timeline:
    """The hour, from `start`, in which each row lies. Rows of a partial first or last day lie outside 0..hours."""

    start: datetime
    hours: int
    hour_of_row: Ints

    def hourly(self, values: Floats) -> Floats:
        """Hourly means. An hour that the clocks doubled is averaged, and one that they skipped is interpolated."""
        first = self.hour_of_row.min()
        counts = np.bincount(self.hour_of_row - first)
        sums = np.bincount(self.hour_of_row - first, values)
        filled = np.flatnonzero(counts)
        return np.asarray(np.interp(np.arange(self.hours), filled + first, sums[filled] / counts[filled]))


def timeline(stamps: list[str], rows: list[int]) -> Timeline:
    minutes, clocks = _minutes(stamps, rows)
    distinct = np.unique(minutes)
    step = Counter(np.diff(distinct).tolist()).most_common(1)[0][0] if len(distinct) > 1 else 60
    if 60 % step:
        raise InputError(f"the rows are {step} minutes apart; give a row every hour, or every 30, 15, 10 or 5 minutes")
    # A file that writes 24:00 names each period by its end.
    if any(clock.ends_day for clock in clocks):
        minutes -= step
    zones = {clock.zone for clock in clocks}
    _check_even(minutes, step, stamps, rows, clocks_may_change=len(zones) > 1 or zones == {""})
    first_day = -(-(int(minutes.min()) // 60) // 24)
    days = (int(minutes.max()) // 60 + 1) // 24 - first_day
    if days < 1:
        raise InputError("the rows cover no whole day; give at least one, from 00:00 to 23:00")
    return Timeline(datetime.fromordinal(first_day), 24 * days, minutes // 60 - 24 * first_day)


def _minutes(stamps: list[str], rows: list[int]) -> tuple[Ints, set[_Clock]]:
    """Each row's minute by the clock as written, and the distinct clock readings."""
    first_row: dict[str, int] = {}
    clock_of: dict[str, _Clock] = {}
    parts = []
    for stamp, row in zip(stamps, rows, strict=True):
        cut = found.start() if (found := _CLOCK.search(stamp, 0, _LONGEST_STAMP)) else len(stamp)
        day, clock = stamp[:cut], stamp[cut:]
        first_row.setdefault(day, row)
        if clock not in clock_of:
            clock_of[clock] = _clock(clock, row)
        parts.append((day, clock))
    day_of = _dates(first_row)
    minutes = [day_of[day] * _DAY_MINUTES + clock_of[clock].minute for day, clock in parts]
    return np.array(minutes, dtype=np.int64), set(clock_of.values())


def _clock(text: str, row: int) -> _Clock:
    """A date alone is midnight, as spreadsheets write it."""
    found = _CLOCK.match(text)
    if not found:
        return _Clock(0, "", ends_day=False)
    hour, minute, second = (int(part or 0) for part in found.group(1, 2, 3))
    after = _AFTER_CLOCK.fullmatch(found[5][:_LONGEST_STAMP])
    if not after or minute > 59 or (hour, minute) > ((12, 59) if found[4] else (24, 0)):
        raise InputError(f"row {row}: {shown(text)} is not a time of day; write it as 13:00")
    if found[4]:
        hour = hour % 12 + 12 * (found[4].casefold() == "p")
    # A spreadsheet's rounding gives 12:59:59 for 13:00.
    return _Clock(60 * hour + minute + (second >= 30), after[1] or "", ends_day=hour == 24)


def _dates(first_row: dict[str, int]) -> dict[str, int]:
    """Each date's ordinal. One spelling must fit them all; of two that do, the one without gaps is meant."""
    texts = list(first_row)
    words = [" ".join(_DATE_FILLER.sub(" ", text[:_LONGEST_STAMP].casefold()).split()) for text in texts]
    attempts = {_read_dates(words, form) for form in _DATE_FORMATS}
    readings = [days for days in attempts if len(days) == len(texts)]
    if not readings:
        text = texts[max(map(len, attempts))]
        raise InputError(
            f"row {first_row[text]}: {shown(text.strip())} is not a date, or is spelt unlike those above; "
            "write dates as 2024-01-31 13:00"
        )
    gapless = [days for days in readings if max(days) - min(days) < len(set(days))]
    if len(readings) > 1 and len(gapless) != 1:
        text, one, other = next(found for found in zip(texts, *readings[:2], strict=True) if found[1] != found[2])
        either = " or ".join(str(date.fromordinal(day)) for day in sorted((one, other)))
        raise InputError(f"row {first_row[text]}: {shown(text.strip())} may be {either}; write dates year first")
    return dict(zip(texts, (gapless or readings)[0], strict=True))


def _read_dates(words: list[str], form: str) -> tuple[int, ...]:
    """The ordinals up to the first date that the format does not fit."""
    days = []
    for text in words:
        try:
            day = datetime.strptime(text, form)
        except ValueError:
            break
        if not 1900 <= day.year <= 2200:
            break
        days.append(day.toordinal())
    return tuple(days)


def _check_even(minutes: Ints, step: int, stamps: list[str], rows: list[int], *, clocks_may_change: bool) -> None:
    """Rows may come in any order, but no time may be missing or doubled unless the clocks changed there."""
    order = np.argsort(minutes, kind="stable")
    ordered = minutes[order]
    for at in np.flatnonzero(np.diff(ordered) != step):
        before, after = int(ordered[at]), int(ordered[at + 1])
        doubled = after == before and (at == 0 or ordered[at - 1] != before) and _clock_change(before) < 0
        skipped = after == before + step + 60 and _clock_change(before + step) > 0
        if clocks_may_change and (doubled or skipped):
            continue
        row, previous = (f"row {rows[index]} ({shown(stamps[index])})" for index in (order[at + 1], order[at]))
        if after == before:
            raise InputError(f"{row} repeats the time of {previous}; remove one")
        raise InputError(
            f"{row} comes {after - before} minutes after {previous}, where the others are {step} apart; "
            "fill the gap or mend the time"
        )


def _clock_change(minute: int) -> int:
    """1 if some zone's clocks skip this reading, -1 if they show it twice, else 0."""
    moment = datetime.fromordinal(minute // _DAY_MINUTES) + timedelta(minutes=minute % _DAY_MINUTES)
    for zone in map(ZoneInfo, _ZONES):
        before, after = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
        if before != after:
            return 1 if after < before else -1
    return 0
