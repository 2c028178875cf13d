"""Plays a run's teams before a camera, and makes a GIF of it."""

from collections.abc import Iterator
from itertools import count, repeat
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic import Field

from ..experiment.errors import InputError
from ..experiment.settings import Settings
from ..pettingzoo_envs.drawing import FPS, LARGEST, SMALLEST, Overlay
from . import seeds
from .clip_camera import Camera
from .playback import Playback

if TYPE_CHECKING:
    from .clip_overlays import Listener
    from .fast_call import FastCall

MOST_STEPS, MOST_FPS = 10_000, 50  # browsers slow a GIF that asks for more than 50 frames a second
FEWEST_FRAMES = 20  # by default, short episodes follow one another until there are this many
OUTSIDE_FPS, OUTSIDE_WIDTHS = 10, (SMALLEST, 720)  # the defaults for a game that draws itself
PAUSE = 1.0  # seconds, at an episode's end


class ClipSettings(Settings):
    episodes: int | None = Field(default=None, ge=1, le=MOST_STEPS)
    steps: int = Field(default=200, ge=1, le=MOST_STEPS)  # the most in the whole clip
    width: int | None = Field(default=None, ge=SMALLEST, le=LARGEST)
    fps: float | None = Field(default=None, ge=0.1, le=MOST_FPS)
    greedy: bool = False
    mute: bool = False


class Clip(NamedTuple):
    gif: bytes
    size: tuple[int, int]  # width and height
    steps: int
    episodes: int  # that it shows to their end
    cut: bool  # `ClipSettings.steps` ended it early


class Moment(NamedTuple):
    """One frame. Every frame but an episode's last is followed by a step."""

    is_last: bool
    is_done: bool  # the episode ended by itself


def record(playback: Playback, camera: Camera, settings: ClipSettings) -> Clip:
    from ..pettingzoo_envs.drawing.film import MOST_PIXELS, Film
    from .clip_overlays import Listener
    from .threads import single_threaded_torch

    width = camera.picture(Overlay()).shape[1]
    film = Film(settings.width or (width if camera.painter else int(np.clip(width, *OUTSIDE_WIDTHS))))
    seconds = 1 / (settings.fps or (FPS if camera.painter else OUTSIDE_FPS))
    listener = Listener(playback.spec, playback.teams, playback.modules(settings.mute))
    moments = []
    with single_threaded_torch():
        # Loudness is relative to the whole clip, so a painted game is played twice, in just the same way.
        overlays = _rehearse(playback, camera, settings, listener) if camera.painter else repeat(Overlay())
        for moment, overlay in zip(_play(playback, camera, settings, listener.calls), overlays, strict=False):
            if film.is_full:
                raise InputError(
                    f"A clip holds {MOST_PIXELS:,} pixels, which is {len(film):,} frames of this size. "
                    "Lower --steps or --width."
                )
            film.add(camera.picture(overlay), max(seconds, PAUSE) if moment.is_last else seconds)
            moments.append(moment)
    steps, episodes = sum(not m.is_last for m in moments), sum(m.is_done for m in moments)
    cut = not moments[-1].is_done or episodes < (settings.episodes or 0)
    return Clip(film.gif(), film.size, steps, episodes, cut)


def _rehearse(
    playback: Playback, camera: Camera, settings: ClipSettings, listener: "Listener"
) -> list[Overlay]:
    """Each frame shows what the agents say on seeing it, which is known once they have acted."""
    from .clip_overlays import at_the_end, rescale

    overlays, acted = [], False
    for moment in _play(playback, camera, settings, listener.calls):
        if acted:
            overlays.append(listener.last_step())
        if moment.is_last:
            overlays.append(at_the_end(overlays[-1]))
        acted = not moment.is_last
    return rescale(overlays)


def _play(
    playback: Playback, camera: Camera, settings: ClipSettings, calls: "dict[str, FastCall]"
) -> Iterator[Moment]:
    """Stops at each frame, with the game as the frame should show it."""
    from .block import Block

    seed, steps = playback.config.seed, 0
    block = Block(camera.env, playback.teams, calls, [seeds.EVALUATION_GAMES, seed, 0])
    random = None if settings.greedy else np.random.default_rng([seeds.EVALUATION_NOISE, seed, 0])
    for episodes in count(1):
        done = False
        while not done and steps < settings.steps:
            yield Moment(is_last=False, is_done=False)
            done, steps = bool(block.step(random).done[0]), steps + 1
        yield Moment(is_last=True, is_done=done)
        enough = episodes >= settings.episodes if settings.episodes else steps + episodes >= FEWEST_FRAMES
        if enough or steps >= settings.steps:
            return
        block.restart(np.ones(1, bool))
