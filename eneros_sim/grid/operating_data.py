"""The operating-data file: what an operator knows of a grid beyond its impedances. Every value is optional."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from eneros_sim.arrays import Bools
from eneros_sim.grid.model import MAX_ROCOF_HZ_PER_S, PlantKind

FORMAT = 1
SUFFIX = ".operating.toml"

Number = Annotated[float, Field(gt=-1e12, lt=1e12)]
Positive = Annotated[float, Field(ge=1e-9, lt=1e12)]
NotNegative = Annotated[float, Field(ge=0, lt=1e12)]
PerUnit = Annotated[float, Field(ge=0, le=2.5)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class FrequencyData(Section):
    nominal_hz: Positive | None = None
    band_hz: Positive = 0.05
    emergency_band_hz: Positive = 1.0
    droop_percent: Positive = 5.0  # the fall of frequency that calls for all of a unit's max_mw
    load_damping: NotNegative = 1.0  # per cent of load for each per cent of frequency
    max_rocof_hz_per_s: Positive = MAX_ROCOF_HZ_PER_S  # over the first 500 ms after an outage

    @model_validator(mode="after")
    def _bands_in_order(self) -> Self:
        if self.band_hz > self.emergency_band_hz:
            raise ValueError(f"band_hz {self.band_hz:g} is above emergency_band_hz {self.emergency_band_hz:g}")
        return self


class BusData(Section):
    min_vm_pu: PerUnit | None = None
    max_vm_pu: PerUnit | None = None
    emergency_min_vm_pu: PerUnit | None = None
    emergency_max_vm_pu: PerUnit | None = None


class BranchData(Section):
    rating_mva: Positive | None = None
    emergency_rating_mva: Positive | None = None
    by_current: bool | None = None  # the ratings are currents, each given as its MVA at the rated voltage


class GeneratorData(Section):
    setpoint_mw: Number | None = None
    setpoint_vm_pu: Annotated[float, Field(ge=0.5, le=1.5)] | None = None
    min_mw: Number | None = None
    max_mw: Number | None = None
    min_mvar: Number | None = None
    max_mvar: Number | None = None
    ramp_mw: NotNegative | None = None
    cost_per_mwh: Number | None = None
    stiff: bool | None = None
    closed: bool | None = None  # whether it runs in the base case
    inertia_mws: NotNegative | None = None
    governor_lag_s: NotNegative | None = None
    turbine_lead_s: NotNegative | None = None
    turbine_lag_s: NotNegative | None = None


class PlantData(Section):
    bus: str | None = None
    kind: PlantKind | None = None
    max_mw: Positive | None = None
    available_mw: NotNegative | None = None
    mvar_per_mw: Annotated[float, Field(ge=-1, le=1)] | None = None


class StorageData(Section):
    bus: str | None = None
    setpoint_mw: Number | None = None
    max_charge_mw: NotNegative | None = None
    max_discharge_mw: NotNegative | None = None
    energy_mwh: NotNegative | None = None
    min_mwh: NotNegative | None = None
    max_mwh: Positive | None = None
    efficiency: Annotated[float, Field(ge=0.01, le=1)] | None = None


class OperatingData(Section):
    format: int = FORMAT
    radial: bool | None = None
    load_scale: Annotated[float, Field(gt=0, le=10)] | None = None  # of the file's loads, P and Q alike
    ties: list[str] | None = None
    double_busbars: list[str] | None = None
    contingencies: list[str] | None = None
    unsecurable: list[str] | None = None
    frequency: FrequencyData = FrequencyData()
    voltage: BusData = BusData()  # for every bus; `buses` goes before it
    buses: dict[str, BusData] = {}
    branches: dict[str, BranchData] = {}
    generators: dict[str, GeneratorData] = {}
    plants: dict[str, PlantData] = {}
    storage: dict[str, StorageData] = {}


def is_stated(rows: Mapping[str, Section], names: Iterable[str], field: str) -> Bools:
    """For each name, whether its row gives that field."""
    return np.array([name in rows and field in rows[name].model_fields_set for name in names], bool)


def operating_path(grid_path: Path) -> Path:
    """Where file names differ by case, an extension in capitals must not make the file go unread."""
    paths = [grid_path.with_suffix(suffix) for suffix in (SUFFIX, ".operating.TOML", SUFFIX.upper())]
    return next(filter(Path.is_file, paths), paths[0])


def to_toml(data: OperatingData) -> str:
    """The file's text: the values that `data` states, with one line for each element."""
    fields = {"format": FORMAT} | data.model_dump(exclude_unset=True, exclude_none=True)
    lines = [f"{key} = {_value(value)}" for key, value in fields.items() if not isinstance(value, dict)]
    for section, entries in fields.items():
        if isinstance(entries, dict) and entries:
            lines += ["", f"[{section}]", *(f"{_key(key)} = {_value(value)}" for key, value in entries.items())]
    return "\n".join(lines) + "\n"


def _key(key: str) -> str:
    return json.dumps(key) if "#" in key else key


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(entry)}" for key, entry in value.items()) + " }"
    return json.dumps(value)
