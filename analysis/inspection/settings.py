"""The choices of an analysis. Imports nothing heavy, so that a mistake is reported at once."""

from pydantic import Field

from ...experiment.settings import Settings


class AnalysisSettings(Settings):
    episodes: int | None = Field(default=None, ge=20, le=100_000)  # recorded. None: fitted to the game.
    clusters: int | None = Field(default=None, ge=2, le=18)  # None: the number that fits best
    exchange: int | None = Field(default=None, ge=1, le=16)  # from 1. None: a step's exchanges, joined.
