"""A game's tasks. Each is stored as its words with one space between; a bare id is the word "0", "1", ..."""

import re
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..experiment.errors import InputError, unknown_name

MAX_TASKS = 4096
MAX_WORDS = 64  # in one task


def declared_tasks(game: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The `possible_tasks` and `held_out_tasks` of a PettingZoo game, checked."""
    given = getattr(game, "possible_tasks", None)
    if given is None:
        return (), ()
    count = int(given) if _is_id(given) else len(given) if _is_list(given) else 0
    if not 0 < count <= MAX_TASKS:
        raise InputError(
            f"The game's possible_tasks must be a number of tasks or a list of them, "
            f"from 1 to {MAX_TASKS:,}, not {reprlib.repr(given)}."
        )
    tasks: dict[str, str] = {}  # by the name of their metrics
    for place, task in enumerate(range(count) if _is_id(given) else given):
        name = str(place) if _is_id(task) and task == place else _words(task)
        if not name or name.count(" ") >= MAX_WORDS:
            raise InputError(
                f"Task {place} of the game's possible_tasks is {reprlib.repr(task)}. Give 1 to {MAX_WORDS} "
                "words, as text or as a list. For bare ids, set possible_tasks to the number of tasks."
            )
        if (key := metric_name(name)) in tasks:
            raise InputError(f"The game's possible_tasks {tasks[key]!r} and {name!r} must differ in a word.")
        tasks[key] = name
    names = tuple(tasks.values())
    index, held_out = TaskIndex(names), getattr(game, "held_out_tasks", ())
    held = []
    for task in held_out if _is_list(held_out) else [held_out]:
        if (place := index.find(task)) is None:
            raise unknown_name("task in the game's held_out_tasks:", task, names[:50])
        held.append(names[place])
    return names, tuple(held)


def metric_name(task: str) -> str:
    return re.sub(r"\W", "_", task)


class TaskIndex(dict[str, int]):
    def __init__(self, tasks: tuple[str, ...]) -> None:
        super().__init__((task, index) for index, task in enumerate(tasks))

    def find(self, task: Any) -> int | None:
        """The index of a task that is given as an index, as text or as a list of words."""
        if _is_id(task):
            return int(task) if 0 <= task < len(self) else None
        return self.get(_words(task))


def _words(task: Any) -> str:
    """Empty if the task is not made of words."""
    if _is_list(task) and all(isinstance(word, str) for word in task):
        task = " ".join(task)
    return " ".join(task.split()) if isinstance(task, str) else ""


def _is_id(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)
