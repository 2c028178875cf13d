"""Observations of any supported space, encoded as the few arrays that a model reads."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from ..experiment.errors import InputError
from .spaces import (
    KEEP_FINITE,
    MASK_KEY,
    KeyPath,
    Leaf,
    leaves,
    options_of,
    pick,
    require,
    shape_of,
    show_path,
    stack,
)

MIN_IMAGE_SIDE = 16  # a smaller grid is cheaper through a dense layer than through convolutions
MAX_VECTOR_SIZE = 2**20
MAX_IMAGE_SIZE = 2**24


class _Field:
    """One leaf of an observation: the part that it goes to, and its `shape` and `dtype` there."""

    def __init__(self, path: KeyPath, leaf: Leaf) -> None:
        self.path, self.leaf = path, leaf
        self.what = f"observation{show_path(path)}"
        self.raw_shape = raw = shape_of(leaf)
        self.channels_first = len(raw) == 3 and raw[0] < raw[2]
        picture = (*raw[1:], raw[0]) if self.channels_first else (*raw, 1)[:3]  # [H, W, C]
        could_be_picture = len(raw) == 3 or (len(raw) == 2 and leaf.dtype == np.uint8)

        self.part, self.shape, self.dtype = "bits", (prod(raw),), "uint8"
        if isinstance(leaf, Discrete | MultiDiscrete):
            self.counts, self.starts = options_of(leaf)
            self.offsets = np.cumsum(self.counts) - self.counts
            self.shape = (sum(self.counts.tolist()),)
        elif isinstance(leaf, Box) and could_be_picture and min(picture[:2]) >= MIN_IMAGE_SIDE:
            # Models divide uint8 by 255, which would all but erase a grid of small codes.
            is_pixels = leaf.dtype == np.uint8 and leaf.high.max() > 127
            self.part, self.shape, self.dtype = "image", picture, "uint8" if is_pixels else "float32"
        elif isinstance(leaf, Box) and not _holds_bits(leaf):
            self.part, self.dtype = "floats", "float32"

    def encode(self, observations: Sequence[Any]) -> np.ndarray:
        values = pick(observations, self.path, "observation")
        is_pixels = self.part != "bits" and self.dtype == "uint8"
        if isinstance(self.leaf, Discrete | MultiDiscrete):
            return self._one_hot(stack(values, self.raw_shape, np.float64, self.what))
        # Pixels that a game hands over as floats may hide a NaN, so only true uint8 skips the check.
        trusted = is_pixels and all(getattr(value, "dtype", None) == np.uint8 for value in values)
        batch = stack(values, self.raw_shape, np.uint8 if trusted else np.float32, self.what)
        if self.part == "bits":
            require((batch == 0) | (batch == 1), f"its {self.what} holds values other than 0 and 1")
        elif not trusted:
            require(np.isfinite(batch), f"its {self.what} holds NaN or infinity", KEEP_FINITE)
        if self.channels_first and len(self.shape) == 3:
            batch = batch.transpose(0, 2, 3, 1)
        return batch.reshape(len(batch), *self.shape).astype(self.dtype, order="C", copy=False)

    def layout(self) -> dict[str, Any]:
        layout = {"path": list(self.path), "shape": list(self.raw_shape), "encoding": "flatten"}
        if isinstance(self.leaf, Discrete | MultiDiscrete):
            options = {"options": self.counts.tolist(), "starts": self.starts.tolist()}
            return layout | {"encoding": "one_hot", **options}
        if len(self.shape) == 3:
            return layout | {"encoding": "image_channels_first" if self.channels_first else "image"}
        return layout

    def _one_hot(self, batch: np.ndarray) -> np.ndarray:
        choices = batch.reshape(len(batch), len(self.counts)) - self.starts  # [M, K]
        inside = (choices >= 0) & (choices < self.counts) & (choices == np.floor(choices))
        require(inside, f"its {self.what} lies outside {self.leaf}")
        bits = np.zeros((len(batch), *self.shape), np.uint8)
        np.put_along_axis(bits, choices.astype(np.int64) + self.offsets, 1, axis=1)
        return bits


def _holds_bits(box: Box) -> bool:
    return box.low.dtype.kind in "biu" and bool((box.low >= 0).all() and (box.high <= 1).all())


class ObservationCodec:
    """Encodes observations of one space into the parts that `Kind.observation_parts` describes.

    Leaves of one part stand side by side, in the space's order. Discrete choices become one-hot bits.
    """

    def __init__(self, space: Space) -> None:
        self._fields: dict[str, list[_Field]] = {}
        self.parts: dict[str, tuple[tuple[int, ...], str]] = {}
        for path, leaf in leaves(space):
            if path[:1] == (MASK_KEY,) or 0 in shape_of(leaf):
                continue
            field = _Field(path, leaf)
            part = field.part
            if part == "image":
                part += str(sum(name.startswith("image") for name in self._fields))
            self._fields.setdefault(part, []).append(field)

        for part, fields in self._fields.items():
            is_image = part.startswith("image")
            shape = fields[0].shape if is_image else (sum(field.shape[0] for field in fields),)
            limit = MAX_IMAGE_SIZE if is_image else MAX_VECTOR_SIZE
            if prod(shape) > limit:
                raise InputError(
                    f"An observation needs {prod(shape):,} numbers for its {part!r} part, and the limit is "
                    f"{limit:,}. Resize images, and split a large Discrete into a MultiDiscrete."
                )
            self.parts[part] = (shape, fields[0].dtype)
        if not self.parts:  # an agent that sees nothing still needs an input
            self.parts["bits"] = ((1,), "uint8")

    def layout(self) -> dict[str, list[dict[str, Any]]]:
        """Part -> its leaves in order, as JSON that tells another program how to `encode`."""
        return {part: [field.layout() for field in self._fields.get(part, ())] for part in self.parts}

    def encode(self, observations: Sequence[Any]) -> dict[str, np.ndarray]:
        """M observations as part -> [M, ...]. Raises `BadRow` for one that does not fit."""
        if not self._fields:
            return {"bits": np.zeros((len(observations), 1), np.uint8)}
        encoded = {}
        for part, fields in self._fields.items():
            pieces = [field.encode(observations) for field in fields]
            encoded[part] = pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)
        return encoded
