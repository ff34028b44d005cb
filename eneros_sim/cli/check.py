"""`eneros-sim check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eneros_sim.cli import flags
from eneros_sim.cli.outputs import check_output
from eneros_sim.errors import InputError

if TYPE_CHECKING:
    from eneros_sim.grid.model import Grid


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
    plot: Annotated[
        Path | None, typer.Option(help="Also draw the solved grid, to a .png, .svg or .pdf file.", metavar="FILE")
    ] = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Solve a grid's AC power flow and its N-1 outages. Exits 0 whenever it could answer, secure or not."""
    from eneros_sim.analysis import check as checks
    from eneros_sim.analysis.load_grid import load_grid
    from eneros_sim.cli.check_view import print_check
    from eneros_sim.cli.terminal import progress_display
    from eneros_sim.grid.operating_data import to_toml
    from eneros_sim.grid.overlay import operating_data_of
    from eneros_sim.report.diagram import check_picture_path

    checks.check_options(load_scale, engine)
    if operating_data and (classic or as_json or plot):
        raise InputError("--operating-data prints TOML of the playable grid; leave out --classic, --json and --plot")
    if plot:
        check_picture_path(plot)
        check_output("--plot", plot, overwrite=overwrite)
    with progress_display("Preparing the grid", logged=False):
        loaded = load_grid(grid, classic=classic)
    if operating_data:
        typer.echo(to_toml(operating_data_of(loaded)), nl=False)
        return
    with progress_display("Power flow", logged=False) as progress:
        result = checks.check(
            loaded,
            load_scale=load_scale,
            engine=engine,
            contingencies=contingencies,
            progress=lambda done, total: progress("Outages", done, total),
        )
    if plot:
        _draw(loaded, load_scale, engine, plot)
    if as_json:
        typer.echo(result.model_dump_json(indent=2, ensure_ascii=True))
    else:
        print_check(result)


def _draw(grid: "Grid", load_scale: float, engine: str, path: Path) -> None:
    from eneros_sim.analysis.screen import PRESENT_ONLY, Screener
    from eneros_sim.physics.state import State
    from eneros_sim.report.diagram import save_diagram

    state = State.initial(grid, load_scale)
    save_diagram(grid, Screener(grid, engine).screen(state, outages=PRESENT_ONLY), path)
