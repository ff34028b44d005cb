"""`eneros-sim list`."""

from typing import Annotated

import typer


def list_(suite: Annotated[str | None, typer.Argument(help="List this suite's scenarios instead.")] = None) -> None:
    """List the shipped suites, the agents, roles and grids, and the generator's mixes."""
    from eneros_sim.cli.terminal import print_table
    from eneros_sim.episode.role import all_roles
    from eneros_sim.generation.generator import families_of, mixes
    from eneros_sim.grid.io.sources import shipped_grids
    from eneros_sim.report.tables import TextTable
    from eneros_sim.runs.agent_spec import BUILT_IN, installed_agents
    from eneros_sim.scenario.suites import load_suite, shipped_suites
    from eneros_sim.shipped import SCENARIOS

    if suite is not None:
        scenarios = [entry.scenario for entry in load_suite(suite).entries]
        rows = [[each.id, each.role, each.grade or "", each.description] for each in scenarios]
        print_table(TextTable(suite, ["id", "role", "grade", "description"], rows))
        return
    suites = [
        [name, str(len(load_suite(SCENARIOS / name))), file.description] for name, file in shipped_suites().items()
    ]
    print_table(TextTable("Suites", ["name", "scenarios", "about"], suites))
    agents = [[name, spec.about] for name, spec in BUILT_IN.items()]
    agents += [[name, f"Installed: {spec}"] for name, spec in installed_agents().items() if name not in BUILT_IN]
    agents += [
        ["ollama/MODEL", "A model; also openai/MODEL and anthropic/MODEL."],
        ["file.py:Class", "Your own; also module:Class."],
    ]
    print_table(TextTable("Agents", ["spec", "about"], agents))
    roles = [[name, ", ".join(action.__name__ for action in role.actions)] for name, role in all_roles().items()]
    print_table(TextTable("Roles", ["name", "actions"], roles))
    print_table(TextTable("Grids", ["name"], [[name] for name in shipped_grids()]))
    families = [[mix, ", ".join(family.name for _, family in families_of(mix))] for mix in mixes()]
    print_table(TextTable("Mixes", ["name", "families"], families))
