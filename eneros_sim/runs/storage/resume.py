"""Whether a run's agent is still the one that began it. Each function gives the manifest with what it has learnt."""

from collections.abc import Iterator

from eneros_sim.agents.hosting.files import Fingerprints
from eneros_sim.agents.hosting.imports import MISSING
from eneros_sim.runs.agent_spec import AgentSpec
from eneros_sim.runs.storage.manifest import Manifest

OPTION = "--assume-same-agent (in Python, assume_same_agent=True)"
_HASHES = {
    "template_hash": "its template has changed",
    "agent_hash": "its code is not the code that the folder records",
    "secrets_hash": "a secret among its arguments has changed",
}


def on_resume(earlier: Manifest, manifest: Manifest, spec: AgentSpec) -> tuple[Manifest, list[str]]:
    """Also gives each doubt that it is the same agent."""
    now = spec.files.now(earlier.agent_files)
    doubts = [*_changed_files(earlier.agent_files, now)]
    doubts = doubts or [doubt for name, doubt in _HASHES.items() if getattr(earlier, name) != getattr(manifest, name)]
    if spec.unverifiable:
        doubts.insert(0, spec.unverifiable)
    assumed = [*earlier.assumed_same_agent, *(f"on a resume: {doubt.partition(';')[0]}" for doubt in doubts)]
    return manifest.model_copy(update={"agent_files": earlier.agent_files | now, "assumed_same_agent": assumed}), doubts


def on_reading(manifest: Manifest, files: Fingerprints) -> tuple[Manifest, list[str]]:
    """Also gives each file that the run has now read in two versions."""
    known, doubts = dict(manifest.agent_files), []
    for name, digest in files:
        before = known.setdefault(name, digest)
        if "/" not in name and MISSING in (
            before,
            digest,
        ):  # an agent may try an import, extend its path, and try again
            known[name] = digest if before == MISSING else before
        elif before != digest:
            doubts.append(f"the agent's file has changed since the run began ({name})")
    assumed = manifest.assumed_same_agent + [
        each for each in dict.fromkeys(doubts) if each not in manifest.assumed_same_agent
    ]
    return manifest.model_copy(
        update={"agent_files": dict(sorted(known.items())), "assumed_same_agent": assumed}
    ), doubts


def _changed_files(then: dict[str, str], now: dict[str, str]) -> Iterator[str]:
    for name, digest in then.items():
        if now.get(name) != digest:
            kind = "file" if "/" in name else "module"
            yield f"its {kind} {name} {'cannot be found' if now.get(name, MISSING) == MISSING else 'has changed'}"
