"""A trained segment classifier, applied to the hits of one new event. N hits, E segments."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from ...experiment.errors import InputError
from ..weights import using_torch
from .graphs import build_graphs
from .hits import MAX_COORDINATE, NOISE, Hits, cylindrical
from .matching import match, tracks
from .task import TrackingTask
from .toys import PLANES

log = logging.getLogger(__name__)

LEEWAY = 3  # hits this many times nearer or farther than any in training are in other units


class Found(NamedTuple):
    hit_id: np.ndarray  # [N]: from the file, or the rows of the arrays
    segments: np.ndarray  # [E, 2]: the inner and the outer hit, as indices into `hit_id`
    score: np.ndarray  # [E]: the probability that one particle left both

    def tracks(self, threshold: float = 0.5) -> np.ndarray:
        """[N]: each hit's track, or -1. The best segments win, so that a track has one hit on a layer."""
        chosen = match(self.segments, np.where(self.score > threshold, -self.score, np.inf))
        return tracks(self.segments[chosen], len(self.hit_id))


class TrackFinder:
    def __init__(self, task: TrackingTask, model: nn.Module) -> None:
        self.task, self.model, self.config = task, model, task.config

    def find(self, positions: ArrayLike, layers: ArrayLike) -> Found:
        """positions [N, 3]: x, y, z in mm, or for the flat toy [N, 2]: r, x. layers [N]: from 0, outwards."""
        position, layer, is_flat = np.asarray(positions, float), np.asarray(layers), self.config.is_flat
        axes, count = (2, len(PLANES)) if is_flat else (3, len(self.config.dataset.layers))
        if layer.ndim != 1 or position.shape != (len(layer), axes):
            raise InputError(
                f"This model takes positions of shape (N, {axes}) and layers of shape (N,), not "
                f"{position.shape} and {layer.shape}."
            )
        if not (np.abs(position) <= MAX_COORDINATE).all() or not np.isin(layer, range(count)).all():
            raise InputError(
                f"Positions must be numbers within {MAX_COORDINATE:,.0f} of 0, and layers 0 to {count - 1}."
            )
        position, rows = position if is_flat else cylindrical(position), np.arange(len(layer))
        return self._find(Hits(position, layer.astype(int), np.full_like(rows, NOISE), 0 * rows), rows)

    def find_in_file(self, path: str | Path, *, select: bool = False) -> Found:
        """A TrackML hits file. `select` keeps the hits that training would, by the truth files beside it."""
        from .event_files import EXPECTED, event_of
        from .trackml import read_event

        if self.config.is_flat:
            raise InputError("A model of the flat toy cannot read TrackML files. Train one with data=FOLDER.")
        file = Path(path).expanduser()
        event = (event_of(file) if select else {}) | {"hits": file}
        if select and "truth" not in event:
            raise InputError(f"{path} has no truth file beside it, which select=True needs. {EXPECTED}")
        if not select and not self.config.dataset.raw:
            log.warning(
                "This model never saw noise or slow particles, so it will accept many false segments among "
                "unselected hits. Train one with dataset.raw=true."
            )
        return self._find(*read_event(event, self.config.dataset))

    def _find(self, hits: Hits, ids: np.ndarray) -> Found:
        cuts, radii, (low, high) = self.config.dataset, hits.position[:, 0], self.task.kept["radii"]
        if ((radii < low / LEEWAY) | (radii > high * LEEWAY)).any():
            raise InputError(
                f"The hits have radii from {radii.min():.4g} to {radii.max():.4g}, but the model learned "
                f"from {low:.4g} to {high:.4g}. Give them in the units of its training data."
            )
        if self.config.model.name == "interaction":  # it sees no phi, so no border need cut a track
            cuts = cuts.model_copy(update={"phi_sectors": 1, "eta_sectors": 1})
        graphs, segments, scores = build_graphs(hits, cuts), [np.empty((0, 2), int)], [np.empty(0, "f")]
        with using_torch(self.task), torch.no_grad():
            for row in np.arange(len(graphs))[:, None]:
                batch = self.task.fetch(graphs, row)
                segments.append(batch["source"][batch["segments"]].cpu().numpy())
                scores.append(self.task.logits(self.model, batch).sigmoid().cpu().numpy())
        return Found(ids, np.concatenate(segments), np.concatenate(scores))
