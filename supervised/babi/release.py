"""Finds the tasks' files in a bAbI release, or in a folder of one's own in its format."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ...experiment.errors import InputError, unknown_name
from ..files import is_archive, list_files

EXPECTED = (
    "the bAbI release tasks_1-20_v1-2.tar.gz (Weston and others, arXiv:1502.05698), packed or unpacked, or a "
    "folder of NAME_train.txt and NAME_test.txt files in its format"
)
FILE = re.compile(r"^(?:(qa\d+)(?:_.+)?|(.+))_(train|valid|test)\.txt$", re.IGNORECASE)
USUAL_FOLDERS = ("en-10k", "en-valid-10k", "en", "en-valid")
MAX_TASKS = 200


@dataclass(frozen=True)
class TaskFiles:
    parts: dict[str, PurePosixPath]  # by "train", "valid" and "test"; any may be missing
    is_small: bool  # its 10k training file is missing, so these are its 1k files


def in_order(names: Iterable[str]) -> list[str]:
    """qa2 comes before qa10."""
    return sorted(
        set(names), key=lambda name: (re.sub(r"\d+", lambda number: number[0].zfill(9), name), name)
    )


def find_tasks(path: Path, folder: str | None, *, or_the_only: bool = False) -> dict[str, TaskFiles]:
    """Every task that has any file in the chosen folder, in the order of their numbers."""
    folders: dict[str, dict[str, dict[str, PurePosixPath]]] = defaultdict(lambda: defaultdict(dict))
    for file in list_files(path, lambda file: bool(FILE.fullmatch(file.name))):
        numbered, named, part = FILE.split(file.name)[1:4]
        task = numbered.lower() if numbered else named
        if (other := folders[file.parent.name][task].setdefault(part.lower(), file)) != file:
            raise InputError(f"{other} and {file} are the same part of the task {task}. Keep one.")
    if not folders:
        raise InputError(f"{path} holds no bAbI task. data should be {EXPECTED}.")
    folder = None if or_the_only and len(folders) == 1 else folder
    usual = [name for name in USUAL_FOLDERS if name in folders]
    if folder is None and not usual and len(folders) > 1:
        raise InputError(f"{path} has tasks in {', '.join(sorted(folders))}. Choose one with dataset.folder.")
    folder = folder or (usual or list(folders))[0]
    if folder not in folders:
        raise unknown_name("dataset.folder", folder, folders)
    small = folders.get(folder.removesuffix("-10k"), {})
    tasks = {}
    for name in in_order(folders[folder]):
        is_small = "train" not in folders[folder][name] and "train" in small.get(name, {})
        tasks[name] = TaskFiles(small[name] if is_small else folders[folder][name], is_small)
    if len(tasks) > MAX_TASKS:
        raise InputError(f"{path} holds {len(tasks):,} tasks, and a run takes at most {MAX_TASKS}.")
    return tasks


def check_tasks(tasks: dict[str, TaskFiles], names: Sequence[str], parts: Sequence[str], path: Path) -> None:
    for name in names:
        if name not in tasks:
            raise InputError(f"{path}: {unknown_name('task', name, tasks)}")
        for part in parts:
            if part in tasks[name].parts:
                continue
            if path.is_file() and not is_archive(path):
                raise InputError(
                    f"{path} is one file, but the task {name} also needs its _{part}.txt file. "
                    "Give the folder that holds both."
                )
            raise InputError(
                f"{path} lacks the _{part}.txt file of the task {name}. data should be {EXPECTED}."
            )
