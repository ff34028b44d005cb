"""A user's agent that lives in the runner's own process. It answers the same calls as `Hosted`."""

from typing import Any

from eneros_sim.agents.hosting.factory import AgentFactory, package_of
from eneros_sim.agents.hosting.files import Fingerprints
from eneros_sim.agents.hosting.imports import ImportWatch
from eneros_sim.agents.hosting.sanitizer import Sanitizer
from eneros_sim.episode.role import Agent
from eneros_sim.llm.recording import RecordingClient
from eneros_sim.observation.templates import TemplateFiles


class InProcess:
    def __init__(self, source: object, arguments: dict[str, Any], *, may_watch: bool) -> None:
        noted: Fingerprints = []

        def note(place: str, digest: str) -> None:
            noted.append((place, digest))

        self._watch, templates = ImportWatch(package_of(source), note), TemplateFiles()
        self.watched = may_watch and isinstance(source, str) and not self._watch.is_too_late()
        if self.watched:
            self._watch.start()
            TemplateFiles.of_process = templates
        try:
            self._factory = AgentFactory(source, arguments, templates, note)
        except BaseException:
            self.release()
            raise
        self._given = arguments, self._factory.model_options
        self.profile, self.check = self._factory.profile, self._factory.check
        self.noted, self.look_up = noted.copy, self._watch.look_up

    def agent(self, recorder: RecordingClient) -> Agent:
        return self._factory.agent(lambda own: recorder.through(Sanitizer(*self._given).around(own)).complete)

    def release(self) -> None:
        self._watch.stop()
        if self.watched:
            TemplateFiles.of_process = None
