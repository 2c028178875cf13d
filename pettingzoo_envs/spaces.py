"""Gymnasium spaces as flat lists of leaves, and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from ..experiment.errors import InputError

MASK_KEY = "action_mask"
FIT_THE_SPACE = "Return what the agent's space declares, or change the space."
KEEP_FINITE = "Look for a division by zero or an overflow in the game, and clip what has no bound."

Leaf = Box | Discrete | MultiDiscrete | MultiBinary
KeyPath = tuple[Any, ...]  # the keys and indices that lead from a nested value to one leaf


class BadRow(ValueError):
    """One row of a batch does not fit its space. The caller knows which agent and step that is."""

    def __init__(self, row: int, reason: str, fix: str = FIT_THE_SPACE) -> None:
        super().__init__(row, reason, fix)
        self.row, self.reason, self.fix = row, reason, fix


def leaves(space: Space, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Leaf]]:
    """Every leaf of a nested space, in the space's own order."""
    if isinstance(space, Dict | Tuple):
        for key, child in space.spaces.items() if isinstance(space, Dict) else enumerate(space.spaces):
            yield from leaves(child, (*path, key))
    elif isinstance(space, Leaf):
        yield path, space
    else:
        raise InputError(
            f"Spaces of type {type(space).__module__}.{type(space).__name__} are not supported"
            f"{f' (at {show_path(path)})' if path else ''}. Use Box, Discrete, MultiDiscrete, MultiBinary, "
            "Dict or Tuple from gymnasium.spaces, and pad what varies in length."
        )


def show_path(path: KeyPath) -> str:
    return "".join(f"[{key!r}]" for key in path)


def shape_of(leaf: Leaf) -> tuple[int, ...]:
    return tuple(int(side) for side in leaf.shape or ())


def options_of(leaf: Discrete | MultiDiscrete) -> tuple[np.ndarray, np.ndarray]:
    """The number of options and the first option of each of a leaf's K choices: two int64 [K]."""
    counts = leaf.n if isinstance(leaf, Discrete) else leaf.nvec
    return np.ravel(counts).astype(np.int64), np.ravel(leaf.start).astype(np.int64)


def pick(values: Sequence[Any], path: KeyPath, what: str) -> Sequence[Any]:
    """The entry at `path` of each nested value."""
    for key in path:
        picked = []
        for row, value in enumerate(values):
            try:
                picked.append(value[key])
            except (KeyError, IndexError, TypeError):
                raise BadRow(row, f"its {what} has no entry {show_path(path)}") from None
        values = picked
    return values


def stack(values: Sequence[Any], shape: tuple[int, ...], dtype: Any, what: str) -> np.ndarray:
    """M values as one array [M, *shape]. A lone number may stand for an array of one, and the reverse."""
    try:
        batch = np.array(values, dtype=dtype)
        if batch.shape[1:] == shape:
            return batch
    except (TypeError, ValueError, OverflowError):
        pass
    batch = np.empty((len(values), *shape), dtype)
    for row, value in enumerate(values):
        try:
            array = np.asarray(value, dtype=dtype)
        except (TypeError, ValueError, OverflowError):
            raise BadRow(row, f"its {what} cannot be read as {np.dtype(dtype)}: {value!r:.80}") from None
        if array.shape != shape and not array.size == batch[row].size == 1:
            raise BadRow(row, f"its {what} has shape {array.shape} where {shape} is declared")
        batch[row] = array.reshape(shape)
    return batch


def require(holds: np.ndarray, reason: str, fix: str = FIT_THE_SPACE) -> None:
    """Raise for the first row of `holds` (bool [M, ...]) that is not all True."""
    if not holds.all():
        raise BadRow(int(np.argwhere(~holds)[0, 0]), reason, fix)


def space_to_json(space: Space) -> dict[str, Any]:
    if isinstance(space, Dict):
        return {"type": "Dict", "spaces": [[key, space_to_json(child)] for key, child in space.items()]}
    if isinstance(space, Tuple):
        return {"type": "Tuple", "spaces": [space_to_json(child) for child in space]}
    [(_, leaf)] = leaves(space)
    dtype = str(leaf.dtype)
    if isinstance(leaf, Box):
        low, high = _bound_to_json(leaf.low), _bound_to_json(leaf.high)
        return {"type": "Box", "shape": list(shape_of(leaf)), "dtype": dtype, "low": low, "high": high}
    if isinstance(leaf, Discrete):
        return {"type": "Discrete", "n": int(leaf.n), "start": int(leaf.start)}
    if isinstance(leaf, MultiDiscrete):
        return {
            "type": "MultiDiscrete",
            "n": leaf.nvec.tolist(),
            "start": leaf.start.tolist(),
            "dtype": dtype,
        }
    return {"type": "MultiBinary", "n": np.asarray(leaf.n).tolist()}


def space_from_json(data: dict[str, Any]) -> Space:
    match data["type"]:
        case "Dict":
            return Dict([(key, space_from_json(child)) for key, child in data["spaces"]])
        case "Tuple":
            return Tuple([space_from_json(child) for child in data["spaces"]])
        case "Box":
            shape, dtype = tuple(data["shape"]), np.dtype(data["dtype"]).type
            low, high = (_bound_from_json(data[side], shape, dtype) for side in ("low", "high"))
            return Box(low, high, shape, dtype)
        case "Discrete":
            return Discrete(data["n"], start=data["start"])
        case "MultiDiscrete":
            return MultiDiscrete(data["n"], dtype=data["dtype"], start=data["start"])
        case "MultiBinary":
            return MultiBinary(data["n"])
    raise InputError(f"A stored space has the unknown type {data['type']!r}.")


def _bound_to_json(bound: np.ndarray) -> list[float | str]:
    """One entry if all are alike. JSON has no infinity, so that becomes a string."""
    flat = bound.ravel()
    values = (flat[:1] if (flat == flat[:1]).all() else flat).tolist()
    return [str(value) if abs(value) == np.inf else value for value in values]


def _bound_from_json(values: list[float | str], shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    flat = np.array([float(value) if isinstance(value, str) else value for value in values], dtype)
    return np.full(shape, flat[0]) if len(flat) == 1 else flat.reshape(shape)
