"""The task `generate`: learn a team's tracks, and continue held-out ones from their first frames."""

from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch

from ...experiment.errors import InputError
from ...experiment.statistics import Estimate
from ...models.generative.model import TrajectoryModel
from ...models.generative.records import Likelihood
from ..data import Dataset, Splits
from ..figures import Figures, Weighted, estimate
from ..task import Batch, Stage, Step, Task
from ..trajectories import load_trajectories
from ..trajectories.loading import check_like_training
from ..trajectories.rollout_metrics import baseline_errors, displacement_errors, realism
from . import steering
from .config import GenerationConfig
from .rollouts import roll_out
from .survey import Survey
from .windows import Windows, plays_of

REALISM_ROLLOUTS = 5  # of each window. The real tracks' own noise dominates beyond that


class GenerationTask(Task[GenerationConfig]):
    rates: ClassVar[tuple[str, ...]] = steering.RATES

    @property
    def bfloat16_pays(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.config.model.design == "relative"  # 8 bits are too few for absolute positions

    @cached_property
    def survey(self) -> Survey:
        return Survey.read(self.kept["survey"], self.config)

    def read(self) -> Splits:
        config = self.config
        train, validation, test = load_trajectories(config.data, config.dataset)
        self.keep("survey", lambda: Survey.of(train, config))
        check_like_training(
            test, self.survey.frame_seconds, self.survey.field if config.model.places else None
        )
        if config.model.goal_kind == "label":
            most = max(-1 if part.labels is None else part.labels.max() for part in (train, validation, test))
            if self.survey.labels < 2 or not 0 <= most < self.survey.labels:
                raise InputError(
                    "model.goal_kind=label needs an array `labels` with at least two kinds of sequence, "
                    "all of which occur in training. Set model.goal_kind=cell for goals that are places."
                )
        return Splits(
            Windows(train, config, self.survey, training=True),
            Windows(validation, config, self.survey),
            Windows(test, config, self.survey),
        )

    def build_model(self, stage: Stage) -> TrajectoryModel:
        return TrajectoryModel(self.config.model, self.survey.layout(self.config))

    def loss(self, model: TrajectoryModel, batch: Batch, step: Step) -> Figures:
        """Nats for an agent's step, plus nats for a goal.

        The two policies share no weights, so this trains each as a stage of its own would.
        """
        fit = model(plays_of(batch), batch["goals"], step.normal)
        moved = fit.moved.sum(1)
        figures = {
            "move_loss": Weighted(-fit.moves.sum(1) / moved.clamp(min=1), moved),
            "divergence": Weighted(fit.divergence.sum(1) / moved.clamp(min=1), moved),
        }
        goal_loss = -fit.goals / fit.chosen.clamp(min=1)
        if model.macro:
            figures["goal_loss"] = Weighted(goal_loss, fit.chosen)
        return (
            figures
            | {"loss": Weighted(figures["move_loss"].values + goal_loss, moved)}
            | self._likelihoods(fit)
        )

    def test(self, model: TrajectoryModel, data: Dataset) -> dict[str, Estimate]:
        seen, forecast, layout = model.layout.seen, self.config.forecast, model.layout
        if forecast.goals or forecast.label is not None:
            raise InputError(
                "Goals are set for `huddle generate` and `huddle render`. A test predicts its own."
            )
        tracks, presence, spacings, labels = [], [], [], []

        def score(model: TrajectoryModel, batch: Batch, step: Step) -> Figures:
            burn_in, real, present = plays_of(batch, seen), batch["xy"][:, seen:], batch["present"][:, seen:]
            made, _ = roll_out(
                model, burn_in, real.shape[1], step.generator, forecast.rollouts, None, forecast.temperature
            )
            figures = {
                **displacement_errors(real, made, present),
                **baseline_errors(burn_in.xy, real, present),
            }
            both = torch.cat([real[None], made[:REALISM_ROLLOUTS]])
            tracks.append(
                torch.cat([burn_in.xy[:, -1:].expand(len(both), -1, -1, -1, -1), both], 2).cpu().numpy()
            )
            presence.append(batch["present"][:, seen - 1 :].cpu().numpy())
            figures |= self._likelihoods(model(plays_of(batch), batch["goals"], step.normal))
            if model.macro and layout.centres is not None:
                figures |= steering.forced_cell(model, burn_in, made, step)
            elif model.macro and layout.goals == 2:
                spacings.append(steering.forced_labels(model, plays_of(batch), step))
                labels.append(batch["goals"].amax((1, 2)).cpu().numpy())
            return figures

        sums = self.measure(model, data, score)
        estimates = {name: estimate(each, rate=name in self.rates) for name, each in sums.items()}
        metrics = {name: each for name, each in estimates.items() if each}
        both, present = _joined(tracks, 1, 3), _joined(presence, 0, 2)
        metrics |= realism(both[0], both[1:], present, self.survey.field, self.survey.frame_seconds)
        if not self.config.model.places:  # such a model knows of no bounds
            metrics = {name: each for name, each in metrics.items() if "out_of_bounds" not in name}
        if spacings:
            metrics |= steering.label_separation(np.concatenate(spacings), np.concatenate(labels))
        return metrics

    def render(self, model: TrajectoryModel, out: Path, seed: int) -> None:
        from .forecaster import Forecaster
        from .picture import render

        render(Forecaster(self, model), out, seed)

    def _likelihoods(self, fit: Likelihood) -> Figures:
        """Of the frames after the burn-in. Only the one with the goals' own term bounds log p(tracks)."""
        moves = fit.moves[:, self.config.forecast.seen - self.config.dataset.window :].sum(1)
        if not self.config.model.has_goals:
            return {"log_likelihood": moves}
        return {"log_likelihood": moves + fit.goals, "log_likelihood_given_goals": moves}


def _joined(batches: list[np.ndarray], window_axis: int, agent_axis: int) -> np.ndarray:
    """Each batch has only as many slots as it needs."""
    slots = max(batch.shape[agent_axis] for batch in batches)
    gaps = [
        [(0, slots - size if axis == agent_axis else 0) for axis, size in enumerate(b.shape)] for b in batches
    ]
    return np.concatenate([np.pad(batch, gap) for batch, gap in zip(batches, gaps, strict=True)], window_axis)
