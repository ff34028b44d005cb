"""The `eneros-sim` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import sys
from typing import NoReturn

import typer

from eneros_sim.cli.audit import audit
from eneros_sim.cli.listing import list_
from eneros_sim.cli.run import run
from eneros_sim.errors import InputError
from eneros_sim.llm.client import ProviderError
from eneros_sim.report.text import printable

BAD_INPUT, MODEL_UNREACHABLE = 2, 3

app = typer.Typer(
    help="Find out whether an AI agent can run a power grid.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (run, list_, audit):
    app.command(_command.__name__.rstrip("_"))(_command)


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
