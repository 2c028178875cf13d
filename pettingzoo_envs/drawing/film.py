"""`Film`: frames in, one GIF out."""

import io
import zlib

import numpy as np
from PIL import Image

BITS = 6  # of each channel, by which Pillow looks a colour up in a palette


class Film:
    """All frames share one palette and are not dithered, so a GIF holds only what changes between them."""

    def __init__(self, width: int) -> None:
        self.size = (width, 0)  # all frames are scaled to this width, and to the height of the first
        self._frames: list[bytes] = []
        self._seconds: list[float] = []
        self._counts = np.zeros(1 << 3 * BITS, np.int64)  # of each colour

    def add(self, frame: np.ndarray, seconds: float) -> None:
        """`frame`: uint8 [H, W, 3]."""
        image = Image.fromarray(frame)
        if not self._frames:
            width = self.size[0]
            self.size = (width, max(1, round(image.height * width / image.width)))
        if image.size != self.size:
            enlarged = image.width < self.size[0]  # as a small grid is, whose cells should stay sharp
            image = image.resize(self.size, Image.Resampling.NEAREST if enlarged else Image.Resampling.BOX)
        red, green, blue = np.moveaxis(np.asarray(image) >> 8 - BITS, 2, 0).astype(np.int32)
        self._counts += np.bincount((red << 2 * BITS | green << BITS | blue).ravel(), None, len(self._counts))
        self._frames.append(zlib.compress(image.tobytes(), 1))
        self._seconds.append(seconds)

    def gif(self) -> bytes:
        palette, file = self._palette(), io.BytesIO()
        images = (Image.frombytes("RGB", self.size, zlib.decompress(frame)) for frame in self._frames)
        frames = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
        durations = [10 * round(100 * seconds) for seconds in self._seconds]  # a GIF counts in hundredths
        next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=durations, loop=0)
        return file.getvalue()

    def _palette(self) -> Image.Image:
        """Colours count by the root of their area, so that a rare mark keeps its colour too."""
        used = self._counts.nonzero()[0]
        levels = np.stack([used >> 2 * BITS, used >> BITS, used], 1) % (1 << BITS)
        colours = (levels * 255 / ((1 << BITS) - 1)).round().astype(np.uint8)
        weights = np.ceil(np.sqrt(self._counts[used] / len(self._frames))).astype(int)
        return Image.fromarray(np.repeat(colours, weights, 0)[None]).quantize(255)  # one is for "unchanged"
