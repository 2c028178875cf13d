"""The updates of one stage: its optimiser, its frozen parts, and one gradient over all learners."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from ..experiment.runs import is_under
from ..pettingzoo_envs.team_env import Arrays
from .config import OptimConfig
from .figures import per_sample
from .soap import Soap
from .task import Batch, Stage, Step, Task


class Updater:
    def __init__(self, task: Task[Any], model: nn.Module, stage: Stage, learners: int) -> None:
        self.task, self.model, self.learners = task, model, learners
        free = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
        self.trained = {n: p for n, p in free.items() if stage.trains is None or is_under(n, stage.trains)}
        if not self.trained:
            raise ValueError(f"Stage {stage.name} trains {stage.trains}, but the model has {list(free)}.")
        self._frozen = [parameter for name, parameter in free.items() if name not in self.trained]
        for parameter in self._frozen:
            parameter.requires_grad_(False)
        self.optimiser = _optimiser(task.config.optim, self.trained.values(), learners)
        precision = task.config.speed.precision
        pays = task.bfloat16_pays and _has_bfloat16(task.device)
        self.bfloat16 = precision == "bfloat16" or (precision == "auto" and pays)

    def start_training(self) -> None:
        """Frozen parts behave as in testing: no dropout, and fixed batch statistics."""
        self.model.train()
        for module in self.model.modules() if self._frozen else ():
            own = list(module.parameters())
            if own and not any(parameter.requires_grad for parameter in own):
                module.train(isinstance(module, nn.RNNBase))  # cuDNN has no backward pass otherwise

    def unfreeze(self) -> None:
        for parameter in self._frozen:
            parameter.requires_grad_(True)

    def update(self, batch: Batch, step: Step, lr: float) -> dict[str, list[float]] | None:
        """Each figure's total and weight over the whole batch. None, and no change, if any is not finite."""
        gradient, sums = self._gradient(batch, step)
        norm = gradient.norm().item()
        if not math.isfinite(norm + sums["loss"][0]):
            return None
        parameters = list(self.trained.values())
        for parameter, part in zip(parameters, gradient.split([p.numel() for p in parameters]), strict=True):
            parameter.grad = part.as_strided(parameter.shape, parameter.stride())
        self.task.after_backward(self.model, step)
        if norm > (most := self.task.config.optim.max_grad_norm or math.inf):
            gradient *= most / norm
        self.optimiser.param_groups[0]["lr"] = lr
        self.optimiser.step()
        return sums | {"grad_norm": [norm, 1.0]}

    def _gradient(self, batch: Batch, step: Step) -> tuple[Tensor, dict[str, list[float]]]:
        """Totals are added up over the learners before any division, so their number changes nothing."""
        with torch.autocast(step.device.type, torch.bfloat16, enabled=self.bfloat16):
            figures = self.task.loss(self.model, batch, step)
        own = step.rows.stop - step.rows.start
        sums = {name: per_sample(figure, own).sum(1) for name, figure in figures.items()}
        parameters = list(self.trained.values())
        # Scaled near its final size, so that a loss of many terms does not overflow on the way.
        parts = torch.autograd.grad(sums["loss"][0] / step.batch, parameters, materialize_grads=True)
        flat = torch.cat([*map(_as_stored, parts, parameters), *(each.detach() for each in sums.values())])
        if self.learners > 1:
            torch.distributed.all_reduce(flat)
        gradient, tail = flat[: -2 * len(sums)], flat[-2 * len(sums) :]
        totals = dict(zip(sums, tail.view(-1, 2).tolist(), strict=True))
        return gradient.mul_(step.batch / (totals["loss"][1] or 1.0)), totals

    def get_state(self) -> Arrays:
        return {
            f"{moment}/{name}": tensor.to("cpu", copy=True).contiguous().numpy()
            for name, parameter in self.trained.items()
            for moment, tensor in self.optimiser.state.get(parameter, {}).items()
            if tensor is not None
        }

    def set_state(self, arrays: Arrays) -> None:
        for key, array in arrays.items():
            moment, _, name = key.partition("/")
            parameter = self.trained[name]
            value = torch.tensor(array, device=parameter.device)
            if moment == "step":
                value = value.reshape(())
            elif value.shape == parameter.shape:  # in its layout, which may be channels-last
                value = torch.empty_like(parameter).copy_(value)
            self.optimiser.state[parameter][moment] = value


def _as_stored(gradient: Tensor, parameter: Tensor) -> Tensor:
    """Flat, in the order of the parameter's memory, which may be channels-last."""
    order = sorted(range(parameter.ndim), key=parameter.stride, reverse=True)
    return gradient.permute(order).reshape(-1)


def _optimiser(optim: OptimConfig, parameters: Iterable[Tensor], learners: int) -> torch.optim.Optimizer:
    decay, momentum = optim.weight_decay, optim.momentum
    if optim.name == "adam":
        return torch.optim.AdamW(parameters, betas=(momentum, 0.999), weight_decay=decay, fused=True)
    if optim.name == "soap":
        return Soap(parameters, momentum, decay, learners)
    kind = torch.optim.SGD if optim.name == "sgd" else torch.optim.RMSprop
    return kind(parameters, momentum=momentum, weight_decay=decay)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
