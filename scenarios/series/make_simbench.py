"""Make simbench.csv from the `simbench` package: pip install simbench==1.6.3, then run this file."""

from importlib.resources import files
from pathlib import Path

import pandas as pd

SOURCE = Path(str(files("simbench"))) / "networks" / "1-complete_data-mixed-all-0-sw"

# The four largest extra-high-voltage load profiles, by connected MW, that never fall under a third of their peak.
LOADS = ["HS16", "HS23", "HS6", "HS5"]
# A region's fleet is smoother than one site, so each is a mean. WP1, WP2 and WP9 run far harder and are left out.
SOLAR = ["PV1", "PV2", "PV3", "PV4", "PV5", "PV6", "PV7", "PV8"]
WIND = ["WP4", "WP5", "WP6", "WP10"]
# Germany's nationwide holidays, with Christmas Eve and New Year's Eve, on which most work stops.
HOLIDAYS = ["01-01", "03-25", "03-28", "05-01", "05-05", "05-16", "10-03", "12-24", "12-25", "12-26", "12-31"]


def hourly(name: str, columns: list[str]) -> pd.DataFrame:
    """Means by the local clock: autumn's doubled hour is averaged, and spring's missing hour interpolated."""
    table = pd.read_csv(SOURCE / name, sep=";", usecols=["time", *columns])
    table["time"] = pd.to_datetime(table["time"], format="%d.%m.%Y %H:%M")
    return table.resample("h", on="time").mean().interpolate()


def main() -> None:
    loads = hourly("LoadProfile.csv", [f"{name}_pload" for name in LOADS])
    plants = hourly("RESProfile.csv", SOLAR + WIND)
    table = pd.DataFrame({f"load_{name.lower()}": loads[f"{name}_pload"] for name in LOADS})
    table /= table.max()
    table["solar"] = plants[SOLAR].mean(axis=1)
    table["wind"] = plants[WIND].mean(axis=1).clip(lower=0)
    table["holiday"] = table.index.strftime("%m-%d").isin(HOLIDAYS).astype(int)
    table.round(3).to_csv(
        Path(__file__).with_name("simbench.csv"), date_format="%Y-%m-%d %H:%M", float_format="%g", lineterminator="\n"
    )


if __name__ == "__main__":
    main()
