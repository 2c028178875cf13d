"""The user's own game and model files, as bytes that any process can load them from."""

import hashlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from filelock import FileLock

from ..experiment.cache import cache_folder
from ..pettingzoo_envs.loading import make_team_env
from ..pettingzoo_envs.team_env import TeamEnv
from .config import TrainConfig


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


def make_games(config: TrainConfig, games: int, folder: Path | None = None) -> TeamEnv:
    """Copies of the config's game. Its files are sought in `folder`, by default the current one."""
    env = config.env
    with_state = config.algo.critic == "central"
    return make_team_env(env.name, env.arguments, games, env.wrappers, folder, with_state)
