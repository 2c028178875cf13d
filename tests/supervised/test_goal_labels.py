"""Goal labels and the built-in data sets, against plain loops."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from huddle.experiment.errors import InputError
from huddle.supervised.trajectories import HALF_COURT, Field, GoalConfig, GoalGrid, Labeller
from huddle.supervised.trajectories.synthetic import FORMATIONS, boids, formations


def label_track(xy, standing_step, window):
    cell = [10 * int(min(max(x, 0), 44.9) // 5) + int(min(max(y, 0), 49.9) // 5) for x, y in xy]
    stands = [np.linalg.norm(b - a) < standing_step for a, b in pairwise(xy)] + [True]
    goals = cell[:]
    for t in reversed(range(len(xy) - 1)):
        arrives = (t + 1) % window == 0 if window else stands[t] and not stands[t + 1]
        goals[t] = cell[t] if arrives else goals[t + 1]
    return goals


@pytest.mark.parametrize("window", [None, 7, 25, 80])
def test_labels_match_a_plain_loop(window):
    data = formations(12)
    data.present[:6, 31:, 0] = False  # these leave early
    labeller = Labeller(GoalGrid.over(HALF_COURT), 0.5, window)
    goals = labeller(data.xy * data.present[..., None], data.present)
    for s, n in np.ndindex(12, 5):
        seen = data.present[s, :, n]
        assert goals[s, seen, n].tolist() == label_track(data.xy[s, seen, n], 0.5, window)


def test_standing_is_a_speed_on_a_court_and_scales_with_other_fields():
    court = formations(20)
    assert Labeller.fit(court, GoalConfig()).standing_step == pytest.approx(0.5)
    assert Labeller.fit(replace(court, frame_seconds=0.04), GoalConfig()).standing_step == pytest.approx(0.12)
    small = replace(court, field=Field(0, 0, 48, 32))
    large = replace(court, xy=64 * court.xy, field=Field(0, 0, 64 * 48, 64 * 32))
    np.testing.assert_array_equal(*(Labeller.fit(d, GoalConfig())(d.xy, d.present) for d in (small, large)))


def test_a_grid_fits_any_field():
    grid = GoalGrid.over(Field(-52.5, -34, 52.5, 34))
    assert (grid.columns, grid.rows, GoalGrid.over(HALF_COURT).goals) == (10, 6, 90)
    assert grid.index(grid.centres()).tolist() == list(range(60))
    assert grid.index(np.array([[-99.0, -99], [99, 99]])).tolist() == [0, 59]
    with pytest.raises(InputError, match="the limit is 10,000"):
        GoalGrid.over(HALF_COURT, 0.01)


def test_a_boids_step_matches_a_plain_loop():
    def capped(v):
        return v / max(1, np.linalg.norm(v))

    data = boids(10, 10)  # before the first boost, a velocity is ten times the last step
    for xy, friendly in zip(data.xy.astype(float), data.labels, strict=True):
        position, velocity = xy[8], 10 * (xy[8] - xy[7])
        for n, own in enumerate(position):
            distance, push = np.linalg.norm(position - own, axis=1), np.zeros(2)
            distance[n] = np.inf
            if (near := distance < 0.9).any():
                push += (1 if friendly else -1) * capped(position[near].mean(0) - own)
                push += 0.2 * capped(velocity[near].mean(0))
            if (touching := distance < 0.2).any():
                push += 0.1 * capped(own - position[touching].mean(0))
            if np.linalg.norm(own) > 2:
                push += capped(-own)
            np.testing.assert_allclose(
                xy[9, n], own + 0.1 * capped(velocity[n] + 0.5 * capped(push)), atol=1e-5
            )


def test_friendly_boids_keep_closer():
    data = boids(200)
    distance = np.linalg.norm(data.xy[:, :, :, None] - data.xy[:, :, None], axis=-1) + 99 * np.eye(8)
    nearest = distance.min(-1).mean((1, 2))
    assert 70 < data.labels.sum() < 130
    assert (nearest[data.labels == 1, None] < nearest[data.labels == 0]).mean() > 0.99


def test_players_stop_at_the_spots_of_formations():
    assert min(pdist(spots).min() for spots in FORMATIONS) >= 10
    xy = formations(100).xy
    standing = np.linalg.norm(np.diff(xy, axis=1), axis=-1) < 0.15
    to_spot = np.linalg.norm(xy[:, 1:, :, None] - FORMATIONS.swapaxes(0, 1), axis=-1).min(-1)
    assert (to_spot[standing] < 3).mean() > 0.8
