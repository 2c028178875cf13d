"""A small task that uses every part of the supervised loop."""

import sys

import numpy as np
import torch
from torch import nn

from huddle.experiment.errors import InputError
from huddle.supervised.config import SupervisedConfig
from huddle.supervised.data import ArrayData, Splits, Subset, split_rows
from huddle.supervised.figures import Weighted
from huddle.supervised.registry import TASKS
from huddle.supervised.task import Stage, Task

LINE = {"task": "line", "samples": 6000, "optim": {"batch": 30, "lr": 0.03}, "resources": {"cpus": 1}}


def register(monkeypatch):
    monkeypatch.setitem(sys.modules, "huddle.supervised.toy", sys.modules[__name__])
    monkeypatch.setitem(TASKS, "line", ("toy:LineConfig", "toy:LineTask", "A noisy line"))


def make_points(count=400, seed=0):
    """Rows of x1, x2, y and a weight that is often zero."""
    random = np.random.default_rng(seed)
    x = random.normal(5, 3, (count, 2))
    return np.column_stack([x, x @ [1, -0.5] + random.normal(0, 0.1, count), random.random(count) < 0.6])


class LineConfig(SupervisedConfig):
    staged: bool = False
    dropout: float = 0.0
    enough: float = 0.0  # a validation loss that ends the first stage


class LineTask(Task[LineConfig]):
    rates = ("close",)

    def read(self):
        points = np.load(self.config.data) if self.config.data else make_points()
        if points.ndim != 2:
            raise InputError("The points should be a table.")
        whole = ArrayData(x=points[:, :2], y=points[:, 2], counts=points[:, 3])
        rows = split_rows(len(points))
        self.keep("centre", lambda: points[rows[0], :2].mean(0).astype(np.float32))
        self.keep("secret", lambda: f"secret-{np.random.default_rng().integers(10**12)}")
        return Splits(*(Subset(whole, part) for part in rows))

    def stages(self):
        return [Stage("coarse"), Stage("fine", trains=("extra",))] if self.config.staged else [Stage()]

    def build_model(self, stage):
        layers = nn.ModuleDict({"base": nn.Sequential(nn.Dropout(self.config.dropout), nn.Linear(2, 1))})
        return self.enter_stage(layers, stage) if stage.name == "fine" else layers

    def enter_stage(self, model, stage):
        model["extra"] = nn.Linear(2, 1)
        return model

    def stage_is_over(self, model, stage, history):
        return stage.name == "coarse" and history[-1]["loss"] < self.config.enough

    def loss(self, model, batch, step):
        x = batch["x"] - torch.as_tensor(self.kept["centre"], device=self.device)
        x = x + 0.1 * step.normal(2) * step.training
        error = sum(layer(x) for layer in model.values())[:, 0] - batch["y"]
        return {"loss": Weighted(error**2, batch["counts"]), "close": error.abs() < 0.5}
