"""A trained model that continues plays from their first frames, and is given no later ones."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from ...experiment.errors import InputError
from ...experiment.settings import validate
from ...models.generative.model import TrajectoryModel
from ...models.generative.records import FREE, Plays
from ..data_source import local_path
from ..trajectories import Role, Trajectories
from ..trajectories.forecast_config import chosen_play, goal_points
from ..trajectories.loading import MAX_COORDINATE, check_like_training, read_windows
from ..weights import using_torch
from .config import RolloutConfig
from .forecast import Forecast
from .rollouts import roll_out
from .windows import Windows

if TYPE_CHECKING:
    from .task import GenerationTask

log = logging.getLogger(__name__)

MAX_POSITIONS = 50_000_000  # rollouts x plays x frames x agents


class Forecaster:
    def __init__(self, task: "GenerationTask", model: TrajectoryModel) -> None:
        self.task, self.model, self.config, self.survey = task, model, task.config, task.survey
        self.seen = task.config.forecast.seen

    def generate(
        self, burn_in: ArrayLike | Trajectories, *, seed: int | None = None, **settings: Any
    ) -> Forecast:
        """Continue `burn_in` [plays, seen, slots, 2], which has NaN for the absent.

        Its slots are those of the training data, or the team's alone. `settings` are keys of the `forecast`
        section: frames, rollouts, goals, label and temperature.
        """
        if fixed := {"seen", "play"} & set(settings):
            raise InputError(f"{min(fixed)} cannot be set here: `burn_in` holds the plays and their frames.")
        wish = validate(RolloutConfig, self.config.forecast.model_dump() | settings, "forecast")
        tracks = burn_in if isinstance(burn_in, Trajectories) else self._as_tracks(burn_in)
        plays, agents = self._plays(tracks), int(tracks.team.sum())
        frames = wish.frames or self.config.dataset.window - self.seen
        if (size := wish.rollouts * len(tracks) * (self.seen + frames) * agents) > MAX_POSITIONS:
            raise InputError(
                f"That makes {size:,} positions; the limit is {MAX_POSITIONS:,}. Lower forecast.rollouts or "
                "forecast.frames, or take fewer plays at a time."
            )
        anchor = self.model.anchor(plays.xy).cpu().numpy()  # [S, 1, N, 2]
        given = torch.from_numpy(self._given(wish, anchor[:, 0])).to(self.task.device)
        generator = torch.Generator(self.task.device).manual_seed(self.config.seed if seed is None else seed)
        with using_torch(self.task):
            made = roll_out(self.model, plays, frames, generator, wish.rollouts, given, wish.temperature)
        xy, goals = (each.cpu().numpy() for each in made)
        present = plays.present[:, -1:, :, None].cpu().numpy()

        def in_slots(values: np.ndarray) -> np.ndarray:
            gap = [(0, 0)] * 3 + [(0, agents - values.shape[3]), (0, 0)]
            return np.pad(np.where(present, values, np.nan), gap, constant_values=np.nan).astype(np.float32)

        seen = np.where(tracks.present[..., None], tracks.xy, np.nan)[:, :, tracks.team]
        forecast = Forecast(seen, in_slots(xy), None, None)
        if tracks.names is not None:
            names = tracks.names[:, tracks.team]
            forecast = forecast._replace(names=names, sequences=tracks.sequences, groups=tracks.group_names)
        if not self.model.macro:
            return forecast
        if self.config.model.goal_kind == "label":
            return forecast._replace(
                labels=np.nan_to_num(in_slots(goals[..., None])[..., 0], nan=FREE).astype(int)
            )
        return forecast._replace(goals=in_slots(anchor + self.survey.labeller.grid.centres()[goals]))

    def test_windows(self) -> Trajectories:
        """The run's held-out plays, whole, in the order by which `forecast.play` counts."""
        windows = self.task.splits.test
        assert isinstance(windows, Windows)
        return windows.tracks.take(windows.usable)

    def first_frames(self, tracks: Trajectories) -> Trajectories:
        return replace(tracks, xy=tracks.xy[:, : self.seen], present=tracks.present[:, : self.seen])

    def burn_ins(self, path: str | Path | None = None) -> Trajectories:
        """A file's recordings cut into pieces of `seen` frames, or else the first frames of the test plays.

        If `forecast.play` is set, it picks one of them.
        """
        if path is None:
            tracks = self.first_frames(self.test_windows())
        else:
            lengths = {"window": self.seen, "stride": self.seen, "held_out_stride": self.seen}
            dataset = self.config.dataset.model_copy(update=lengths)
            tracks, _ = read_windows(local_path(str(path)), dataset, self.survey.frame_seconds)
        if self.config.forecast.play is None:
            return tracks
        play = chosen_play(self.config.forecast.play, len(tracks), self.config.seed)
        return tracks.take(slice(play, play + 1))

    def _as_tracks(self, burn_in: ArrayLike) -> Trajectories:
        try:
            xy = np.asarray(burn_in, np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"The burn-in must be an array of numbers: {error}.") from None
        if xy.ndim != 4 or xy.shape[-1] != 2 or not xy.size:
            raise InputError(
                f"The burn-in must have the shape (plays, {self.seen}, slots, 2), not {xy.shape}."
            )
        if (np.abs(xy) > MAX_COORDINATE).any():
            raise InputError(
                f"The burn-in has a coordinate beyond {MAX_COORDINATE:,.0f}. Use NaN for the absent."
            )
        present, roles = ~np.isnan(xy.sum(-1)), np.array(self.survey.roles)
        if xy.shape[2] != len(roles):
            roles = np.full(xy.shape[2], Role.AGENT)
        xy, plays = np.where(present[..., None], xy, np.float32(0)), np.arange(len(xy))
        return Trajectories(
            xy, present, roles, self.survey.field, self.survey.frame_seconds, plays.astype(str), plays
        )

    def _plays(self, tracks: Trajectories) -> Plays:
        if (frames := tracks.xy.shape[1]) != self.seen:
            raise InputError(f"The model continues from {self.seen} frames, and the burn-in has {frames}.")
        if not (anybody := tracks.present[:, -1, tracks.team].any(1)).all():
            raise InputError(f"Play {anybody.argmin()} has no agent in the last frame of its burn-in.")
        check_like_training(
            tracks, self.survey.frame_seconds, self.survey.field if self.config.model.places else None
        )
        if Role.OFFENCE in self.survey.roles and (size := tracks.team.sum()) > self.survey.roles.count(
            Role.OFFENCE
        ):
            log.warning("The model learned a smaller offence than these %d agents. Name their roles.", size)
        arrays = Windows(tracks, self.config, self.survey).positions(np.arange(len(tracks)))
        return Plays(
            **{name: torch.as_tensor(array, device=self.task.device) for name, array in arrays.items()}
        )

    def _given(self, wish: RolloutConfig, anchor: np.ndarray) -> np.ndarray:
        """int64 [S, N]: the goals that are set, and FREE for the rest."""
        model, given = self.config.model, np.full(anchor.shape[:2], FREE)
        if (wish.goals or wish.label is not None) and not model.has_goals:
            raise InputError(f"{model.name} has no goals to set. Train with model.name=macro_vrnn.")
        if model.goal_kind == "label":
            if wish.goals or (wish.label or 0) >= self.survey.labels:
                raise InputError(
                    f"The goals here are labels. Set forecast.label, one of 0 to {self.survey.labels - 1}."
                )
            return given if wish.label is None else np.full_like(given, wish.label)
        if wish.label is not None:
            raise InputError('This model\'s goals are places. Set them as in "forecast.goals={0: [5, 25]}".')
        grid = self.survey.labeller.grid
        points = (
            goal_points(wish.goals, anchor.shape[1], self.survey.field if model.places else None) - anchor
        )
        if not model.places and (np.abs(points) > -grid.x_min).any():
            log.warning(
                "A goal lies over %.3g from its agent, and is brought within that reach.", -grid.x_min
            )
        return np.where(np.isnan(points[..., 0]), given, grid.index(np.nan_to_num(points)))
