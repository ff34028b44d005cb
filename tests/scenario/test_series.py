import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from eneros_sim.errors import InputError
from eneros_sim.scenario.outlook import forecast_task
from eneros_sim.scenario.series import MOST_BYTES, load_series

START = datetime(2024, 2, 1)
TIMES = [START + timedelta(hours=hour) for hour in range(48)]
LOAD_MW = np.array([1000.5 + 10 * hour for hour in range(48)])


def table(stamp="{:%Y-%m-%d %H:%M}".format, number=str, separator=",", header="time,load", times=TIMES):
    rows = [f"{stamp(time)}{separator}{number(mw)}" for time, mw in zip(times, LOAD_MW.tolist(), strict=False)]
    return "\n".join([header, *rows]) + "\n"


def with_column(title, cells):
    return "\n".join(f"{line},{cell}" for line, cell in zip(table().splitlines(), [title, *cells * 48], strict=False))


def german(mw):
    return f"{mw:,.1f}".translate(str.maketrans(",.", ".,"))


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "series.csv"
        path.write_bytes(text.encode(encoding))
        return load_series(path)

    return read


def test_simbench_is_the_leap_year_2016_by_the_local_clock():
    series = load_series()
    assert (series.start, series.hours) == (datetime(2016, 1, 1), 8784)
    assert [shape.max() for shape in series.load_shapes] == [1, 1, 1, 1]
    assert date(2016, 10, 3) in series.holidays
    solar = series.columns["solar"].reshape(-1, 24)
    assert not solar[:, :4].any()
    # Germany's longest day has about 16 hours of light, and its shortest 8.
    assert [np.count_nonzero(solar[day - 5 : day + 5].max(axis=0)) for day in (172, 355)] == pytest.approx(
        [16, 8], abs=2
    )
    assert load_series() is series


def test_loads_take_the_shapes_in_turn():
    assert load_series().load_factors(0, 6).tolist() == [0.698, 0.5, 0.556, 0.548, 0.698, 0.5]
    with pytest.raises(InputError, match="hour 8784 is outside"):
        load_series().load_factors(8784, 1)


SAME_SERIES = {
    "clean": table(),
    "german": table("{:%d.%m.%Y %H:%M}".format, german, ";", "Zeit;Load [MW]"),
    "american": table('"{:%m/%d/%y %I:%M %p}"'.format, '"{:,}"'.format),
    "british": table("{:%d/%m/%Y %H:%M:%S}".format, header="Timestamp,Demand"),
    "month names": table('"{:%a, %d %b %Y %H:%M} GMT"'.format),
    "month first": table('"{:%B %d, %Y %H:%M}"'.format),
    "iso with a zone": table("{:%Y-%m-%dT%H:%M:%S}.000+01:00".format),
    "periods": table(lambda t: f"{t:%d.%m.%Y %H:%M} - {t + timedelta(hours=1):%d.%m.%Y %H:%M}", header="MTU,load"),
    "date and time apart": table("{0:%Y-%m-%d}\t{0:%H:%M}".format, separator="\t", header="Date\tTime\tload_mw"),
    "hours 1 to 24": table(lambda t: f"{t:%Y-%m-%d},{t.hour + 1}", header="Date,Hour ending,Load"),
    "midnight as a date": table().replace(" 00:00", ""),
    "spreadsheet rounding": table(lambda t: f"{t - timedelta(seconds=0.01)}"),
    "unnamed index": table(header=",load"),
    "title, units and total": "Load, 2024\n\n" + table(header="time,load\n,MW") + ",\nTotal,59304\n",
    "windows": "\ufeff" + table().replace("\n", "\r\n"),
    "newest first": "\n".join(["time,load", *table().splitlines()[:0:-1]]),
    "other columns": with_column("region", ["North"]),
    "partial days": table(header="time,load\n2024-01-31 23:00,5000") + "2024-02-03 00:00,5000\n",
    "quarter hours": "time,load\n"
    + "".join(
        f"{time + timedelta(minutes=15 * quarter)},{mw + quarter - 1.5}\n"
        for time, mw in zip(TIMES, LOAD_MW, strict=True)
        for quarter in range(4)
    ),
}


@pytest.mark.parametrize("text", SAME_SERIES.values(), ids=SAME_SERIES)
def test_files_as_people_save_them_give_the_same_series(read, text):
    series = read(text)
    assert (series.start, list(series.columns)) == (START, ["load"])
    assert series.columns["load"] == pytest.approx(LOAD_MW / 1470.5)


@pytest.mark.parametrize(
    ("title", "cells", "name", "expected"),
    [
        ("solar", ["0.2", "0.6"], "solar", [0.2, 0.6]),
        ("PV (MW)", ["0.2", "0.8"], "solar", [0.25, 1]),
        ("wind", ["-0.1", "40"], "wind", [0, 1]),
        ("wind [%]", ["20", "60"], "wind", [0.2, 0.6]),
        ("Wind (m/s)", ["3", "9"], "wind_speed_m_s", [3, 9]),
        ("GHI (W/m²)", ["-2", "800"], "irradiance_w_m2", [0, 800]),
        ("Temperature (°C)", ["\u22124.5", "7"], "temperature_c", [-4.5, 7]),
        ("price_eur_mwh", ["-12.5", "€80"], "price", [-12.5, 80]),
        ("load_f", ["5", "20"], "load_f", [0.25, 1]),
        ("Load2", ["5", "20"], "load_2", [0.25, 1]),
    ],
)
def test_columns_are_named_and_scaled(read, title, cells, name, expected):
    assert read(with_column(title, cells)).columns[name][:2] == pytest.approx(expected)


def test_a_users_holidays_and_weather_reach_the_forecaster(read):
    rows = [f"{START + timedelta(hours=h)},{50 + h % 24},{h % 5},{'yes' * (h >= 168)}\n" for h in range(192)]
    task, _ = forecast_task(read("time,load,temperature,holiday\n" + "".join(rows)), "load", 7, 73.0, seed=0)
    assert [day.holiday for day in (*task.history, task.day)] == [False] * 7 + [True]
    assert (task.history[0].weather["temperature_c"][:6], task.history[0].mw[:2]) == ((0, 1, 2, 3, 4, 0), (50, 51))


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M%z", "%d %b %Y %H:%M %Z"])
@pytest.mark.parametrize(
    ("zone", "day", "hours", "expected"),
    [
        ("Europe/Berlin", (2024, 3, 31), 23, [2.5, 6.5, 8.5, 10.5]),
        ("Europe/Berlin", (2024, 10, 27), 25, [2.5, 6.5, 12.5, 18.5]),
        ("America/Chicago", (2024, 3, 10), 23, [2.5, 6.5, 8.5, 10.5]),
        ("America/Chicago", (2024, 11, 3), 25, [2.5, 8.5, 14.5, 18.5]),
    ],
)
def test_a_day_on_which_the_clocks_change_has_24_hours(read, spelling, zone, day, hours, expected):
    midnight = datetime(*day, tzinfo=ZoneInfo(zone)).astimezone(UTC)
    times = [(midnight + timedelta(minutes=15 * n)).astimezone(ZoneInfo(zone)) for n in range(4 * hours)]
    series = read("time,price\n" + "".join(f"{time:{spelling}},{n + 1}\n" for n, time in enumerate(times)))
    assert series.hours == 24
    assert series.columns["price"][:4] == pytest.approx(expected)


SPRING = [datetime(2024, 3, 31) + timedelta(hours=hour) for hour in range(48) if hour != 2]
REFUSED = {
    "gap": (table(times=TIMES[:5] + TIMES[6:]), "row 7 .* 120 minutes after row 6"),
    "gap in UTC as the clocks change": (table("{:%Y-%m-%dT%H:%MZ}".format, times=SPRING), "row 4 .* 120 minutes"),
    "doubled row": (table(times=TIMES[:5] + TIMES[4:]), "row 7 .* repeats the time of row 6"),
    "ambiguous date": (table("{:%d/%m/%Y %H:%M}".format, times=TIMES[:24]), "row 2: .* 2024-01-02 or 2024-02-01"),
    "no such date": (table().replace("02-02 03", "02-30 03"), "row 29: '2024-02-30' is not a date"),
    "no such time": (table().replace("01 03:00", "01 25:00"), "row 5: '25:00' is not a time"),
    "daily": (table(times=[START + timedelta(days=day) for day in range(9)]), "1440 minutes apart"),
    "half a day": (table(times=TIMES[:12]), "no whole day"),
    "empty cell": (table().replace("1020.5", ""), "row 4, column 'load': '' is not a number"),
    "nan": (table().replace("1020.5", "NaN"), "row 4, column 'load': 'NaN' is not a number"),
    "gap marker": (table().replace("1020.5", "-999"), "row 4, column 'load': '-999' is below 0"),
    "ambiguous number": (table(number=lambda _: "1.234", separator=";", header="time;load"), "row 2.* thousands"),
    "mixed marks": (table().replace("1020.5", '"1020,5"'), "row 4.* another decimal mark"),
    "bare decimal commas": (table(number=german), "row 2 has more cells"),
    "kelvin": (with_column("temperature", ["280"]), "row 2, column 'temperature': '280' is above 60"),
    "fahrenheit": (with_column("temperature_f", ["40"]), "another unit"),
    "km/h": (with_column("wind speed (km/h)", ["40"]), "another unit"),
    "typo": (with_column("soalr", ["0"]), "unknown column 'soalr'; name it 'solar'"),
    "twice": (with_column("Demand", ["1"]), "'load' and 'Demand' are both load"),
    "no load": (table(number=lambda _: "0"), "0 throughout"),
    "no header": (table(header=""), "no header"),
    "no rows": ("time,load\n", "no rows"),
    "too many cells": ("time,load" + ",x" * 900 + "\n" + "1\n" * 3000, "limit of 2,000,000 cells"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_read_surely_is_refused_by_row(read, text, message):
    with pytest.raises(InputError, match=f"series.csv: .*{message}"):
        read(text)


def test_missing_oversized_and_utf16_files_are_refused(read, tmp_path):
    with pytest.raises(InputError, match="UTF-8"):
        read(table(), "utf-16")
    with pytest.raises(InputError, match="no such file"):
        load_series(tmp_path / "large.csv")
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(InputError, match="limit of 20 MB"):
        load_series(tmp_path / "large.csv")


def test_a_changed_file_is_read_again(read):
    assert (read(table()).hours, read(table(times=TIMES[:24])).hours) == (48, 24)


def test_mangled_files_give_a_sound_series_or_one_clear_line(tmp_path):
    rng = random.Random(0)
    scraps = [*',;"\n\t-:./ 09eT#(\0²٣', "", "24:00", "1e99", "load", "time", "9" * 400]
    refused = 0
    for number in range(600):
        text = rng.choice(list(SAME_SERIES.values()))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(rng.choice([40, len(text)]))
            text = text[:at] + rng.choice(scraps) + text[at + rng.randint(0, 3) :]
        (path := tmp_path / f"{number}.csv").write_text(text, encoding="utf-8")
        try:
            series = load_series(path)
        except InputError as error:
            assert str(error).isprintable()
            refused += 1
        else:
            assert all(((shape >= 0) & (shape <= 1)).all() for shape in series.load_shapes)
            assert series.hours in (24, 48)
    assert 100 < refused < 600
