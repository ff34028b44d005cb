"""The `eneros-sim` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import gc
import sys
from typing import Annotated, NoReturn

import typer

from eneros_sim.cli import exits
from eneros_sim.cli.audit import audit
from eneros_sim.cli.check import check
from eneros_sim.cli.clean import clean
from eneros_sim.cli.compare import compare
from eneros_sim.cli.doctor import doctor
from eneros_sim.cli.generate import generate
from eneros_sim.cli.list import list_
from eneros_sim.cli.mcp import mcp
from eneros_sim.cli.replay import replay
from eneros_sim.cli.report import report
from eneros_sim.cli.run import run
from eneros_sim.errors import InputError
from eneros_sim.llm.client import ProviderError
from eneros_sim.report.text import printable

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
)
for _command in (run, check, generate, list_, report, compare, audit, replay, doctor, mcp, clean):
    app.command(_command.__name__.removesuffix("_"))(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"eneros-sim {version('eneros-sim')}")
        raise typer.Exit


@app.callback()
def before_any_command(
    plugin: Annotated[
        list[str] | None,
        typer.Option(help="A .py file or module that registers a role of yours; may be repeated.", metavar="FILE"),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find out whether an AI agent can run a power grid."""
    for place in plugin or ():
        from eneros_sim.agents.hosting.user_modules import load_plugin

        load_plugin(place)


def main(arguments: list[str] | None = None, final_steps: object = None) -> NoReturn:
    """`final_steps` is as for `evaluate`."""
    gc.set_threshold(50_000)  # at the default of 700, collections during imports take a tenth of a short run
    try:
        sys.exit(app(arguments, prog_name="eneros-sim", standalone_mode=False, obj=final_steps) or exits.OK)
    except (InputError, ProviderError) as error:
        _fail(str(error), exits.code_for(error))
    except typer.TyperException as error:
        _fail(error.format_message(), exits.BAD_INPUT)


def _fail(message: str, code: int) -> NoReturn:
    typer.echo(message if message.startswith("Usage:") else f"error: {' '.join(printable(message).split())}", err=True)
    sys.exit(code)
