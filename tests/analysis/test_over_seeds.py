"""The report's statistics, against SciPy and against simulated truth."""

import numpy as np
import pytest
from scipy import stats

from huddle.analysis.comparison.over_seeds import bootstrap, contest, interquartile_mean, mean
from huddle.analysis.comparison.scores import Metric


@pytest.mark.parametrize("count", [1, 3, 4, 7, 12])
def test_the_interquartile_mean_is_the_trimmed_mean(count):
    values = np.random.default_rng(count).exponential(size=count)
    assert bootstrap(values, interquartile_mean).value == pytest.approx(stats.trim_mean(values, 0.25))


def test_intervals_over_ten_seeds_hold_the_truth_about_as_often_as_they_claim():
    samples = np.random.default_rng(0).normal(size=(600, 10))
    held = [low < 0 < high for _, low, high in (bootstrap(sample, mean) for sample in samples)]
    assert 0.925 < np.mean(held) < 0.975


@pytest.mark.parametrize(("size", "others"), [(1, 1), (3, 3), (4, 7), (15, 12)])
def test_a_contest_agrees_with_mann_and_whitney(size, others):
    random = np.random.default_rng(size)
    first, second = random.normal(0.7, 1, size), random.normal(0, 1, others)
    expected = stats.mannwhitneyu(first, second, method="exact")
    probability, p = contest(first, second)
    assert probability == pytest.approx(expected.statistic / (size * others))
    assert p == pytest.approx(expected.pvalue, abs=0.02 if size > 8 else 1e-9)


def test_a_tie_counts_half():
    assert contest([1, 1, 1], [1, 1]) == (0.5, 1.0)
    assert contest([1, 2], [1, 0]).probability == 3.5 / 4


def test_a_metrics_name_says_which_way_is_better_unless_told():
    lower = ["failure_rate", "red/collisions", "validation/loss", "episode_length", "score:min", "min_ade"]
    higher = ["success_rate", "return_per_agent", "env_steps_per_second", "episode_length:max", "trades"]
    assert [Metric.parse(name, {}).sign for name in lower + higher] == [-1] * 6 + [1] * 5
    assert {Metric.parse(name, {}).sign for name in ("out_of_bounds", "bots_left", "draw_rate")} == {-1}
    assert Metric.parse("eval/bits", {"bits": "min"}) == Metric("bits", -1)
