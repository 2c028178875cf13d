"""What a run measures once on its training data, and keeps with its weights."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from ...experiment.errors import InputError
from ...models.generative.records import Layout
from ..trajectories import Field, GoalGrid, Labeller, Role, Trajectories
from .config import GenerationConfig

SURVEYED_WINDOWS = 4096
REACH_QUANTILE = (
    0.995  # of the ways that agents go after the burn-in: the extent of cells that move with them
)


class Survey(NamedTuple):
    roles: list[int]  # of the data's slots
    field: Field
    frame_seconds: float
    window: int
    step_scale: float
    change_scale: float
    labeller: Labeller
    labels: int  # how many kinds of sequence the data name
    settings: dict[str, Any]  # that the weights depend on, beyond their shapes

    @classmethod
    def of(cls, train: Trajectories, config: GenerationConfig) -> Self:
        team = train.take(slice(None, None, len(train) // SURVEYED_WINDOWS + 1)).agents(train.team)
        steps, stepped = np.diff(team.xy, axis=1), team.present[:, 1:] & team.present[:, :-1]
        changes = np.diff(steps, axis=1)[stepped[:, 1:] & stepped[:, :-1]]
        if not changes.size or not steps[stepped].any():
            raise InputError("No agent of the training data is seen to move over three frames in a row.")
        step_scale = float(np.sqrt(np.square(steps[stepped]).mean()))
        change_scale = max(float(np.sqrt(np.square(changes).mean())), 0.01 * step_scale)
        if not config.model.places:
            last = config.forecast.seen - 1
            ways = (team.xy[:, last:] - team.xy[:, last, None])[
                team.present[:, last:] & team.present[:, last, None]
            ]
            reach = max(float(np.quantile(np.linalg.norm(ways, axis=-1), REACH_QUANTILE)), step_scale)
            team = replace(team, field=Field(-reach, -reach, reach, reach, train.field.is_court))
        labels = 0 if train.labels is None else int(train.labels.max()) + 1
        return cls(
            train.roles.tolist(),
            train.field,
            train.frame_seconds,
            config.dataset.window,
            step_scale,
            change_scale,
            Labeller.fit(team, config.goals),
            labels,
            _settings(config),
        )

    @classmethod
    def read(cls, kept: list[Any], config: GenerationConfig) -> Self:
        """From the JSON lists that a checkpoint holds."""
        survey = cls(*kept)
        for key, value in _settings(config).items():
            if value != survey.settings[key]:
                raise InputError(
                    f"The model was trained with {key}={survey.settings[key]}, which cannot change."
                )
        grid, standing_step, window = survey.labeller
        return survey._replace(
            field=Field(*survey.field), labeller=Labeller(GoalGrid(*grid), standing_step, window)
        )

    def layout(self, config: GenerationConfig) -> Layout:
        grid, by_label = self.labeller.grid, config.model.goal_kind == "label"
        others = [role for role in self.roles if role in (Role.BALL, Role.DEFENCE)]
        return Layout(
            agents=self.roles.count(Role.OFFENCE) or self.roles.count(Role.AGENT),
            other_roles=tuple(int(role == Role.DEFENCE) for role in others if config.model.others),
            seen=config.forecast.seen,
            window=self.window,
            field=self.field[:4],
            step_scale=self.step_scale,
            change_scale=self.change_scale,
            goals=self.labels if by_label else grid.goals,
            centres=None if by_label else torch.from_numpy(grid.centres()),
            cell=grid.cell,
            hold=2**30 if by_label else min(self.labeller.window or 1, self.window),
        )


def _settings(config: GenerationConfig) -> dict[str, Any]:
    return {
        "forecast.seen": config.forecast.seen,
        **{f"model.{key}": getattr(config.model, key) for key in ("places", "others", "goal_kind")},
        **{f"goals.{key}": value for key, value in config.goals.model_dump().items()},
    }
