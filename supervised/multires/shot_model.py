"""A trained `multires_tensor` model: chances for new shots, and its factors."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from ...experiment.errors import InputError, unknown_name
from ...models.multiresolution import CourtTensor, LowRank
from .shots import Shots
from .task import MultiresTask


class Factors(NamedTuple):
    """The strongest comes first. The players' weights and `around` have a root mean square of 1."""

    players: np.ndarray  # [K, P], in the order of `ShotModel.players`
    court: np.ndarray  # [K, X, Y], in logits
    around: np.ndarray  # [K, S, S]


class ShotModel:
    def __init__(self, task: MultiresTask, model: CourtTensor) -> None:
        self.task, self.model = task, model
        self.players: list[str] = task.kept["players"]

    def name_of(self, player: str) -> str:
        return self.task.kept["names"].get(player, f"Player {player}")

    def probability(
        self, player: str | int | None, xy: ArrayLike, others: ArrayLike | None = None
    ) -> np.ndarray:
        """Of the label 1, [...], at xy [..., 2] with others [..., M, 2].

        `player` is an id or a name. None stands for the mean player.
        """
        try:
            places = np.asarray(xy, np.float64)
            near = None if others is None else np.asarray(others, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"Places should be numbers: {error}") from None
        if places.shape[-1:] != (2,) or not np.isfinite(places).all():
            raise InputError(f"xy should hold finite pairs of x and y. Its shape is {list(places.shape)}.")
        if near is not None:
            if near.ndim != places.ndim + 1 or near.shape[:-2] + near.shape[-1:] != places.shape:
                raise InputError(
                    f"others has the shape {list(near.shape)}, not {[*places.shape[:-1], 'M', 2]}."
                )
            near = near.reshape(places.size // 2, *near.shape[-2:])
        zeros = np.zeros(places.size // 2, int)
        arrays = self.task.inputs(Shots(zeros, places.reshape(-1, 2), zeros, near, [self._id_of(player)], {}))
        batch = {name: torch.as_tensor(array, device=self.task.device) for name, array in arrays.items()}
        with torch.no_grad():
            return self.task.logits(self.model, batch).sigmoid().cpu().numpy().reshape(places.shape[:-1])

    def factors(self) -> Factors:
        model = self.model
        if not isinstance(model, LowRank):
            raise InputError("The run is still at full rank, so it has no factors yet. Resume it first.")
        players, court, around = (
            np.moveaxis(part.detach().cpu().double().numpy(), -1, 0).reshape(part.shape[-1], -1)
            for part in (model.players, model.court, model.around)
        )
        # A matrix's factors can be mixed at will, so take its singular vectors.
        if not self.task.kept["others"]:
            left, upper = np.linalg.qr(players.T)
            turn, sizes, court = np.linalg.svd(upper @ (court * around), full_matrices=False)
            players, court, around = (left @ turn).T, sizes[:, None] * court, np.ones((len(sizes), 1))
        for part in (players, around):
            size = np.sqrt(np.square(part).mean(1, keepdims=True)).clip(1e-30)
            size = np.copysign(size, part.sum(1, keepdims=True))
            part /= size
            court *= size
        order, (x, y, side) = np.argsort(-np.square(court).sum(1)), model.level
        return Factors(players[order], court[order].reshape(-1, x, y), around[order].reshape(-1, side, side))

    def _id_of(self, player: str | int | None) -> str:
        if player is None:
            return ""  # no id is empty
        if str(player) in self.players:
            return str(player)
        names = self.task.kept["names"]
        ids = [key for key, name in names.items() if name == player]
        if len(ids) > 1:
            raise InputError(f"Several players are called {player}. Give one of the ids {', '.join(ids)}.")
        if not ids:
            raise unknown_name("player", player, [*self.players, *names.values()])
        return ids[0]
