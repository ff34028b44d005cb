"""The operating-data file: what an operator knows of a grid beyond its impedances. Every value is optional."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from eneros_sim.errors import InputError, first_problem

FORMAT = 1
SUFFIX = ".operating.toml"

Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
PerUnit = Annotated[float, Field(ge=0.5, le=1.5)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class FrequencyData(Section):
    nominal_hz: Positive | None = None
    band_hz: Positive = 0.05
    emergency_band_hz: Positive = 1.0
    droop_percent: Positive = 5.0  # the fall of frequency that calls for all of a unit's max_mw
    load_damping: NotNegative = 1.0  # per cent of load for each per cent of frequency


class BusData(Section):
    min_vm_pu: PerUnit | None = None
    max_vm_pu: PerUnit | None = None
    emergency_min_vm_pu: PerUnit | None = None
    emergency_max_vm_pu: PerUnit | None = None


class BranchData(Section):
    rating_mva: Positive | None = None
    emergency_rating_mva: Positive | None = None


class GeneratorData(Section):
    setpoint_mw: float | None = None
    setpoint_vm_pu: PerUnit | None = None
    min_mw: float | None = None
    max_mw: float | None = None
    min_mvar: float | None = None
    max_mvar: float | None = None
    ramp_mw: NotNegative | None = None
    cost_per_mwh: float | None = None
    stiff: bool | None = None


class OperatingData(Section):
    format: int = FORMAT
    radial: bool | None = None
    ties: list[str] | None = None
    contingencies: list[str] | None = None
    unsecurable: list[str] | None = None
    frequency: FrequencyData = FrequencyData()
    voltage: BusData = BusData()  # for every bus; `buses` goes before it
    buses: dict[str, BusData] = {}
    branches: dict[str, BranchData] = {}
    generators: dict[str, GeneratorData] = {}


def operating_path(grid_path: Path) -> Path:
    return grid_path.with_suffix(SUFFIX)


def read_operating_data(path: Path) -> OperatingData:
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return OperatingData.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from None
