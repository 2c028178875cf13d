"""The task `babi`: a model and a stage of training for each bAbI task."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...experiment.errors import InputError, unknown_name
from ...experiment.statistics import Estimate
from ...models.story_reader import StoryReader
from ..data import Dataset, Splits, Subset
from ..figures import Figures, Weighted, estimate
from ..files import decode, read_files
from ..task import Batch, Stage, Step, Task
from .config import BabiConfig, task_name
from .release import TaskFiles, check_tasks, find_tasks, in_order
from .stories import Stories, StoryData, one_story, parse_stories

log = logging.getLogger(__name__)

FAILED = 0.05  # the error above which bAbI's authors count a task as failed


@dataclass(frozen=True)
class AllTasks:
    """One split of every task. A sample of it only says where its question is."""

    tasks: dict[str, StoryData]

    def __len__(self) -> int:
        return sum(map(len, self.tasks.values()))

    def __getitem__(self, rows: np.ndarray, /) -> dict[str, np.ndarray]:
        starts = np.cumsum([0, *map(len, self.tasks.values())])
        task = np.searchsorted(starts, rows, "right") - 1
        return {"task": task, "row": rows - starts[task]}


class BabiTask(Task[BabiConfig]):
    def __init__(self, config: BabiConfig, kept: Mapping[str, Any] | None = None) -> None:
        super().__init__(config, kept)  # a lexicon for each task
        self.names = list(config.dataset.tasks or ())
        if kept and set(kept) != set(self.names):
            raise InputError(
                f"dataset.tasks must stay those of the trained run: {', '.join(in_order(kept))}. "
                "Its test gives the error of each."
            )

    def read(self) -> Splits:
        path = Path(self.config.data or "")
        found = find_tasks(path, self.config.dataset.folder, or_the_only=True)
        check_tasks(found, self.names, ["test"], path)  # a trained model needs no more
        wanted = {file for name in self.names for file in found[name].parts.values()}
        contents = read_files(path, wanted.__contains__)
        splits: list[dict[str, StoryData]] = [{}, {}, {}]
        for name in self.names:
            parts = {part: parse_stories(decode(contents[f], f), f) for part, f in found[name].parts.items()}
            for split, data in zip(splits, self._split(name, found[name], parts), strict=True):
                split[name] = data
        return Splits(*map(AllTasks, splits))

    def _split(self, name: str, files: TaskFiles, parts: dict[str, Stories]) -> list[StoryData]:
        train, validation = parts.get("train", Stories()), parts.get("valid", Stories())
        if parts["test"] in (train, validation):
            log.warning(
                "%s repeats a file that training uses, so its error proves nothing.", files.parts["test"]
            )
        if train.questions and not validation.questions:
            train, validation = train.split(self.config.dataset.validation_share)
            if not validation.questions:
                raise InputError(f"{files.parts['train']} has one story, which leaves none for validation.")
        lexicon: dict[str, Any] = self.keep(name, lambda: train.lexicon() | {"is_small": files.is_small})
        answers = {question.answer for question in train.questions}
        if new := sorted(answers - set(lexicon["answers"])):
            log.warning("%s: the trained model cannot give the answers %s.", name, ", ".join(new[:5]))
        return [
            StoryData(each, lexicon, self.config.model.memory) for each in (train, validation, parts["test"])
        ]

    def stages(self) -> Sequence[Stage]:
        """No task inherits the budget that another has left, so none depends on how the others fared."""
        share = max(1, self.config.samples // len(self.names))
        return [
            Stage(
                name,
                trains=(str(number),),
                select="expected_error",
                most=min(share, self.config.max_epochs * self.kept[name]["questions"]),
            )
            for number, name in enumerate(self.names)
        ]

    def stage_data(self, data: Dataset, stage: Stage) -> Dataset:
        assert isinstance(data, AllTasks)
        return data.tasks[stage.name]

    def stage_is_over(self, model: Any, stage: Stage, history: Sequence[Any]) -> bool:
        return history[-1]["expected_error"] < self.config.solved

    def build_model(self, stage: Stage) -> nn.Module:
        settings = self.config.model
        return nn.ModuleList(
            StoryReader(
                len(lexicon["words"]),
                len(lexicon["answers"]),
                lexicon["longest"],
                width=settings.width,
                exchanges=settings.exchanges,
                parts=settings.parts,
                talks=settings.name == "commnet",
                weighted=settings.channel == "weighted",
            )
            for lexicon in map(self.kept.__getitem__, self.names)
        )

    def loss(self, model: Any, batch: Batch, step: Step) -> Figures:
        gaps, answer = None, batch["answer"]
        if step.training:
            gaps = (
                step.uniform(self.config.model.memory)[:, : batch["story"].shape[1]] < self.config.time_noise
            )
        logits = self._logits(model, step.stage.name, batch, gaps)
        loss = nn.functional.cross_entropy(logits, answer, reduction="none", ignore_index=-1)
        return {
            "loss": Weighted(loss, answer >= 0),
            "error": logits.argmax(1) != answer,
            # Of an answer drawn from the softmax: bounded, unlike the loss, and smooth, unlike the error.
            "expected_error": 1 - (-loss.detach()).exp() * (answer >= 0),
        }

    def test(self, model: Any, data: Dataset) -> dict[str, Estimate]:
        where, metrics = data[np.arange(len(data))], {}
        counted: list[
            dict[str, np.ndarray]
        ] = []  # for each task in the means: totals and weights [2, samples]
        all_small = all(self.kept[name]["is_small"] for name in self.names)
        for number, stage in enumerate(self.stages()):
            lexicon, rows = self.kept[stage.name], where["row"][where["task"] == number]
            if not len(rows):
                raise InputError(f"evaluation.samples={len(data)} leaves no question for {stage.name}.")
            questions = Subset(self.stage_data(self.splits.test, stage), rows)
            sums = self.measure(model, questions, self.score, stage)
            for name in sums if lexicon["is_small"] else ["error"]:
                metrics[f"{name}/{stage.name}{'_1k' * lexicon['is_small']}"] = estimate(sums[name], rate=True)
            if all_small or not lexicon["is_small"]:
                counted.append(sums)
        for name in ("error", "guess_error"):  # each task weighs the same
            weighted = np.concatenate([sums[name] / sums[name].shape[1] for sums in counted], 1)
            metrics[name] = estimate(weighted, rate=True)
        failed = sum(sums["error"][0].mean() > FAILED for sums in counted)
        metrics["failed_tasks"] = {"mean": float(failed), "low": None, "high": None}
        return metrics

    def score(self, model: Any, batch: Batch, step: Step) -> Figures:
        lexicon = self.kept[step.stage.name]
        guess = lexicon["answers"].index(lexicon["commonest"])
        return {"error": self.loss(model, batch, step)["error"], "guess_error": batch["answer"] != guess}

    def answer(
        self, model: Any, story: str | Sequence[str], question: str, task: str | int | None = None
    ) -> str:
        """The answer of one task's model. `story` is a text, or a list of sentences, oldest first."""
        if task is None and len(self.names) > 1:
            raise InputError(
                f"This run has a model for each of {', '.join(self.names)}. Name one with task=."
            )
        name = self.names[0] if task is None else task_name(task)
        if name not in self.names:
            raise unknown_name("task", name, self.names)
        stories, lexicon = one_story(story, question), self.kept[name]
        if unknown := sorted(stories.words() - set(lexicon["words"])):
            log.warning("The model of %s ignores words that it never saw: %s.", name, ", ".join(unknown))
        batch = self.fetch(StoryData(stories, lexicon, self.config.model.memory), np.arange(1))
        with torch.no_grad():
            return lexicon["answers"][int(self._logits(model, name, batch).argmax())]

    def _logits(self, model: Any, name: str, batch: Batch, gaps: Tensor | None = None) -> Tensor:
        return model[self.names.index(name)](batch["words"], batch["story"], batch["question"], gaps).float()
