"""`Camera`: one copy of a run's game, and the means to take its picture."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ..experiment.errors import InputError
from ..experiment.extras import require
from ..pettingzoo_envs.adapter import ParallelTeamEnv
from ..pettingzoo_envs.batched_game import BatchedGame
from ..pettingzoo_envs.drawing import Overlay, has_painter, make_painter
from ..pettingzoo_envs.loading_data import CopiedTeamEnv, working_in
from ..pettingzoo_envs.team_env import TeamEnv
from .playback import Playback

HEADLESS = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "PYGAME_HIDE_SUPPORT_PROMPT": "1"}
HOW_TO_DRAW = (
    "A PettingZoo game must take render_mode='rgb_array' and return a uint8 array [height, width, 3] from "
    "render(). A batched game must return one from picture()."
)


class Camera:
    """Built-in games are painted, with the policy's overlay. Any other game draws itself."""

    def __init__(self, playback: Playback, env: TeamEnv, width: int | None) -> None:
        self.env, self._name = env, playback.config.env.name
        self._folder = playback.game_folder if isinstance(env, CopiedTeamEnv) else None
        game = _batched_game(env)
        painted = game is not None and has_painter(game) and not game.draws_itself
        self.painter = make_painter(game, width) if game is not None and painted else None
        if game is not None:
            self._draw = game.picture if game.can_be_drawn else None
        else:
            self._draw = getattr(env.envs[0], "render", None) if isinstance(env, ParallelTeamEnv) else None

    def picture(self, overlay: Overlay) -> np.ndarray:
        """uint8 [H, W, 3]"""
        if self.painter:
            return self.painter.picture(overlay)
        try:
            with working_in(self._folder):
                frame = self._draw() if self._draw else None
        except NotImplementedError:
            frame = None
        if frame is None:
            raise InputError(f"The game {self._name} has no renderer. {HOW_TO_DRAW}")
        return self._as_rgb(frame)

    def _as_rgb(self, given: Any) -> np.ndarray:
        """Takes grey and RGBA too, and floats from 0 to 1 or to 255."""
        frame = np.atleast_3d(given if isinstance(given, np.ndarray) or hasattr(given, "mode") else [])
        if (
            frame.ndim != 3
            or frame.shape[2] not in (1, 3, 4)
            or not frame.size
            or frame.dtype.kind not in "uif"
        ):
            shape = f" {given.dtype} {list(given.shape)}" if isinstance(given, np.ndarray) else ""
            raise InputError(f"The game {self._name} drew a {type(given).__name__}{shape}. {HOW_TO_DRAW}")
        if frame.dtype.kind == "f":
            frame = np.nan_to_num(frame * (255 if frame.max() <= 1 else 1))
        frame = frame[:, :, :3].clip(0, 255).astype(np.uint8)
        return frame.repeat(3 // frame.shape[2], 2)


@contextmanager
def open_camera(playback: Playback, width: int | None = None) -> Iterator[Camera]:
    """Refuses a game that cannot be drawn."""
    require("analysis", "pillow")
    with _headless(), closing(_drawable_game(playback)) as env:
        camera = Camera(playback, env, width)
        env.reset(np.ones(1, bool))
        camera.picture(Overlay())
        yield camera


def _drawable_game(playback: Playback) -> TeamEnv:
    env = playback.games(1)
    if not isinstance(env, ParallelTeamEnv) or _batched_game(env) is not None:
        return env
    if getattr(env.envs[0], "render_mode", None) == "rgb_array":
        return env
    env.close()
    config = playback.config
    config = config.model_copy(update={"env": config.env.model_copy(update={"render_mode": "rgb_array"})})
    try:
        return replace(playback, config=config).games(1)
    except (InputError, AssertionError, ValueError) as error:
        raise InputError(
            f"The game {config.env.name} has no renderer: it refused render_mode='rgb_array'. {HOW_TO_DRAW}"
        ) from error


def _batched_game(env: TeamEnv) -> BatchedGame | None:
    """The game itself if it is batched, even under wrappers."""
    inner: Any = env
    if isinstance(env, ParallelTeamEnv):
        inner = getattr(getattr(env.envs[0], "unwrapped", None), "game", None)
    return inner if isinstance(inner, BatchedGame) else None


@contextmanager
def _headless() -> Iterator[None]:
    """Keep pygame from opening a window or a sound device, unless the user has said otherwise."""
    added = HEADLESS.keys() - os.environ.keys()
    os.environ.update({name: HEADLESS[name] for name in added})
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
