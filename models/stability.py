"""The loss of stability training (Zheng et al., 2016), for classifiers and policies alike."""

from torch import Tensor


def stability_divergence(clean_log_probs: Tensor, noisy_log_probs: Tensor) -> Tensor:
    """KL(clean || noisy) over the last axis. The clean answer is the target, so it gets no gradient."""
    clean = clean_log_probs.detach()
    return (clean.exp() * (clean - noisy_log_probs)).sum(-1)
