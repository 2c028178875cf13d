"""What `huddle render` draws: forecasts of a few test windows, beside what happened."""

from pathlib import Path

import numpy as np
import torch

from ..pictures import figure_file
from .model import SeriesModel
from .task import SeriesForecastTask

ROWS, COLUMNS = 3, 3


def draw_forecasts(task: SeriesForecastTask, model: SeriesModel, out: Path, seed: int) -> None:
    with figure_file(out, 11, 6.5) as figure:
        data, horizon = task.splits.test, task.config.dataset.horizon
        rows = np.random.default_rng(seed).choice(len(data), min(len(data), ROWS * COLUMNS), replace=False)
        batch = task.fetch(data, rows)
        with torch.no_grad():
            seen, _, mean, deviation = task.standardised(batch)
            predicted = (model(seen, horizon) * deviation + mean).cpu()
        times, values = np.arange(-seen.shape[1], horizon) + 1, batch["values"].cpu()
        for panel in range(len(rows)):
            axes, part = figure.add_subplot(ROWS, COLUMNS, panel + 1), panel % values.shape[2]
            axes.axvspan(times[0], 0, color="0.93", label="Seen")
            axes.plot(times, values[panel, :, part], color="0.25", linewidth=1, label="True")
            axes.plot(times[-horizon:], predicted[panel, :, part], color="tab:orange", label="Forecast")
            name = task.kept["columns"][batch["columns"][panel, part]]
            axes.set(title=f"{name[:30]}, test sample {rows[panel]:,}", xlim=times[[0, -1]])
        figure.supxlabel("Rows ahead", fontsize=9)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
