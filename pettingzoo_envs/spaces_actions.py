"""Actions of any supported space, decoded from a model's discrete and continuous outputs, and their masks."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple

from ..experiment.errors import InputError
from .spaces import BadRow, Leaf, leaves, options_of, require, shape_of

MAX_OPTIONS = 2**18  # summed over an agent's discrete actions
MAX_CONTINUOUS = 2**14
UNBOUNDED = 1e18  # games often write "no bound" as the largest number of a dtype


class _Choices:
    """A discrete leaf, read from `columns` of the discrete outputs."""

    source = "discrete"

    def __init__(self, leaf: Leaf, first_column: int) -> None:
        self.leaf, self.shape = leaf, shape_of(leaf)
        size = prod(self.shape)
        self.columns = slice(first_column, first_column + size)
        is_binary = isinstance(leaf, MultiBinary | Box)
        self.counts, self.starts = (np.full(size, 2), np.zeros(size, int)) if is_binary else options_of(leaf)

    def decode(self, outputs: np.ndarray) -> list[Any]:
        values = outputs[:, self.columns] + self.starts
        if isinstance(self.leaf, Discrete):
            return list(values[:, 0])
        return list(values.astype(self.leaf.dtype).reshape(len(values), *self.shape))

    def layout(self) -> dict[str, Any]:
        return {"options": self.counts.tolist(), "starts": self.starts.tolist()}

    def read_mask(self, mask: Any) -> np.ndarray:
        """This leaf's mask in the form that its `sample(mask)` takes, as one flag for each option."""
        if mask is None:
            return np.ones(self.counts.sum())
        flat = _flatten(mask)
        if isinstance(self.leaf, MultiBinary) and len(flat) == len(self.counts):
            return np.stack([flat != 1, flat != 0], axis=1).ravel()  # 0 and 1 fix a bit, 2 leaves it free
        return flat


class _Amounts:
    """A Box leaf, read from `columns` of the continuous outputs."""

    source = "continuous"

    def __init__(self, leaf: Box, first_column: int) -> None:
        self.dtype, self.shape = leaf.low.dtype, shape_of(leaf)
        self.columns = slice(first_column, first_column + prod(self.shape))
        low, high = leaf.low.ravel().astype(np.float64), leaf.high.ravel().astype(np.float64)
        self.low, self.high = low, high
        # A missing bound stands two units from the other one, or at -1 or 1, and is not enforced.
        has_low, has_high = low > -UNBOUNDED, high < UNBOUNDED
        bottom = np.where(has_low, low, np.where(has_high, high - 2, -1))
        top = np.where(has_high, high, bottom + 2)
        self.centre, self.radius = (top + bottom) / 2, (top - bottom) / 2

    def decode(self, outputs: np.ndarray) -> list[Any]:
        values = np.clip(self.centre + self.radius * outputs[:, self.columns], self.low, self.high)
        if self.dtype.kind != "f":
            values = np.rint(values)
        batch = values.astype(self.dtype).reshape(len(values), *self.shape)
        return list(batch) if self.shape else [np.asarray(value) for value in batch]

    def layout(self) -> dict[str, Any]:
        """JSON has no infinity, so a missing bound is None."""
        layout: dict[str, Any] = {"centre": self.centre.tolist(), "radius": self.radius.tolist()}
        for side, bounds in (("low", self.low), ("high", self.high)):
            layout[side] = [None if np.isinf(bound) else bound for bound in bounds.tolist()]
        return layout


class ActionCodec:
    """Turns a model's outputs into actions of one space, and the game's masks into flags for its options."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._fields: list[_Choices | _Amounts] = []
        self._choices: list[tuple[tuple[Any, ...], _Choices]] = []
        counts: list[int] = []
        self.continuous = 0
        for path, leaf in leaves(space):
            if isinstance(leaf, Box):
                field = _Amounts(leaf, self.continuous)
                self.continuous = field.columns.stop
            else:
                field = _Choices(leaf, len(counts))
                counts += field.counts.tolist()
                self._choices.append((path, field))
            self._fields.append(field)
        self.discrete = tuple(counts)
        self.options = sum(counts)
        if not counts and not self.continuous:
            raise InputError(
                f"The action space {space} is empty. Use Discrete(1) for an agent with no choice."
            )
        if self.options > MAX_OPTIONS or self.continuous > MAX_CONTINUOUS:
            raise InputError(
                f"An action has {self.options:,} discrete options and {self.continuous:,} continuous values; "
                f"the limits are {MAX_OPTIONS:,} and {MAX_CONTINUOUS:,}. "
                "Split a large Discrete into a MultiDiscrete."
            )
        self._offsets = np.cumsum([0, *counts[:-1]])

    def decode(self, outputs: Mapping[str, np.ndarray]) -> list[Any]:
        """M actions from "discrete" [M, K] and "continuous" [M, C]."""
        columns = (field.decode(outputs[field.source]) for field in self._fields if _width(field))
        rows = len(next(iter(outputs.values())))
        return _nest(self._space, columns, rows)

    def layout(self) -> list[dict[str, Any]]:
        """The leaves in order, as JSON that tells another program how to `decode`."""
        return [
            {
                "path": list(path),
                "shape": list(field.shape),
                "dtype": str(leaf.dtype),
                "source": field.source,
                "columns": [field.columns.start, field.columns.stop],
                **field.layout(),
            }
            for (path, leaf), field in zip(leaves(self._space), self._fields, strict=True)
        ]

    def encode_masks(self, masks: Sequence[Any]) -> np.ndarray:
        """M masks as bool [M, options]. Raises `BadRow` for one that does not fit.

        A mask is one flag for each option, or is nested like the action space. None allows everything.
        """
        try:
            batch = np.array(masks)
        except ValueError:
            batch = np.empty(0)
        if batch.shape != (len(masks), self.options) or batch.dtype.kind not in "biuf":
            batch = np.array([self._read_mask(row, mask) for row, mask in enumerate(masks)])
        legal = batch.reshape(len(masks), self.options) == 1
        require(legal | (batch.reshape(legal.shape) == 0), "its action mask holds values other than 0 and 1")
        return legal

    def allows_nothing(self, legal: np.ndarray) -> np.ndarray:
        """For masks [M, options]: whether some action has no legal option, as bool [M]."""
        return np.logical_or.reduceat(legal, self._offsets, axis=1).min(axis=1) == 0

    def first_legal(self, legal: np.ndarray) -> np.ndarray:
        """For masks [M, options]: the first legal option of each action, as int64 [M, K]."""
        options = np.where(legal, np.arange(self.options), self.options)
        return np.minimum.reduceat(options, self._offsets, axis=1) - self._offsets

    def _read_mask(self, row: int, mask: Any) -> np.ndarray:
        if mask is None:
            return np.ones(self.options)
        try:
            if isinstance(mask, np.ndarray) and mask.size == self.options:
                return mask.ravel().astype(np.float64)
            pieces = []
            for path, field in self._choices:
                piece = mask
                for key in path:
                    piece = piece.get(key) if isinstance(piece, Mapping) else piece and piece[key]
                pieces.append(field.read_mask(piece))
            if all(len(piece) == f.counts.sum() for piece, (_, f) in zip(pieces, self._choices, strict=True)):
                return np.concatenate(pieces)
        except (IndexError, TypeError, ValueError):
            pass
        raise BadRow(
            row, f"its action mask does not give {self.options} flags for {self._space}: {mask!r:.80}"
        )


def _width(field: _Choices | _Amounts) -> int:
    return field.columns.stop - field.columns.start


def _flatten(mask: Any) -> np.ndarray:
    if isinstance(mask, tuple | list):
        return np.concatenate([_flatten(piece) for piece in mask])
    return np.ravel(mask).astype(np.float64)


def _nest(space: Space, columns: Iterator[list[Any]], rows: int) -> list[Any]:
    """Rows of nested actions, from one list of values for each leaf."""
    if not isinstance(space, Dict | Tuple):
        shape = space.shape or ()
        return [np.zeros(shape, space.dtype)] * rows if 0 in shape else next(columns)
    children = space.spaces.values() if isinstance(space, Dict) else space.spaces
    values = list(zip(*(_nest(child, columns, rows) for child in children), strict=True)) or [()] * rows
    return (
        [dict(zip(space.spaces, row, strict=True)) for row in values] if isinstance(space, Dict) else values
    )
