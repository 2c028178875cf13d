"""The losses. PPO's has a ratio, an advantage and a value for each agent.

At the weights that played the batch every ratio is 1, and PPO's gradient is REINFORCE's.
"""

import torch
from torch import Tensor

from ..models.team import Columns, section
from ..models.team_module import TeamModule

# What a loss adds up over agents and steps.
SUMS = (
    "choosers",
    "alive",
    "policy_loss",
    "value_loss",
    "entropy",
    "approx_kl",
    "clip_fraction",
    "instability",
)


def ppo_loss(module: TeamModule, batch: Columns, coefficients: Tensor) -> tuple[Tensor, Tensor]:
    """The loss summed over agents and steps, and the `SUMS`. Sums add up across threads and learners."""
    clip, entropy_weight, value_weight, advantage_mean, advantage_std = coefficients.unbind()
    assert module.critic is not None
    now = module.step(batch)  # all [B, T, N]
    chose, alive = now["chose"], batch["alive"]

    advantages = torch.where(chose, (batch["advantages"] - advantage_mean) / advantage_std, 0.0)
    log_ratio = torch.where(chose, now["log_prob"] - batch["log_prob"], 0.0).clamp(-20, 20)
    ratio = log_ratio.exp()
    clipped = torch.where(advantages > 0, ratio > 1 + clip, ratio < 1 - clip)
    policy_loss = -advantages * torch.where(clipped, 1 + clip * advantages.sign(), ratio)

    error = torch.where(alive, now["values"] - batch["returns"], 0.0) / module.critic.returns.std
    value_loss = 0.5 * error.square()

    loss = policy_loss + value_weight * value_loss - entropy_weight * now["entropy"]
    sums = (chose, alive, policy_loss, value_loss, now["entropy"], ratio - 1 - log_ratio, clipped & chose)
    return _totals(loss, sums, now, batch)


def label_loss(module: TeamModule, batch: Columns) -> tuple[Tensor, Tensor]:
    """The cross-entropy of the actions that the game calls right, and the `SUMS`."""
    now = module.step(batch | {f"choice/{name}": part for name, part in section(batch, "label").items()})
    chose, nothing = now["chose"], torch.zeros_like(now["log_prob"])
    loss = torch.where(chose, -now["log_prob"], 0.0)
    sums = (chose, batch["alive"], loss, nothing, now["entropy"], nothing, nothing)
    return _totals(loss, sums, now, batch)


def _totals(loss: Tensor, sums: tuple[Tensor, ...], now: Columns, batch: Columns) -> tuple[Tensor, Tensor]:
    """With the model's own loss and the stability loss, where there are any."""
    instability = now.get("instability", torch.zeros_like(loss))
    if "extra_loss" in now:
        loss = loss + torch.where(now["chose"], now["extra_loss"], 0.0)
    if "instability" in now:
        loss = loss + batch["stability"] * instability
    return loss.sum(), torch.stack([term.detach().float().sum() for term in (*sums, instability)])


def learning(module: TeamModule, columns: Columns) -> Columns:
    """The flat gradient on a chunk of the batch, followed by the `SUMS`."""
    with torch.enable_grad():
        if section(columns, "label"):
            loss, sums = label_loss(module, columns)
        else:
            loss, sums = ppo_loss(module, columns, columns["coefficients"])
        gradients = torch.autograd.grad(loss, list(module.parameters()), materialize_grads=True)
    return {"totals": torch.cat([*(gradient.flatten() for gradient in gradients), sums])}
