"""What `huddle render` draws: a held-out play beside two that are generated from its first frames."""

from pathlib import Path

import numpy as np

from ..trajectories.court import Panel, bounds_of, check_picture_name, write_play
from ..trajectories.forecast_config import chosen_play
from .forecaster import Forecaster

ROLLOUTS = 2


def render(forecaster: Forecaster, out: Path, seed: int) -> None:
    check_picture_name(out)
    config, survey, seen = forecaster.config, forecaster.survey, forecaster.seen
    windows = forecaster.test_windows()
    number = chosen_play(config.forecast.play, len(windows), seed)
    play = windows.take(slice(number, number + 1))
    forecast = forecaster.generate(forecaster.first_frames(play), seed=seed, rollouts=ROLLOUTS)

    frames = seen + forecast.xy.shape[2]
    real = np.full((frames, len(play.roles), 2), np.nan, np.float32)
    real[: play.xy.shape[1]] = np.where(play.present[0, :frames, :, None], play.xy[0, :frames], np.nan)
    label = "" if play.labels is None else f", label {play.labels[0]}"
    panels = [Panel(f"Real play {number}{label}", real, play.roles)]
    for rollout in range(ROLLOUTS):
        xy, goals, title = real.copy(), None, "Generated"
        xy[seen:] = np.nan  # the ball and the defence are not generated
        xy[seen:, play.team] = forecast.xy[rollout, 0]
        if forecast.goals is not None:
            goals = np.full_like(xy, np.nan)
            goals[seen:, play.team] = forecast.goals[rollout, 0]
        if forecast.labels is not None:
            title += f", label {forecast.labels[rollout, 0, 0].max()}"
        if config.forecast.goals:
            title += f", with a set goal for agent {', '.join(map(str, sorted(config.forecast.goals)))}"
        panels.append(Panel(title, xy, play.roles, goals))
    field = survey.field if config.model.places else bounds_of(panels)
    write_play(out, panels, field, seen, survey.frame_seconds, survey.labeller.grid.cell)
