"""What makes a run this run: `run.json`. Only a run with the same manifest may go on in a folder."""

import hashlib
import hmac
from collections.abc import Iterable
from importlib.metadata import version
from platform import python_version
from typing import Literal

from pydantic import Field, JsonValue
from pydantic_core import to_json

from eneros_sim.agents.hosting.factory import LLM_ARGUMENTS
from eneros_sim.agents.hosting.imports import fingerprint
from eneros_sim.errors import shown
from eneros_sim.llm.redaction import split_secrets
from eneros_sim.runs.agent_spec import AgentSpec
from eneros_sim.runs.options import RunOptions
from eneros_sim.scenario.suites import Suite
from eneros_sim.scoring.gates import Thresholds
from eneros_sim.scoring.score import SCORING_VERSION
from eneros_sim.scoring.summary import Setup

_RECORDED_PACKAGES = ("eneros-sim", "pandapower", "numpy", "scipy", "numba")


class Manifest(Setup):
    format: Literal[1] = 1
    thresholds: Thresholds
    referee: str
    meaning: bool
    agent_files: dict[str, str] = Field(default={})  # the fingerprint of each module and template read so far
    secrets_hash: str | None = None  # of those that are hidden in `agent_args` and `model_options`

    @classmethod
    def of(cls, spec: AgentSpec, suite: Suite, options: RunOptions, key: bytes) -> "Manifest":
        harness, users, files = spec.harness, spec.users, spec.files
        own = {name: value for name, value in options.arguments.items() if not (harness and name in LLM_ARGUMENTS)}
        (arguments, model_options), secrets = split_secrets([own if users else {}, spec.model_options])
        templates = [fingerprint(content) for content in files.templates.contents.values() if content is not None]
        modules = sorted({digest for _, digest in files.noted()})
        return cls(
            agent=spec.name,
            suite=suite.name,
            suite_hash=suite.digest(),
            scoring_version=SCORING_VERSION,
            **{name: getattr(options, name) for name in _FROM_OPTIONS},
            meaning=options.meaning,
            model_options=model_options,
            harness=None if harness is None else "tools" if harness.tools else "json",
            template_hash=_joined(templates) if harness and harness.template else None,
            agent_hash=_joined(modules) if users and not spec.unverifiable else None,
            agent_args={name: _public(value, key) for name, value in arguments.items()},
            secrets_hash=_keyed(to_json(sorted(secrets)), key) if secrets else None,
            decision_timeout_s=options.decision_timeout_s if users and not options.in_process else None,
            versions={"python": python_version(), **{package: version(package) for package in _RECORDED_PACKAGES}},
        )

    @property
    def setup(self) -> Setup:
        return Setup(**{name: getattr(self, name) for name in Setup.model_fields})

    def digest(self) -> str:
        return hashlib.sha256(to_json(self._essence())).hexdigest()[:16]

    def difference_from(self, other: "Manifest") -> str | None:
        """In anything but what the agent is made of. Another scoring version explains every other difference."""
        ours, theirs = self._essence(), other._essence()
        for name in ["scoring_version", *ours, *theirs]:
            if ours.get(name) != theirs.get(name):
                words = name.replace("scoring_", "scoring ")
                return f"its {words} is {shown(theirs.get(name))}, and this run's is {shown(ours.get(name))}"
        return None

    def _essence(self) -> dict[str, JsonValue]:
        """A server may come back at another address, and a suite's folder be renamed."""
        flat: dict[str, JsonValue] = {}
        for name, value in self.model_dump(mode="json", exclude={"versions", "suite", *_OF_THE_AGENT}).items():
            inner = sorted(value.items()) if isinstance(value, dict) else None
            flat |= {name: value} if inner is None else {f"{name}.{key}": item for key, item in inner}
        flat.pop("model_options.address", None)
        return flat | {
            "own template": self.template_hash is not None,
            "eneros-sim version": self.versions.get("eneros-sim"),
        }


_OF_THE_AGENT = ("agent_hash", "template_hash", "secrets_hash", "agent_files", "assumed_same_agent")
_FROM_OPTIONS = ("seed", "repeats", "budget", "gateway", "engine", "latency_budget_s", "thresholds", "referee")


def _joined(fingerprints: Iterable[str]) -> str:
    """That of a single file is its own."""
    text = " ".join(fingerprints)
    return fingerprint(text.encode()) if " " in text else text


def _public(value: object, key: bytes) -> JsonValue:
    """Text may be a key or a path of this machine, so only its fingerprint is kept, which no one can guess at."""
    if value is None or isinstance(value, int) or (isinstance(value, float) and value - value == 0):
        return value
    text = to_json(value, fallback=lambda other: other.tolist() if hasattr(other, "tolist") else type(other).__name__)
    return "hidden:" + _keyed(text, key)


def _keyed(text: bytes, key: bytes) -> str:
    return hmac.digest(key, b"argument " + text, "sha256").hex()[:12]
