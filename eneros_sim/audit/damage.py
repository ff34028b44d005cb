"""Checks a run folder against its audit log, and says what was changed, and where."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from eneros_sim.audit.chain import LOG_NAME, Link, authentic, file_digests, key_id, lines
from eneros_sim.errors import InputError

Kind = Literal[
    "edited",
    "dropped",
    "reordered",
    "inserted",
    "spliced",
    "cut off",
    "unsealed",
    "wrong key",
    "file edited",
    "file missing",
    "file added",
]

# Past this many the log is plainly ruined, and a longer list would only cost memory and time.
MOST_LOG_FINDINGS = 1000


@dataclass(frozen=True)
class Damage:
    """One finding. `lines` are those of the log, counted from 1, and empty for a finding about a whole file."""

    kind: Kind
    file: str
    detail: str
    lines: range = range(0)

    def __str__(self) -> str:
        name = self.file if self.file.isprintable() else ascii(self.file)
        return f"{name}{', ' + _span('line', self.lines) if self.lines else ''}: {self.kind}: {self.detail}"


def verify(folder: Path, key: bytes) -> list[Damage]:
    """Everything in the folder that is not as the holder of this key sealed it. Empty for an intact run."""
    if not any((folder / name).exists() for name in (LOG_NAME, "summary.json", "episodes.jsonl")):
        raise InputError(f"{folder} is not a run folder: it has no {LOG_NAME}; give the folder that `run` wrote")
    if not (folder / LOG_NAME).is_file():
        return [Damage("file missing", LOG_NAME, "without it nothing in the folder can be checked")]
    try:
        return _damage(folder, key)
    except OSError as error:
        raise InputError(f"{error.filename!r} cannot be read: {error.strerror}") from None


def _damage(folder: Path, key: bytes) -> list[Damage]:
    walk = _ChainWalk()
    with (folder / LOG_NAME).open("rb") as file:
        opening = file.read(1024)
        file.seek(0)
        for line in lines(file):
            walk.step(authentic(key, line), whole=line.endswith(b"\n"))
            if len(walk.found) + len(walk.gaps) >= MOST_LOG_FINDINGS:
                return walk.findings()
    if walk.last is None and b'"mac":' in opening and key_id(key).encode() not in opening:
        return [Damage("wrong key", LOG_NAME, "this key signed none of it; set ENEROS_AUDIT_KEY to the run's key")]
    walk.finish()
    if walk.seal is None:
        detail = "the run did not finish, or its end was removed or changed; the other files cannot be checked"
        return [*walk.findings(), Damage("unsealed", LOG_NAME, f"no seal up to line {walk.line}: {detail}")]
    return [*walk.findings(), *_changed_files(walk.seal.content["files"], file_digests(folder))]


def _changed_files(sealed: dict[str, str], present: dict[str, str]) -> Iterator[Damage]:
    for name in sorted(sealed.keys() | present.keys()):
        if name not in present:
            yield Damage("file missing", name, "it was there when the run was sealed")
        elif name not in sealed:
            yield Damage("file added", name, "it was not there when the run was sealed")
        elif sealed[name] != present[name]:
            yield Damage("file edited", name, "it differs from the file that was sealed")


class _ChainWalk:
    """Follows the chain line by line. Each line is signed with its own number, so one fault hides no other."""

    def __init__(self) -> None:
        self.found: list[Damage] = []
        self.gaps: list[tuple[range, int]] = []  # Record numbers not yet seen, and the line where they were due.
        self.last: Link | None = None
        self.seal: Link | None = None
        self.line = 0
        self._unsigned = 0
        self._foreign = 0
        self._torn = False

    def step(self, link: Link | None, *, whole: bool) -> None:
        self.line += 1
        self._torn = not whole
        if link is None:
            self._unsigned += 1
        elif self.last and link.run != self.last.run:
            self._close_unsigned("edited", before=self.line)
            self._foreign += 1
            self._note("spliced", "signed with this key, but for another run than the lines above")
        elif self.last and link.n <= self.last.n:
            self._close_unsigned("edited", before=self.line)
            self._place_late(link)
        else:
            self._advance(link)

    def finish(self) -> None:
        self._unsigned -= self._torn
        self._close_unsigned("inserted" if self.seal else "edited", before=self.line + (not self._torn))
        if self._torn:
            self._note("cut off", "the log ends in the middle of this line")

    def findings(self) -> list[Damage]:
        dropped = [
            Damage("dropped", LOG_NAME, f"{_span('record', gap)} should stand before it", range(line, line + 1))
            for gap, line in self.gaps
        ]
        return sorted(self.found + dropped, key=lambda damage: damage.lines.start)

    def _advance(self, link: Link) -> None:
        due = self.last.n + 1 if self.last else 0
        # Lines that took the place of records are reported once, and not as dropped records too.
        if gap := range(due + self._unsigned + self._foreign, link.n):
            self.gaps.append((gap, self.line))
        self._close_unsigned("edited" if link.n > due else "inserted", before=self.line)
        if self.last and link.n == due and not link.follows(self.last):
            self._note("spliced", "it follows a different record than the one above, from another copy of this run")
        self.last, self._foreign = link, 0
        if link.part == "seal":
            self.seal = link

    def _place_late(self, link: Link) -> None:
        for index, (gap, line) in enumerate(self.gaps):
            if link.n in gap:
                rest = (range(gap.start, link.n), range(link.n + 1, gap.stop))
                self.gaps[index : index + 1] = [(part, line) for part in rest if part]
                self._note("reordered", f"written before what now stands on line {line}")
                return
        self._note("inserted", "a record with this number stands above")

    def _close_unsigned(self, kind: Kind, *, before: int) -> None:
        if self._unsigned:
            where = range(before - self._unsigned, before)
            self.found.append(Damage(kind, LOG_NAME, "the text does not match its signature", where))
            self._unsigned = 0

    def _note(self, kind: Kind, detail: str) -> None:
        """Record a finding on this line, as part of the previous line's if that is the same."""
        previous = self.found[-1] if self.found else None
        if previous and (previous.kind, previous.detail, previous.lines.stop) == (kind, detail, self.line):
            self.found[-1] = replace(previous, lines=range(previous.lines.start, self.line + 1))
        else:
            self.found.append(Damage(kind, LOG_NAME, detail, range(self.line, self.line + 1)))


def _span(noun: str, numbers: range) -> str:
    return f"{noun} {numbers[0]}" if len(numbers) == 1 else f"{noun}s {numbers[0]} to {numbers[-1]}"
