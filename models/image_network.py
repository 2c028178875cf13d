"""A small convolutional network for images, which gives class logits or an embedding."""

import copy
from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn

MOST_CELLS = 4  # along each side of the last feature map, so that large images add no parameters


class ImageNetwork(nn.Module):
    """Each level halves the image with a strided convolution, which costs a CPU far less than pooling.

    Every level but the first and the last has `depth` convolutions.
    """

    threshold: Tensor

    def __init__(
        self,
        shape: Sequence[int],
        outputs: int,
        channels: Sequence[int],
        depth: int,
        width: int,
        batch_norm: bool,
    ) -> None:
        super().__init__()
        rows, columns, inputs = shape
        layers = []
        for level, count in enumerate(channels):
            layers += _convolution(inputs, count, batch_norm, kernel=3 if level else 4, stride=2)
            for _ in range(depth - 1 if 0 < level < len(channels) - 1 else 0):
                layers += _convolution(count, count, batch_norm, kernel=3, stride=1)
            rows, columns = ((side + 1) // 2 if level else side // 2 for side in (rows, columns))
            inputs = count
        if max(rows, columns) > MOST_CELLS:
            rows, columns = min(rows, MOST_CELLS), min(columns, MOST_CELLS)
            layers.append(nn.AdaptiveAvgPool2d((rows, columns)))
        self.levels = nn.Sequential(*layers).to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        self.hidden = nn.Linear(rows * columns * inputs, width)
        self.head = nn.Linear(width, outputs)
        # The distance at which its task decides, set on validation data and saved with the weights.
        self.register_buffer("threshold", torch.tensor(0.0))

    def features(self, images: Tensor) -> Tensor:
        """[B, C, H, W], from 0 to 1 -> [B, width]"""
        maps = self.levels((images - 0.5).contiguous(memory_format=torch.channels_last))
        return self.hidden(maps.permute(0, 2, 3, 1).flatten(1)).relu()

    def outputs(self, features: Tensor) -> Tensor:
        """Always in float32: the losses compare outputs that differ by little."""
        with torch.autocast(features.device.type, enabled=False):
            return self.head(features.float())

    def forward(self, images: Tensor) -> Tensor:
        return self.outputs(self.features(images))

    def frozen(self) -> Self:
        """A copy that gives the same outputs sooner, with each batch norm folded into its convolution."""
        network = copy.deepcopy(self).eval()
        layers = network.levels
        for place, (before, layer) in enumerate(list(pairwise(layers))):
            if isinstance(before, nn.Conv2d) and isinstance(layer, nn.BatchNorm2d):
                layers[place], layers[place + 1] = nn.utils.fuse_conv_bn_eval(before, layer), nn.Identity()
        return network.eval().requires_grad_(False)


def _convolution(inputs: int, outputs: int, batch_norm: bool, kernel: int, stride: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=not batch_norm)
    return [convolution, nn.BatchNorm2d(outputs) if batch_norm else nn.Identity(), nn.ReLU(inplace=True)]
