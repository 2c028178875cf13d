"""A recording as the columns that a team's module reads, cut into windows of steps."""

from dataclasses import dataclass

import numpy as np

from ...models.team_module import TeamModule
from ...pettingzoo_envs.team_env import Arrays
from ...rl.actor import Actor, acting_call
from ...rl.advantages import gae, mix_rewards
from ...rl.teams import Team
from .config import CriticConfig
from .recording import Recording


def team_columns(recording: Recording, team: Team, module: TeamModule, algo: CriticConfig) -> Arrays:
    """[S, N, ...]: the module's input without memory and noise, the recorded choices, and the returns."""
    arrays, lengths = recording.arrays, recording.header.lengths
    actor = Actor(team, recording.header.spec, acting_call(module), games=1)
    start = np.zeros(lengths.sum(), bool)
    start[lengths.cumsum() - lengths] = True
    inputs = actor.read(recording.view(), start, None).items()
    columns = {name: column[:, 0] for name, column in inputs if name not in actor.memory | actor.noise}
    for kind, places in actor.kinds:
        for part in ("discrete", "continuous"):
            if (actions := arrays.get(f"action/{kind.name}/{part}")) is not None:
                columns[f"choice/{kind.name}/{part}"] = actions[:, places]
    outcome = {name: arrays[name][:, actor.slots] for name in ("rewards", "alive", "terminated", "truncated")}
    return columns | {"alive": outcome["alive"], "returns": discounted(**outcome, algo=algo)}


def discounted(
    rewards: np.ndarray, alive: np.ndarray, terminated: np.ndarray, truncated: np.ndarray, algo: CriticConfig
) -> np.ndarray:
    """Each life's returns [S, N]. One that was cut short goes on with the value of an average step."""
    assert algo.gamma is not None
    rewards = mix_rewards(rewards[None], alive[None], algo.team_reward).astype(np.float32)
    steps = max(1, alive.sum())
    goes_on = algo.gamma * (1 - terminated.sum() / steps)
    average = rewards.sum() / steps / (1 - goes_on) if goes_on < 1 else 0.0
    ends, after = terminated | truncated | ~alive, (average * truncated).astype(np.float32)
    ends, terminated, alive = (np.ascontiguousarray(mask[None]) for mask in (ends, terminated, alive))
    return gae(rewards, np.zeros_like(rewards), after[None], ends, terminated, alive, algo.gamma, 1.0)[0]


@dataclass(frozen=True)
class Windows:
    """Each sample is T steps of one episode: a burn-in, the steps that count, and padding past its end."""

    teams: list[Arrays]
    episode: np.ndarray  # [W]
    begins: np.ndarray  # [W], like the next two as a step of the recording
    counts_from: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(
        cls, teams: list[Arrays], lengths: np.ndarray, episodes: np.ndarray, sequence: int, burn_in: int
    ) -> "Windows":
        counts = -(-lengths[episodes] // sequence)
        episode = episodes.repeat(counts)
        place = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        last = lengths.cumsum()[episode]
        first = last - lengths[episode]
        counts_from = first + place * sequence
        begins, ends = np.maximum(first, counts_from - burn_in), np.minimum(last, counts_from + sequence)
        return cls(teams, episode, begins, counts_from, ends)

    def __len__(self) -> int:
        return len(self.episode)

    def __getitem__(self, rows: np.ndarray, /) -> Arrays:
        """Columns [B, T, ...] as "<the team's number>/<name>", and "counts" [B, T]."""
        begins, ends = self.begins[rows, None], self.ends[rows, None]
        steps = begins + np.arange((ends - begins).max())
        real = steps < ends
        steps = np.minimum(steps, ends - 1)
        batch = {"counts": real & (steps >= self.counts_from[rows, None]), "episode": self.episode[rows]}
        for number, columns in enumerate(self.teams):
            window = {name: column[steps] for name, column in columns.items()}
            for name in ("acts", "talks", "alive", "first"):
                window[name] &= real[:, :, None]
            window["first"][:, 0] = window["team/start"][:, 0] = True  # the memory starts empty
            batch |= {f"{number}/{name}": column for name, column in window.items()}
        return batch
