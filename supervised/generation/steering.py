"""Whether a goal that is set from outside changes what the agents do."""

import numpy as np
import torch

from ...experiment.statistics import Estimate
from ...models.generative.model import TrajectoryModel
from ...models.generative.records import FREE, Plays
from ..figures import Figures, bootstrap
from ..task import Step
from ..trajectories.rollout_metrics import spacing, steering_rates
from .rollouts import roll_out


def forced_cell(model: TrajectoryModel, burn_in: Plays, free: torch.Tensor, step: Step) -> Figures:
    """One agent of each window is sent to a cell drawn uniformly from all, however far off or rarely visited.

    It has reached the goal once it is within a cell's side of the centre, and holds it if it is there at the
    end. `free` [K, B, frames, N, 2] are rollouts with no goal set, which pass by some cells anyway.
    """
    layout, windows = model.layout, torch.arange(len(burn_in.xy), device=step.device)
    assert layout.centres is not None
    agent = (step.uniform(burn_in.xy.shape[2]) + burn_in.present[:, -1]).argmax(1)
    cell = step.uniform(layout.goals).argmax(1)
    given = torch.full(burn_in.present[:, -1].shape, FREE, device=step.device)
    given[windows, agent] = cell
    point = model.anchor(burn_in.xy)[windows, 0, agent] + layout.centres.to(step.device)[cell]  # [B, 2]
    forced, _ = roll_out(model, burn_in, free.shape[2], step.generator, 1, given)
    return {**steering_rates(forced[0, windows, :, agent], free[0, windows, :, agent], point, layout.cell)}


def forced_labels(
    model: TrajectoryModel, burn_in: Plays, real: torch.Tensor, present: torch.Tensor, step: Step
) -> np.ndarray:
    """[B, 3]: the mean spacing of a rollout under label 0, of one under label 1, and of the real sequence."""
    tracks = []
    for label in range(2):
        given = torch.full(present[:, 0].shape, label, device=step.device)
        tracks.append(roll_out(model, burn_in, real.shape[1], step.generator, 1, given)[0][0])
    distances = np.stack([spacing(xy.cpu().numpy(), present.cpu().numpy()) for xy in (*tracks, real)])
    return np.ma.masked_invalid(distances).mean((2, 3)).filled(np.nan).T


def label_separation(spacings: np.ndarray, labels: np.ndarray) -> dict[str, Estimate]:
    """The AUC with which spacing tells the label that was set, and that with which it tells the real one."""
    keep = ~np.isnan(spacings).any(1)
    spacings, labels = spacings[keep], labels[keep]
    if len(np.unique(labels)) != 2:
        return {}
    if _auc(spacings[labels == 0, 2], spacings[labels == 1, 2]) < 0.5:  # the real data give the direction
        spacings = -spacings
    return {
        "label_auc": bootstrap(_auc, spacings[:, 0], spacings[:, 1]),
        "real_label_auc": bootstrap(lambda x, y: _auc(x[y == 0], x[y == 1]), spacings[:, 2], labels),
    }


def _auc(low: np.ndarray, high: np.ndarray) -> float:
    """The chance that one of `high` exceeds one of `low`, with ties as a half."""
    ranks = sum(np.searchsorted(np.sort(low), high, side).sum() for side in ("left", "right"))
    return float(ranks / (2 * len(low) * len(high))) if len(low) and len(high) else np.nan
