"""`render`: a run's newest checkpoint, as a GIF or as its supervised task's picture."""

import logging
import tempfile
from pathlib import Path
from typing import Any

from ..experiment.config import Overrides
from ..experiment.errors import InputError
from ..experiment.extras import require
from ..experiment.run_folder import RunFolder
from ..experiment.settings import validate
from ..supervised.any_run import is_supervised
from .output_file import check_output, write_output
from .run_record import warn_if_unfinished

log = logging.getLogger(__name__)


def render(
    run: str | Path, out: str | Path, overrides: Overrides = None, *, force: bool = False, **settings: Any
) -> Path:
    """Write the file `out`, and return its path. `overrides` may change the game or the seed.

    `settings`, for a reinforcement run: episodes, steps, width, fps, greedy and mute.
    """
    file = check_output(out, force=force)
    config = RunFolder.open(run).read_config()
    if is_supervised(config) and "env" not in config:  # a cloned policy has both, and plays its game
        if settings:
            raise InputError(f"--{min(settings)} is for clips of games, and {run} is a supervised run.")
        content = _task_picture(run, overrides, file.suffix)
    elif file.suffix.lower() != ".gif":
        raise InputError(f"A clip is a GIF, so its name must end in .gif, as in {file.stem}.gif.")
    else:
        content = _clip(run, overrides, settings)
    warn_if_unfinished(run)
    return write_output(file, content, force=force)


def _clip(run: str | Path, overrides: Overrides, given: dict[str, Any]) -> bytes:
    from ..rl.clip_camera import open_camera
    from ..rl.clips import ClipSettings, record
    from ..rl.playback import Playback

    settings = validate(ClipSettings, given)
    playback = Playback.open(run, overrides)
    with open_camera(playback, settings.width) as camera:
        clip = record(playback, camera, settings)
    if clip.cut:
        log.info("The clip stops after %s steps. Raise --steps to see more.", f"{clip.steps:,}")
    return clip.gif


def _task_picture(run: str | Path, overrides: Overrides, suffix: str) -> bytes:
    require("analysis", "pillow")
    from ..supervised import load_run

    task, model = load_run(run, overrides)
    with tempfile.TemporaryDirectory(prefix="huddle-render-") as folder:
        draft = Path(folder, f"picture{suffix}")  # a task that fails halfway leaves nothing behind
        task.render(model, draft, task.config.seed)
        return draft.read_bytes()
