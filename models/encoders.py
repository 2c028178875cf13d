"""From each agent's observation to a vector of the model's width."""

import math

import torch
from torch import Tensor, nn

from .config import ModelConfig
from .layers import mlp
from .team import Columns, KindShape, TeamShape

IMAGE_CHANNELS = (16, 32)  # of the first convolution, and of the later ones
FINAL_IMAGE_SIDE = 6


class ImageEncoder(nn.Module):
    """Strided convolutions, until the picture is small. [..., height, width, C] -> [..., features]."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        height, width, channels = shape
        layers: list[nn.Module] = []
        while max(height, width) > FINAL_IMAGE_SIDE:
            stride = 4 if min(height, width) >= 48 else 2
            outputs = IMAGE_CHANNELS[bool(layers)]
            convolution = nn.Conv2d(channels, outputs, stride + 1, stride, padding=stride // 2)
            nn.init.kaiming_normal_(convolution.weight)
            layers += [convolution, nn.ReLU()]
            height, width, channels = math.ceil(height / stride), math.ceil(width / stride), outputs
        self.layers = nn.Sequential(*layers)
        self.features = height * width * channels

    def forward(self, images: Tensor) -> Tensor:
        pictures = images.flatten(0, -4).permute(0, 3, 1, 2)  # [M, C, height, width]
        return self.layers(pictures).permute(0, 2, 3, 1).reshape(*images.shape[:-3], self.features)


class KindEncoder(nn.Module):
    """Joins the parts of one kind's observation. [B, T, n, ...] -> [B, T, n, H]."""

    def __init__(self, kind: KindShape, settings: ModelConfig) -> None:
        super().__init__()
        copies = None if settings.share_weights else kind.count
        self.parts = sorted(kind.observations)
        self.images = nn.ModuleDict()
        inputs = 0
        for part, shape in kind.observations.items():
            if len(shape) == 3:
                encoders = [ImageEncoder(shape) for _ in range(copies or 1)]
                self.images[part] = nn.ModuleList(encoders)
                inputs += encoders[0].features
            else:
                inputs += shape[0]
        self.layers = mlp(inputs, settings.width, settings.layers, settings.activation, copies)
        self.identity = (
            nn.Parameter(torch.randn(kind.count, settings.width) / 4) if settings.agent_ids else None
        )

    def forward(self, observation: Columns) -> Tensor:
        features = [self._features(part, observation[part]) for part in self.parts]
        first = self.layers[0](torch.cat(features, -1) if len(features) > 1 else features[0])
        return self.layers[1:](first if self.identity is None else first + self.identity.to(first.dtype))

    def _features(self, part: str, x: Tensor) -> Tensor:
        if part not in self.images:
            return x
        encoders = list(self.images[part].children())
        if len(encoders) == 1:
            return encoders[0](x).float()
        return torch.stack([encoder(x[:, :, slot]) for slot, encoder in enumerate(encoders)], 2).float()


class TeamEncoder(nn.Module):
    """One encoder for each kind, so that unlike agents meet in one hidden space. -> [B, T, N, H]."""

    def __init__(self, team: TeamShape, settings: ModelConfig) -> None:
        super().__init__()
        self.names = [kind.name for kind in team.kinds]
        self.kinds = nn.ModuleList(KindEncoder(kind, settings) for kind in team.kinds)

    def forward(self, observations: dict[str, Columns]) -> Tensor:
        encoded = [encoder(observations[name]) for name, encoder in zip(self.names, self.kinds, strict=True)]
        return torch.cat(encoded, 2) if len(encoded) > 1 else encoded[0]
