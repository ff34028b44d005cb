"""`eneros-sim check`."""

from typing import Annotated

import typer


def check(
    grid: Annotated[str, typer.Argument(help="A shipped grid, or a pandapower .json or MATPOWER .m or .mat file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every bus, branch and outage as JSON.")] = False,
    classic: Annotated[
        bool, typer.Option("--classic", help="Take the file's own dispatch and slack, and no reactive limits.")
    ] = False,
    load_scale: Annotated[float, typer.Option(help="Multiply every load by this.", metavar="X")] = 1.0,
    contingencies: Annotated[bool, typer.Option(help="Solve each single outage too.")] = True,
    engine: Annotated[str, typer.Option(help="fast or pandapower.", metavar="NAME")] = "fast",
    operating_data: Annotated[
        bool,
        typer.Option("--operating-data", help="Only print the grid's operating data, derived values too, as TOML."),
    ] = False,
) -> None:
    """Solve a grid's AC power flow and its N-1 outages. Exits 0 whenever it could answer, secure or not."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from eneros_sim.cli.check_view import print_check
    from eneros_sim.errors import InputError
    from eneros_sim.grid.operate import operating_data_of
    from eneros_sim.grid.operating import to_toml
    from eneros_sim.physics import check as checks
    from eneros_sim.physics.loading import load_grid

    checks.check_options(load_scale, engine)
    if operating_data and (classic or as_json):
        raise InputError("--operating-data prints TOML of the playable grid; leave out --classic and --json")
    errors = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=errors, transient=True, redirect_stdout=False, disable=not errors.is_terminal
    ) as bar:
        task = bar.add_task("Preparing the grid", total=None)
        loaded = load_grid(grid, classic=classic)
        result = None
        if not operating_data:
            result = checks.check(
                loaded,
                load_scale=load_scale,
                engine=engine,
                contingencies=contingencies,
                progress=lambda done, total: bar.update(task, description="Outages", completed=done, total=total),
            )
    if result is None:
        typer.echo(to_toml(operating_data_of(loaded)), nl=False)
    elif as_json:
        typer.echo(result.model_dump_json(indent=2, ensure_ascii=True))
    else:
        print_check(Console(markup=False, emoji=False, highlight=False), result)
