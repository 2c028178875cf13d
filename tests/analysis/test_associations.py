"""The tests behind an analysis find what is there, and not what is not."""

import numpy as np
import pytest
from scipy import stats

from huddle.analysis.inspection.associations import correlate, difference_p, holm, predict
from huddle.analysis.inspection.geometry import find_clusters

EPISODE = np.repeat(np.arange(40), 25)


def drifting(random, columns):
    """Random walks that start again in each episode."""
    return random.normal(size=(40, 25, columns)).cumsum(1).reshape(-1, columns)


def test_unrelated_drifting_series_are_rarely_linked_although_a_test_on_steps_always_links_them():
    random, ours, naive = np.random.default_rng(0), [], []
    for _ in range(200):
        x, y = drifting(random, 8), drifting(random, 5)
        ours.append(correlate(x, y, EPISODE).significant.any())
        naive.append(stats.pearsonr(x[:, :, None], y[:, None]).pvalue.min() < 0.05 / 40)
    assert np.mean(ours) <= 0.05
    assert np.mean(naive) > 0.95


def test_rare_events_are_not_linked_for_never_having_met():
    random = np.random.default_rng(1)
    found = [correlate(*random.random((2, 1000, 6)) < 0.01, EPISODE).significant.any() for _ in range(100)]
    assert np.mean(found) <= 0.05


def test_the_one_real_link_is_found_despite_gaps_and_constants():
    random = np.random.default_rng(2)
    x, y = random.normal(size=(1000, 8)), random.normal(size=(1000, 5))
    y[:, 1] -= 0.4 * x[:, 6]
    y[::3, 1], y[:, 2], y[:, 3] = np.nan, 0.1, np.nan
    links, known = correlate(x, y, EPISODE), np.isfinite(y[:, 1])
    assert links.strongest() == [(6, 1)]
    assert links.r[6, 1] == pytest.approx(stats.pearsonr(x[known, 6], y[known, 1]).statistic, abs=0.01)
    assert not links.r[:, 2:4].any()


def test_holm_and_welch():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    first, second = np.random.default_rng(3).normal([[0], [0.5]], [[1], [3]], (2, 30))
    assert difference_p(first, second) == pytest.approx(
        stats.ttest_ind(first, second, equal_var=False).pvalue
    )
    assert [difference_p(np.ones(5), np.full(5, value)) for value in (1, 0)] == [1, 0]


def test_a_prediction_gains_nothing_by_remembering():
    target = np.random.default_rng(4).integers(4, size=1000)
    for given in (np.arange(1000), np.arange(1000) % 150):
        assert not predict(given, target, EPISODE).significant
    half = predict(target // 2, target, EPISODE)
    assert half.significant
    assert (half.explained, half.accuracy) == pytest.approx((0.5, 0.5), abs=0.05)


def test_clusters_are_counted_and_a_continuum_is_not_taken_for_them():
    random = np.random.default_rng(5)
    truth = random.choice(3, 400, p=[0.6, 0.3, 0.1])
    blobs = find_clusters(10 * np.eye(3)[truth] + random.normal(size=(400, 3)))
    assert (blobs.strength, blobs.labels.tolist()) == ("clear", truth.tolist())
    line = find_clusters(random.normal(size=(400, 3)) * [10, 0.1, 0.1])
    assert (line.silhouette > 0.5, line.strength) == (True, "none")
