"""A block: some of a run's games with the teams that play them. One thread plays one block."""

from typing import Any, NamedTuple

import numpy as np

from ..models.team import section
from ..pettingzoo_envs.spec import GameSpec
from ..pettingzoo_envs.team_env import Arrays, Outcome, TeamEnv, empty_actions
from .actor import Actor
from .config import AlgoConfig
from .episodes import EpisodeLog
from .fast_call import FastCall
from .moments import Moments
from .rollout import Recorder
from .teams import Team


class Sample(NamedTuple):
    """What one block gave in one iteration."""

    rows: Any  # team -> Rows, or a Ray object reference to that
    moments: dict[str, dict[str, Moments]]  # team -> column -> moments
    episodes: Arrays  # name -> a figure for each finished episode
    agent_steps: int
    reward: float  # summed over agents and steps


class Block:
    def __init__(
        self, env: TeamEnv, teams: tuple[Team, ...], calls: dict[str, FastCall], seed: list[int]
    ) -> None:
        spec: GameSpec = env.spec
        self.env = env
        self.actors = [Actor(team, spec, calls[team.name], env.games) for team in teams]
        tallies = {actor.team.name: actor.call.module.tallies for actor in self.actors}
        self.episodes = EpisodeLog(spec, teams, env.games, tallies)
        self.start = np.ones(env.games, bool)  # the games whose next step is an episode's first
        self.actions = empty_actions(spec, env.games)
        env.seed(np.random.SeedSequence(seed).generate_state(env.games, np.uint64))
        env.reset(self.start)

    def step(
        self, random: np.random.Generator | None, recorders: list[Recorder] | None = None, t: int = 0
    ) -> Outcome:
        """Every team acts once. Finished games wait for `restart`."""
        view = self.env.view()
        recorder_of = {recorder.actor: recorder for recorder in recorders or ()}
        tallies = {}
        for actor in self.actors:
            inputs = actor.read(view, self.start, random)
            outputs = actor.think(inputs)
            if actor in recorder_of:
                recorder_of[actor].before_step(t, view, inputs, outputs)
            actor.commit(outputs, self.actions)
            if actor.call.module.tallies:
                tallies[actor.team.name] = section(outputs, "tally")
        self.episodes.before_step(view, tallies)
        outcome = self.env.step(self.actions)
        self.episodes.add(outcome)
        self.start = np.zeros_like(self.start)
        return outcome

    def set_progress(self, progress: float) -> None:
        self.env.set_progress(progress)
        for actor in self.actors:
            actor.progress = progress

    def restart(self, which: np.ndarray) -> None:
        self.start = which.copy()
        self.env.reset(self.start)

    def sample(self, algo: AlgoConfig, sequence: int, random: np.random.Generator) -> Sample:
        recorders = [Recorder(actor, algo, sequence) for actor in self.actors if not actor.team.frozen]
        whole_episodes = algo.name == "reinforce"
        # An episode that might not end in time is left out, since keeping those that do favours short ones.
        last_start = algo.rollout - (self.env.spec.max_steps or algo.rollout)
        late = np.zeros_like(self.start)
        agent_steps, reward = 0, 0.0
        for t in range(algo.rollout):
            agent_steps += np.count_nonzero(self.env.view().acts)
            outcome = self.step(random, recorders, t)
            reward += float(outcome.rewards.sum())
            for recorder in recorders:
                recorder.after_step(t, outcome)
                if whole_episodes:
                    recorder.leave_out(t, late)
                elif outcome.truncated.any():
                    recorder.bootstrap(t, recorder.actor.read(self.env.view(), self.start, random))
            if outcome.done.any():
                self.episodes.finish(outcome.done, outcome.metrics, counted=~late)
                late |= outcome.done & (whole_episodes and t >= last_start)
                self.restart(outcome.done)
        rows, moments = {}, {}
        for recorder in recorders:
            name = recorder.actor.team.name
            rows[name], moments[name] = recorder.finish(
                recorder.actor.read(self.env.view(), self.start, random)
            )
        if whole_episodes:
            self.episodes.finish(~self.start, {}, counted=np.zeros_like(self.start))
            self.restart(np.ones_like(self.start))
        return Sample(rows, moments, self.episodes.take(), int(agent_steps), reward)

    def get_state(self) -> Arrays | None:
        """All that is needed to go on exactly, or None if the game cannot be saved."""
        games = self.env.get_state()
        if games is None:
            return None
        return {f"games/{name}": array for name, array in games.items()} | self._own_arrays()

    def set_state(self, state: Arrays) -> None:
        self.env.set_state(section(state, "games"))
        for name, array in self._own_arrays().items():
            array[...] = state[name]

    def _own_arrays(self) -> Arrays:
        memory = {f"of/{a.team.name}/{name}": array for a in self.actors for name, array in a.memory.items()}
        return {"start": self.start, **self.episodes.running(), **memory}
