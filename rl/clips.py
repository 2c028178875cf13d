"""Plays a run's teams before a camera, and makes a GIF of it."""

from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic import Field

from ..experiment.errors import InputError
from ..experiment.settings import Settings
from ..pettingzoo_envs.drawing import FPS, LARGEST, SMALLEST, Overlay
from ..pettingzoo_envs.team_env import TeamEnv
from . import seeds
from .clip_camera import Camera
from .playback import Playback

if TYPE_CHECKING:
    from ..pettingzoo_envs.team_env import Actions

MOST_PIXELS, MOST_AGENT_STEPS = 500_000_000, 50_000_000  # in a clip; they take 1 and 12 bytes of memory each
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
    steps: int
    cut: bool  # `ClipSettings.steps` ended it early


class Moment(NamedTuple):
    """One frame, which shows the game before the `actions`."""

    actions: "Actions | None"  # None at an episode's end
    overlay: Overlay
    cut: bool = False


def record(playback: Playback, camera: Camera, settings: ClipSettings) -> Clip:
    from ..pettingzoo_envs.drawing.film import Film

    film = Film(frame_width(playback, camera, settings))
    seconds = 1 / (settings.fps or (FPS if camera.painter else OUTSIDE_FPS))
    moments = _play(playback, camera.env, settings)
    if camera.painter:  # loudness is relative to the whole clip, so all of it is played before any is drawn
        moments = _replay(playback, camera.env, list(moments))
    steps, cut = 0, False
    for moment in moments:
        film.add(camera.picture(moment.overlay), seconds if moment.actions else max(seconds, PAUSE))
        steps, cut = steps + bool(moment.actions), moment.cut
    return Clip(film.gif(), steps, cut)


def frame_width(playback: Playback, camera: Camera, settings: ClipSettings) -> int:
    """Refuses a clip that could grow too large."""
    rows, columns = camera.picture(Overlay()).shape[:2]
    width = settings.width or (columns if camera.painter else int(np.clip(columns, *OUTSIDE_WIDTHS)))
    height, agents = max(1, round(rows * width / columns)), len(playback.spec.agents)
    episode = (not playback.python_game and playback.spec.max_steps) or settings.steps
    steps = min(settings.steps, episode * settings.episodes if settings.episodes else episode + FEWEST_FRAMES)
    if steps > (most := MOST_PIXELS // (width * height)):
        raise InputError(
            f"A clip holds {most:,} steps of {width} x {height} pixels. Lower --steps or --width."
        )
    if steps > (most := MOST_AGENT_STEPS // agents):
        raise InputError(f"A clip holds {most:,} steps of {agents:,} agents. Lower --steps or env.n_agents.")
    return width


def _play(playback: Playback, env: TeamEnv, settings: ClipSettings) -> Iterator[Moment]:
    """Stops at each frame, with the game as the frame should show it."""
    from .clip_players import Players, at_the_end
    from .threads import single_threaded_torch

    players, steps = Players(playback, greedy=settings.greedy, mute=settings.mute), 0
    _seed(playback, env)
    for episodes in count(1):
        env.reset(np.ones(1, bool))
        first_step, done, overlay = steps, False, Overlay()
        while not done and steps < settings.steps:
            with single_threaded_torch():
                actions = players.act(env.view(), steps == first_step)
            yield Moment(actions, overlay := players.overlay())
            done, steps = bool(env.step(actions).done[0]), steps + 1
        enough = episodes >= settings.episodes if settings.episodes else steps + episodes >= FEWEST_FRAMES
        cut = steps >= settings.steps and not (done and enough)
        yield Moment(None, at_the_end(overlay), cut)
        if enough or cut:
            return


def _replay(playback: Playback, env: TeamEnv, moments: list[Moment]) -> Iterator[Moment]:
    from .clip_players import rescale

    _seed(playback, env)
    running = False
    for moment, overlay in zip(moments, rescale([moment.overlay for moment in moments]), strict=True):
        if not running:
            env.reset(np.ones(1, bool))
        yield moment._replace(overlay=overlay)
        running = moment.actions is not None
        if moment.actions is not None:
            env.step(moment.actions)


def _seed(playback: Playback, env: TeamEnv) -> None:
    env.seed(
        np.random.SeedSequence([seeds.EVALUATION_GAMES, playback.config.seed]).generate_state(1, np.uint64)
    )
