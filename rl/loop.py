"""Drives the algorithm to the end of its budget: metrics, checkpoints, interrupts and restarts."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
from ray.exceptions import RayActorError, RayError

from ..experiment.checkpoints import Checkpoint
from ..experiment.config import flatten
from ..experiment.errors import InputError, RunError
from ..experiment.interrupts import catch_interrupts
from ..experiment.local_ray import ray_session
from ..experiment.redaction import redacted
from ..experiment.run_folder import RunFolder
from ..experiment.runs import Recorder, how_to_resume
from ..experiment.tracking import Tracker
from ..pettingzoo_envs.team_env import Arrays
from . import seeds
from .algorithm import TeamPPO, TeamPPOConfig, TrainingState
from .clip_log import clip_log
from .modules import adopt_weights, build_module, get_weights
from .placement import Layout, check_nodes
from .plan import Plan
from .recovery import read_state, save_state
from .runner_pool import NoRunners
from .saved import SavedTeams
from .threads import single_threaded_torch
from .user_code import make_games

log = logging.getLogger(__name__)


OnRow = Callable[[dict[str, Any]], bool | None]  # returns True to stop the run


def first_state(plan: Plan, borrowed: dict[str, Arrays]) -> TrainingState:
    """Fresh weights from the run's seed, or those that a team takes over from another run."""
    weights = {}
    with single_threaded_torch():
        for number, team in enumerate(plan.teams):
            seed = int(np.random.SeedSequence([seeds.WEIGHTS, plan.config.seed, number]).generate_state(1)[0])
            module = build_module(team, plan.spec, plan.critic_of(team), plan.code.folder, seed)
            if team.name in borrowed:
                own, shared = plan.config.teams.get(team.name), plan.config.init_from
                origin = f"{own.init_from or shared} (for teams.{team.name})" if own else shared
                try:
                    adopt_weights(module, borrowed[team.name], str(origin))
                except InputError as error:
                    source = str((own and own.init_from) or shared)
                    raise InputError(f"{error}{_game_differences(plan, source)}") from None
            weights[team.name] = get_weights(module)
    return TrainingState(weights)


def _game_differences(plan: Plan, source: str) -> str:
    """A sentence on how the game of the run `source` differs from this one, if it does."""
    games = SavedTeams.load(source).config["env"], plan.config.env.model_dump(mode="json")
    there, here = (redacted(flatten({"env": game})) for game in games)
    keys = [key for key in there | here if there.get(key) != here.get(key)]
    differences = [
        f"{key} is {there.get(key, 'the default')} there and {here.get(key, 'the default')} here"
        for key in (["env.name"] if "env.name" in keys else keys)
    ]
    return f" The games differ: {'; '.join(differences)}." if differences else ""


class TrainingLoop:
    def __init__(
        self, folder: RunFolder, plan: Plan, layout: Layout, tracker: Tracker, on_row: OnRow
    ) -> None:
        self.folder, self.plan, self.layout, self.tracker, self.on_row = folder, plan, layout, tracker, on_row
        self._started = False  # whether the current attempt has got its learners

    def run(self, initial: TrainingState | Checkpoint) -> int:
        """Train, and return the env steps reached. A lost learner costs what followed the last save."""
        plan, layout = self.plan, self.layout
        resources = plan.config.resources
        with (
            ray_session(resources) if layout.needs_ray else nullcontext(),
            single_threaded_torch(),
            clip_log(plan, self.tracker) as self._show_clip_if_due,
        ):
            check_nodes(layout, partial(_try_game, plan))
            losses, lost_at = 0, -math.inf
            while True:
                if isinstance(initial, Checkpoint):
                    state, seconds = read_state(initial)
                else:
                    state, seconds = TrainingState(initial.weights), 0.0
                if losses:
                    self.tracker.rewind(state.env_steps)
                self._started = False
                try:
                    return self._attempt(state, seconds)
                except RayError as error:
                    if isinstance(error, InputError | RunError):  # a restart would meet it again
                        raise
                    # Until Ray knows that a silent node is dead, it places the new learner there again.
                    node_fault = isinstance(error, RayActorError) and not error.actor_init_failed
                    if node_fault and not self._started and time.monotonic() - lost_at < resources.patience:
                        continue
                    losses, lost_at = losses + 1, time.monotonic()
                    if losses > resources.max_restarts:
                        raise RunError(
                            f"{error}\nThe learner was lost {losses} times, and resources.max_restarts "
                            f"is {resources.max_restarts}. {how_to_resume(self.folder)}"
                        ) from None
                    initial = self.folder.checkpoints.load() or initial
                    log.warning(
                        "A learner was lost at %s env steps (%s). Restarting from the checkpoint at %s.",
                        f"{state.env_steps:,}",
                        type(getattr(error, "cause", None) or error).__name__,
                        f"{getattr(initial, 'step', 0):,}",
                    )

    def _attempt(self, state: TrainingState, seconds: float) -> int:
        try:
            algorithm = TeamPPO(TeamPPOConfig().for_run(self.plan, self.layout))
        except TimeoutError:
            raise RunError(
                f"No node has had room for the learner for {self.plan.config.resources.patience} s "
                f"(resources.wait_seconds). {how_to_resume(self.folder)}"
            ) from None
        self._started = True
        try:
            algorithm.start_from(state)
            self._iterate(algorithm, state, seconds)
        finally:
            algorithm.stop()
        return state.env_steps

    def _iterate(self, algorithm: TeamPPO, state: TrainingState, seconds: float) -> None:
        config = self.plan.config

        def save(seconds: float) -> None:
            save_state(self.folder, self.plan, algorithm.snapshot(), seconds)

        with catch_interrupts() as interrupt:
            algorithm.sampler.watch(interrupt)
            recorder = Recorder(
                self.folder,
                self.tracker,
                self.on_row,
                save,
                every_seconds=config.checkpoint.every_seconds,
                step=state.env_steps,
                seconds=seconds,
                interrupt=interrupt,
            )
            while state.env_steps < config.steps:
                steps_before = state.env_steps
                try:
                    figures = algorithm.train()["row"]
                except NoRunners as error:
                    recorder.save()
                    if interrupt.requested:
                        raise recorder.interrupted(state.env_steps) from None
                    raise RunError(f"{error} The run is saved. {how_to_resume(self.folder)}") from None
                self._show_clip_if_due(steps_before, state.env_steps, state.weights)
                row = figures | {"agent_steps": state.agent_steps}
                if recorder.record(state.env_steps, row, is_last=state.env_steps >= config.steps):
                    return


def _try_game(plan: Plan) -> None:
    make_games(plan.config, 1, plan.code.folder).close()
