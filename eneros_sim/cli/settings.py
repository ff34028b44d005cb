"""Defaults for the command line. Flags beat the environment (`ENEROS_BUDGET`), which beats `eneros.toml`."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from eneros_sim.errors import InputError, first_problem, unknown
from eneros_sim.runs.options import RunOptions

FILE = Path("eneros.toml")
_PREFIX = "ENEROS_"
_OF_THE_AGENT = ("agent_args", "tools", "template", "assume_same_agent", "price_input", "price_output")

Layer = dict[str, Any]


class _Defaults(BaseSettings, RunOptions):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_nested_delimiter="__", env_ignore_empty=True, extra="forbid"
    )

    agent: str | None = None
    model: str | None = None  # another name for `agent`
    suite: str | None = None


class Settings(NamedTuple):
    agent: str | None
    suite: str
    options: Layer  # for `RunOptions`


def settings(**flags: object) -> Settings:
    """A flag that is None was not given."""
    given = {name: value for name, value in flags.items() if value is not None}
    chosen: Layer = {}
    for layer in (_checked(_file(), str(FILE)), _checked(_environment(), f"{_PREFIX} variable"), given):
        if "agent" in chosen and layer.get("agent", chosen["agent"]) != chosen["agent"]:
            # One model's temperature or prices are not another's.
            chosen = {name: value for name, value in chosen.items() if name not in _OF_THE_AGENT}
        for name, value in layer.items():
            chosen[name] = chosen.get(name, {}) | value if isinstance(value, dict) else value
    return Settings(chosen.pop("agent", None), chosen.pop("suite", "semantic-20"), chosen)


def _file() -> Layer:
    try:
        return tomllib.loads(FILE.read_text(encoding="utf-8-sig")) if FILE.exists() else {}
    except OSError as error:
        raise InputError(f"{FILE}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{FILE}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{FILE}: not valid TOML: {error}") from None


def _environment() -> Layer:
    try:
        return EnvSettingsSource(_Defaults)()
    except SettingsError as error:
        raise InputError(f"{_PREFIX} variable: {error}; write a list or a table as JSON") from None


def _checked(layer: Layer, source: str) -> Layer:
    """Each layer is checked on its own, so that a message can say where the wrong value stands."""
    for name in layer:
        if name not in _Defaults.model_fields:
            raise InputError(f"{source}: {unknown('key', name, _Defaults.model_fields)}")
    if {"agent", "model"} <= layer.keys():
        raise InputError(f"{source}: agent and model are one setting; keep one")
    layer = {"agent" if name == "model" else name: value for name, value in layer.items()}
    for name in ("agent", "suite"):
        if not isinstance(layer.get(name, ""), str):
            raise InputError(f'{source}: {name}: expected text, such as agent = "ollama/qwen2.5:7b-instruct"')
    options = {name: value for name, value in layer.items() if name not in ("agent", "suite")}
    try:
        RunOptions.model_validate({"price_input": 0, "price_output": 0} | options)  # prices may stand in another layer
    except ValidationError as error:
        raise InputError(f"{source}: {first_problem(error)}") from None
    return layer
