"""Triplet ranking and stability for embeddings of unit length (Zheng et al., 2016)."""

import torch
from torch import Tensor

TINY = 1e-12  # under a root, whose slope at zero is infinite


def embedding_distance(first: Tensor, second: Tensor) -> Tensor:
    """Euclidean, over the last axis. Between an image and its noisy copy, this is the stability loss."""
    return ((first - second).square().sum(-1) + TINY).sqrt()


def partners(labels: Tensor) -> tuple[Tensor, Tensor]:
    """For each sample, the row of the batch's next one of its class, and whether there is one. Both [B]."""
    rows = torch.arange(len(labels), device=labels.device)
    ahead = (rows - rows[:, None] - 1) % len(labels)  # [B, B]; a sample itself comes last
    partner = torch.where(labels == labels[:, None], ahead, len(labels)).argmin(1)
    return partner, partner != rows


def triplet_gaps(queries: Tensor, others: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """d(q, p) - d(q, n) for each query q, its partner p and each n, and whether n makes a triplet: [B, B].

    `queries` and `others`, [B, D], embed the same images, perhaps in different conditions.
    """
    with torch.autocast(queries.device.type, enabled=False):
        distances = ((2 - 2 * queries @ others.T).clamp(min=0) + TINY).sqrt()
    partner, has_partner = partners(labels)
    is_triplet = has_partner[:, None] & (labels != labels[:, None])
    return distances.gather(1, partner[:, None]) - distances, is_triplet


def triplet_loss(embeddings: Tensor, labels: Tensor, margin: float) -> Tensor:
    """[B]: each query's mean of max(0, margin + d(q, p) - d(q, n)), or 0 if it has no triplet."""
    gaps, is_triplet = triplet_gaps(embeddings, embeddings, labels)
    return ((margin + gaps).relu() * is_triplet).sum(1) / is_triplet.sum(1).clamp(min=1)
