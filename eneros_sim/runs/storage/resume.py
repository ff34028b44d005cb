"""Resuming a run: whether the folder holds this run, whether the agent is unchanged, and which episodes stand."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eneros_sim.agents.hosting.files import Fingerprints
from eneros_sim.agents.hosting.imports import MISSING
from eneros_sim.audit.chain import LOG_NAME, is_litter
from eneros_sim.audit.damage import verify
from eneros_sim.audit.log import read_records
from eneros_sim.errors import InputError
from eneros_sim.runs.agent_spec import AgentSpec
from eneros_sim.runs.storage.access import writing
from eneros_sim.runs.storage.manifest import Manifest
from eneros_sim.runs.storage.reader import MANIFEST, MANIFEST_DRAFT, SUMMARY, read_document, read_summary

ASSUME_OPTION = "--assume-same-agent (in Python, assume_same_agent=True)"
_HASHES = {
    "template_hash": "its template has changed",
    "agent_hash": "its code is not the code that the folder records",
    "secrets_hash": "a secret among its arguments has changed",
}


def earlier_manifest(path: Path, manifest: Manifest) -> Manifest | None:
    """Changes nothing. None for a new or empty folder. Raises `InputError` if it holds anything but this run."""
    with writing(path):
        if not path.exists() or all(file.name == MANIFEST_DRAFT or is_litter(file) for file in path.iterdir()):
            return None
    if not (path / MANIFEST).is_file():
        raise InputError(f"out: {path} is not empty, and a run never overwrites anything; choose another folder")
    earlier = read_document(path / MANIFEST, Manifest)
    if difference := manifest.difference_from(earlier):
        raise InputError(f"out: {path} holds a different run ({difference}); choose another folder")
    return earlier


def is_finished(path: Path, key: bytes) -> bool:
    """Changes nothing. Raises `InputError` if the run in the folder is damaged."""
    if not (path / LOG_NAME).exists() and not (path / SUMMARY).exists():
        return False
    damage = verify(path, key)
    if edits := [each for each in damage if each.kind not in ("unsealed", "cut off")]:
        raise InputError(f"out: {path} fails its audit ({edits[0]}), so the run cannot go on; choose another folder")
    return not damage and not read_summary(path).errors


def on_resume(earlier: Manifest, manifest: Manifest, spec: AgentSpec) -> tuple[Manifest, list[str]]:
    """The manifest with what the folder knew of the agent, and each doubt that it is the same agent."""
    now = spec.files.now(earlier.agent_files)
    doubts = [_change(name, now.get(name)) for name, digest in earlier.agent_files.items() if now.get(name) != digest]
    doubts = doubts or [doubt for name, doubt in _HASHES.items() if getattr(earlier, name) != getattr(manifest, name)]
    if spec.unverifiable:
        doubts.insert(0, spec.unverifiable)
    assumed = [*earlier.assumed_same_agent, *(f"on a resume: {doubt.partition(';')[0]}" for doubt in doubts)]
    return manifest.model_copy(update={"agent_files": earlier.agent_files | now, "assumed_same_agent": assumed}), doubts


def _change(name: str, digest: str | None) -> str:
    kind = "file" if "/" in name else "module"
    return f"its {kind} {name} {'cannot be found' if digest in (None, MISSING) else 'has changed'}"


def on_reading(manifest: Manifest, files: Fingerprints) -> tuple[Manifest, list[str]]:
    """The manifest with these files of the agent's, and each one that the run has now read in two versions."""
    known, assumed, doubts = dict(manifest.agent_files), manifest.assumed_same_agent, []
    for name, digest in files:
        before = known.setdefault(name, digest)
        if "/" not in name and MISSING in (before, digest):  # it may try an import, extend its path, and try again
            known[name] = digest if before == MISSING else before
        elif before != digest:
            doubts.append(f"the agent's file has changed since the run began ({name})")
    assumed = assumed + [each for each in dict.fromkeys(doubts) if each not in assumed]
    update = {"agent_files": dict(sorted(known.items())), "assumed_same_agent": assumed}
    return manifest.model_copy(update=update), doubts


def whole_episodes(folder: Path, setup: str, sizes: Counter[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each `result` record with its number in the audit log, up to the first episode that is torn or was lost.

    `sizes` grows by the bytes that those episodes take in each file.
    """
    records = read_records(folder) if (folder / LOG_NAME).exists() else ()
    for number, record in enumerate(records, start=1):
        if record.get("kind") == "result":
            if record["error"] is not None or not _is_whole(folder, setup, record, sizes):
                return
            sizes.update({name: size for name, (size, _) in record["files"].items()})
            yield number, record


def _is_whole(folder: Path, setup: str, result: dict[str, Any], offsets: Counter[str]) -> bool:
    """A power cut may leave a file short of the log. Any other difference is an edit."""
    if result["setup"] != setup:
        raise InputError(f"out: {folder} holds episodes of a different run; choose another folder")
    for name, (size, digest) in result["files"].items():
        path = folder / name
        if not path.is_file() or path.stat().st_size < offsets[name] + size:
            return False
        with path.open("rb") as file:
            file.seek(offsets[name])
            if text_digest(file.read(size)) != digest:
                raise InputError(
                    f"{path} was changed while the run was stopped (at {result['scenario']}, repeat "
                    f"{result['repeat']}), so the run cannot go on; start it anew in another folder"
                )
    return True


def text_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
