"""`eneros-sim clean`."""

from pathlib import Path
from typing import Annotated

import typer

from eneros_sim.cli import exits
from eneros_sim.cli.outputs import say
from eneros_sim.errors import InputError


def clean(
    places: Annotated[
        list[Path] | None, typer.Argument(help="Run folders, or folders of them.  [default: runs]", metavar="[DIR]...")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be removed.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    include_models: Annotated[
        bool, typer.Option("--include-models", help="Also remove the Ollama model that --agent or your settings name.")
    ] = False,
    agent: Annotated[str | None, typer.Option(help="ollama/MODEL, for --include-models.")] = None,
) -> None:
    """Remove run folders that eneros-sim wrote, after asking. One that also holds other files is kept."""
    from eneros_sim.llm.providers import remove_model
    from eneros_sim.runs.storage.cleaning import remove, unfinished

    model, address = _model(agent) if include_models else (None, {})
    folders = _removable(places)
    doomed = [f"{folder} ({remark})" if (remark := unfinished(folder)) else str(folder) for folder in folders]
    doomed += [f"the model {model}"] if model else []
    say(*(f"Would remove {name}" for name in doomed))
    if not doomed:
        say("There is nothing to remove.")
    if not doomed or dry_run:
        return
    if not yes and not _confirmed():
        say("Nothing was removed. To remove without being asked, add --yes.")
        raise typer.Exit(exits.FAILED)
    removed = 0
    for folder in folders:
        try:
            remove(folder)
            removed += 1
        except InputError as error:
            say(f"Kept: {error}")
    say(f"Removed {removed} of {len(folders)} run folders.")
    if model:
        say(f"Removed {model}." if remove_model(model, **address) else f"{model} was not installed.")
    raise typer.Exit(exits.OK if removed == len(folders) else exits.FAILED)


def _model(agent: str | None) -> tuple[str, dict[str, object]]:
    from eneros_sim.cli.settings import settings

    chosen = settings(agent=agent)
    provider, _, name = (chosen.agent or "").partition("/")
    if provider != "ollama" or not name:
        raise InputError("--include-models: name the model to remove, as --agent ollama/MODEL")
    address = {key: value for key, value in chosen.options.get("agent_args", {}).items() if key == "base_url"}
    return f"ollama/{name}", address


def _removable(places: list[Path] | None) -> list[Path]:
    from eneros_sim.runs.storage.cleaning import foreign_file, run_folders

    for place in places or ():
        if not place.is_dir():
            raise InputError(f"there is no folder {place}")
    folders = []
    for folder in {each.resolve(): each for place in places or [Path("runs")] for each in run_folders(place)}.values():
        if foreign := foreign_file(folder):
            say(f"Kept: {folder} holds {foreign}, which no run wrote")
        else:
            folders.append(folder)
    return folders


def _confirmed() -> bool:
    try:
        return typer.confirm("Remove these for good?")
    except typer.Abort:  # no one is there to answer
        return False
