"""What happens to images in the wild. Each function takes and gives [B, C, H, W], from 0 to 1."""

import io

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate


def jpeg(images: Tensor, quality: int) -> Tensor:
    pixels = (255 * images).round().byte().permute(0, 2, 3, 1).cpu().numpy()
    for picture in pixels:
        file = io.BytesIO()
        Image.fromarray(picture[..., 0] if picture.shape[2] == 1 else picture).save(
            file, "JPEG", quality=quality
        )
        picture[:] = np.asarray(Image.open(file, formats=["JPEG"])).reshape(picture.shape)
    return torch.as_tensor(pixels, device=images.device).permute(0, 3, 1, 2) / 255


def thumbnail(images: Tensor, share: float) -> Tensor:
    """Shrunk to `share` of each side, and enlarged again."""
    small = [max(1, round(share * side)) for side in images.shape[2:]]
    return _resized(_resized(images, small), list(images.shape[2:]))


def crop(images: Tensor, offset: int) -> Tensor:
    """Without the first `offset` rows and columns, and enlarged again."""
    return _resized(images[..., offset:, offset:], list(images.shape[2:]))


def _resized(images: Tensor, size: list[int]) -> Tensor:
    return interpolate(images, size, mode="bilinear", antialias=size[0] < images.shape[2])
