"""Decides what each column of a series file holds: by the user's word, else by its title."""

import re
from difflib import get_close_matches
from typing import NamedTuple

from eneros_sim.errors import InputError, shown, unknown

_TIMES = ("time", "start", "end", "date")
_UNITS = {"temperature_c": ("c", "degc", "celsius"), "irradiance_w_m2": ("wm2", "wm"), "wind_speed_m_s": ("ms",)}
_QUANTITIES = (
    {name: name for name in ("load", "solar", "wind", *_UNITS, "price", "holiday")}
    | dict.fromkeys(("demand", "total_load"), "load")
    | dict.fromkeys(("pv", "solar_power", "solar_generation"), "solar")
    | dict.fromkeys(("wind_power", "wind_generation"), "wind")
    | dict.fromkeys(("temperature", "temp", "temp_c"), "temperature_c")
    | dict.fromkeys(("irradiance", "ghi"), "irradiance_w_m2")
    | dict.fromkeys(("wind_speed", "windspeed"), "wind_speed_m_s")
)
_UNIT_SUFFIX = re.compile(r"_(?:[kmg]wh?|[km]var|pu|km_?h|mph|(?:eur|usd|gbp)\w*)$|(?<=temperature)_[fk]$")
_FILLER = re.compile(r"actual|aggregated|measured|total|system|generation|power|o(?:n|ff)_?shore|_")
_FORECAST = re.compile(r"forecast|fcst|predict|ahead", re.IGNORECASE)
_NO_POWER = re.compile(
    r"_(?:id|code|flag|status|quality|type|name|unit|error|min|max|std)$|^load_(?:zone|factor|shed\w*)$"
    r"|_(?:speed|dir|direction|gusts?|chill|capacity|\w*radia\w+|zenith|azimuth|elevation)(?:_|$)"
)


class Column(NamedTuple):
    position: int
    title: str
    name: str
    unit: str

    @classmethod
    def of(cls, position: int, title: str, unit_row: str = "") -> "Column":
        """`Wind speed [m/s]` is wind_speed_m_s in ms, and `load_north_mw` is load_north in mw."""
        words, _, bracketed = f"{title[:200]} ({unit_row})".casefold().replace("[", "(").partition("(")
        name = re.sub(r"[\W_]+|(?<=^load)(?=\d)", "_", words).strip("_")
        suffix = _UNIT_SUFFIX.search(name)
        name = name[: suffix.start()] if suffix else name
        unit = re.sub(r"[^a-z0-9%]", "", suffix[0] if suffix else bracketed.partition(")")[0])
        if name == "wind" and unit in ("ms", "kmh", "mph", "kn"):
            name = "wind_speed"
        elif name == "solar" and unit in _UNITS["irradiance_w_m2"]:
            name = "irradiance"
        return cls(position, title, _QUANTITIES.get(name, name), unit)

    @property
    def quantity(self) -> str | None:
        return "load" if self.name.startswith("load_") else _QUANTITIES.get(self.name)

    @property
    def is_measured(self) -> bool:
        other = self.name not in _QUANTITIES and (_NO_POWER.search(self.name) or self.unit in ("ms", "kmh", "wm2"))
        forecast = self.name != "price" and _FORECAST.search(self.title)
        return not (other or forecast or self.unit.endswith("var"))

    def mentions(self, quantity: str) -> bool:
        return quantity in ("load", "solar", "wind") and quantity in map(_QUANTITIES.get, self.name.split("_"))


def chosen_columns(header: list[Column], named: dict[str, str]) -> tuple[list[Column], dict[str, Column], list[Column]]:
    """The columns of values, each under its quantity's name; the time columns that the user named; and the rest."""
    chosen = [column for name, title in named.items() for column in _titled(header, name, title)]
    for quantity in dict.fromkeys(_QUANTITIES.values()):
        if quantity not in [Column.of(0, name).quantity for name in named]:
            chosen += _recognised(_others(header, chosen), quantity)
    for column in chosen:
        twin = next(each for each in chosen if each.name == column.name)
        shores = {"off" in each.title.casefold() for each in (twin, column) if "shore" in each.title.casefold()}
        if twin != column and not (len(shores) == 2 and twin.unit == column.unit and "w" in column.unit):
            raise doubt(f"columns {shown(twin.title)} and {shown(column.title)} are both {column.name}", column.name)
        if column.unit and column.unit not in _UNITS.get(column.name, [column.unit]):
            raise InputError(f"column {shown(column.title)} is in another unit than {column.name}; convert it")
    if all(column.quantity in (None, "holiday") for column in chosen):
        raise doubt("it has no column such as load, solar or wind", "load")
    times = {column.name: column for column in chosen if not column.quantity}
    return sorted(column for column in chosen if column.quantity), times, _others(header, chosen)


def doubt(cause: str, name: str) -> InputError:
    none = "" if name in _TIMES else ", or give no title to have none"
    return InputError(f"{cause}; name the right column with --column {name}=TITLE (in Python, columns=){none}")


def _others(header: list[Column], chosen: list[Column]) -> list[Column]:
    return [column for column in header if column.position not in {each.position for each in chosen}]


def _titled(header: list[Column], name: str, title: str) -> list[Column]:
    if not (given := Column.of(0, name)).quantity and given.name not in _TIMES:
        raise InputError(unknown("quantity", name, [*_TIMES, *_QUANTITIES.values()]))
    found = [column for column in header if title and column.title.casefold() == title.strip().casefold()]
    if title and not found:
        raise InputError(unknown("column", title, [column.title for column in header]))
    return [column._replace(name=given.name) for column in found]


def _recognised(columns: list[Column], quantity: str) -> list[Column]:
    """Those with its name. Failing that, a title that resembles it is taken if plain, and else refused."""
    measured = [column for column in columns if column.is_measured]
    if exact := [column for column in measured if column.quantity == quantity]:
        return exact
    alike = [column for column in measured if column.mentions(quantity) and not column.quantity]
    doubtful = [column for column in alike if _QUANTITIES.get(_FILLER.sub("", column.name)) != quantity]
    if not alike:
        spellings = [alias for alias, name in _QUANTITIES.items() if name == quantity]
        doubtful = [each for each in measured if not each.quantity and get_close_matches(each.name, spellings, 1, 0.75)]
        # Without any load, a grid's loads would stay flat.
        doubtful += [column for column in columns if quantity == "load" and column.mentions(quantity)]
    if doubtful:
        raise doubt(f"column {shown(doubtful[0].title)} may or may not be the measured {quantity}", quantity)
    return [column._replace(name=quantity) for column in alike]
