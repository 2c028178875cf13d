"""The values of the next trial. They follow from its number and the trials before it, so nothing is saved."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

from .parameters import Parameter

SEED = "seed"
RANDOM_STARTS = 5  # results that `bayes` gathers before it trusts its model

Quantiles = dict[str, float]


def grid_values(parameters: Mapping[str, Parameter], number: int) -> dict[str, Any]:
    """The last parameter changes fastest."""
    values = {}
    for name in reversed(list(parameters)):
        number, index = divmod(number, parameters[name].grid_size() or 1)
        values[name] = parameters[name].grid_value(index)
    return {name: values[name] for name in parameters}


def values_at(parameters: Mapping[str, Parameter], quantiles: Quantiles) -> dict[str, Any]:
    return {name: parameter.at(quantiles[name]) for name, parameter in parameters.items()}


def random_quantiles(parameters: Mapping[str, Parameter], number: int) -> Quantiles:
    return {name: random.Random(f"{name}/{number}").random() for name in parameters}


def bayes_quantiles(
    parameters: Mapping[str, Parameter],
    number: int,
    results: Sequence[tuple[Quantiles, float]],
    running: Sequence[Quantiles],
) -> Quantiles:
    """Optuna's TPE on each parameter's quantile, so that one model serves every distribution.

    In `results` higher is better. The seed is drawn at random: a lucky seed is nothing to search for.
    """
    quantiles = random_quantiles(parameters, number)
    searched = [name for name, parameter in parameters.items() if name != SEED and not parameter.is_fixed]
    if len(results) < RANDOM_STARTS or not searched:
        return quantiles
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

    # A list of values has no order. Each value is known by the middle of its share of the quantiles.
    counts = {name: len(parameters[name].values) for name in searched if not parameters[name].probabilities}

    def snap(name: str, quantile: float) -> float:
        count = counts.get(name)
        return (int(quantile * count) + 0.5) / count if count else quantile

    space: dict[str, BaseDistribution] = {name: FloatDistribution(0, 1) for name in searched}
    for name, count in counts.items():
        if count:
            space[name] = CategoricalDistribution([(index + 0.5) / count for index in range(count)])

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=number, n_startup_trials=RANDOM_STARTS, constant_liar=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    states = optuna.trial.TrialState
    for point, score in [*results, *((point, None) for point in running)]:
        params = {name: snap(name, point[name]) for name in searched}
        state = states.RUNNING if score is None else states.COMPLETE
        study.add_trial(optuna.create_trial(state=state, value=score, params=params, distributions=space))
    return quantiles | study.ask(space).params
