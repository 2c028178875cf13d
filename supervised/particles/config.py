"""The settings of the task `tracking`. Imports no torch."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ...experiment.config import merge
from ...experiment.errors import InputError
from ...experiment.settings import Settings
from ..config import SupervisedConfig

# TrackML's barrel, as (volume_id, layer_id) from the inside out.
BARREL = tuple((volume, layer) for volume in (8, 13, 17) for layer in (2, 4, 6, 8))[:10]
MAX_TOY_HITS = 50_000_000

# The defaults that depend on where the events come from.
DEFAULTS: dict[str, dict[str, Any]] = {
    "lines": {
        "samples": 96_000,
        "dataset": {"events": 32_768, "tracks": 4},
        "model": {"name": "heptrkx", "iterations": 6},
        "optim": {"batch": 32, "lr": 0.02, "momentum": 0.9, "max_grad_norm": 0.1, "weight_decay": 0.02},
        "validation": {"samples": 1024},
        "evaluation": {"batch": 64},
    },
    "helices": {
        "samples": 16_000,
        "dataset": {"events": 2048, "tracks": 50},
        "optim": {"batch": 16, "lr": 0.015, "momentum": 0.95},
        "validation": {"samples": 256},
        "evaluation": {"batch": 64},
    },
    "files": {
        "samples": 3000,
        "optim": {"batch": 2, "lr": 0.015, "momentum": 0.95},
        "validation": {"samples": 32},
    },
}


class SegmentModelConfig(Settings):
    name: Literal["heptrkx", "interaction"] = "interaction"
    width: int = Field(default=32, ge=2, le=1024)
    iterations: int = Field(default=4, ge=0, le=64)  # rounds of messages
    true_weight: float = Field(default=1.0, gt=0, le=1000)  # in the loss, where a false segment has 1


class EventsConfig(Settings):
    built_in: Literal["lines", "helices"] = "lines"  # the toy, when there is no `data`
    events: int | None = Field(default=None, ge=1, le=10_000_000)  # to make, or at most to read
    tracks: int | None = Field(default=None, ge=1, le=100_000)  # in a toy's event
    seed: int = Field(default=0, ge=0)  # of a toy
    layers: tuple[tuple[int, int], ...] = Field(default=BARREL, min_length=2, max_length=1000)
    min_pt: float = Field(default=1.0, ge=0)  # GeV
    raw: bool = False  # keep every hit on the layers: noise, slow particles and second hits too
    max_slope: float = Field(default=0.001, gt=0, le=10)  # of phi over r, in radians a mm
    max_z0: float = Field(default=200.0, gt=0)  # mm
    phi_sectors: int = Field(default=4, ge=1, le=1024)
    eta_sectors: int = Field(default=1, ge=1, le=1024)
    test_sector: int = Field(default=0, ge=0)  # the first phi sector held out, if the events are few

    @property
    def cuts_on_momentum(self) -> bool:
        return self.min_pt > 0 and not self.raw

    @property
    def toy_settings(self) -> str:
        """Those that only a toy reads and that are not at their defaults, for a message."""
        values = {key: getattr(self, key) for key in ("built_in", "tracks", "seed")}
        fields = EventsConfig.model_fields
        return ", ".join(
            f"dataset.{key}={each}" for key, each in values.items() if each != fields[key].default
        )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.test_sector >= self.phi_sectors:
            raise ValueError(f"test_sector counts from 0, and must be below phi_sectors={self.phi_sectors}.")
        if len(set(self.layers)) < len(self.layers):
            raise ValueError("layers names one layer twice.")
        return self


class TrackingConfig(SupervisedConfig):
    main_metric: ClassVar[str] = "accuracy"
    higher_is_better: ClassVar[bool] = True
    split_keys: ClassVar[tuple[str, ...]] = tuple(
        f"dataset.{key}" for key in ("events", "phi_sectors", "test_sector")
    )

    model: SegmentModelConfig = Field(default_factory=SegmentModelConfig)
    dataset: EventsConfig = Field(default_factory=EventsConfig)
    augment: bool = True  # train on files' graphs mirrored and turned at random

    @property
    def is_flat(self) -> bool:
        """Whether hits are (r, x), and not (r, phi, z)."""
        return self.data is None and self.dataset.built_in == "lines"

    def packed(self, is_new: bool) -> tuple[Self, dict[str, Path]]:
        """The check is for new runs only, since a toy's model may be tested on files."""
        if is_new and self.data is not None and (unused := self.dataset.toy_settings):
            raise InputError(f"With data=PATH no toy is made. Leave out {unused}, or else data.")
        return super().packed(is_new)

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, given: Any) -> Any:
        dataset = given.get("dataset")
        toy = dataset.get("built_in", "lines") if isinstance(dataset, dict) else "lines"
        return merge(DEFAULTS.get(str(toy) if given.get("data") is None else "files", {}), given)

    @model_validator(mode="after")
    def _check_toy(self) -> Self:
        events, tracks = self.dataset.events or 0, self.dataset.tracks or 0
        if self.data is None and not (events >= 10 and 0 < 10 * events * tracks <= MAX_TOY_HITS):
            raise InputError(
                f"A toy needs dataset.events of 10 or more, and at most {MAX_TOY_HITS:,} hits in all. These "
                f"are {events:,} events of {tracks:,} tracks, with 10 hits each."
            )
        return self
