"""The `eneros-sim` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import NoReturn

import typer

from eneros_sim.cli.run import MODEL_UNREACHABLE
from eneros_sim.errors import InputError
from eneros_sim.llm.client import ProviderError
from eneros_sim.report.text import printable

BAD_INPUT = 2
COMMANDS = ("run", "check", "generate", "list", "report", "compare", "audit", "replay", "doctor", "mcp", "clean")

app = typer.Typer(
    help="Find out whether an AI agent can run a power grid.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in COMMANDS:
    if find_spec(f"eneros_sim.cli.{_name}"):
        _module = import_module(f"eneros_sim.cli.{_name}")
        app.command(_name)(getattr(_module, _name, None) or getattr(_module, f"{_name}_"))


def main(arguments: list[str] | None = None) -> NoReturn:
    try:
        sys.exit(app(arguments, prog_name="eneros-sim", standalone_mode=False) or 0)
    except InputError as error:
        _fail(str(error), BAD_INPUT)
    except ProviderError as error:
        _fail(str(error), MODEL_UNREACHABLE)
    except typer.TyperException as error:
        _fail(error.format_message(), BAD_INPUT)


def _fail(message: str, code: int) -> NoReturn:
    typer.echo(message if message.startswith("Usage:") else f"error: {' '.join(printable(message).split())}", err=True)
    sys.exit(code)
