"""Generalised advantage estimation for each agent's own life. All arrays are [B, T, N]."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def gae(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    ends: np.ndarray,
    terminated: np.ndarray,
    judged: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """`next_values` are of what followed each step, before any reset. `ends`: terminated or truncated.

    Where an agent is not `judged`, its value estimate is poor, so later rewards pass back whole (λ = 1).
    """
    games, steps, slots = rewards.shape
    advantages = np.zeros_like(rewards)
    for b in range(games):
        for t in range(steps - 1, -1, -1):
            for n in range(slots):
                future = 0.0 if terminated[b, t, n] else next_values[b, t, n]
                if t + 1 < steps and not ends[b, t, n]:
                    future += (gae_lambda if judged[b, t + 1, n] else 1.0) * advantages[b, t + 1, n]
                advantages[b, t, n] = rewards[b, t, n] + gamma * future - values[b, t, n]
    return advantages


def mix_rewards(rewards: np.ndarray, alive: np.ndarray, team_share: float) -> np.ndarray:
    """Blend each agent's reward with the mean over its team's living agents."""
    if team_share == 0:
        return rewards
    team_mean = rewards.sum(2, keepdims=True) / alive.sum(2, keepdims=True, dtype=np.float32).clip(min=1)
    return np.where(alive, (1 - team_share) * rewards + team_share * team_mean, 0)
