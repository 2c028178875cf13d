"""Windows of tracks as batches: the team, those whom it only sees, and the goal labels."""

import logging
from collections.abc import Mapping

import numpy as np
from torch import Tensor

from ...experiment.errors import InputError
from ...models.generative.records import Plays
from ..trajectories import Role, Trajectories
from ..trajectories.rollout_metrics import independent_blocks
from .config import GenerationConfig
from .survey import Survey

log = logging.getLogger(__name__)

MAX_AGENTS = 1000  # in one window. Each looks at every other
MAX_TALK_AGENTS = 64  # each has about 0.7 million weights of its own
MAX_PAIRS = 100_000_000  # of agents, over the frames of a batch: about 4 GB
VARIANTS = {"none": 1, "mirror": 2, "rotate": 16}
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))  # its multiples spread evenly round the circle
Arrays = dict[str, np.ndarray]


class Windows:
    """For training, each window counts once for each of its mirrored or turned variants."""

    def __init__(
        self, tracks: Trajectories, config: GenerationConfig, survey: Survey, training: bool = False
    ) -> None:
        self.tracks, self.config, self.survey, self.training = tracks, config, survey, training
        self.seen = config.forecast.seen
        self.variants = VARIANTS[config.augment] if training else 1
        self.team = np.flatnonzero(tracks.team)
        self.others = _matching_others(tracks, survey) if config.model.others else np.zeros(0, int)
        modelled = tracks.present[:, self.seen - 1, self.team].sum(1)
        self._check_size(int(modelled.max(initial=0)))
        if config.model.design == "talk":
            agents = survey.layout(config).agents
            if len(self.team) != agents or not tracks.present[:, :, self.team].all():
                raise InputError(
                    f"model.design=talk has weights for each of {agents} agents, and needs them all in every "
                    "frame. Train with model.design=relative where their number varies."
                )
        self.usable = np.flatnonzero(modelled)
        self.blocks = independent_blocks(tracks)[self.usable]

    def __len__(self) -> int:
        return len(self.usable) * self.variants

    def __getitem__(self, rows: np.ndarray, /) -> Arrays:
        """With the labels, which look ahead."""
        batch = self.positions(rows)
        if self.config.model.goal_kind == "label":
            labels = self.tracks.labels if self.tracks.labels is not None else np.zeros(len(self.tracks), int)
            goals = labels[self.usable[rows % len(self.usable)], None, None] * batch["present"]
        elif self.config.model.has_goals:
            anchor = 0 if self.config.model.places else batch["xy"][:, self.seen - 1, None]
            goals = self.survey.labeller(batch["xy"] - anchor, batch["present"])
        else:
            goals = np.zeros(batch["present"].shape, int)
        return batch | {"goals": goals, "block": self.blocks[rows % len(self.usable)]}

    def positions(self, rows: np.ndarray) -> Arrays:
        """The fields of `Plays`. Whoever is there at the end of the burn-in is modelled, until first lost."""
        seen, windows = self.seen, self.usable[rows % len(self.usable)]
        xy, present = self.tracks.xy[windows], self.tracks.present[windows]
        present[:, seen - 1 :] = np.logical_and.accumulate(present[:, seen - 1 :], 1)
        present[:, seen - 1 :: -1] = np.logical_and.accumulate(present[:, seen - 1 :: -1], 1)
        if not present.all():  # the absent stand where they were first or last seen
            first = present.argmax(1)[:, None]
            frames = np.arange(xy.shape[1])[:, None].clip(
                first, first + (present.sum(1)[:, None] - 1).clip(0)
            )
            xy = np.take_along_axis(xy, frames[..., None], 1) * present[:, seen - 1, None, :, None]
        if self.variants > 1:
            xy = self._varied(xy, rows)
        others, others_present = (
            xy[:, :seen, self.others],
            present[:, seen - 1, self.others] & (self.others >= 0),
        )
        xy, present = xy[:, :, self.team], present[:, :, self.team]
        if not self.training:
            slots = np.flatnonzero(present.any((0, 1)))[-1] + 1
            xy, present = xy[:, :, :slots], present[:, :, :slots]
        elif len(self.team) > self.config.crowd and self.config.model.design != "talk":
            kept = _crowd(xy[:, seen - 1], present[:, seen - 1], rows, self.config.crowd)[:, None]
            xy, present = np.take_along_axis(xy, kept[..., None], 2), np.take_along_axis(present, kept, 2)
        return {"xy": xy, "present": present, "others": others, "others_present": others_present}

    def _check_size(self, agents: int) -> None:
        config = self.config
        if agents > (most := MAX_TALK_AGENTS if config.model.design == "talk" else MAX_AGENTS):
            raise InputError(
                f"A window holds {agents:,} agents; design {config.model.design} takes at most {most:,}."
            )
        key, batch = "evaluation.batch", config.evaluation.batch or config.optim.batch
        if self.training:
            key, batch, agents = "optim.batch", config.optim.batch, min(agents, config.crowd)
        pairs = self.tracks.xy.shape[1] * agents**2
        if min(batch, len(self.tracks)) * pairs > MAX_PAIRS:
            remedy = f"Set {key}={MAX_PAIRS // pairs}" if pairs <= MAX_PAIRS else "Lower dataset.window"
            raise InputError(f"A batch of windows with {agents:,} agents needs too much memory. {remedy}.")

    def _varied(self, xy: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Odd variants are mirrored across the field's middle, which on a court runs through both hoops."""
        field = self.survey.field
        mirrored = rows // len(self.usable) % 2 == 1
        xy[mirrored, ..., 1] = field.y_min + field.y_max - xy[mirrored, ..., 1]
        if self.config.augment == "rotate":
            turns = np.exp(1j * GOLDEN_ANGLE * rows).astype(np.complex64)[:, None, None, None]
            xy = (np.ascontiguousarray(xy).view(np.complex64) * turns).view(np.float32)
        return xy


def plays_of(batch: Mapping[str, Tensor], frames: int | None = None) -> Plays:
    """The first `frames`, or all."""
    return Plays(
        batch["xy"][:, :frames], batch["present"][:, :frames], batch["others"], batch["others_present"]
    )


def _matching_others(tracks: Trajectories, survey: Survey) -> np.ndarray:
    """For each ball and opponent that the model was trained with, its slot in these data, or -1."""
    slots = []
    for role in (Role.BALL, Role.DEFENCE):
        wanted, found = survey.roles.count(role), np.flatnonzero(tracks.roles == role).tolist()
        if len(found) < wanted:
            log.warning("The model was trained to see the %s, which these data lack.", role.name.lower())
        slots += (found + [-1] * wanted)[:wanted]
    return np.array(slots, int)


def _crowd(position: np.ndarray, present: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    """[B, size]: the slots nearest to one agent, whom the row picks."""
    picked = (present.cumsum(1) > (rows % present.sum(1))[:, None]).argmax(1)
    distance = np.linalg.norm(position - position[np.arange(len(rows)), picked, None], axis=-1)
    return np.sort(np.where(present, distance, np.inf).argsort(1, kind="stable")[:, :size], 1)
