"""A plan's config as its run folder stores it, and what may differ when the run carries on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..experiment.config import merge
from ..experiment.run_folder import RunFolder
from ..experiment.runs import MACHINE_KEYS, refuse_other_run
from ..experiment.storage import Storage
from ..models.config import OWN_CHANNELS
from ..pettingzoo_envs.loading import add_files, pack_game
from .config import TrainConfig, load_config
from .plan import Plan

FREE_WHEN_CARRIED_ON = (*MACHINE_KEYS, "steps", "evaluation", "speed")


def portable(plan: Plan, game: str, files: dict[str, Path]) -> Plan:
    """The plan with names that hold in any folder. The files of the user's models are added to `files`."""

    def copied(name: str) -> str:
        name, needed = pack_game(name) if ":" in name else (name, {})
        add_files(files, needed.items())
        return name

    def absolute(run: str | None) -> dict[str, str | None]:
        return {"init_from": run and Storage(run).path}

    config = plan.config
    changes = {
        "env": config.env.model_copy(update={"name": game}),
        "teams": {name: own.model_copy(update=absolute(own.init_from)) for name, own in config.teams.items()},
    }
    teams = tuple(
        replace(team, model=team.model.model_copy(update={"name": copied(team.model.name)}))
        for team in plan.teams
    )
    return replace(plan, config=config.model_copy(update=changes | absolute(config.init_from)), teams=teams)


def resolved(plan: Plan) -> dict[str, Any]:
    """The config with every default filled in."""
    config = plan.config.model_dump(mode="json")
    for team in plan.teams:
        holder = config["teams"][team.name] if config["teams"] else config
        holder["model"] = team.model.model_dump(mode="json")
        if team.model.name in OWN_CHANNELS:  # the channel follows the name, also when that is changed
            holder["model"]["channel"] = "mean"
    return config


def changes_to_same_run(
    folder: RunFolder, given: TrainConfig, wanted: dict[str, Any], files: dict[str, Path]
) -> dict[str, Any]:
    """The overrides that bring the run in `folder` up to date. InputError if it is another experiment."""
    changes = {key: wanted[key] for key in FREE_WHEN_CARRIED_ON}
    # Loading fills in the keys that Huddle has gained since the run began.
    earlier = load_config(merge(folder.read_config(), changes))
    models = {name: {"model": earlier.model_of(name).model_dump(mode="json")} for name in earlier.teams}
    if given.algo.games is None:  # fitted to the budget and the runners, which may have changed
        wanted = merge(wanted, {"algo": {"games": earlier.algo.games}})
    refuse_other_run(folder, merge(earlier.model_dump(mode="json"), {"teams": models}), wanted, files)
    return changes
