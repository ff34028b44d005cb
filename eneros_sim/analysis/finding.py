"""One thing that is wrong, by name and in engineering units."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["thermal", "voltage", "frequency", "rocof", "nadir", "lost_load", "diverged"]
_SHOWN_AS: dict[Kind, tuple[str, str]] = {
    "thermal": (".1f", "%"),
    "voltage": (".3f", "pu"),
    "frequency": (".3f", "Hz"),
    "rocof": (".3f", "Hz/s"),
    "nadir": (".3f", "Hz"),
    "lost_load": (".4g", "MW"),
    "diverged": ("", ""),
}
UNITS = {kind: unit for kind, (_, unit) in _SHOWN_AS.items()}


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
        return f"{value:{_SHOWN_AS[self.kind][0]}} {self.unit}"

    def __str__(self) -> str:
        condition = f"if {self.contingency} trips, " if self.contingency else ""
        if self.kind == "diverged":
            return f"{condition}the power flow has no solution (voltage or frequency collapse)"
        if self.kind == "lost_load":
            return f"{condition}{self.quantity(self.value)} of load is lost"
        value, limit = self.quantity(self.value), self.quantity(self.limit)
        if self.kind == "rocof":
            return f"{condition}the rate of change of frequency (RoCoF) is {value} (limit {limit})"
        if self.kind == "nadir":
            return f"{condition}frequency falls to a nadir of {value} (relays shed load below {limit})"
        subject = f"frequency at {self.element}" if self.kind == "frequency" else self.element
        return f"{condition}{subject} is at {value} (limit {limit})"
