"""`eneros-sim generate`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from eneros_sim.cli.outputs import say
from eneros_sim.errors import InputError, shown


def generate(
    out: Annotated[Path, typer.Option(help="A new or empty folder, or an unfinished suite to go on with.")],
    grid: Annotated[str, typer.Option(help="A shipped grid, or a pandapower or MATPOWER file.")] = "ieee14",
    count: Annotated[int, typer.Option(help="How many scenarios.")] = 100,
    seed: Annotated[
        int | None, typer.Option(help="The same seed gives the same files. By default a fresh, unguessable one.")
    ] = None,
    mix: Annotated[str, typer.Option(help="The kinds of problem; `eneros-sim list` shows the mixes.")] = "standard",
    series: Annotated[str, typer.Option(help="A CSV file of load, renewables and weather.")] = "simbench",
    column: Annotated[
        list[str] | None,
        typer.Option(
            help="The series' column for a quantity, such as load=Last; may be repeated.", metavar="NAME=TITLE"
        ),
    ] = None,
    hold_out: Annotated[
        list[str] | None,
        typer.Option(help="Never fault these: names such as L2-4,B9, or a share such as 30%.", metavar="NAMES"),
    ] = None,
    only_held_out: Annotated[
        bool, typer.Option("--only-held-out", help="Make the complementary set, which faults only those.")
    ] = False,
) -> None:
    """Make a suite of certified scenarios, in a folder that `run --suite` accepts."""
    import secrets

    from eneros_sim.cli.terminal import print_table, progress_display
    from eneros_sim.report.tables import TextTable
    from eneros_sim.runs.new_suite import Recipe, generate_suite
    from eneros_sim.runs.storage.suite_draft import unfinished_in
    from eneros_sim.scenario.series import load_series

    unfinished = unfinished_in(out)
    if seed is None:
        earlier = unfinished and unfinished.origin.get("seed")
        seed = earlier if isinstance(earlier, int) else secrets.randbits(48)
    recipe = Recipe(grid, count, seed, mix, series, tuple(hold_out or ()), only_held_out, _titles(column or []))
    if series != Recipe.series or column:
        read_as = load_series(series, recipe.columns).read_as
        print_table(TextTable("Series", ["column", "read as"], [list(pair) for pair in read_as.items()]))
    try:
        with progress_display() as progress:
            suite = generate_suite(recipe, out, lambda made: progress("Scenarios", made, count))
    except KeyboardInterrupt:
        say(f"Stopped. What was found is kept in {out}; repeat the command to go on.", err=True)
        raise

    made = Counter((scenario.family or "", scenario.role) for scenario in suite.scenarios)
    print_table(TextTable("Certified", ["family", "role", "scenarios"], [[*key, str(n)] for key, n in made.items()]))
    print_table(
        TextTable("Discarded", ["reason", "draws"], [[reason, str(n)] for reason, n in suite.discarded.items()])
    )
    for label, names in (
        ("Faults only" if only_held_out else "Never faults", suite.held_out),
        ("Ruled out by the grid, the series or the hold-out", suite.ruled_out),
        ("Too rare here to fill their share", suite.ran_out),
    ):
        if names:
            say(f"{label}: {', '.join(names)}.")
    say(*(f"  {family}: {why}." for family, why in suite.tally.given_up.items()))
    if unfinished:
        say(f"Went on from the {unfinished.tally.made.total()} scenarios that the folder held.")
    discarded = sum(suite.discarded.values())
    say(f"Wrote {count} scenarios from seed {seed} to {out}, and discarded {discarded} draws.")


def _titles(options: list[str]) -> dict[str, str]:
    titles: dict[str, str] = {}
    for option in options:
        name, equals, title = option.partition("=")
        if not equals or name in titles:
            raise InputError(f"column: give each quantity once, as NAME=TITLE (found {shown(option)})")
        titles[name] = title
    return titles
