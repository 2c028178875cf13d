"""One player of a play, continued from the burn-in: as arrays, and as the picture of `huddle render`."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from ...experiment.errors import InputError
from ...experiment.settings import validate
from ...models.player_policy import PlayerPolicy
from ..trajectories import Trajectories, check_like_training
from ..trajectories.forecast_config import chosen_play, goal_points
from ..weights import using_torch
from .config import PlayerConfig
from .data import PlayerTracks
from .rollouts import Rollouts

if TYPE_CHECKING:
    from .task import PlayerTask

DRAWN_ROLLOUTS = 2


class Continued(NamedTuple):
    slot: int  # the player's, in the play
    xy: np.ndarray  # [rollouts, frames after the burn-in, 2]
    goals: np.ndarray | None  # the same shape: the centre of each step's goal


def held_out_plays(task: "PlayerTask") -> Trajectories:
    """In the order by which `forecast.play` counts."""
    assert isinstance(task.splits.test, PlayerTracks)
    return task.splits.test.tracks


def continue_play(
    task: "PlayerTask", model: PlayerPolicy, play: Trajectories, seed: int = 0, **settings: object
) -> Continued:
    """Of the one window in `play`. `settings` are keys of the `forecast` section."""
    config = task.config.model_dump()
    wish = validate(PlayerConfig, config | {"forecast": config["forecast"] | settings}).forecast
    if len(play) != 1 or play.xy.shape[1] <= wish.seen or not wish.rollouts:
        raise InputError(f"Give one play of more than {wish.seen} frames, and ask for at least one rollout.")
    if len(wish.goals) > 1:
        raise InputError("This model moves one player at a time, so forecast.goals can name only one.")
    check_like_training(play, task.scales.frame_seconds, task.scales.field)
    team, grid = np.flatnonzero(play.team), task.scales.labeller.grid
    samples = PlayerTracks(play, task.scales.labeller)
    player, players = next(iter(wish.goals), wish.player), np.searchsorted(team, samples.slots).tolist()
    if player not in players:
        raise InputError(f"Player {player} is not in this play from start to end. Choose from {players}.")
    given = None
    if wish.goals:
        point = goal_points(wish.goals, len(team), task.scales.field)[[player]]
        given = torch.as_tensor(grid.index(point), device=task.device)
    batch = task.fetch(samples, np.array([players.index(player)]))
    generator = torch.Generator(task.device).manual_seed(seed)
    with using_torch(task):
        xy, goals = Rollouts(model, task.scales, wish).make(batch, generator, wish.rollouts, given)
    centres = None if goals is None else grid.centres()[goals[:, 0].cpu().numpy()]
    return Continued(int(team[player]), xy[:, 0].cpu().numpy(), centres)


def render(task: "PlayerTask", model: PlayerPolicy, out: Path, seed: int) -> None:
    """The real play, and beside it the same play with one player generated."""
    from ..trajectories.court import Panel, check_picture_name, write_play

    check_picture_name(out)
    forecast, scales, plays = task.config.forecast, task.scales, held_out_plays(task)
    number = chosen_play(forecast.play, len(plays), seed)
    play = plays.take(slice(number, number + 1))
    made = continue_play(task, model, play, seed, rollouts=DRAWN_ROLLOUTS)
    real = np.where(play.present[0, ..., None], play.xy[0], np.nan)
    title = f"Player {play.team[: made.slot].sum()} generated" + ", with a set goal" * bool(forecast.goals)
    panels = [Panel(f"Real play {number}", real, play.roles)]
    for rollout in range(DRAWN_ROLLOUTS):
        xy, goals = real.copy(), None
        xy[forecast.seen :, made.slot] = made.xy[rollout]
        if made.goals is not None:
            goals = np.full_like(xy, np.nan)
            goals[forecast.seen :, made.slot] = made.goals[rollout]
        panels.append(Panel(title, xy, play.roles, goals))
    write_play(out, panels, scales.field, forecast.seen, scales.frame_seconds, scales.labeller.grid.cell)
