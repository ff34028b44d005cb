"""One thing that is wrong, by name and in engineering units."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["thermal", "voltage", "frequency", "lost_load", "diverged"]
UNITS: dict[Kind, str] = {"thermal": "%", "voltage": "pu", "frequency": "Hz", "lost_load": "MW", "diverged": ""}
_FORMATS: dict[Kind, str] = {"thermal": ".1f", "voltage": ".3f", "frequency": ".3f", "lost_load": ".4g", "diverged": ""}


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: Kind
    element: str | None  # for frequency, the first bus of the island
    value: float | None
    limit: float | None
    unit: str
    points: float
    contingency: str | None = None

    def quantity(self, value: float | None) -> str:
        return f"{value:{_FORMATS[self.kind]}} {self.unit}"

    def __str__(self) -> str:
        condition = f"if {self.contingency} trips, " if self.contingency else ""
        if self.kind == "diverged":
            return f"{condition}the power flow has no solution (voltage or frequency collapse)"
        if self.kind == "lost_load":
            return f"{condition}{self.quantity(self.value)} of load is lost"
        subject = f"frequency at {self.element}" if self.kind == "frequency" else self.element
        return f"{condition}{subject} is at {self.quantity(self.value)} (limit {self.quantity(self.limit)})"
