"""The checks of a sweep that need its games: their settings, their teams, and the name of the metric."""

import time
from collections.abc import Iterable

from ...experiment.errors import unknown_name
from ...rl.config import TrainConfig
from .file import EVALUATION, Faults

CHECK_SECONDS = 10.0  # a game may be slow to make; a mistake in those left unchecked fails only its own trial

PLAIN_MODELS = ("commnet", "independent")
EPISODE_METRICS = ("return_per_agent", "team_return", "episode_length")
LOSS_METRICS = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")
RUN_METRICS = (
    *("env_steps", "agent_steps", "seconds", "env_steps_per_second"),
    *("episodes", "reward_per_agent_step", "lr", "peak_memory_mb"),
)


def check_games(configs: Iterable[object], metric: str | None, faults: Faults) -> None:
    from ...rl.plan import make_plan

    shape = {
        "env": True,
        "teams": True,
        "init_from": True,
        "model": True,
        "algo": {"games", "rollout", "minibatches"},
    }
    games = (config for config in configs if isinstance(config, TrainConfig))
    distinct = {repr(config.model_dump(include=shape)): config for config in games}
    deadline = time.monotonic() + CHECK_SECONDS
    for config in distinct.values():
        with faults.collect():
            plan, _ = make_plan(config)
            # An outside game, or another model, may have metrics of its own that show only in play.
            if metric and not plan.python_game and all(t.model.name in PLAIN_MODELS for t in plan.teams):
                _check_metric(metric, config)
        if time.monotonic() > deadline:
            return


def _check_metric(metric: str, config: TrainConfig) -> None:
    from ...rl.user_code import make_games

    names = {*EPISODE_METRICS, *getattr(make_games(config, 1), "metrics", ())}
    names |= {f"{team}/{name}" for team in config.teams for name in EPISODE_METRICS}
    in_training = {
        *RUN_METRICS,
        *LOSS_METRICS,
        *(f"{t}/{name}" for t in config.teams for name in LOSS_METRICS),
    }
    if metric.removeprefix(EVALUATION) not in names and metric not in in_training:
        raise unknown_name("metric", metric, names | in_training)
