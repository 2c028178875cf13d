"""One swept parameter, in the grammar of W&B: a list of values or a distribution."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from statistics import NormalDist
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ...experiment.settings import Settings

# fmt: off
Distribution = Literal[
    "constant", "categorical", "int_uniform", "uniform", "q_uniform",
    "log_uniform", "log_uniform_values", "q_log_uniform", "q_log_uniform_values",
    "inv_log_uniform", "inv_log_uniform_values",
    "normal", "q_normal", "log_normal", "q_log_normal", "beta", "q_beta",
]
# fmt: on
MAX_EXPONENT = 700  # past this, exp() overflows
EDGE = 1e-9  # quantiles stay this far inside (0, 1), where every distribution is finite
TAIL = 1e-3  # of an unbounded distribution, the share on each side that `extremes` leaves out


class Parameter(Settings):
    distribution: Distribution | None = None
    value: Any = None
    values: list[Any] = Field(default_factory=list, min_length=1)
    probabilities: list[float] = Field(default_factory=list)
    min: float = 0.0
    max: float = 0.0
    q: float = Field(default=1.0, gt=0)
    mu: float = 0.0
    sigma: float = Field(default=1.0, gt=0)
    a: float = Field(default=1.0, gt=0)
    b: float = Field(default=1.0, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _name_distribution(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "distribution" in data:
            return data
        if "value" in data or "values" in data:
            return data | {"distribution": "categorical" if "values" in data else "constant"}
        bounds = {type(data.get("min")), type(data.get("max"))}
        if bounds == {int, float}:
            raise ValueError("write min and max both as whole numbers or both with a point, as in 0.0")
        return data | {"distribution": "int_uniform" if bounds == {int} else "uniform"}

    @model_validator(mode="after")
    def _check(self) -> Self:
        required, optional = _keys_of(self.kind)
        if missing := required - self.model_fields_set:
            hint = ", or a list of `values`" if self.kind == "uniform" else ""
            raise ValueError(f"{self.kind} needs {' and '.join(sorted(missing, reverse=True))}{hint}.")
        if unused := self.model_fields_set - required - optional - {"distribution"}:
            raise ValueError(f"{self.kind} takes no {' or '.join(sorted(unused))}.")
        if self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g}).")
        if self.kind == "int_uniform" and (self.min % 1 or self.max % 1):
            raise ValueError("int_uniform needs whole numbers as min and max.")
        if self.kind.endswith("_values") and self.min <= 0:
            raise ValueError(f"{self.kind} needs a min above 0.")
        exponents = (self.min, self.max, abs(self.mu) + 7 * self.sigma)
        if "log" in self.kind and "_values" not in self.kind and max(map(abs, exponents)) > MAX_EXPONENT:
            raise ValueError(f"{self.kind} takes exponents, and these overflow. See log_uniform_values.")
        if "probabilities" in self.model_fields_set and not _are_shares(self.probabilities, len(self.values)):
            raise ValueError("probabilities needs one share for each of `values`, and they must add up to 1.")
        return self

    @property
    def kind(self) -> str:
        return str(self.distribution)

    @property
    def is_fixed(self) -> bool:
        return self.kind == "constant" or len(self.values) == 1

    def describe(self) -> str:
        if self.kind in ("constant", "categorical") and not self.probabilities:
            return ", ".join(map(repr, self.values or [self.value]))
        given = self.model_dump(exclude_unset=True, exclude={"distribution"})
        return " ".join([self.kind, *(f"{key}={value}" for key, value in given.items())])

    def grid_size(self) -> int | None:
        """How many values a grid takes from this parameter. None if a grid cannot list it."""
        if self.kind == "int_uniform":
            return int(self.max - self.min) + 1
        if self.kind == "q_uniform":  # as in W&B, it stops short of max
            return max(1, math.ceil((self.max - self.min) / self.q - 1e-9))
        return len(self.values) or 1 if self.kind in ("constant", "categorical") else None

    def grid_value(self, index: int) -> Any:
        if self.kind in ("int_uniform", "q_uniform"):
            return self._tidy(self.min + index * self.q)
        return self.values[index] if self.values else self.value

    def at(self, quantile: float) -> Any:
        """The value below which this share of draws falls. A uniform `quantile` gives a draw."""
        u = min(max(quantile, EDGE), 1 - EDGE)
        if self.probabilities:
            shares = list(accumulate(self.probabilities))
            return self.values[bisect_right(shares, u * shares[-1])]
        if self.kind in ("constant", "categorical", "int_uniform"):
            return self.grid_value(int(u * (self.grid_size() or 1)))
        value = self._continuous(u)
        return self._tidy(round(value / self.q) * self.q) if self.kind.startswith("q_") else value

    def extremes(self) -> Sequence[Any]:
        """The values that a config must accept if it is to accept the draws."""
        tail = TAIL if "normal" in self.kind else 0
        return self.values or [self.at(tail), self.at(1 - tail)]

    def _continuous(self, u: float) -> float:
        match self.kind.removeprefix("q_"):
            case "uniform":
                return self.min + u * (self.max - self.min)
            case "log_uniform":
                return math.exp(self.min + u * (self.max - self.min))
            case "inv_log_uniform":
                return math.exp(-self.max + u * (self.max - self.min))
            case "log_uniform_values" | "inv_log_uniform_values":  # if log(1/x) is uniform, so is log(x)
                return self.min * (self.max / self.min) ** u
            case "normal":
                return NormalDist(self.mu, self.sigma).inv_cdf(u)
            case "log_normal":
                return math.exp(NormalDist(self.mu, self.sigma).inv_cdf(u))
            case _:
                from scipy.special import betaincinv

                return float(betaincinv(self.a, self.b, u))

    def _tidy(self, value: float) -> float:
        """3 rather than 3.0 where steps are whole, and 0.3 rather than 0.30000000000000004."""
        return int(value) if self.q % 1 == 0 and value % 1 == 0 else float(f"{value:.12g}")


def _keys_of(kind: str) -> tuple[set[str], set[str]]:
    """The required and the optional keys of a distribution."""
    step = {"q"} if kind.startswith("q_") else set()
    if kind == "constant":
        return {"value"}, set()
    if kind == "categorical":
        return {"values"}, {"probabilities"}
    if "uniform" in kind:
        return {"min", "max"}, step
    return set(), step | ({"mu", "sigma"} if "normal" in kind else {"a", "b"})


def _are_shares(shares: list[float], count: int) -> bool:
    return len(shares) == count and min(shares) >= 0 and math.isclose(sum(shares), 1, abs_tol=1e-3)
