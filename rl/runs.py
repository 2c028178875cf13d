"""`train` and `resume`: from a config to a finished run folder. Input is checked before torch is imported."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..experiment.checkpoints import Checkpoint
from ..experiment.config import GAME_FOLDER, Overrides, flatten, merge, parse_overrides
from ..experiment.errors import InputError
from ..experiment.local_ray import cluster_is_given, ray_session
from ..experiment.run_folder import RunFolder
from ..experiment.storage import Storage
from ..experiment.tracking import Tracker, check_wandb
from ..pettingzoo_envs.loading import add_files, game_version, pack_game
from ..pettingzoo_envs.team_env import Arrays
from .config import TrainConfig, TrainSource, load_config
from .placement import plan_layout
from .plan import Plan, make_plan
from .saved import read_lineup
from .teams import check_teams
from .user_code import UserCode, warn_if_game_changed

log = logging.getLogger(__name__)

EVALUATION = "evaluation.json"
FIXED_ON_RESUME = ("env", "model", "teams", "seed", "init_from", "algo.name", "algo.critic")
FREE_WHEN_CARRIED_ON = ("steps", "resources", "checkpoint", "wandb", "evaluation", "speed")
EVALUATION_SHARE = 0.05  # of the training budget, for the final evaluation by default
EVALUATION_EPISODES = (4, 1000)


@dataclass(frozen=True)
class Progress:
    row: dict[str, Any]  # the new line of metrics.jsonl
    total_steps: int
    main_metric: str


@dataclass(frozen=True)
class Run:
    path: str
    config: TrainConfig
    env_steps: int
    main_metric: str
    evaluation: dict[str, Any] | None  # as `evaluate` returns it

    @property
    def finished(self) -> bool:
        return self.env_steps >= self.config.steps

    def __fspath__(self) -> str:
        return self.path

    __str__ = __fspath__  # so that a run can stand wherever its path can


OnProgress = Callable[[Progress], bool | None]  # called after each iteration; True saves and stops the run


def train(
    source: TrainSource = None,
    overrides: Overrides = None,
    *,
    out: str | Path | None = None,
    on_progress: OnProgress | None = None,
    carry_on: bool = False,
) -> Run:
    """Train a preset, YAML file, dict or game in the new folder `out`, by default runs/<game>-<time>.

    With `carry_on`, a run of this same config that `out` holds already is resumed.
    """
    config = load_config(source, overrides)
    check_wandb(config.wandb)
    game, files = pack_game(config.env.name, arguments=config.env.arguments)  # first: it reads data afresh
    plan, borrowed = make_plan(config)
    check_teams(config, plan.teams)
    versions = {"game": game_version(config.env.name, files=files.values())}
    plan = _portable(plan, game, files)
    if carry_on and out is not None and RunFolder.exists(out):
        changes = _changes_to_same_run(RunFolder.open(out), config, _resolved(plan), files)
        return resume(out, changes, on_progress=on_progress)
    name = config.env.name.partition(":")[0].removesuffix(".py").rpartition("/")[2]
    with RunFolder.create(out, name, _resolved(plan) | {"versions": versions}, files) as folder:
        return _carry_out(folder, plan, borrowed, None, on_progress)


def resume(path: str | Path, overrides: Overrides = None, *, on_progress: OnProgress | None = None) -> Run:
    """Go on from a run's newest sound checkpoint. Raise `steps` to train a finished run further."""
    with RunFolder.open(path, write=True) as folder:
        stored = folder.read_config()
        config = load_config(stored, overrides)
        _refuse_changes(stored, parse_overrides(overrides))
        checkpoint = folder.checkpoints.load()
        teams = None
        if checkpoint:
            spec, teams = read_lineup(checkpoint.state)
            evaluation = folder.read_json(EVALUATION)
            if checkpoint.step >= config.steps and (evaluation or config.evaluation.episodes == 0):
                log.info("The run has finished, so there is nothing to do. Raise `steps` to train further.")
                return Run(folder.path, config, checkpoint.step, spec.main_metric, evaluation)
        check_wandb(config.wandb)
        warn_if_game_changed(folder, config)
        plan, borrowed = make_plan(config, UserCode.read(folder.game_folder()).folder, teams)
        return _carry_out(folder, plan, borrowed, checkpoint, on_progress, rewrite_config=bool(overrides))


def _carry_out(
    folder: RunFolder,
    plan: Plan,
    borrowed: dict[str, Arrays],
    checkpoint: Checkpoint | None,
    on_progress: OnProgress | None,
    rewrite_config: bool = False,
) -> Run:
    config, main_metric = plan.config, plan.spec.main_metric
    resources = config.resources
    attach = cluster_is_given() and (resources.runners, resources.learners) != (0, 0)
    with ray_session(resources) if attach else nullcontext():
        layout = plan_layout(resources, games=plan.games, python_game=plan.needs_processes)
    from .evaluation import evaluate
    from .loop import TrainingLoop, first_state

    plan = replace(plan, code=UserCode.read(folder.game_folder()))
    if checkpoint:
        _check_weights(plan, checkpoint)
    initial = checkpoint or first_state(plan, borrowed)
    if rewrite_config:
        first_game = {key: value for key, value in folder.read_versions().items() if key == "game"}
        folder.write_config(_resolved(plan) | {"versions": first_game})
    folder.remove(EVALUATION)
    episode_length = plan.spec.max_steps or config.evaluation.max_steps

    def on_row(row: dict[str, Any]) -> bool | None:
        nonlocal episode_length
        episode_length = row.get("episode_length", episode_length)
        return on_progress and on_progress(Progress(row, config.steps, main_metric))

    env_steps, evaluation = checkpoint.step if checkpoint else 0, None
    with Tracker(folder, config.wandb, start=env_steps, step_key="env_steps") as tracker:
        if env_steps < config.steps:
            env_steps = TrainingLoop(folder, plan, layout, tracker, on_row).run(initial)
        if env_steps == plan.games * config.algo.rollout >= config.steps:
            log.warning(
                "The budget allowed one iteration, of %s env steps. Raise `steps` to learn.", env_steps
            )
        if env_steps >= config.steps and config.evaluation.episodes != 0:
            fewest, most = EVALUATION_EPISODES
            affordable = min(most, max(fewest, int(EVALUATION_SHARE * config.steps / episode_length)))
            evaluation = evaluate(folder.path, episodes=config.evaluation.episodes or affordable)
            folder.write_json(EVALUATION, evaluation)
            tracker.log_evaluation(evaluation)
    return Run(folder.path, config, env_steps, main_metric, evaluation)


def _check_weights(plan: Plan, checkpoint: Checkpoint) -> None:
    """Refuse weights that do not fit today's models, before any worker meets them."""
    from .modules import build_module, get_weights, misfits

    for team in plan.teams:
        module = build_module(team, plan.spec, plan.critic_of(team), plan.code.folder)
        if unfit := misfits(get_weights(module), checkpoint.groups[f"weights/{team.name}"]):
            raise InputError(
                f"The run's checkpoint no longer fits its model: {next(iter(unfit.values()))}. Resume it "
                "with the versions of Huddle and the game that its config.yaml lists, or start a new run."
            )


def _portable(plan: Plan, game: str, files: dict[str, Path]) -> Plan:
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


def _resolved(plan: Plan) -> dict[str, Any]:
    """The config with every default filled in."""
    config = plan.config.model_dump(mode="json")
    for team in plan.teams:
        holder = config["teams"][team.name] if config["teams"] else config
        holder["model"] = team.model.model_dump(mode="json")
    return config


def _changes_to_same_run(
    folder: RunFolder, given: TrainConfig, resolved: dict[str, Any], files: dict[str, Path]
) -> dict[str, Any]:
    """The overrides that bring the run in `folder` up to date. InputError if it is another experiment."""
    changes = {key: resolved[key] for key in FREE_WHEN_CARRIED_ON}
    # Loading fills in the keys that Huddle has gained since the run began.
    earlier = load_config(merge(folder.read_config(), changes))
    models = {name: {"model": earlier.model_of(name).model_dump(mode="json")} for name in earlier.teams}
    stored, wanted = flatten(merge(earlier.model_dump(mode="json"), {"teams": models})), flatten(resolved)
    if given.algo.games is None:  # fitted to the budget and the runners, which may have changed
        wanted["algo.games"] = stored.get("algo.games")
    differences = [
        f"{key} is {stored.get(key)!r} there and {wanted.get(key)!r} here"
        for key in sorted(stored.keys() | wanted.keys())
        if stored.get(key) != wanted.get(key)
    ] + [
        f"{name} has been edited"
        for name, file in files.items()
        if folder.storage.read(f"{GAME_FOLDER}/{name}") != file.read_bytes()
    ]
    if differences:
        raise InputError(
            f"{folder.path} holds a different run: {'; '.join(differences[:5])}. "
            "Choose another folder, or carry that run on as it is with `huddle resume`."
        )
    return changes


def _refuse_changes(stored: dict[str, Any], changes: dict[str, Any]) -> None:
    before = flatten(stored)
    for key, value in flatten(merge(stored, changes)).items():
        if value != before.get(key) and any(f"{key}.".startswith(f"{fixed}.") for fixed in FIXED_ON_RESUME):
            raise InputError(
                f"{key} cannot change when a run resumes. To build on this run's weights, "
                "start a new one with init_from=RUN."
            )
