import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import gymnasium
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


def ending(time):
    return f"{time + timedelta(hours=1):%Y-%m-%d %H:%M}"


def beside_utc(time):
    return f"{time + timedelta(hours=5):%Y-%m-%dT%H:%M},{time:%Y-%m-%dT%H:%M}"


def german(mw):
    return f"{mw:,.1f}".translate(str.maketrans(",.", ".,"))


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **columns):
        path = tmp_path / "series.csv"
        path.write_bytes(text.encode(encoding))
        return load_series(path, columns) if columns else load_series(path)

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
    "hour ending, with midnight as 00:00": table(ending, header="Hour Ending,Demand (MW)"),
    "hour ending, after a partial day": table(ending, header="Time (hour ending),load\n2024-02-01 00:00,1000"),
    "from one step past midnight to midnight": table(ending),
    "hour ending at 00:59": table("{:%Y-%m-%d %H}:59".format, header="Hour Ending,load"),
    "a start past midnight": table(
        header="Start,load\n" + "".join(f"2024-01-31 {hour}:00,1000\n" for hour in range(1, 24))
    )
    + "2024-02-03 00:00,1000\n",
    "end and start": table(lambda t: f"{ending(t)},{t}", header="Interval End,Interval Start,load"),
    "HE": table(lambda t: f"{t:%Y%m%d},{t.hour + 1}", header="Date,HE,load"),
    "hours as decimals": table(lambda t: f"{t:%Y-%m-%d},{t.hour + 1.0}", header="date,hour,load"),
    "a time of publication": table(lambda t: f"{t:%Y-%m-%d},{t.hour},{ending(t)}", header="date,hour,published,load"),
    "hours 0 to 23": table("{0:%Y-%m-%d} 00:00:00,{0.hour}".format, header="date,hour,load"),
    "periods to 24:00": table(lambda t: f"{t:%Y-%m-%d},{t:%H}:00 - {t.hour + 1}:00", header="date,time,load"),
    "UTC beside local": table(beside_utc, header="utc_timestamp,cet_cest_timestamp,load"),
    "UTC in brackets": table(beside_utc, header="Time (UTC),Time (Eastern),load"),
    "UTC by its cells": table(lambda t: beside_utc(t).replace(",", "Z,"), header="time,Ortszeit,load"),
    "local beside another": table(beside_utc, header="time,local_time,load"),
    "a stamp and its parts": table(
        "{0},{0:%Y-%m-%d},{0:%H:%M},{0.hour}".format, header="timestamp,date,time,hour,load"
    ),
    "a forecast": with_column("load_forecast", ["900", "1100"]),
    "a forecast in brackets": with_column("Load (day-ahead)", ["900", "1100"]),
    "an identifier": with_column("load_id", ["17"]),
    "other weather": with_column("wind_direction", ["270"]),
    "a note below": table() + "Source: a, b and c, d\n",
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
        ("wind_onshore", ["10", "40"], "wind", [0.25, 1]),
        ("Solar - Actual Aggregated [MW]", ["10", "40"], "solar", [0.25, 1]),
        ("solar", ["0", "40", *["0"] * 46], "solar", [0, 1]),
        ("Price (day-ahead)", ["30", "4000"], "price", [30, 4000]),
        ("load_near_ten_thousand", ["9990", "9999"], "load_near_ten_thousand", [9990 / 9999, 1]),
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


CHANGES = [
    ("Europe/Berlin", (2024, 3, 31), 23, [1, 2, 2.5, 3, *range(4, 24)]),
    ("Europe/Berlin", (2024, 10, 27), 25, [1, 2, 3.5, 5, *range(6, 26)]),
    ("America/Chicago", (2024, 3, 10), 23, [1, 2, 2.5, 3, *range(4, 24)]),
    ("America/Chicago", (2024, 11, 3), 25, [1, 2.5, 4, 5, *range(6, 26)]),
]


@pytest.mark.parametrize(("zone", "day", "hours", "expected"), CHANGES)
@pytest.mark.parametrize("first", [0, 1])
def test_hours_may_be_counted_to_23_or_25(read, first, zone, day, hours, expected):
    rows = [f"{date(*day) - timedelta(days=1)},{first + n},0\n" for n in range(24)]
    rows += [f"{date(*day)},{first + n},{n + 1}\n" for n in range(hours)]
    assert read("date,hour,price\n" + "".join(rows)).columns["price"].tolist() == [0] * 24 + expected


def autumn_day(day, labels, column="load_hs6"):
    """Real hours of a day and of the next, and a 25th row with the value of the day's second hour."""
    values = load_series().columns[column][24 * 300 :]
    rows = [f"{day},{label},{value}\n" for label, value in zip(labels, [*values[:24], values[1]], strict=True)]
    rows += [f"{day + timedelta(days=1)},{labels[hour]},{values[24 + hour]}\n" for hour in range(24)]
    return f"date,hour,{column}\n" + "".join(rows)


@pytest.mark.parametrize("day", [date(2024, 11, 3), date(2024, 10, 27)])
@pytest.mark.parametrize("column", ["load_hs6", "solar"])
@pytest.mark.parametrize("first", [0, 1])
def test_a_repeated_hour_that_is_listed_last_is_refused(read, day, column, first):
    with pytest.raises(InputError, match=f"row 26, column 'hour': '{first + 24}' may be the hour that the clocks"):
        read(autumn_day(day, range(first, first + 25), column))


def test_a_repeated_hour_may_be_listed_last_under_its_own_number(read):
    real = load_series().columns["load_hs6"][24 * 300 : 24 * 302]
    assert read(autumn_day(date(2024, 11, 3), [*range(1, 25), 2])).load_shapes[0] == pytest.approx(real / real.max())


@pytest.mark.parametrize(("zone", "day", "hours", "expected"), CHANGES)
def test_the_ends_of_hours_may_follow_the_clocks_through_a_change(read, zone, day, hours, expected):
    midnight = datetime(*day, tzinfo=ZoneInfo(zone)).astimezone(UTC)
    ends = [(midnight + timedelta(hours=n + 1)).astimezone(ZoneInfo(zone)) for n in range(hours)]
    rows = "".join(f"{end:%Y-%m-%d %H:%M},{n + 1}\n" for n, end in enumerate(ends))
    assert read("Local Time at End of Hour,price\n" + rows).columns["price"].tolist() == expected


def entsoe(blank_hour=2, blank="", zone="CET/CEST"):
    lines = [f'"Time ({zone})","Day-ahead Total Load Forecast [MW] - BZN|DE-LU","Actual Total Load [MW] - BZN|DE-LU"']
    for hour in range(24):
        start, values = datetime(2024, 3, 31, hour), [blank] * 2 if hour == blank_hour else [500, 100 + hour]
        period = f"{start:%d.%m.%Y %H:%M} - {start + timedelta(hours=1):%d.%m.%Y %H:%M}"
        lines.append(",".join(f'"{cell}"' for cell in (period, *values)))
    return "\n".join(lines)


@pytest.mark.parametrize("blank", ["", "N/A", "-"])
def test_entsoes_blank_row_for_the_skipped_hour_is_interpolated(read, blank):
    series = read(entsoe(blank=blank))
    assert series.columns["load"] == pytest.approx(np.arange(100, 124) / 123)
    assert list(series.read_as.values()) == ["period's start", "left out", "load"]


def test_onshore_and_offshore_power_add_up(read):
    series = read(with_column("Wind Onshore [MW],Wind Offshore [MW]", ["10,10", "70,10"]))
    assert series.columns["wind"][:2].tolist() == [0.25, 1]


def test_named_columns_go_before_titles(read):
    text = table(lambda t: f"{t + timedelta(days=9)},{ending(t)},5,3,9", header="time,Bis,load,PV Süd,wind,Last")
    series = read(text, end="bis", load_town="Last", solar="PV Süd", wind="")
    assert (series.start, list(series.columns)) == (START, ["solar", "load_town"])
    assert series.load_shapes[0] == pytest.approx(LOAD_MW / 1470.5)
    assert list(series.read_as.values()) == ["left out", "period's end", "left out", "solar", "left out", "load_town"]


def test_the_user_may_say_that_times_are_starts(read):
    series = read(table(ending, header="Hour Ending,load"), start="Hour Ending")
    assert (series.start, series.columns["load"][0]) == (START + timedelta(days=1), pytest.approx(1230.5 / 1460.5))


def test_an_environment_takes_a_series_with_named_columns(read):
    series = read(table(header="Zeit,Last"), load="Last")
    assert gymnasium.make("EnerOS/Dispatch-v0", series=series).unwrapped.source.series.read_as["Last"] == "load"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"lod": "load"}, "unknown quantity 'lod'; did you mean 'load'?"),
        ({"load": "Last"}, "unknown column 'Last'"),
        ({"load": ""}, "no column such as load"),
    ],
)
def test_wrongly_named_columns_are_refused(read, columns, message):
    with pytest.raises(InputError, match=message):
        read(table(), **columns)


@pytest.mark.parametrize("seed", range(30))
def test_a_real_day_is_read_back_from_any_step_edge_and_order(read, seed):
    rng, shipped = random.Random(seed), load_series()
    day, step = rng.randrange(360), rng.choice([5, 15, 30, 60])
    title, shift = rng.choice([("time", 0), ("time", step), ("Period Ending", step), ("Hour Beginning", 0)])
    load, solar, wind = (shipped.columns[name][24 * day : 24 * day + 48] for name in ("load_hs5", "solar", "wind"))
    rows = [
        f"{START + timedelta(minutes=minute + shift)},{load[minute // 60]},{solar[minute // 60]},{wind[minute // 60]}"
        for minute in range(0, 48 * 60, step)
    ]
    series = read("\n".join([f"{title},load,solar,wind", *rng.sample(rows, len(rows))]))
    assert series.start == START
    assert np.array(list(series.columns.values())) == pytest.approx(np.array([load / load.max(), solar, wind]))


SPRING = [datetime(2024, 3, 31) + timedelta(hours=hour) for hour in range(48) if hour != 2]
REFUSED = {
    "gap": (table(times=TIMES[:5] + TIMES[6:]), "row 7, .* 120 minutes after row 6"),
    "gap in UTC as the clocks change": (table("{:%Y-%m-%dT%H:%MZ}".format, times=SPRING), "row 4, .* 120 minutes"),
    "doubled row": (table(times=TIMES[:5] + TIMES[4:]), "row 7, .* repeats the time of row 6"),
    "ambiguous date": (table("{:%d/%m/%Y %H:%M}".format, times=TIMES[:24]), "row 2, .* 2024-01-02 or 2024-02-01"),
    "no such date": (
        table().replace("02-02 03", "02-30 03"),
        "row 29, column 'time': '2024-02-30 03:00' is not a date",
    ),
    "no such time": (table().replace("01 03:00", "01 25:00"), "row 5, column 'time': '2024-02-01 25:00' is not a time"),
    "daily": (table(times=[START + timedelta(days=day) for day in range(9)]), "1440 minutes apart"),
    "half a day": (table(times=TIMES[:12]), "no whole day"),
    "empty cell": (table().replace("1020.5", ""), "row 4, column 'load': '' is not a number"),
    "nan": (table().replace("1020.5", "NaN"), "row 4, column 'load': 'NaN' is not a number"),
    "gap marker": (table().replace("1020.5", "-999"), "row 4, column 'load': '-999' is below 0"),
    "high gap marker": (table().replace("1020.5", "99999"), "row 4, column 'load': '99999' is above 1470.5"),
    "nines near the peak": (table(number=lambda mw: 50 * mw).replace("51025.0", "99999"), "row 4.* above 73525"),
    "many markers": (with_column("wind", ["10", "12", "14", "32767"]), "row 5, column 'wind': '32767' is above 14"),
    "mostly zeros": (with_column("load_pump", ["5", *["0"] * 47]), "'load_pump' is 0 in 98% of the hours"),
    "blank row": (entsoe(blank_hour=9), "row 11, column 'Actual Total Load.*' is not a number"),
    "blank row in UTC": (entsoe(zone="UTC"), "row 4, .* is not a number"),
    "hour 25 on a plain day": (
        table(lambda t: f"{t:%Y-%m-%d},{t.hour + 1}", header="date,hour,load") + "2024-02-02,25,1000\n",
        "row 50, column 'hour': '25' is not a time",
    ),
    "two clocks": (table(beside_utc, header="Paris,Boston,load"), "'Paris' and 'Boston' may both .* --column time="),
    "ends, or a UTC day": (table(lambda t: f"{ending(t)}+01:00"), "may end their hours .* --column start="),
    "only a forecast": (table(header="time,load_forecast"), "'load_forecast' may or may not .* --column load="),
    "some wind": (with_column("wind_north", ["1"]), "'wind_north' may or may not be the measured wind"),
    "shares of two shores": (with_column("wind_onshore,wind_offshore", ["0.2,0.5"]), "both wind; .* --column wind="),
    "ambiguous number": (table(number=lambda _: "1.234", separator=";", header="time;load"), "row 2.* thousands"),
    "mixed marks": (table().replace("1020.5", '"1020,5"'), "row 4.* another decimal mark"),
    "bare decimal commas": (table(number=german), "row 2 has more cells"),
    "kelvin": (with_column("temperature", ["280"]), "row 2, column 'temperature': '280' is above 60"),
    "fahrenheit": (with_column("temperature_f", ["40"]), "another unit"),
    "km/h": (with_column("wind speed (km/h)", ["40"]), "another unit"),
    "typo": (with_column("soalr", ["0"]), "column 'soalr' may or may not be the measured solar"),
    "twice": (with_column("Demand", ["1"]), "'load' and 'Demand' are both load"),
    "no load": (table(number=lambda _: "0"), "0 in 100% of the hours"),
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


def test_a_load_that_is_zero_throughout_one_split_is_named_as_the_cause(tmp_path):
    hours = [datetime(2023, 6, 1) + timedelta(hours=hour) for hour in range(20 * 24)]
    rows = [f"{at:%Y-%m-%d %H:%M},{(70 + at.hour) * (at.day <= 15)}" for at in hours]
    (tmp_path / "gap.csv").write_text("\n".join(["time,load", *rows]))
    with pytest.raises(InputError, match="a load is 0 in nearly all hours of this split"):
        gymnasium.make("EnerOS/Dispatch-v0", series=tmp_path / "gap.csv", split="test").reset(seed=0)
