"""A matplotlib figure that becomes the file of `huddle render`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from ..experiment.errors import InputError

FORMATS = (".png", ".svg", ".pdf")
STYLE = {"text.parse_math": False, "font.size": 9, "axes.titlesize": 9, "legend.frameon": False}


@contextmanager
def figure_file(out: Path, width: float, height: float) -> Iterator[Figure]:
    """Sizes are in inches. The user's own matplotlib settings play no part, and a $ in a name is only a $."""
    if out.suffix.lower() not in FORMATS:
        raise InputError(f"This task is drawn as {', '.join(FORMATS)}, not as {out.suffix or 'a bare name'}.")
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        figure.savefig(out, dpi=100)
