"""Errors that a user can act on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

_LONGEST_VALUE = 60
_MOST_CHOICES = 16


class InputError(ValueError):
    """A file, name or option is wrong. The message is one line that names it; the command line exits 2."""


@contextmanager
def errors_of(origin: object) -> Iterator[None]:
    """Puts a file's or a field's name before the message of any `InputError`. An `OSError` becomes one too."""
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"{origin}: {getattr(error, 'strerror', None) or error}") from None


def shown(value: object) -> str:
    """A value as it appears in a message: quoted, on one line, and short."""
    text = repr(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    choices = {choice.casefold(): choice for choice in known}
    message = f"unknown {kind} {shown(name)}"
    if nearest := get_close_matches(name[:_LONGEST_VALUE].casefold(), choices, n=1):
        return f"{message}; did you mean {choices[nearest[0]]!r}?"
    if 0 < len(choices) <= _MOST_CHOICES:
        return f"{message}; choose from {', '.join(choices.values())}"
    return message


def field_path(parts: Iterable[int | str]) -> str:
    """A place in a document, such as `events[2].step`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(".")


def first_problem(error: ValidationError) -> str:
    """The field, cause and value of a validation error, on one line."""
    # A misspelt key is also a missing one, and the misspelling is the cause.
    problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    field = field_path(problem["loc"])
    cause = "unknown field" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
    whole_object = problem["type"] in ("missing", "json_invalid") or isinstance(problem["input"], dict)
    found = "" if whole_object else f" (found {shown(problem['input'])})"
    return f"{field}: {cause}{found}" if field else f"{cause}{found}"


def problem_in_file(
    error: ValidationError,
    model: type[BaseModel],
    content: Any,
    kind_of: Callable[[type[BaseModel], Any], type[BaseModel]] = lambda model, content: model,
) -> str:
    """`first_problem`, with the nearest field for a misspelt one. `kind_of` gives the subclass that an object names."""
    for problem in error.errors():
        if problem["type"] == "extra_forbidden":
            *place, field = problem["loc"]
            for part in place:
                content = content[part]
                if isinstance(part, str) and part in model.model_fields:
                    model = next(_models_in(model.model_fields[part].annotation), model)
                model = kind_of(model, content)
            return ": ".join(filter(None, (field_path(place), unknown("field", str(field), model.model_fields))))
    return first_problem(error)


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)
