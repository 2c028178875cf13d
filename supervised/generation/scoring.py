"""The test of a generative model: rollouts from held-out burn-ins, against the real tracks and baselines."""

import numpy as np
import torch
from torch import Tensor

from ...experiment.statistics import Estimate
from ...models.generative.model import TrajectoryModel
from ..figures import Figures, estimate
from ..task import Batch, Step
from ..trajectories.rollout_metrics import (
    REALISM_ROLLOUTS,
    STEERING_RATES,
    baseline_errors,
    by_block,
    displacement_errors,
    realism,
)
from . import steering
from .config import GenerationConfig
from .rollouts import roll_out
from .survey import Survey
from .windows import plays_of

LINEAR_FRAMES = 16  # of the burn-in, at most, for the least-squares baseline


class Scorer:
    """`score` gives each batch's figures, and gathers what `summary` needs for those that are no means."""

    def __init__(self, config: GenerationConfig, survey: Survey, training_batch: Batch) -> None:
        self.config, self.survey, self.seen = config, survey, config.forecast.seen
        self._tracks, self._present, self._spacings, self._labels, self._blocks = [], [], [], [], []
        whole = training_batch["present"].all(1)  # [B, N]
        inputs, origin = self._linear_inputs(training_batch["xy"][:, : self.seen])
        future = (training_batch["xy"][:, self.seen :] - origin).transpose(1, 2).flatten(2)
        x, y = (each[whole].double().cpu().numpy() for each in (inputs, future))
        self._linear = inputs.new_tensor(np.linalg.lstsq(x, y)[0])

    def score(self, model: TrajectoryModel, batch: Batch, step: Step) -> Figures:
        seen, wish = self.seen, self.config.forecast
        burn_in, real, present = plays_of(batch, seen), batch["xy"][:, seen:], batch["present"][:, seen:]
        made, _ = roll_out(
            model, burn_in, real.shape[1], step.generator, wish.rollouts, None, wish.temperature
        )
        figures = displacement_errors(real, made, present) | baseline_errors(burn_in.xy, real, present)

        inputs, origin = self._linear_inputs(burn_in.xy)
        fitted = origin + (inputs @ self._linear).unflatten(2, (-1, 2)).transpose(1, 2)
        errors = displacement_errors(real, fitted[None], present)
        figures |= {f"linear_{name}": errors[name] for name in ("ade", "fde")}

        both = torch.cat([real[None], made[:REALISM_ROLLOUTS]])
        start = burn_in.xy[:, -1:].expand(len(both), -1, -1, -1, -1)
        self._tracks.append(torch.cat([start, both], 2).cpu().numpy())
        self._present.append(batch["present"][:, seen - 1 :].cpu().numpy())
        self._blocks.append(batch["block"].cpu().numpy())
        if model.macro and model.layout.centres is not None:
            return {**figures, **steering.forced_cell(model, burn_in, made, step)}
        if model.macro and model.layout.goals == 2:
            self._spacings.append(steering.forced_labels(model, burn_in, real, present, step))
            self._labels.append(batch["goals"].amax((1, 2)).cpu().numpy())
        return figures

    def summary(self, sums: dict[str, np.ndarray]) -> dict[str, Estimate]:
        """All the metrics, from `Task.measure`'s sums of the figures."""
        blocks = np.concatenate(self._blocks)
        means = {
            name: estimate(by_block(each.T, blocks).T, rate=name in STEERING_RATES)
            for name, each in sums.items()
        }
        both, present = _joined(self._tracks, 1, 3), _joined(self._present, 0, 2)
        metrics = realism(both[0], both[1:], present, self.survey.field, self.survey.frame_seconds, blocks)
        metrics |= {name: each for name, each in means.items() if each}
        if not self.config.model.places:  # such a model knows of no bounds
            metrics = {name: each for name, each in metrics.items() if "out_of_bounds" not in name}
        if self._spacings:
            metrics |= steering.label_separation(np.concatenate(self._spacings), np.concatenate(self._labels))
        return metrics

    def _linear_inputs(self, burn_in: Tensor) -> tuple[Tensor, Tensor]:
        """Each agent's own last frames and a 1, [B, N, .], and their origin [B, 1, N, 2]."""
        origin = burn_in[:, -1:] * (not self.config.model.places)
        own = (burn_in[:, -LINEAR_FRAMES:] - origin).transpose(1, 2).flatten(2)
        return torch.nn.functional.pad(own, (0, 1), value=1), origin


def _joined(batches: list[np.ndarray], window_axis: int, agent_axis: int) -> np.ndarray:
    """Each batch has only as many slots as it needs."""
    slots, padded = max(batch.shape[agent_axis] for batch in batches), []
    for batch in batches:
        gaps = [(0, slots - size if axis == agent_axis else 0) for axis, size in enumerate(batch.shape)]
        padded.append(np.pad(batch, gaps))
    return np.concatenate(padded, window_axis)
