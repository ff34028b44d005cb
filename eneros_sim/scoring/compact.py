"""The little of an episode that a summary needs, so that a long run need not be held in memory."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from eneros_sim.safety.actions import Usage
from eneros_sim.scoring.records import EpisodeRecord, PhysicalResult, Tally


@dataclass(frozen=True, slots=True)
class CompactRecord:
    scenario: str
    role: str
    event: str
    grade: str | None
    cluster: tuple[str, str | None]
    score: float | None
    resolved: bool
    secured: bool
    semantic_passed: bool
    passed: bool
    error: str | None
    note: str | None
    expected_type_proposed: bool | None
    meaning: float | None
    dimensions: dict[str, bool]
    objections: dict[str, int]
    tally: Tally
    tokens: Usage
    baselines: dict[str, PhysicalResult]


AnyRecord = EpisodeRecord | CompactRecord


def compact_records(episodes: Iterable[AnyRecord]) -> list[CompactRecord]:
    """Equal parts are stored once, and most parts of most episodes are equal."""
    parts: dict[str, Any] = {}

    def shared(value: Any) -> Any:
        if isinstance(value, str):
            return sys.intern(value)
        return parts.setdefault(repr(value), value) if isinstance(value, tuple | dict | Tally | Usage) else value

    names = [field.name for field in fields(CompactRecord)]
    return [CompactRecord(*(shared(getattr(episode, name)) for name in names)) for episode in episodes]
