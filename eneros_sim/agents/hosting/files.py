"""The modules and templates that an agent plays from, under names that give away no folder of this machine."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from eneros_sim.agents.hosting.imports import fingerprint
from eneros_sim.episode.role import all_roles
from eneros_sim.observation.templates import TEMPLATES, TemplateFiles, content_of

Fingerprints = list[tuple[str, str]]  # a name stands twice if its file changed between two readings


@dataclass(frozen=True)
class AgentFiles:
    """A module goes by its own name, and any other file by its path from a known folder, as `template/rules.jinja`."""

    templates: TemplateFiles = field(default_factory=TemplateFiles)
    folders: Mapping[str, Path] = field(default_factory=dict)
    noted: Callable[[], Fingerprints] = list  # what a user's code has loaded, by module name or whole path
    look_up: Callable[[list[str]], list[str]] = lambda modules: []

    def read_so_far(self) -> Fingerprints:
        """In this process and its children."""
        templates = [(str(path), fingerprint(content)) for path, content in dict(self.templates.contents).items()]
        folders = self._known_folders()
        return [(_name(place, folders), digest) for place, digest in dict.fromkeys([*templates, *self.noted()])]

    def now(self, names: Collection[str]) -> dict[str, str]:
        """The fingerprints of those that can be found again."""
        modules, folders = [name for name in names if "/" not in name], self._known_folders()
        found = dict(zip(modules, self.look_up(modules), strict=False))
        for name in names:
            label, _, rest = name.partition("/")
            if rest and label in folders:
                found[name] = fingerprint(content_of(folders[label] / rest))
        return found | dict(self.read_so_far())

    def _known_folders(self) -> dict[str, Path]:
        roles = {f"role {name}": role.template.parent.absolute() for name, role in all_roles().items()}
        return {"shipped": TEMPLATES, **self.folders, **roles, ".": Path.cwd()}


def home() -> Path:
    return Path(os.path.expanduser("~"))  # noqa: PTH111 (`Path.home` raises for a container's user who has none)


def _name(place: str, folders: Mapping[str, Path]) -> str:
    if not (path := Path(place)).is_absolute():
        return place
    own = home()
    for label, folder in folders.items():
        if path.is_relative_to(folder) and not (folder in own.parents and own in path.parents):
            return f"{label}/{path.relative_to(folder).as_posix()}"
    return f"{fingerprint(os.fsencode(path.parent))}/{path.name}"
