"""What an agent sees of its motion, its neighbours, the field and its goal, in units of a typical step.

Nothing here has weights, and no size depends on the number of agents.
"""

import torch
from torch import Tensor

from ..layers import one_hot
from .records import FREE, LAGS, Layout, Sight

RADII = (4.0, 10.0, 25.0)  # of the neighbourhoods, in steps: 2, 5 and 13 ft in basketball
EDGE = 4.0  # steps from an edge at which it is felt
FAR = 20.0  # steps: the unit of distances to goals and to other agents
LIMIT = 8.0  # features are cut off here, so that a stray rollout does not feed its own error
VIEW_SIZE = 8 + 5 * len(RADII) + 2
PLACE_SIZE = 10


def length(vectors: Tensor) -> Tensor:
    """[..., 2] -> [..., 1]"""
    return torch.hypot(vectors[..., :1], vectors[..., 1:])


def squared_distances(position: Tensor) -> Tensor:
    """[..., N, 2] -> [..., N, N]"""
    x, y = position.unbind(-1)
    return (x[..., None] - x[..., None, :]).square() + (y[..., None] - y[..., None, :]).square()


def closeness(position: Tensor, present: Tensor) -> Tensor:
    """[..., N, 2] in steps -> [..., radii, N, N]: from 1 down to 0, and 0 for oneself and the absent."""
    counts = present[..., None, :] & ~torch.eye(present.shape[-1], dtype=torch.bool, device=present.device)
    radii = position.new_tensor(RADII)[:, None, None]
    exponent = (squared_distances(position)[..., None, :, :] / -radii.square()).clamp_(
        min=-30
    )  # no denormals
    return exponent.exp_() * counts[..., None, :, :]


def motion(recent: Tensor, layout: Layout) -> Tensor:
    """[B, LAGS + T, N, 2] -> [B, T, N, 8]: the velocity, its last two changes, and two lengths."""
    steps = recent.diff(dim=1)
    velocity, changes = steps[:, LAGS - 1 :] / layout.step_scale, steps.diff(dim=1) / layout.change_scale
    now, before = changes[:, 1:], changes[:, :-1]
    return torch.cat([velocity, now, before, length(velocity), length(now)], -1)


def neighbours(position: Tensor, velocity: Tensor, present: Tensor) -> Tensor:
    """[B, T, N, 5 x radii]: each neighbourhood's relative place and velocity, and how crowded it is."""
    weights = closeness(position, present)  # [B, T, R, N, N]
    own = torch.cat([position, velocity, torch.ones_like(position[..., :1])], -1)  # [B, T, N, 5]
    sums = (weights.flatten(2, 3) @ own).unflatten(2, (len(RADII), -1))  # [B, T, R, N, 5]
    crowd = sums[..., 4:]
    units = position.new_tensor([[radius / 2, radius / 2, 1, 1] for radius in RADII])[:, None]
    offsets = (sums[..., :4] - crowd * own[:, :, None, :, :4]) / ((crowd + 0.2) * units)
    return torch.cat([offsets, crowd.log1p()], -1).transpose(2, 3).flatten(3)


def place(position: Tensor, velocity: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """[..., PLACE_SIZE]: where the agent is, how near each edge, and how fast it closes on near ones."""
    near = (torch.cat([low - position, position - high], -1) / EDGE).clamp(-30, 1).exp()
    closing = torch.cat([-velocity, velocity], -1) * near
    return torch.cat([on_field(position, low, high), 3 * near, 4 * closing], -1)


def on_field(position: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """From -2 to 2 between the edges."""
    return 4 * (position - low) / (high - low) - 2


def clock(frames: Tensor, layout: Layout) -> Tensor:
    """[T, 2]: the time since the burn-in, coarse and fine. It stops where training sequences end."""
    horizon = layout.window - layout.seen
    since = (frames - layout.seen + 1).clamp(0, horizon - 1).float()
    return torch.stack([2 * since / horizon - 1, 2 * (-since).exp()], -1)


def goal_size(layout: Layout) -> int:
    return layout.goals if layout.centres is None else 10


def goal(goals: Tensor, sight: Sight, centres: Tensor | None, layout: Layout) -> Tensor:
    """[B, T, N] -> [B, T, N, goal_size]: the way to the goal and the pace that it takes; 0 if FREE."""
    if centres is None:
        return 2.0 * one_hot(goals, layout.goals)
    offset = sight.anchor + centres[goals] - sight.position
    left = layout.frames_left(sight.frames) if layout.hold > 1 else torch.full_like(sight.frames, int(FAR))
    left = left[:, None, None].expand(*goals.shape, 1).float()
    pace = offset / (layout.step_scale * (left + 2))
    heading = 2 * offset / (length(offset) + layout.cell)
    far = offset / (layout.step_scale * FAR)
    features = torch.cat([far, pace, heading, length(pace), length(heading), left / FAR, 3 / left.sqrt()], -1)
    return features.clamp(-LIMIT, LIMIT) * (goals != FREE)[..., None]
