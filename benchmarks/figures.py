"""A measured figure with its spread, and the ratio of two."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Self


@dataclass(frozen=True)
class Spread:
    """The median of the repeats, with the lowest and the highest."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(median(values), min(values), max(values))

    def __truediv__(self, other: "Spread") -> "Spread":
        """The ratio of the medians. Its range covers every pairing of a repeat here with a repeat there."""
        return Spread(self.median / other.median, self.low / other.high, self.high / other.low)

    def __mul__(self, factor: float) -> "Spread":
        return Spread(self.median * factor, self.low * factor, self.high * factor)


@dataclass(frozen=True)
class Figure:
    name: str
    value: Spread
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def verdict(self) -> str:
        """The median decides. "unsure" is added when the target lies within the range."""
        if self.at_least is None and self.at_most is None:
            return ""
        verdict = "met" if self._meets(self.value.median) else "missed"
        return (
            verdict if self._meets(self.value.low) == self._meets(self.value.high) else f"{verdict}, unsure"
        )

    def _meets(self, value: float) -> bool:
        too_low = self.at_least is not None and value < self.at_least
        return not too_low and (self.at_most is None or value <= self.at_most)
