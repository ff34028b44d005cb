"""What an asset manager is given, and the loads that really come."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from eneros_sim.errors import InputError
from eneros_sim.grid.model import Grid
from eneros_sim.physics.state import State
from eneros_sim.roles.day.task import Data, Positive, ScheduleRequest, equipment

# The oracle studies every set of assets that the crews could have out, on every day.
MOST_ASSETS, MOST_CREWS, MOST_DAYS = 12, 3, 28

Daily = Annotated[tuple[Positive, ...], Field(min_length=1, max_length=MOST_DAYS)]


class Asset(Data):
    """A branch or unit. Its readings are in per cent of the level that raises an alarm."""

    name: str
    measure: str = Field(pattern=r"^[\w -]{1,40}$")
    reading_before: float = Field(ge=0, le=300)  # 30 days ago
    reading: float = Field(ge=0, le=300)
    alarms: int = Field(ge=0, le=20)  # in the last 90 days
    failure_cost: Positive
    service_days: int = Field(ge=1, le=MOST_DAYS)
    service_cost: Positive


class ServiceTask(Data):
    crews: int = Field(ge=1, le=MOST_CREWS)
    forecast_peak_mw: Daily
    assets: tuple[Asset, ...] = Field(min_length=1, max_length=MOST_ASSETS)


class ServiceRound(ScheduleRequest):
    """The next days' maintenance is to be scheduled."""

    type: Literal["ServiceRound"] = "ServiceRound"
    task: ServiceTask
    actual_peak_mw: Daily

    @model_validator(mode="after")
    def _as_many_days(self) -> Self:
        if len(self.actual_peak_mw) != len(self.task.forecast_peak_mw):
            raise ValueError("actual_peak_mw needs one value for each day of task.forecast_peak_mw")
        return self

    @property
    def element(self) -> str:
        return self.task.assets[0].name

    def check(self, grid: Grid, state: State) -> None:
        names = [asset.name for asset in self.task.assets]
        for number, name in enumerate(names):
            field = f"task.assets[{number}].name"
            if not state.closed[equipment(grid, name, field)]:
                raise InputError(f"{field}: {name} is already open in the scenario's start")
            if name in names[:number]:
                raise InputError(f"{field}: {name} is listed twice; keep one")

    def notice(self) -> str:
        task = self.task
        return f"The service schedule for {len(task.assets)} assets over {len(task.forecast_peak_mw)} days is due."


class AssetView(Asset):
    secure_days: tuple[tuple[int, int], ...]  # first and last days on which it may be out, with nothing else out

    @property
    def start_days(self) -> list[int]:
        """The days from which a whole service is secure."""
        return [day for first, last in self.secure_days for day in range(first, last - self.service_days + 2)]


class MaintenanceView(Data):
    """All that an asset manager sees."""

    crews: int
    forecast_peak_mw: tuple[float, ...]
    assets: tuple[AssetView, ...]
