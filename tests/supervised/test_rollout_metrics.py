"""Errors and realism of rollouts, on tracks whose answers are known."""

import numpy as np
import pytest
import torch
from scipy.stats import wasserstein_distance

from huddle.supervised.figures import estimate, per_sample
from huddle.supervised.trajectories import HALF_COURT, Field
from huddle.supervised.trajectories.rollout_metrics import (
    baseline_errors,
    displacement_errors,
    realism,
    wasserstein,
)


def means(figures):
    return {name: estimate(per_sample(figure, 1).numpy())["mean"] for name, figure in figures.items()}


def test_the_average_the_teams_best_and_each_agents_best_differ():
    real, present = torch.zeros(1, 2, 3, 2), torch.tensor([[[True, True, False]] * 2])
    rollouts = torch.zeros(2, 1, 2, 3, 2)
    rollouts[:, 0, 1, :, 0] = torch.tensor([[1.0, 5.0, 0.0], [-7.0, 3.0, 900.0]])  # the third slot is empty
    expected = {"fde": (3 + 4) / 2, "best_fde": (1 + 5) / 2, "agent_best_fde": (1 + 3) / 2}
    expected |= {name.replace("fde", "ade"): value / 2 for name, value in expected.items()}
    assert means(displacement_errors(real, rollouts, present)) == pytest.approx(expected)


def test_constant_velocity_is_exact_on_a_straight_line():
    line = torch.arange(6.0)[None, :, None, None] * torch.tensor([3.0, 4.0])
    found = means(baseline_errors(line[:, :3], line[:, 3:], torch.ones(1, 3, 1, dtype=torch.bool)))
    assert found == {
        "standing_ade": 10,
        "standing_fde": 15,
        "constant_velocity_ade": 0,
        "constant_velocity_fde": 0,
    }


def test_realism_of_a_zigzag_against_a_straight_line():
    real = np.zeros((4, 5, 3, 2), np.float32)
    real[..., 0], real[..., 1] = 44 + np.arange(5)[:, None], (0.5, 10.5, -99)
    present = np.broadcast_to([True, True, False], real.shape[:-1])
    made = real.copy()
    made[:, 1::2, :, 1] -= 1  # takes the first player over the side line in every other frame
    found = {name: each["mean"] for name, each in realism(real, made[None], present, HALF_COURT, 0.5).items()}
    root = np.sqrt(2)
    assert found == pytest.approx(
        {"speed": 2 * root, "real_speed": 2, "speed_distance": 2 * root - 2}
        | {"path_length": 4 * root, "real_path_length": 4, "path_length_distance": 4 * root - 4}
        | {"turning": 90, "real_turning": 0, "turning_distance": 90}
        | {"spacing": 10, "real_spacing": 10, "spacing_distance": 0}
        | {"out_of_bounds": 0.5, "real_out_of_bounds": 0},  # crossing the half-way line is allowed
        abs=1e-4,
    )
    assert realism(real, made[None], present, Field(0, -5, 47, 50), 0.5)["real_out_of_bounds"]["mean"] == 0.25


def test_one_agent_that_stands_has_no_spacing_and_no_turning():
    real = np.ones((3, 4, 1, 2), np.float32)
    found = realism(real, real[None], np.ones((3, 4, 1), bool), HALF_COURT, 1.0)
    assert found["speed_distance"]["mean"] == 0
    assert not any("spacing" in name or "turning" in name for name in found)


def test_the_binned_wasserstein_distance_is_scipys():
    random = np.random.default_rng(0)
    first, second = random.exponential(1, (200, 30)), random.normal(1.1, 0.7, (200, 50))
    second[random.random(second.shape) < 0.2] = np.nan
    found = wasserstein(first, second)
    assert found["mean"] == pytest.approx(
        wasserstein_distance(first.ravel(), second[~np.isnan(second)]), rel=0.01
    )
    assert found["low"] < found["mean"] < found["high"]


def test_copies_of_a_window_narrow_no_interval_if_they_share_its_block():
    real, made = np.random.default_rng(0).normal(size=(2, 30, 6, 2, 2)).cumsum(2)
    present, copies = np.ones((30, 6, 2), bool), np.arange(30).repeat(4)
    once = realism(real, made[None], present, HALF_COURT, 1.0)
    blocked = realism(real[copies], made[None, copies], present[copies], HALF_COURT, 1.0, copies)
    assert blocked["speed"] == pytest.approx(once["speed"])
    assert blocked["speed_distance"] == pytest.approx(once["speed_distance"], rel=0.05)
