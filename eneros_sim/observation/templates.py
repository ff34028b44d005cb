"""Jinja templates and the files that they include. A run reads each file once; outside a run, an edit shows at once."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from pathlib import Path
from traceback import walk_tb
from types import CodeType
from typing import Any, ClassVar

from jinja2 import BaseLoader, Environment, StrictUndefined, Template, TemplateNotFound, meta
from jinja2.loaders import split_template_path

from eneros_sim.errors import InputError
from eneros_sim.shipped import AGENTS

TEMPLATES = AGENTS / "templates"

_environment = partial(Environment, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


class TemplateFault(InputError):
    """A template cannot be read or rendered. That is bad input, and never a decision of the agent's."""


def content_of(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


class TemplateFiles:
    """Files as they were when first read. One that was not there counts too, since it would override a shipped one."""

    of_process: ClassVar["TemplateFiles | None"] = None  # for every thread of a process that hosts one agent

    def __init__(self, contents: Mapping[Path, bytes | None] | None = None) -> None:
        self.contents = dict(contents or {})
        self.on_read: Callable[[Path, bytes | None], None] = lambda path, content: None
        self._environments: dict[Path, Environment] = {}
        self._fault: TemplateFault | None = None

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return TemplateFiles, (dict(self.contents),)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Prompts rendered in this block come from these files."""
        token = _IN_USE.set(self)
        try:
            yield
        finally:
            _IN_USE.reset(token)

    def render(self, path: Path, variables: Mapping[str, object]) -> str:
        with self._explaining(path):
            return self._template(path).render(variables)

    def read_ahead(self, path: Path) -> None:
        """Reads and compiles a template, with all that it includes by a fixed name."""
        with self._explaining(path):
            files = [self._template(path).filename]
            environment = self._environments[path.parent]
            for file in files:
                for name in filter(
                    None, meta.find_referenced_templates(environment.parse(self.text(Path(file or ""))))
                ):
                    with suppress(TemplateNotFound):  # it may be optional
                        files += {environment.get_template(name).filename} - {*files}

    def raise_fault(self) -> None:
        """An agent may catch a template's error and play on without its model, which must not be scored."""
        if self._fault:
            raise self._fault

    def exists(self, path: Path) -> bool:
        if path not in self.contents:
            self.on_read(path, self.contents.setdefault(path, content_of(path)))
        return self.contents[path] is not None

    def text(self, path: Path) -> str:
        try:
            return (self.contents[path] or b"").decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None

    def _template(self, path: Path) -> Template:
        if not self.exists(path):
            raise InputError("there is no such file")
        if path.parent not in self._environments:
            self._environments[path.parent] = _environment(loader=_Loader(self, path.parent))
        return self._environments[path.parent].get_template(path.name)

    @contextmanager
    def _explaining(self, path: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Jinja gives each template a frame of the traceback, with the line in the template's own text.
            frames = [(Path(frame.f_code.co_filename), line) for frame, line in walk_tb(error.__traceback__)]
            places = [f"{file}, line {line}" for file, line in frames if file in self.contents]
            cause = f"there is no file {error.name!r}" if isinstance(error, TemplateNotFound) else error
            self._fault = TemplateFault(f"template: {places[-1] if places else path}: {cause}")
            raise self._fault from None


class _Loader(BaseLoader):
    """A user's template may include or extend the files in its own folder, and the shipped ones."""

    def __init__(self, files: TemplateFiles, folder: Path) -> None:
        self._files, self._folders = files, (folder, TEMPLATES)

    def load(self, environment: Environment, name: str, globals: MutableMapping[str, Any] | None = None) -> Template:
        for path in (folder.joinpath(*split_template_path(name)) for folder in self._folders):
            if self._files.exists(path):
                return Template.from_code(environment, _compiled(self._files.text(path), name, path), globals or {})
        raise TemplateNotFound(name)


@lru_cache(maxsize=256)
def _compiled(text: str, name: str, path: Path) -> CodeType:
    return _environment().compile(text, name, str(path))


_IN_USE: ContextVar[TemplateFiles | None] = ContextVar("template files", default=None)
_LAST_READ: dict[Path, TemplateFiles] = {}


def template_path(template: Path | str) -> Path:
    return Path(template).expanduser().absolute()


def render(template: Path | str, **variables: object) -> str:
    path = template_path(template)
    return (_IN_USE.get() or TemplateFiles.of_process or _up_to_date(path)).render(path, variables)


def _up_to_date(path: Path) -> TemplateFiles:
    """We compare contents, because two quick edits can leave a file with the same time stamp."""
    files = _LAST_READ.get(path)
    if files is None or any(content_of(file) != content for file, content in list(files.contents.items())):
        files = _LAST_READ[path] = TemplateFiles()
    return files
