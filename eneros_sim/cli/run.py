"""`eneros-sim run`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from eneros_sim.cli import exits, flags
from eneros_sim.cli.outputs import say


def run(
    context: typer.Context,
    suite: flags.Suite = None,
    agent: Annotated[
        str | None, Option(help="A name from `list`, PROVIDER/MODEL, file.py:Class or module:Class.  [default: expert]")
    ] = None,
    agent_arg: flags.AgentArg = None,
    out: flags.Out = None,
    assume_same_agent: Annotated[
        bool | None,
        Option(
            "--assume-same-agent",
            help="Go on in --out although the agent cannot be shown to be unchanged. The run records this.",
        ),
    ] = None,
    role: flags.Role = None,
    scenario: flags.Scenario = None,
    limit: flags.Limit = None,
    repeats: flags.Repeats = None,
    seed: flags.Seed = None,
    budget: flags.Budget = None,
    engine: flags.Engine = None,
    gateway: flags.Gateway = None,
    referee: Annotated[
        str | None, Option(help="What pandapower solves again: sample or all.  [default: sample]")
    ] = None,
    meaning: Annotated[bool | None, Option(help="Also compare each rationale by embedding (an extra).")] = None,
    tools: Annotated[bool | None, Option(help="Let a model preview plans and look things up.")] = None,
    template: Annotated[Path | None, Option(help="A Jinja file in place of the shipped prompts.")] = None,
    workers: Annotated[
        int | None, Option(help="Episodes at once.  [default: 1; for a built-in agent, every core where that pays]")
    ] = None,
    scheduler: Annotated[str | None, Option(help="Play on the Dask cluster at this address (an extra).")] = None,
    in_process: Annotated[bool | None, Option(help="Run your agent in this process, with no deadline.")] = None,
    decision_timeout_s: Annotated[
        float | None, Option(help="End your agent if one decision takes longer.  [default: 600]")
    ] = None,
    latency_budget_s: Annotated[float | None, Option(help="The time for a decision in gate C4.  [default: 30]")] = None,
    max_time_s: Annotated[float | None, Option(help="Stop after this long; the run can be resumed.")] = None,
    max_tokens: Annotated[int | None, Option(help="Stop once the run has used this many tokens.")] = None,
    max_cost: Annotated[float | None, Option(help="Stop once the run has cost this much, at your prices.")] = None,
    price_input: Annotated[float | None, Option(help="The price of a million input tokens.")] = None,
    price_output: Annotated[float | None, Option(help="The price of a million output tokens.")] = None,
) -> None:
    """Run an agent on a suite. Exits 0 if every measured gate is met, 1 if not, and 3 if the model was unreachable."""
    given = {name: value for name, value in locals().items() if name not in ("context", "agent_arg", "out")}

    from eneros_sim.cli.settings import settings
    from eneros_sim.cli.terminal import print_table, progress_display
    from eneros_sim.report.tables import gates_table, remarks, scores_table
    from eneros_sim.report.writer import PAGE
    from eneros_sim.runs.runner import Terminated, evaluate
    from eneros_sim.runs.storage.reader import FAILURES

    chosen = settings(**given | {"scenario": scenario or None, "agent_args": flags.key_values(agent_arg)})
    with progress_display() as progress:
        spec = "expert" if chosen.agent is None else chosen.agent
        try:
            finished = evaluate(
                spec, chosen.suite, out=out, progress=progress, final_steps=context.obj, **chosen.options
            )
        except Terminated:
            raise typer.Exit(exits.TERMINATED) from None
    summary = finished.summary
    print_table(scores_table(summary))
    print_table(gates_table(summary))
    money = [] if summary.money is None else [f"At your prices, the tokens cost {summary.money:.4g}."]
    failed = summary.episodes - summary.errors - summary.passed
    dumps = [f"Why {failed} did not pass: {finished.folder / FAILURES}"] if failed else []
    say(*remarks(summary), *money, *dumps, f"Report: {finished.folder / PAGE}")
    if finished.outage:
        say(f"error: {finished.outage}", err=True)
        raise typer.Exit(exits.MODEL_UNREACHABLE)
    raise typer.Exit(exits.OK if summary.ok else exits.FAILED)
