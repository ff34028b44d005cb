"""The result of `eneros-sim check`, for a terminal."""

from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from eneros_sim.analysis.check import CheckResult
from eneros_sim.report.text import printable

_MOST_ROWS = 15


def print_check(result: CheckResult) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    mode = ["classic"] * result.classic + [f"load × {result.load_scale:g}"] * (result.load_scale != 1)
    console.print(_plain(f"{result.grid} ({', '.join([f'{result.engine} engine', *mode])})", "bold"))
    console.print(_summary(result))
    if result.violations:
        rows = [[str(found), f"{found.points:.2f}"] for found in result.violations]
        console.print(_table(["Present violation", "Points"], rows))
    insecure = [(name, outage) for name, outage in result.contingencies.items() if not outage.secure]
    if insecure:
        rows = [
            [
                name,
                str(replace(outage.worst, contingency=None)) if outage.worst else "load is lost",
                "unsecurable" if outage.unsecurable else "",
                f"{outage.points:.2f}",
            ]
            for name, outage in sorted(insecure, key=lambda entry: (entry[1].unsecurable, -entry[1].points))
        ]
        console.print(_table(["Outage", "Worst finding", "", "Points"], rows))
    for note in result.notes:
        console.print(_plain(f"- {note}", "dim"))
    console.print(Text(_verdict(result, len(insecure)), "bold green" if result.secure else "bold red"))


def _plain(text: str, style: str = "") -> Text:
    """Text that a terminal shows and never obeys."""
    return Text(printable(text), style)


def _summary(result: CheckResult) -> Table:
    voltages = {name: bus.vm_pu for name, bus in result.buses.items() if bus.vm_pu is not None}
    loadings = {name: branch.loading_percent for name, branch in result.branches.items() if branch.loading_percent}
    rows = {"Power flow": result.outcome, "Load": f"{result.load_mw:,.6g} MW"}
    if result.unserved_mw:
        rows["Load"] += f", of which {result.unserved_mw:,.6g} MW has no supply"
    if result.losses_mw is not None:
        rows["Losses"] = f"{result.losses_mw:,.5g} MW"
    if voltages:
        rows["Buses"] = f"{len(voltages):,} of {len(result.buses):,} live"
        ends = (extreme(voltages, key=voltages.__getitem__) for extreme in (min, max))
        rows["Voltage"] = " to ".join(f"{voltages[name]:.4f} pu at {name}" for name in ends)
    if loadings:
        fullest = max(loadings, key=loadings.__getitem__)
        rows["Highest loading"] = f"{loadings[fullest]:.1f} % on {fullest}"
    if outages := result.contingencies.values():
        secure, diverged = sum(outage.secure for outage in outages), sum(o.outcome == "diverged" for o in outages)
        rows["Outages"] = f"{secure:,} of {len(outages):,} secure" + f", {diverged:,} diverged" * bool(diverged)
    if swings := {name: outage for name, outage in result.contingencies.items() if outage.nadir_hz is not None}:
        steepest = max(swings, key=lambda name: abs(swings[name].rocof_hz_per_s or 0))
        lowest = min(swings, key=lambda name: swings[name].nadir_hz or 0)
        rows["Steepest RoCoF"] = f"{swings[steepest].rocof_hz_per_s:+.3f} Hz/s if {steepest} trips"
        rows["Lowest nadir"] = f"{swings[lowest].nadir_hz:+.3f} Hz from nominal if {lowest} trips"
    table = Table.grid(padding=(0, 2))
    for label, value in rows.items():
        table.add_row(label, _plain(value))
    return table


def _table(headers: list[str], rows: list[list[str]]) -> Table:
    more = f"and {len(rows) - _MOST_ROWS:,} more; --json has them all" if len(rows) > _MOST_ROWS else None
    table = Table(*headers, box=box.SIMPLE_HEAD, caption=more, caption_justify="left")
    table.columns[-1].justify = "right"
    for row in rows[:_MOST_ROWS]:
        table.add_row(*map(_plain, row))
    return table


def _verdict(result: CheckResult, insecure: int) -> str:
    if not result.secure:
        return "Not secure."
    if not result.contingencies:
        return "Within limits now. No outage was solved."
    return f"N-1 secure, apart from {insecure:,} that the grid lists as unsecurable." if insecure else "N-1 secure."
