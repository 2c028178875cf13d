"""What each analysis gives: findings in words, and the pictures and tables behind them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..page import Html


class Finding(NamedTuple):
    topic: str  # such as "silence"; docs/analyze.md lists them
    holds: bool | None  # whether what was looked for is there; None if that is not a matter of yes or no
    claim: str
    grounds: str
    figures: dict[str, float]


@dataclass
class Chapter:
    title: str
    findings: list[Finding] = field(default_factory=list)
    parts: list[Html] = field(default_factory=list)

    def find(self, topic: str, holds: bool | None, claim: str, grounds: str, **figures: float) -> None:
        numbers = {name: float(value) for name, value in figures.items()}
        self.findings.append(Finding(topic, None if holds is None else bool(holds), claim, grounds, numbers))

    def show(self, *parts: Html) -> None:
        self.parts += parts
