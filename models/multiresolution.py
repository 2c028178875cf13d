"""A tensor of weights over players, court cells and the cells around a player, at full rank or as CP factors.

    logit = bias + bias[a] + sum_c d[c] W[a, b, c]
    at low rank, W[a, b, c] = sum_k A[a, k] B[b, k] C[c, k]

a is the player, b the player's cell, and d counts the others in each cell c around the player. Data without
others have a single c, with d = 1. N samples, P players, X by Y cells, S by S cells around, K factors.
"""

import copy
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

INITIAL_SPREAD = 0.1  # of random factors
ALS: dict[str, Any] = {"n_iter_max": 20, "init": "random", "tol": 1e-4, "l2_reg": 1e-6}


class Level(NamedTuple):
    x: int  # cells of the court
    y: int
    around: int = 1  # cells along each side of the square around a player


class Prior(NamedTuple):
    """A Gaussian prior on maps. Its terms are means over the court, so they mean the same at every level."""

    ridge: float
    smooth: float
    shared: float  # the weight of the players' mean map, where each player's difference from it has 1


class CourtTensor(nn.Module, ABC):
    players_axis: tuple[str, int]  # the parameter that has one, and its place there

    def __init__(self, players: int, level: Level) -> None:
        super().__init__()
        self.level = level
        self.bias = nn.Parameter(torch.zeros(()))
        self.player_bias = nn.Parameter(torch.zeros(players))

    def forward(self, player: Tensor, place: Tensor, others: Tensor | None = None) -> Tensor:
        """Logits [N] of player [N] at place [N, 2], with others [N, M, 2]. Coordinates run from 0 to 1.

        An other who is NaN or outside the square does not count.
        """
        x, y, side = self.level
        cell = _cell(place, x, y)
        if others is None:
            near, counts = torch.zeros_like(cell)[:, None], None
        else:
            near, counts = _cell(others.nan_to_num(), side, side), ((others >= 0) & (others <= 1)).all(-1)
        return self.bias + self.player_bias.index_select(0, player) + self.look_up(player, cell, near, counts)

    def penalty(self, prior: Prior) -> Tensor:
        """The prior's negative log-density. It is the same function of W at full and at low rank."""
        return self.energy(prior) + prior.ridge * self.player_bias.square().sum()

    @abstractmethod
    def look_up(self, player: Tensor, cell: Tensor, near: Tensor, counts: Tensor | None) -> Tensor: ...

    @abstractmethod
    def energy(self, prior: Prior) -> Tensor: ...

    @abstractmethod
    def refined(self, level: Level) -> "CourtTensor":
        """Each new cell copies the old one under its centre. On nested grids no logit changes."""

    def with_mean_player(self) -> "CourtTensor":
        """A copy in which player 0 is the mean of all, and the rest have moved up by one."""
        wider = copy.deepcopy(self)
        name, axis = self.players_axis
        for part, along in (("player_bias", 0), (name, axis)):
            weights = getattr(self, part).detach()
            setattr(wider, part, nn.Parameter(torch.cat([weights.mean(along, keepdim=True), weights], along)))
        return wider

    def _with_biases_of(self, other: "CourtTensor") -> "CourtTensor":
        self.bias, self.player_bias = other.bias, other.player_bias
        return self


class FullRank(CourtTensor):
    players_axis = ("court", -1)

    def __init__(self, players: int, level: Level) -> None:
        super().__init__(players, level)
        self.court = nn.Parameter(torch.zeros(level.x, level.y, level.around, level.around, players))

    def look_up(self, player: Tensor, cell: Tensor, near: Tensor, counts: Tensor | None) -> Tensor:
        entries = (cell[:, None] * self.level.around**2 + near) * len(self.player_bias) + player[:, None]
        weights = self.court.view(-1).index_select(0, entries.view(-1)).view(entries.shape)
        return (weights if counts is None else weights * counts).sum(1)

    def energy(self, prior: Prior) -> Tensor:
        with torch.no_grad():
            weighted = _over_players(self.court, prior)
            pull = _stiffness(weighted, (0, 1, 2, 3), prior.ridge, prior.smooth)
        return _quadratic(self.court, pull)

    def refined(self, level: Level) -> CourtTensor:
        finer = FullRank(len(self.player_bias), level)
        finer.court = _resized(self.court, (level.x, level.y, level.around, level.around))
        return finer._with_biases_of(self)

    def factorised(self, rank: int, seed: int) -> CourtTensor:
        """By alternating least squares. Each factor's weight is shared equally among its three parts."""
        x, y, side = self.level
        low = LowRank(len(self.player_bias), self.level, rank)
        dense = self.court.detach().cpu().reshape(x * y, side * side, -1)
        found = _decomposed(dense, rank, seed)  # the columns that a small tensor cannot fill stay random
        with torch.no_grad():
            sizes = torch.stack([part.square().mean(0).sqrt() for part in found]).clamp(min=1e-12)
            for target, part, size in zip((low.court, low.around, low.players), found, sizes, strict=True):
                target.view(-1, rank)[:, : part.shape[1]] = part / size * sizes.log().mean(0).exp()
        return low._with_biases_of(self)


class LowRank(CourtTensor):
    players_axis = ("players", 0)

    def __init__(self, players: int, level: Level, rank: int) -> None:
        super().__init__(players, level)
        # The first factor starts as a map that all players share, which shortens a start from scratch.
        first = torch.arange(rank) == 0
        self.players = nn.Parameter(first + INITIAL_SPREAD * torch.randn(players, rank))
        self.court = nn.Parameter(INITIAL_SPREAD * torch.randn(rank).expand(level.x, level.y, rank) / 10)
        self.around = nn.Parameter(1 + INITIAL_SPREAD * torch.randn(level.around, level.around, rank))

    def look_up(self, player: Tensor, cell: Tensor, near: Tensor, counts: Tensor | None) -> Tensor:
        around = self.around.flatten(0, 1)
        if counts is not None:
            around = around.new_zeros(len(near), len(around)).scatter_add_(1, near, counts.float()) @ around
        court = self.court.flatten(0, 1).index_select(0, cell)
        return (self.players.index_select(0, player) * court * around).sum(1)

    def energy(self, prior: Prior) -> Tensor:
        """From the factors' Gram matrices [K, K], without making W."""

        def grams(maps: Tensor) -> tuple[Tensor, Tensor]:
            flat = maps.flatten(0, 1)
            slopes = torch.cat([(maps.diff(dim=axis) * maps.shape[axis]).flatten(0, 1) for axis in (0, 1)])
            return flat.T @ flat / len(flat), slopes.T @ slopes / len(flat)

        (court, court_slope), (around, around_slope) = grams(self.court), grams(self.around)
        space = prior.ridge * court * around + prior.smooth * (court_slope * around + court * around_slope)
        return (_over_players(self.players.T, prior) @ self.players * space).sum()

    def refined(self, level: Level) -> CourtTensor:
        finer = LowRank(len(self.players), level, self.players.shape[1])
        finer.players, finer.court = self.players, _resized(self.court, (level.x, level.y))
        finer.around = _resized(self.around, (level.around, level.around))
        return finer._with_biases_of(self)


def _cell(points: Tensor, x: int, y: int) -> Tensor:
    """[..., 2] -> [...]. What lies outside falls into the nearest cell."""
    return (points[..., 0] * x).clamp(0, x - 1).long() * y + (points[..., 1] * y).clamp(0, y - 1).long()


def _resized(maps: Tensor, sizes: tuple[int, ...]) -> nn.Parameter:
    maps = maps.detach()
    for axis, size in enumerate(sizes):
        under = (2 * torch.arange(size, device=maps.device) + 1) * maps.shape[axis] // (2 * size)
        maps = maps.index_select(axis, under)
    return nn.Parameter(maps)


def _over_players(weights: Tensor, prior: Prior) -> Tensor:
    """[..., P] times the prior's precision over players."""
    return weights - (1 - prior.shared / weights.shape[-1]) * weights.mean(-1, keepdim=True)


def _stiffness(maps: Tensor, axes: tuple[int, ...], ridge: float, smooth: float) -> Tensor:
    """Q w, where w Q w is the mean over cells of ridge w^2 + smooth |slope of w|^2. It is made in place."""
    cells = maps.numel() // maps.shape[-1]
    pull = maps * (ridge / cells)
    for axis in axes:
        if (size := maps.shape[axis]) > 1:
            slope, weight = maps.diff(dim=axis), smooth * size**2 / cells
            pull.narrow(axis, 1, size - 1).add_(slope, alpha=weight)
            pull.narrow(axis, 0, size - 1).sub_(slope, alpha=weight)
    return pull


def _quadratic(weights: Tensor, pull: Tensor) -> Tensor:
    """w Q w with its gradient 2 Q w, from a Q w that autograd has not followed."""
    half = weights.reshape(-1) @ pull.reshape(-1)
    return 2 * half - half.detach()


def _decomposed(dense: Tensor, rank: int, seed: int) -> list[Tensor]:
    """[B, C, P] -> the factors [B, k], [C, k], [P, k], where k is at most `rank`."""
    import tensorly
    from tensorly.decomposition import parafac

    if not dense.any():
        return [dense.new_zeros(size, 1) for size in dense.shape]
    around = dense.shape[1]
    rank = min(rank, dense.numel() // max(dense.shape))
    array = (dense[:, 0] if around == 1 else dense).numpy()
    with tensorly.backend_context("numpy"):  # pyright: ignore[reportAttributeAccessIssue]
        found = parafac(array, rank, random_state=seed, **ALS)
    factors = [torch.as_tensor(factor, dtype=torch.float32) for factor in found[1]]
    return [factors[0], torch.ones(1, rank), factors[1]] if around == 1 else factors
