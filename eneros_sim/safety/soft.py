"""Soft constraints: preferences that a scenario states. They warn and cost, and never reject."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from eneros_sim.analysis.screen import Screen, losses_mw
from eneros_sim.errors import InputError, unknown
from eneros_sim.grid.model import Grid
from eneros_sim.safety.verdict import Caution

_RESERVE_STEPS = 2  # spinning reserve is what a unit can add in ten minutes
_LEAST_EXCESS = 1e-6
Amount = Annotated[float, Field(ge=0, le=1e9)]


class Preference(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    price: Amount  # for each unit of excess, in each step
    unit: ClassVar[str]  # of the excess

    @abstractmethod
    def excess(self, grid: Grid, screen: Screen, operations: int) -> float:
        """How far a solved state, and the plan's operations, are past the preference. Negative within it."""

    @abstractmethod
    def wish(self) -> str: ...


class Reserve(Preference):
    """Spinning reserve: what the running units can add within ten minutes. An infeed counts for none."""

    least_mw: Amount
    unit = "MW"

    def excess(self, grid: Grid, screen: Screen, operations: int) -> float:
        units = grid.generators
        running = screen.state.unit_closed & screen.live[screen.state.unit_bus] & ~units.stiff
        room_mw = np.minimum(units.max_mw - screen.generator_mw, _RESERVE_STEPS * units.ramp_mw)
        return self.least_mw - float(room_mw[running].sum())

    def wish(self) -> str:
        return f"spinning reserve of at least {self.least_mw:g} MW"


class VoltageBand(Preference):
    """The excess is summed over the live buses, in hundredths of a per unit."""

    min_vm_pu: Amount
    max_vm_pu: Amount
    unit = "% of nominal voltage"

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min_vm_pu > self.max_vm_pu:
            raise ValueError(f"min_vm_pu {self.min_vm_pu:g} is above max_vm_pu {self.max_vm_pu:g}")
        return self

    def excess(self, grid: Grid, screen: Screen, operations: int) -> float:
        vm_pu = screen.vm_pu[screen.live]
        return 100 * float(np.abs(vm_pu - vm_pu.clip(self.min_vm_pu, self.max_vm_pu)).sum())

    def wish(self) -> str:
        return f"voltages within {self.min_vm_pu:g} to {self.max_vm_pu:g} pu"


class Losses(Preference):
    most_mw: Amount = 0.0
    unit = "MW"

    def excess(self, grid: Grid, screen: Screen, operations: int) -> float:
        return losses_mw(grid, screen) - self.most_mw

    def wish(self) -> str:
        return f"losses of at most {self.most_mw:g} MW"


class Emissions(Preference):
    t_per_mwh: dict[str, Amount]  # by unit; any other emits nothing
    most_t_per_h: Amount = 0.0
    unit = "t/h"

    def excess(self, grid: Grid, screen: Screen, operations: int) -> float:
        output_mw = screen.generator_mw.clip(0)
        emitted = sum(rate * output_mw[grid.generators.index[name]] for name, rate in self.t_per_mwh.items())
        return float(emitted) - self.most_t_per_h

    def wish(self) -> str:
        rates = ", ".join(f"{name} {rate:g}" for name, rate in self.t_per_mwh.items())
        return f"emissions of at most {self.most_t_per_h:g} t/h (t/MWh: {rates})"


class Wear(Preference):
    most_operations: int = Field(default=0, ge=0, le=1000)
    unit = "operation(s)"

    def excess(self, grid: Grid, screen: Screen, operations: int) -> float:
        return operations - self.most_operations

    def wish(self) -> str:
        return f"at most {self.most_operations} operations in a step"


class SoftConstraints(BaseModel):
    """Each that is given adds a term of its name to every step's cost."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    reserve: Reserve | None = None
    voltage_band: VoltageBand | None = None
    losses: Losses | None = None
    emissions: Emissions | None = None
    wear: Wear | None = None

    @property
    def stated(self) -> dict[str, Preference]:
        return {name: preference for name, preference in self if preference}

    def check(self, grid: Grid) -> None:
        for name in self.emissions.t_per_mwh if self.emissions else ():
            if name not in grid.generators.index:
                raise InputError(f"soft.emissions.t_per_mwh: {unknown('generator', name, grid.generators.names)}")

    def costs(self, grid: Grid, screen: Screen, operations: int = 0) -> dict[str, float]:
        missed = {caution.name: caution.cost for caution in self.cautions(grid, screen, operations)}
        return dict.fromkeys(self.stated, 0.0) | missed

    def cautions(self, grid: Grid, screen: Screen, operations: int = 0) -> list[Caution]:
        found = []
        for name, each in self.stated.items():
            if (excess := each.excess(grid, screen, operations)) > _LEAST_EXCESS:
                message = f"The preference for {each.wish()} is missed by {excess:.3g} {each.unit}."
                found.append(Caution(name, message, float(excess), each.price * excess))
        return found
