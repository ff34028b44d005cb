"""Tables and progress on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from eneros_sim.report.tables import TextTable
from eneros_sim.report.text import printable

_STYLES = {"met": "green", "MISSED": "bold red", "not measured": "dim"}
_WIDTH_WHEN_PIPED = 120
_LINES_WHEN_PIPED = 10


def print_table(table: TextTable) -> None:
    shown = Table(title=Text(printable(table.title), "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in table.header:
        shown.add_column(heading, overflow="fold")
    for row in table.rows:
        shown.add_row(*(Text(printable(cell), _STYLES.get(cell, "")) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=_WIDTH_WHEN_PIPED)).print(shown)


@contextmanager
def progress_display(
    first_stage: str = "Starting", *, logged: bool = True
) -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal; in a log, if `logged`, a line for each tenth."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(first_stage, total=None)

        def report(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total)
            if logged and not console.is_terminal and done % max(total // _LINES_WHEN_PIPED, 1) == 0:
                console.print(f"{stage}: {done} of {total}", highlight=False)

        yield report
