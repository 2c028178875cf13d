"""From a config to everything that runners and learners need to know, with each default filled in."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..experiment.errors import InputError
from ..models.config import CHOOSING_CHANNELS, NEED_TASKS, OWN_CHANNELS, ModelConfig
from ..pettingzoo_envs.adapter import ParallelTeamEnv
from ..pettingzoo_envs.loading_names import locate
from ..pettingzoo_envs.spec import GameSpec
from ..pettingzoo_envs.team_env import Arrays, TeamEnv, empty_actions
from .config import AlgoConfig, TrainConfig
from .memory_use import usable_memory
from .saved import SavedTeams
from .teams import Team, check_positions, split_agents
from .user_code import UserCode, make_games

# Defaults for the size of one iteration.
MOST_GAMES = 256
MOST_PYTHON_GAMES = 64
FEWEST_GAMES = 8  # unless the team or its observations are large
MOST_AGENT_STEPS = 100_000
MOST_OBSERVATION_BYTES = 64 << 20
WANTED_ITERATIONS = 200
WANTED_UPDATES = 2000  # of REINFORCE, which makes one in each iteration
SHORTEST_ROLLOUT = 8
SEQUENCE = 8

REINFORCE = {"epochs": 1, "minibatches": 1, "gae_lambda": 1.0}  # what makes PPO REINFORCE

MOST_DENSE_UNITS = 8192
MOST_ATTENDED = 4096

BATCH_COPIES = 4  # with the runner, in the object store, with the learner, and the next batch
SHORT_RUN_AGENT_STEPS = 200_000
COMPILE_FROM_SECONDS = 45  # of one core's estimated work; below that, compiling costs more than it saves


@dataclass(frozen=True)
class Plan:
    config: TrainConfig  # with `algo.games` and `algo.gamma` filled in
    spec: GameSpec
    teams: tuple[Team, ...]
    python_game: bool  # an outside game, which holds Python's lock while it steps
    code: UserCode = field(default_factory=UserCode)

    @property
    def games(self) -> int:
        assert self.config.algo.games
        return self.config.algo.games

    @property
    def learning_teams(self) -> list[Team]:
        return [team for team in self.teams if not team.frozen]

    @property
    def sequence(self) -> int:
        """The steps of backpropagation through memory."""
        algo = self.config.algo
        return algo.sequence or max(size for size in range(1, SEQUENCE + 1) if algo.rollout % size == 0)

    @property
    def has_images(self) -> bool:
        return any(
            len(shape) == 3 for kind in self.spec.kinds for shape, _ in kind.observation_parts.values()
        )

    @property
    def needs_processes(self) -> bool:
        """Only processes spread an outside game over cores, but a short run ends before they have started."""
        agent_steps = self.config.steps * len(self.spec.agents)
        return self.python_game and (self.has_images or agent_steps > SHORT_RUN_AGENT_STEPS)

    def critic_of(self, team: Team) -> str | None:
        return None if team.frozen else self.config.algo.critic

    def wants_bfloat16(self) -> bool:
        """On a processor that has it. Small products are faster in float32."""
        precision = self.config.speed.precision
        is_large = self.has_images or self.games * len(self.spec.agents) >= 256
        return precision == "bfloat16" or (precision == "auto" and is_large)

    def wants_compiling(self, parameters: int) -> bool:
        """Decided from the config alone, so that a seed gives the same weights whatever is in the cache."""
        if self.config.speed.compile != "auto":
            return self.config.speed.compile
        passes = self.config.steps * len(self.spec.agents) * (self.config.algo.epochs + 0.5)
        seconds = passes * (0.6e-6 + parameters * 3e-11)
        return seconds > COMPILE_FROM_SECONDS and not self.has_images


def make_plan(
    config: TrainConfig, folder: Path | None = None, teams: tuple[Team, ...] | None = None
) -> tuple[Plan, dict[str, Arrays]]:
    """The plan, and the weights that teams take over from other runs. A resumed run brings its `teams`."""
    env = make_games(config, 1, folder)
    spec, python_game = env.spec, isinstance(env, ParallelTeamEnv)
    has_labels = not python_game and env.view().labels is not None
    lacks_shaping = config.algo.shaping and (python_game or not _has_shaping(env))
    env.close()
    if lacks_shaping:
        raise InputError(f"algo.shaping={config.algo.shaping:g}, but {config.env.name} has no training aid.")
    if config.algo.critic == "team":
        _check_team_critic(config, spec)
    config = config.model_copy(update={"algo": _fitted(config, spec, python_game)})
    borrowed: dict[str, Arrays] = {}
    if teams is None:
        members = split_agents(config, spec).items()
        teams = tuple(_make_team(config, spec, python_game, *member, borrowed) for member in members)
    plan = Plan(config, spec, teams, python_game)
    _check_batch(plan)
    if config.algo.name == "supervised":
        _check_supervised(plan, has_labels)
    return plan, borrowed


def _make_team(
    config: TrainConfig,
    spec: GameSpec,
    python_game: bool,
    name: str,
    agents: tuple[str, ...],
    borrowed: dict[str, Arrays],
) -> Team:
    own = config.teams.get(name)
    inherited = None
    if source := (own and own.init_from) or config.init_from:
        try:
            saved = SavedTeams.load(source)
        except InputError as error:
            key = f"teams.{name}.init_from" if own and own.init_from else "init_from"
            raise InputError(f"{key}: {error}") from None
        only = next(iter(saved.teams)) if len(saved.teams) == 1 else None
        donor = saved.team((own and own.init_team) or only or name)
        inherited, borrowed[name] = donor.model.model_dump(), saved.weights[donor.name]
        if ":" in donor.model.name and (copy := saved.folder.game_folder()):  # the donor's own file, not ours
            file = locate(donor.model.name, copy).file
            inherited["name"] = f"{file}:{donor.model.name.rpartition(':')[2]}" if file else donor.model.name
    model = config.model_of(name, inherited)
    if inherited:
        _check_frames(model, inherited, source)
    model = model.model_copy(update={"channel": OWN_CHANNELS.get(model.name, model.channel)})
    if model.agent_ids is None:
        alike = any(len(places) > 1 for _, places in Team(name, agents, model).members(spec))
        needed = python_game and alike and model.head_copies(len(agents)) is None and not spec.size_free
        model = model.model_copy(update={"agent_ids": needed})
    _check_channel(model, spec, len(agents))
    if model.name in NEED_TASKS and not spec.tasks:
        raise InputError(
            f"model.name={model.name} needs a game with tasks, such as crafting. A game of your own lists "
            'them in its attribute possible_tasks, and gives each agent one in infos[agent]["task"].'
        )
    return Team(name, agents, model, bool(own and own.frozen))


def _check_frames(model: ModelConfig, donor: dict[str, Any], source: str | None) -> None:
    """Weights fit whatever frame they are read in, but mean nothing in another than their own."""
    for key in ("egocentric", "range") if donor["egocentric"] else ("egocentric",):
        if getattr(model, key) != donor[key]:
            raise InputError(
                f"The policy of {source} would misread its messages and memory with another model.{key}. "
                f"Set model.{key}={str(donor[key]).lower()}, as it was trained."
            )


def _check_channel(model: ModelConfig, spec: GameSpec, agents: int) -> None:
    check_positions(model, spec)
    if model.channel == "dense" and agents * model.width > MOST_DENSE_UNITS:
        raise InputError(
            f"The dense channel joins {agents:,} agents x {model.width} units in one layer, and its limit is "
            f"{MOST_DENSE_UNITS:,} units. Lower model.width, or use the mean or the local channel."
        )
    if model.channel == "attention" and agents * model.attention_heads > MOST_ATTENDED:
        raise InputError(
            f"The attention channel weighs every pair of agents. Its limit is {MOST_ATTENDED:,} agents x "
            f"heads, and this is {agents:,} x {model.attention_heads}. Use the mean or the local channel."
        )


def _check_team_critic(config: TrainConfig, spec: GameSpec) -> None:
    if not spec.state_size:
        raise InputError(
            f"algo.critic=team reads the game's global state, and {config.env.name} gives none that a critic "
            "can read. Set algo.critic=central, which then pools the observations."
        )
    if config.algo.team_reward != 1:
        raise InputError(
            "algo.critic=team has one value for all agents, so they must share one reward. "
            "Set algo.team_reward=1, or algo.critic=central."
        )


def _has_shaping(env: TeamEnv) -> bool:
    env.reset(np.ones(1, bool))
    return env.step(empty_actions(env.spec, 1)).shaping is not None


def _check_supervised(plan: Plan, has_labels: bool) -> None:
    if not has_labels:
        raise InputError(
            f"algo.name=supervised needs a batched game that gives the right actions in View.labels, as "
            f"levers does, and {plan.config.env.name} gives none."
        )
    for team in plan.learning_teams:
        if team.model.channel in CHOOSING_CHANNELS or team.model.name in ("hierarchical", "recursive"):
            raise InputError(
                f"algo.name=supervised cannot train model.name={team.model.name} with the "
                f"{team.model.channel} channel: a game has no labels for symbols, gates, goals or calls."
            )


def observation_bytes(spec: GameSpec, stored_as: type | None = None) -> int:
    """Of all agents, in one env step."""
    return sum(
        len(kind.slots) * math.prod(shape) * np.dtype(stored_as or dtype).itemsize
        for kind in spec.kinds
        for shape, dtype in kind.observation_parts.values()
    )


def _fitted(config: TrainConfig, spec: GameSpec, python_game: bool) -> AlgoConfig:
    """`config.algo` with the defaults that depend on the game."""
    algo = config.algo
    # The batch shrinks as the team grows: first its games, then its rollout.
    steps = min(MOST_AGENT_STEPS // len(spec.agents), MOST_OBSERVATION_BYTES // observation_bytes(spec))
    rollout = algo.rollout
    if not {"rollout", "sequence"} & algo.model_fields_set:
        rollout = min(rollout, max(SHORTEST_ROLLOUT, _power_of_two(steps // 2)))
    iterations, fixed = WANTED_ITERATIONS, {}
    if algo.name == "reinforce":
        rollout, iterations, fixed = _whole_episodes(config, spec), WANTED_UPDATES, REINFORCE
    wanted = max(FEWEST_GAMES, config.steps // (rollout * iterations))
    games = _power_of_two(min(MOST_PYTHON_GAMES if python_game else MOST_GAMES, wanted, steps // rollout))
    games = algo.games or max(2, games, config.resources.runners or 0, config.resources.learners or 0)
    # Looking far past a short episode's end only adds noise.
    gamma = round(min(0.99, max(0.9, 1 - 2.5 / spec.max_steps)), 3) if spec.max_steps else 0.99
    gamma = gamma if algo.gamma is None else algo.gamma
    return algo.model_copy(update={"games": games, "rollout": rollout, "gamma": gamma} | fixed)


def _whole_episodes(config: TrainConfig, spec: GameSpec) -> int:
    """A rollout that holds the game's longest episode, and that a recurrent cell can cut into sequences."""
    asked = config.algo.rollout if "rollout" in config.algo.model_fields_set else None
    if not (asked or spec.max_steps):
        raise InputError(
            "REINFORCE learns from whole episodes, and this game states no time limit. "
            "Set algo.rollout to the length of its longest episode."
        )
    steps = max(asked or 1, spec.max_steps or 1)
    is_recurrent = any(config.model_of(team).cell != "mlp" for team in config.teams or [""])
    multiple = config.algo.sequence or (4 if is_recurrent and steps > 1 else 1)
    return multiple * math.ceil(steps / multiple)


def _power_of_two(at_most: int) -> int:
    return 2 ** (max(1, at_most).bit_length() - 1)


def _check_batch(plan: Plan) -> None:
    config, games, slots = plan.config, plan.games, len(plan.spec.agents)
    steps = games * config.algo.rollout
    if (config.resources.learners or 0) > games:
        raise InputError(f"resources.learners={config.resources.learners} is more than algo.games={games}.")
    if config.algo.minibatches > steps:
        raise InputError(
            f"algo.minibatches={config.algo.minibatches} is more than the {steps} env steps of an iteration "
            f"({games} games x {config.algo.rollout} steps)."
        )
    widest = max(team.model.width * (team.model.passes + team.model.layers) for team in plan.teams)
    recurrent = any(team.model.cell != "mlp" for team in plan.teams)
    if recurrent and not config.algo.sequence and plan.sequence < min(4, config.algo.rollout):
        raise InputError(
            f"algo.rollout={config.algo.rollout} cannot be cut into sequences of 4 to {SEQUENCE} steps, "
            "which a recurrent cell learns from. Choose a multiple of 8, or set algo.sequence."
        )
    memory = 8 * max(team.model.width for team in plan.teams) // plan.sequence if recurrent else 0
    batch = BATCH_COPIES * steps * (observation_bytes(plan.spec) + slots * (64 + memory))
    if config.algo.stability:  # a noisy copy in float32, and the noise
        batch += 2 * steps * observation_bytes(plan.spec, np.float32)
    activations = (
        slots * widest * 32 * (4 * plan.sequence if recurrent else 1)
    )  # of the least that is learned on
    available = usable_memory()
    if batch + activations > available:
        raise InputError(
            f"An iteration of {games:,} games x {config.algo.rollout} steps x {slots:,} agents needs about "
            f"{(batch + activations) / 2**30:,.0f} GB, but this machine has {available / 2**30:.0f} GB. "
            "Lower algo.games, algo.rollout, model.width or the team's size."
        )
