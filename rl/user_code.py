"""The user's own game and model files, as bytes that any process can load them from."""

import hashlib
import logging
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from filelock import FileLock

from ..experiment.cache import cache_folder
from ..experiment.run_folder import RunFolder
from ..models.config import STATE_CRITICS
from ..pettingzoo_envs.loading import game_version, make_team_env
from ..pettingzoo_envs.team_env import TeamEnv
from .config import TrainConfig

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class UserCode:
    """Workers may see neither the user's folder nor the run's, so the files travel with the plan."""

    files: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)  # (relative path, content)

    @classmethod
    def read(cls, folder: Path | None) -> "UserCode":
        if folder is None:
            return cls()
        paths = sorted(
            path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts
        )
        return cls(tuple((path.relative_to(folder).as_posix(), path.read_bytes()) for path in paths))

    @property
    def folder(self) -> Path | None:
        """A copy on this machine."""
        return _unpack(self.files) if self.files else None


@cache
def _unpack(files: tuple[tuple[str, bytes], ...]) -> Path:
    """Under the hash of the content, so that Numba finds what it compiled for an earlier run."""
    folder = cache_folder() / f"code-{hashlib.sha256(repr(files).encode()).hexdigest()[:32]}"
    with FileLock(folder.with_suffix(".lock")):
        for name, content in files:
            file = folder / name
            if not file.is_file() or file.read_bytes() != content:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
    return folder


def warn_if_game_changed(run: RunFolder, config: TrainConfig) -> None:
    """A run keeps no copy of an installed game, only its version. A built-in game's rules never change."""
    then = str(run.read_versions().get("game", "sha256"))
    if then.startswith(("sha256", "huddle ")):
        return
    if (now := game_version(config.env.name, files=())) != then:
        log.warning("The run was started with %s, but %s is installed, so the game may differ.", then, now)


def make_games(config: TrainConfig, games: int, folder: Path | None = None) -> TeamEnv:
    """Copies of the config's game. Its files are sought in `folder`, by default the current one."""
    env = config.env
    with_state = config.algo.critic in STATE_CRITICS
    return make_team_env(env.name, env.arguments, games, env.wrappers, folder, with_state)
