"""How likely a team's module makes the recorded actions.

A recording holds no latent, goal, gate, symbol or call. The module draws those itself, K times, and the
likelihood of the team's actions at a step is the mean over the draws (the bound of Burda et al., 2016).
Gradients reach a latent through its noise, and a discrete choice through its score, with the other draws
as the baseline (VIMCO; Mnih and Rezende, 2016).

Axes: K draws, B windows, T steps, N agent slots.
"""

import math

import torch
from torch import Tensor

from ...models.draws import EVERY_SLOT, Choice, Draws
from ...models.team import Columns, column_name, is_per_team, section
from ...models.team_module import TeamModule
from ..task import Step

CREDIT = 0.7  # what is left, after each further step, of a choice's credit for the actions that follow


def imitate(module: TeamModule, columns: Columns, counts: Tensor, draws: int, step: Step) -> Columns:
    """For each window [B], sums over the steps that count [B, T]. "loss" has the gradient of "nll"."""
    recorded = section(columns, "choice")
    needs = {name: need for name, need in module.noise().items() if name not in recorded}
    copies, (windows, steps, slots) = draws if needs else 1, columns["acts"].shape
    counted = columns["acts"] & counts.unsqueeze(2)
    alive = columns["alive"] & counts.unsqueeze(2)
    inputs = (
        {name: column.repeat_interleave(copies, 0) for name, column in columns.items()}
        if needs
        else dict(columns)
    )
    for name, need in needs.items():
        shape = (copies, steps, *(slots if size == EVERY_SLOT else size for size in need.shape))
        noise = step.normal(*shape) if need.distribution == "normal" else _gumbel(step.uniform(*shape))
        inputs[column_name("noise", name)] = noise.flatten(0, 1)
    for name, shape in module.memory_shapes().items():
        shape = (windows * copies, 1, *[slots] * (not is_per_team(name)), *shape)
        inputs[column_name("memory", name)] = torch.zeros(shape, device=step.device)
    if steps > 1 and module.memory_shapes() and not all(need.replayed for need in needs.values()):
        inputs |= _choose_step_by_step(module, inputs)
    made, thought, values = module.unroll(inputs, probing=not step.training)

    def by_draw(tensor: Tensor) -> Tensor:  # [B K, ...] -> [K, B, ...]
        return tensor.unflatten(0, (windows, copies)).transpose(0, 1)

    def team_sum(choice: Choice, mask: Tensor) -> Tensor:  # [K, B, T]
        return torch.where(mask, by_draw(choice.log_prob), 0.0).sum(3)

    fits = sum(team_sum(made.choices[name], _own(counted, made.choices[name])) for name in recorded)
    assert isinstance(fits, Tensor) and values is not None and module.critic is not None
    nll = math.log(copies) - fits.logsumexp(0)  # [B, T]
    loss = nll
    if own := [choice for name, choice in made.choices.items() if name not in recorded]:
        score = torch.stack([team_sum(choice, by_draw(choice.mask)) for choice in own]).sum(0)
        credit = _credit(fits.detach(), CREDIT if module.memory_shapes() else 0.0)
        loss = loss - (credit * (score - score.detach())).sum(0)
    if thought.extra_loss is not None:
        loss = loss + torch.where(counted, by_draw(thought.extra_loss), 0.0).sum(3).mean(0)
    error = (by_draw(values) - columns["returns"]) / module.critic.returns.std
    sums = {
        "loss": loss,
        "nll": nll,
        "value_loss": torch.where(alive, 0.5 * error.square(), 0.0).mean(0),
        "acting": counted,
        "alive": alive,
    }
    totals = {name: each.flatten(1).sum(1) for name, each in sums.items()}
    return totals if step.training else totals | _agreement(made, recorded, counted, copies)


def _choose_step_by_step(module: TeamModule, inputs: Columns) -> Columns:
    """The module's own choices, made as it makes them in play, so that they can be replayed all at once."""
    memory = {name: inputs[name] for name in (column_name("memory", n) for n in module.memory_shapes())}
    chosen = []
    with torch.no_grad():
        for t in range(inputs["acts"].shape[1]):
            outputs = module.step({name: column[:, t : t + 1] for name, column in inputs.items()} | memory)
            memory = {name: outputs[name] for name in memory}
            chosen.append(section(outputs, "choice"))
    return {f"choice/{name}": torch.cat([each[name] for each in chosen], 1) for name in chosen[0]}


def _credit(fits: Tensor, decay: float) -> Tensor:
    """[K, B, T]: how much each draw raised the likelihood, now and later, over a draw like the others."""
    copies = len(fits)
    others = (fits.sum(0) - fits) / (copies - 1)
    is_own = torch.eye(copies, dtype=torch.bool, device=fits.device).view(copies, copies, 1, 1)
    gains = fits.logsumexp(0) - torch.where(is_own, others.unsqueeze(1), fits).logsumexp(1)
    for t in range(fits.shape[2] - 2, -1, -1) if decay else ():
        gains[:, :, t] += decay * gains[:, :, t + 1]
    return gains


def _agreement(made: Draws, recorded: Columns, counted: Tensor, copies: int) -> Columns:
    """[B]: the discrete actions that count, and those for which the likeliest option is the recorded one."""
    right = asked = torch.zeros(len(counted), device=counted.device)
    for name, chances in section(made.probes or {}, "probabilities").items():
        if name in recorded:
            mask = _own(counted, made.choices[name]).unsqueeze(3).expand_as(recorded[name])
            likeliest = chances.unflatten(0, (-1, copies)).mean(1).argmax(-1)
            right = right + (mask & (likeliest == recorded[name])).flatten(1).sum(1)
            asked = asked + mask.flatten(1).sum(1)
    return {"right": right, "asked": asked}


def _own(mask: Tensor, choice: Choice) -> Tensor:
    """[B, T, N] -> the slots of the kind that makes `choice`."""
    return mask.narrow(2, choice.first_slot, choice.log_prob.shape[2])


def _gumbel(uniform: Tensor) -> Tensor:
    return -(-uniform.clamp(min=1e-20).log()).log()
