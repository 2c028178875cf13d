"""The loss of stability training (Zheng et al., 2016), for classifiers and policies alike."""

from torch import Tensor


def stability_divergence(clean_log_probs: Tensor, noisy_log_probs: Tensor) -> Tensor:
    """KL(clean || noisy) over the last axis. The clean answer is the target, so it gets no gradient."""
    clean = clean_log_probs.detach()
    return (clean.exp() * (clean - noisy_log_probs)).sum(-1)


def gaussian_divergence(
    clean_mean: Tensor, clean_log_std: Tensor, noisy_mean: Tensor, noisy_log_std: Tensor
) -> Tensor:
    """The same for diagonal Gaussians."""
    log_ratio = clean_log_std.detach() - noisy_log_std
    shift = (clean_mean.detach() - noisy_mean) / noisy_log_std.exp()
    return (0.5 * ((2 * log_ratio).exp() + shift.square() - 1) - log_ratio).sum(-1)
