"""Sends clips of the teams to Weights & Biases while they train."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..experiment.errors import InputError
from ..experiment.tracking import Tracker
from ..pettingzoo_envs.team_env import Arrays
from .clip_camera import open_camera
from .clips import ClipSettings, frame_width, record
from .plan import Plan
from .playback import Playback

log = logging.getLogger(__name__)

OnIteration = Callable[[int, int, dict[str, Arrays]], None]  # env steps before and after it, and the weights


def check_clips(plan: Plan) -> None:
    """Refuse clips of a game that cannot be drawn, before any time is spent."""
    if plan.config.wandb.clips:
        try:
            with open_camera(playback := _playback(plan, {})) as camera:
                frame_width(playback, camera, ClipSettings())
        except InputError as error:
            raise InputError(f"No clip can be made, so set wandb.clips=0. {error}") from None


@contextmanager
def clip_log(plan: Plan, tracker: Tracker) -> Iterator[OnIteration]:
    """The camera's game stays open throughout, since closing one pygame game shuts down pygame for all."""
    clips, budget = plan.config.wandb.clips, plan.config.steps
    if not clips or tracker.run_id is None:
        yield lambda *_: None
        return

    def after_iteration(before: int, after: int, weights: dict[str, Arrays]) -> None:
        if min(after, budget) * clips // budget == before * clips // budget:
            return
        try:
            tracker.show_clip("clip", record(_playback(plan, weights), camera, ClipSettings()).gif, after)
        except Exception as error:  # a fault in a game's renderer must not cost the run
            log.warning("No clip was made at %s env steps: %r", f"{after:,}", error)

    with open_camera(_playback(plan, {})) as camera:
        yield after_iteration


def _playback(plan: Plan, weights: dict[str, Arrays]) -> Playback:
    folder = plan.code.folder
    return Playback("this run", plan.config, plan.spec, plan.teams, weights, plan.python_game, folder, folder)
