"""The task `generate`: learn a team's tracks, and continue held-out ones from their first frames."""

from functools import cached_property
from pathlib import Path

import numpy as np

from ...experiment.errors import InputError
from ...experiment.statistics import Estimate
from ...models.generative.model import TrajectoryModel
from ...models.generative.records import Likelihood
from ..data import Dataset, Splits, at_most
from ..figures import Figures, Weighted
from ..task import Batch, Stage, Step, Task
from ..trajectories import load_trajectories
from ..trajectories.loading import check_like_training
from .config import GenerationConfig
from .scoring import Scorer
from .survey import Survey
from .windows import Windows, plays_of

LINEAR_WINDOWS = 4096  # of the training data, to fit the linear baseline


class GenerationTask(Task[GenerationConfig]):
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
        loss = Weighted(figures["move_loss"].values + goal_loss, moved)
        return {"loss": loss, **figures, **self._likelihoods(fit)}

    def test(self, model: TrajectoryModel, data: Dataset) -> dict[str, Estimate]:
        if self.config.forecast.goals or self.config.forecast.label is not None:
            raise InputError(
                "Goals are set for `huddle generate` and `huddle render`. A test predicts its own."
            )
        train = at_most(self.splits.train, LINEAR_WINDOWS)
        scorer = Scorer(self.config, self.survey, self.fetch(train, np.arange(len(train))))

        def score(model: TrajectoryModel, batch: Batch, step: Step) -> Figures:
            figures = scorer.score(model, batch, step)
            return {**figures, **self._likelihoods(model(plays_of(batch), batch["goals"], step.normal))}

        return scorer.summary(self.measure(model, data, score))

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
