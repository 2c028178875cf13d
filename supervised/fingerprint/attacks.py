"""Attacks that know a classifier's weights but not its fingerprints.

Each takes images [B, C, H, W] from 0 to 1 with their true labels, and gives its attempts, successful or not.
FGSM, BIM and CW-L2 are Foolbox's.
"""

import torch
from torch import Tensor, nn

from ...experiment.local_ray import environment

with environment({"GIT_PYTHON_REFRESH": "quiet"}):  # or Foolbox cannot be imported where git is missing
    from foolbox.attacks.basic_iterative_method import LinfBasicIterativeAttack
    from foolbox.attacks.carlini_wagner import L2CarliniWagnerAttack
    from foolbox.attacks.fast_gradient_method import LinfFastGradientAttack
    from foolbox.models.pytorch import PyTorchModel


def fgsm(model: nn.Module, images: Tensor, labels: Tensor, radius: float) -> Tensor:
    return LinfFastGradientAttack().run(_wrapped(model, images), images, labels, epsilon=radius)


def bim(
    model: nn.Module, images: Tensor, labels: Tensor, radius: float, step: float, steps: int, first: bool
) -> Tensor:
    """The first iterate that is misclassified (BIM-a), or the last one (BIM-b)."""
    attack = LinfBasicIterativeAttack(abs_stepsize=step, steps=steps)
    earliest, is_found = images.clone(), torch.zeros_like(labels, dtype=torch.bool)

    def note(_model: nn.Module, inputs: tuple[Tensor, ...], logits: Tensor) -> None:
        is_new = (logits.argmax(1) != labels) & ~is_found
        earliest[is_new], is_found[is_new] = inputs[0].detach()[is_new], True

    with model.register_forward_hook(note):
        last = attack.run(_wrapped(model, images), images, labels, epsilon=radius)
    return torch.where(is_found.view(-1, 1, 1, 1), earliest, last) if first else last


def carlini_wagner(model: nn.Module, images: Tensor, labels: Tensor, rounds: int, steps: int) -> Tensor:
    attack = L2CarliniWagnerAttack(binary_search_steps=rounds, steps=steps)
    found = attack.run(_wrapped(model, images), images, labels)
    # Foolbox gives a black image where it failed, which would pass for a success.
    return torch.where(found.flatten(1).any(1).view(-1, 1, 1, 1), found, images)


def jsma(model: nn.Module, images: Tensor, labels: Tensor, share: float) -> Tensor:
    """Turns two pixel values after another to white, until a class drawn at random wins.

    Probabilities sum to one, so the most salient pair is the two values that raise the target's the most.
    """
    with torch.no_grad():
        classes = model(images[:1]).shape[1]
    targets = (labels + torch.randint_like(labels, 1, classes)) % classes
    values, going = images.flatten(1).clone(), torch.arange(len(images), device=images.device)
    for _ in range(int(share * values.shape[1]) // 2):
        current = values[going].requires_grad_()
        logits, wanted = model(current.view(-1, *images.shape[1:])), targets[going]
        (gains,) = torch.autograd.grad(logits.log_softmax(1).gather(1, wanted[:, None]).sum(), current)
        pairs = gains.masked_fill(current >= 1, -torch.inf).topk(2).indices
        is_open = logits.argmax(1) != wanted
        going = going[is_open]
        if not len(going):
            break
        values[going[:, None], pairs[is_open]] = 1.0
    return values.view(images.shape)


def _wrapped(model: nn.Module, images: Tensor) -> PyTorchModel:
    return PyTorchModel(model, bounds=(0, 1), device=images.device)
