"""The stages, losses and test of the hierarchical policy network."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ...experiment.errors import InputError
from ...experiment.statistics import Estimate
from ...models.player_policy import PlayerPolicy
from ...models.player_scene import CoordinateEncoder, RasterEncoder, Scene
from ..data import Dataset, Splits
from ..figures import Figures, estimate
from ..task import Batch, Stage, Step, Task
from ..trajectories import check_like_training, load_trajectories
from ..trajectories.rollout_metrics import STEERING_RATES, by_block
from .config import PlayerConfig
from .data import PlayerTracks, Scales, scene_of
from .plays import render
from .rollouts import Rollouts

GOAL_WEIGHT = 0.3  # of the goals' loss, when everything is tuned together
ACCURACIES = ("action", "goal", "repeat_action", "standing_action", "own_cell_goal", "commonest_goal")


class PlayerTask(Task[PlayerConfig]):
    rates: ClassVar[tuple[str, ...]] = (
        *(f"{name}_accuracy" for name in ACCURACIES),
        "clipped",
        *STEERING_RATES,
    )

    @cached_property
    def scales(self) -> Scales:
        return Scales.read(self.kept["scales"])

    def read(self) -> Splits:
        config = self.config
        parts = load_trajectories(config.data, config.dataset)
        if not parts.train.team.any():
            raise InputError(f"{config.data} has no offence, whose players are the ones to imitate.")
        self.keep("scales", lambda: Scales.of(parts.train, config))
        check_like_training(parts.test, self.scales.frame_seconds, self.scales.field)
        return Splits(*(PlayerTracks(part, self.scales.labeller) for part in parts))

    def build_model(self, stage: Stage) -> PlayerPolicy:
        model, geometry = self.config.model, self.scales.geometry(self.config.model.reach)
        settings = {f"model.{key}": value for key, value in model}
        settings |= {f"goals.{key}": value for key, value in self.config.goals}
        for key, value in self.keep("settings", lambda: settings).items():
            if settings[key] != value:
                raise InputError(f"The model was trained with {key}={value}, which cannot change.")
        raster = partial(RasterEncoder, geometry, model.raster_cells, model.channels)
        encoder = raster if model.encoder == "raster" else partial(CoordinateEncoder, geometry)
        return PlayerPolicy(model.name, geometry, encoder, model.cell, model.width)

    def stages(self) -> Sequence[Stage]:
        if not self.config.model.has_goals:
            return [Stage("micro")]
        shares = self.config.stages
        return [
            Stage("micro", shares.micro, ("micro",)),
            Stage("macro", shares.macro, ("macro",)),
            Stage("join", shares.join, ("join",)),
            Stage("together", shares.together, lr=shares.together_lr * self.config.optim.lr),
        ]

    def loss(self, model: PlayerPolicy, batch: Batch, step: Step) -> dict[str, Tensor]:
        """Each figure is [B, T - 2]: a frame needs a step before it and a step after it."""
        whole, stage = scene_of(batch, model.geometry), step.stage.name
        scene, goals = whole.frames(0, -1), batch["goals"][:, 1:-1]
        actions = model.geometry.action(whole.last_step[:, 1:])
        if stage == "macro":
            figures = _fit("goal", model.goal_logits(scene)[0], goals, step)
            return figures | {"loss": figures["goal_loss"]}
        if stage == "join" and model.variant == "attention":
            logits = model.mask(scene, goals).logits
            assert logits is not None
            return {"loss": _cross_entropy(logits, _straight_to(model, scene, goals, step))}
        features, _ = model.micro(scene)
        if stage == "micro":
            figures = _fit("action", model.action_logits(features, scene, None), actions, step)
            return figures | {"loss": figures["action_loss"]}
        # The true goal comes from the future. It teaches the policy to follow a goal, and enters no accuracy.
        following = _cross_entropy(model.action_logits(features, scene, goals), actions)
        if stage == "join":
            return {"loss": following}
        logits, _ = model.goal_logits(scene)
        figures = _fit("goal", logits, goals, step) | {"action_loss_given_goal": following}
        figures |= _fit("action", model.action_logits(features, scene, logits.softmax(-1)), actions, step)
        return figures | {
            "loss": (figures["action_loss"] + following) / 2 + GOAL_WEIGHT * figures["goal_loss"]
        }

    def score(self, model: PlayerPolicy, batch: Batch, step: Step) -> Figures:
        """With what predictors that learn nothing score on the same frames."""
        geometry, goals = model.geometry, batch["goals"][:, 1:-1]
        steps = batch["player"].diff(dim=1)
        cells = geometry.cells(steps)
        underfoot = self.scales.labeller.grid.index(batch["player"][:, 1:-1].cpu().numpy())
        figures = {
            name: figure for name, figure in self.loss(model, batch, step).items() if name != "loss"
        } | {
            "repeat_action_accuracy": (cells[:, 1:] == cells[:, :-1]).all(-1),
            "standing_action_accuracy": (cells[:, 1:] == 0).all(-1),
            "own_cell_goal_accuracy": goals == torch.as_tensor(underfoot, device=goals.device),
            "commonest_goal_accuracy": goals == self.scales.commonest_goal,
            "clipped": (steps[:, 1:].abs() > (geometry.reach + 0.5) * geometry.action_cell).any(-1),
        }
        for name, trivial in {"action": "repeat_action", "goal": "own_cell_goal"}.items():
            if f"{name}_accuracy" in figures:  # paired, so its interval is far narrower than either's
                gain = figures[f"{name}_accuracy"].float() - figures[f"{trivial}_accuracy"].float()
                figures[f"{name}_accuracy_gain"] = gain
        return figures

    def test(self, model: PlayerPolicy, data: Dataset) -> dict[str, Estimate]:
        if self.config.forecast.goals:
            raise InputError("forecast.goals is for `huddle render`. A test predicts its own goals.")
        rollouts, seen = Rollouts(model, self.scales, self.config.forecast), []

        def score(model: PlayerPolicy, batch: Batch, step: Step) -> Figures:
            seen.append(batch["block"].cpu().numpy())
            return {**self.score(model, batch, step), **rollouts.score(batch, step)}

        sums = self.measure(model, data, score)
        blocks = np.concatenate(seen)  # the tracks of one game are not independent
        estimates = {
            name: estimate(by_block(each.T, blocks).T, rate=name in self.rates) for name, each in sums.items()
        }
        return {name: each for name, each in estimates.items() if each} | rollouts.realism(blocks)

    def render(self, model: PlayerPolicy, out: Path, seed: int) -> None:
        render(self, model, out, seed)


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none").view_as(
        labels
    )


def _fit(name: str, logits: Tensor, labels: Tensor, step: Step) -> dict[str, Tensor]:
    accuracy = {} if step.training else {f"{name}_accuracy": logits.argmax(-1) == labels}
    return {f"{name}_loss": _cross_entropy(logits, labels)} | accuracy


def _straight_to(model: PlayerPolicy, scene: Scene, goals: Tensor, step: Step) -> Tensor:
    """The mask's weak label [B, T]: a step of random length towards the goal, and not past its centre."""
    geometry = model.geometry
    way = model.to_goal(scene, goals) * geometry.goal_cell  # [B, T, 2]
    length = (1 + step.uniform(goals.shape[1], 1) * max(0, geometry.reach - 2)) * geometry.action_cell
    return geometry.action(geometry.cells(way * (length / way.norm(dim=-1, keepdim=True)).clamp(max=1)))
