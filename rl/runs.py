"""`train` and `resume`: from a config to a finished run folder. Input is checked before torch is imported."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..experiment.checkpoints import Checkpoint
from ..experiment.config import Overrides, parse_overrides
from ..experiment.errors import InputError
from ..experiment.run_folder import RunFolder
from ..experiment.runs import (
    EVALUATION,
    NOTHING_TO_DO,
    OnProgress,
    Progress,
    RunPath,
    is_under,
    refuse_changes,
    save_evaluation,
)
from ..experiment.tracking import Tracker, check_wandb
from ..pettingzoo_envs.loading import game_version, pack_game
from ..pettingzoo_envs.team_env import Arrays
from .attaching import placed
from .clip_log import check_clips
from .config import TrainConfig, TrainSource, load_config
from .placement import Layout
from .plan import Plan, make_plan
from .saved import read_lineup
from .stored_config import changes_to_same_run, portable, resolved
from .teams import check_talk, check_teams
from .user_code import UserCode, warn_if_game_changed

log = logging.getLogger(__name__)

FIXED_ON_RESUME = ("env", "model", "teams", "seed", "init_from", "algo.name", "algo.critic")
EVALUATION_SHARE = 0.05  # of the training budget, for the final evaluation by default
EVALUATION_EPISODES = (4, 1000)


@dataclass(frozen=True)
class Run(RunPath):
    config: TrainConfig
    env_steps: int
    main_metric: str
    evaluation: dict[str, Any] | None  # as `evaluate` returns it
    lower_is_better: bool = False  # of `main_metric`

    @property
    def spent(self) -> str:
        return f"{self.env_steps:,} env steps"

    @property
    def finished(self) -> bool:
        return self.env_steps >= self.config.steps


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
    check_clips(plan)
    versions = {"game": game_version(config.env.name, files=files.values())}
    plan = portable(plan, game, files)
    if carry_on and out is not None and RunFolder.exists(out):
        changes = changes_to_same_run(RunFolder.open(out), config, resolved(plan), files)
        return resume(out, changes, on_progress=on_progress)
    check_talk(plan.teams)
    name = config.env.name.partition(":")[0].removesuffix(".py").rpartition("/")[2]
    with (
        RunFolder.create(out, name, resolved(plan) | {"versions": versions}, files) as folder,
        placed(config.resources, games=plan.games, python_game=plan.needs_processes) as layout,
    ):
        return _carry_out(folder, plan, layout, borrowed, None, on_progress)


def resume(path: str | Path, overrides: Overrides = None, *, on_progress: OnProgress | None = None) -> Run:
    """Go on from a run's newest sound checkpoint. Raise `steps` to train a finished run further."""
    with RunFolder.open(path, write=True) as folder:
        stored = folder.read_config()
        config = load_config(stored, overrides)
        refuse_changes(stored, parse_overrides(overrides), lambda key: is_under(key, FIXED_ON_RESUME))
        checkpoint = folder.checkpoints.load()
        teams = None
        if checkpoint:
            spec, teams = read_lineup(checkpoint.state)
            evaluation = folder.read_json(EVALUATION)
            if checkpoint.step >= config.steps and (evaluation or config.evaluation.episodes == 0):
                log.info(NOTHING_TO_DO, "steps")
                return Run(
                    folder.path, config, checkpoint.step, spec.main_metric, evaluation, spec.lower_is_better
                )
        check_wandb(config.wandb)
        warn_if_game_changed(folder, config)
        code = UserCode.read(folder.game_folder())
        plan, borrowed = make_plan(config, code.folder, teams)
        check_clips(replace(plan, code=code))
        with placed(config.resources, games=plan.games, python_game=plan.needs_processes) as layout:
            return _carry_out(folder, plan, layout, borrowed, checkpoint, on_progress, bool(overrides))


def _carry_out(
    folder: RunFolder,
    plan: Plan,
    layout: Layout,
    borrowed: dict[str, Arrays],
    checkpoint: Checkpoint | None,
    on_progress: OnProgress | None,
    rewrite_config: bool = False,
) -> Run:
    from .evaluation import evaluate
    from .loop import TrainingLoop, first_state

    config, main_metric = plan.config, plan.spec.main_metric
    plan = replace(plan, code=UserCode.read(folder.game_folder()))
    if checkpoint:
        _check_weights(plan, checkpoint)
    initial = checkpoint or first_state(plan, borrowed)
    if rewrite_config:
        first_game = {key: value for key, value in folder.read_versions().items() if key == "game"}
        folder.write_config(resolved(plan) | {"versions": first_game})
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
            save_evaluation(folder, tracker, evaluation)
    return Run(folder.path, config, env_steps, main_metric, evaluation, plan.spec.lower_is_better)


def _check_weights(plan: Plan, checkpoint: Checkpoint) -> None:
    """Refuse weights that do not fit today's models, before any worker meets them."""
    from .modules import build_module
    from .weights import get_weights, misfits

    for team in plan.teams:
        module = build_module(team, plan.spec, plan.critic_of(team), plan.code.folder)
        if unfit := misfits(get_weights(module), checkpoint.groups[f"weights/{team.name}"]):
            raise InputError(
                f"The run's checkpoint no longer fits its model: {next(iter(unfit.values()))}. Resume it "
                "with the versions of Huddle and the game that its config.yaml lists, or start a new run."
            )
