"""PPO's loss, with a ratio, an advantage and a value for each agent."""

import torch
from torch import Tensor

from ..models.team import Columns, is_per_team
from ..models.team_module import TeamModule
from .fast_call import column_axes

# What `ppo_loss` adds up over agents and steps.
SUMS = ("choosers", "alive", "policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")


def ppo_loss(module: TeamModule, batch: Columns, coefficients: Tensor) -> tuple[Tensor, Tensor]:
    """The loss summed over agents and steps, and the `SUMS`. Sums can be added across threads and learners."""
    clip, entropy_weight, value_weight, advantage_mean, advantage_std = coefficients.unbind()
    assert module.critic is not None
    now = module.forward_train(batch)  # all [B, T, N]
    chose, alive = now["chose"], batch["alive"]

    advantages = torch.where(chose, (batch["advantages"] - advantage_mean) / advantage_std, 0.0)
    log_ratio = torch.where(chose, now["log_prob"] - batch["log_prob"], 0.0).clamp(-20, 20)
    ratio = log_ratio.exp()
    clipped = torch.where(advantages > 0, ratio > 1 + clip, ratio < 1 - clip)
    policy_loss = -advantages * torch.where(clipped, 1 + clip * advantages.sign(), ratio)

    error = torch.where(alive, now["values"] - batch["returns"], 0.0) / module.critic.returns.std
    value_loss = 0.5 * error.square()

    loss = policy_loss + value_weight * value_loss - entropy_weight * now["entropy"]
    if "extra_loss" in now:
        loss = loss + torch.where(chose, now["extra_loss"], 0.0)
    sums = (chose, alive, policy_loss, value_loss, now["entropy"], ratio - 1 - log_ratio, clipped & chose)
    return loss.sum(), torch.stack([term.detach().float().sum() for term in sums])


def learning(module: TeamModule, columns: Columns) -> Columns:
    """The flat gradient on some of the batch's rows, followed by the `SUMS`.

    Besides the batch, `columns` holds "coefficients", "rows" [S], and maybe "slots" [S, n] to keep of each row.
    """
    batch = dict(columns)
    coefficients, rows, slots = batch.pop("coefficients"), batch.pop("rows"), batch.pop("slots", None)
    batch = {
        name: _pick(column, rows, None if is_per_team(name) else slots) for name, column in batch.items()
    }
    with torch.enable_grad():
        loss, sums = ppo_loss(module, batch, coefficients)
        gradients = torch.autograd.grad(loss, list(module.parameters()), materialize_grads=True)
    return {"totals": torch.cat([*(gradient.flatten() for gradient in gradients), sums])}


def learning_axes(name: str) -> dict[int, str]:
    own = {"coefficients": {}, "rows": {0: "rows"}, "slots": {0: "rows", 1: "used slots"}}
    return own[name] if name in own else column_axes(name)


def _pick(column: Tensor, rows: Tensor, slots: Tensor | None) -> Tensor:
    """[R, L, N, ...] -> [S, L, n, ...]."""
    if slots is None:
        return column.index_select(0, rows)
    steps, team_size = column.shape[1:3]
    moments = rows.view(-1, 1, 1) * steps + torch.arange(steps, device=rows.device).view(-1, 1)  # [S, L, 1]
    cells = moments * team_size + slots.unsqueeze(1)  # [S, L, n]
    return column.flatten(0, 2).index_select(0, cells.flatten()).view(*cells.shape, *column.shape[3:])
