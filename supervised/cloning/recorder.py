"""`record`: plays a run's policy and saves what its agents saw, did and earned."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...experiment.config import Overrides
from ...experiment.errors import InputError
from ...experiment.storage import PARTIAL_PREFIX
from ...pettingzoo_envs.team_env import Arrays, Outcome, TeamEnv
from ...rl import seeds
from ...rl.config import TrainConfig, episode_count
from ...rl.evaluation import games_at_once, step_limit
from ...rl.playback import Playback
from .recording import ENDS, Header, Recording, check_size, view_arrays

if TYPE_CHECKING:
    from ...pettingzoo_envs.team_env import Actions

EPISODES = 1000


def record(
    run: str | Path,
    out: str | Path,
    overrides: Overrides = None,
    *,
    episodes: int = EPISODES,
    greedy: bool = False,
) -> Header:
    """Write `episodes` fresh episodes at the game's final difficulty to the new file `out`.

    `overrides` may change the game or the seed, as in `evaluate`.
    """
    playback = Playback.open(run, overrides)
    config, games = playback.config, min(episode_count(episodes), games_at_once(playback))
    with new_file(out) as file, closing(playback.games(games)) as env:
        from ...rl.actor import acting_call
        from ...rl.block import Block
        from ...rl.threads import single_threaded_torch

        calls = {name: acting_call(module) for name, module in playback.modules().items()}
        block = Block(env, playback.teams, calls, [seeds.RECORDING_GAMES, config.seed])
        random = None if greedy else np.random.default_rng([seeds.RECORDING_NOISE, config.seed])
        tape = Tape(env, episodes, step_limit(playback))
        with single_threaded_torch():
            while not tape.is_full:
                block.restart(tape.step(lambda: (block.step(random), block.actions)))
        recording = tape.recording(config)
        recording.write(file)
    return recording.header


class Tape:
    """Collects whole episodes. Each game gives a fixed number, since the first to end are the short ones."""

    def __init__(self, env: TeamEnv, episodes: int, limit: int) -> None:
        self.env, self.episodes, self.limit = env, episode_count(episodes), limit
        self._episode = np.arange(env.games)  # the number of the one that each game is playing
        self._lengths = np.zeros(env.games, np.int64)
        self._steps: dict[str, list[np.ndarray]] = defaultdict(list)
        self._numbers: list[np.ndarray] = []
        self._bytes = 0

    @property
    def is_full(self) -> bool:
        return bool((self._episode >= self.episodes).all())

    def step(self, play: "Callable[[], tuple[Outcome, Actions]]") -> np.ndarray:
        """Record the step that `play` makes. Returns the games [B] that need a reset."""
        wanted = self._episode < self.episodes
        step = {name: array[wanted] for name, array in view_arrays(self.env.spec, self.env.view()).items()}
        outcome, actions = play()
        step |= {name: getattr(outcome, name)[wanted] for name in ("rewards", *ENDS)}
        for kind, parts in actions.items():
            step |= {f"action/{kind}/{part}": array[wanted] for part, array in parts.items()}
        self._lengths += 1
        ended = outcome.done | (self._lengths >= self.limit)
        step["truncated"] |= ended[wanted, None] & step["alive"] & ~step["terminated"]
        self._keep(step, self._episode[wanted])
        self._episode[ended] += self.env.games
        self._lengths[ended] = 0
        return ended

    def recording(self, config: TrainConfig) -> Recording:
        numbers = np.concatenate(self._numbers)
        order = np.argsort(numbers, kind="stable")
        arrays = {name: np.concatenate(self._steps.pop(name))[order] for name in list(self._steps)}
        sections: dict[str, Any] = {
            "env": config.env.model_dump(mode="json"),
            "teams": {name: {"agents": team.agents} for name, team in config.teams.items()},
            "algo": config.algo.model_dump(include={"critic", "gamma", "team_reward"}),
        }
        return Recording(Header(self.env.spec, sections, np.bincount(numbers)), arrays)

    def _keep(self, step: Arrays, numbers: np.ndarray) -> None:
        self._numbers.append(numbers)
        for name, array in step.items():
            self._steps[name].append(array)
            self._bytes += array.nbytes
        if len(self._numbers) % 16 == 1:
            begun = min(self.episodes, int(self._episode.max()) + 1)
            check_size(self._bytes * self.episodes // begun, f"A recording of {self.episodes:,} episodes")


@contextmanager
def new_file(out: str | Path) -> Iterator[Path]:
    """Yield a place to write, which becomes `out` if the block succeeds."""
    path = Path(out).expanduser()
    if "://" in str(out):
        raise InputError(f"{out} is a URI. Record to a local file, and upload that.")
    partial = path.parent / (PARTIAL_PREFIX + uuid.uuid4().hex)
    try:
        if path.exists():
            raise InputError(f"{out} exists already. Remove it, or choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
