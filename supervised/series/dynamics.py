"""The built-in series, [N, T, D]: one for each random start."""

import numpy as np

from .config import BUILT_IN_ROWS

SIGMA, RHO, BETA = 10.0, 28.0, 2.667
EULER_STEP, STEPS_PER_ROW = 0.01, 5
GENZ_SHIFT = 0.5


def lorenz(count: int, random: np.random.Generator) -> np.ndarray:
    point, rows = random.uniform(-20, 20, (3, count)), []
    for _ in range(BUILT_IN_ROWS):
        rows.append(point.T)
        for _ in range(STEPS_PER_ROW):
            x, y, z = point
            point = point + EULER_STEP * np.stack([SIGMA * (y - x), x * (RHO - z) - y, x * y - BETA * z])
    return np.stack(rows, 1)


def genz(count: int, random: np.random.Generator) -> np.ndarray:
    """The product peak x <- 1 / (c^-2 + (x + w)^2). Each series has its own c, which the model must infer.

    With c below 1, every series would stand still within 20 rows.
    """
    sharpness, rows = random.uniform(2, 4, count), [random.uniform(-0.1, 1, count)]
    for _ in range(BUILT_IN_ROWS - 1):
        rows.append(1 / (sharpness**-2 + (rows[-1] + GENZ_SHIFT) ** 2))
    return np.stack(rows, 1)[..., None]


BUILT_IN = {"lorenz": (lorenz, ["x", "y", "z"]), "genz": (genz, ["x"])}
