"""The settings of a tensor-train network, and its size. Imports no torch."""

from bisect import bisect_left
from itertools import pairwise
from typing import Literal

from pydantic import Field

from ...experiment.settings import Settings

MAX_HIDDEN = 2048
MAX_SIZE = 20_000_000


class TensorTrainConfig(Settings):
    name: Literal["tt_lstm", "tt_rnn", "lstm", "rnn"] = "tt_lstm"
    size: int = Field(default=4000, ge=10, le=MAX_SIZE)  # the count of weights that the width is fitted to
    hidden: int | None = Field(default=None, ge=1, le=MAX_HIDDEN)  # the width itself, in place of `size`
    skip: Literal["learned", "identity", "none"] = "learned"  # the map from a step's input to its prediction
    # Plain cells pass over these four.
    lags: int = Field(default=2, ge=1, le=64)  # past hidden vectors in the state
    order: int = Field(default=2, ge=1, le=8)  # of the polynomial in the state; 1 is a linear multi-lag cell
    rank: int = Field(default=2, ge=1, le=64)
    input_in_state: bool = False  # the products take in the input too

    @property
    def has_gates(self) -> bool:
        return self.name.endswith("lstm")

    def effective(self) -> "TensorTrainConfig":
        """A plain cell is the train of one core over one lag."""
        plain = {"lags": 1, "order": 1, "input_in_state": False}
        return self if self.name.startswith("tt_") else self.model_copy(update=plain)

    def core_shapes(self, features: int, hidden: int) -> list[tuple[int, int, int]]:
        own = self.effective()
        state = features * own.input_in_state + 1 + own.lags * hidden
        ranks = [1, *[own.rank] * (own.order - 1), hidden * (4 if self.has_gates else 1)]
        return [(left, state, right) for left, right in pairwise(ranks)]

    def weights(self, features: int, hidden: int) -> int:
        shapes = self.core_shapes(features, hidden)
        cores = sum(left * state * right for left, state, right in shapes)
        return (
            cores + features * shapes[-1][2] + features * (features * (self.skip == "learned") + 1 + hidden)
        )

    def width(self, features: int) -> int:
        """`hidden`, or else the width that comes nearest to `size` weights."""
        if self.hidden:
            return self.hidden
        above = bisect_left(range(MAX_HIDDEN), self.size, 2, key=lambda width: self.weights(features, width))
        return min(above, above - 1, key=lambda width: abs(self.weights(features, width) - self.size))
