"""Images in a folder for each class, perhaps below train/, val/ and test/."""

import logging
import unicodedata
from collections import defaultdict

import numpy as np

from ...experiment.errors import InputError
from ..split_names import SPLITS, split_named
from .files import File
from .pictures import SUFFIXES, Labelled

log = logging.getLogger(__name__)

UNREAD_IMAGES = (".heic", ".heif", ".avif", ".jxl", ".svg", ".dcm", ".dng", ".cr2", ".nef", ".arw")


def read_class_folders(files: list[File]) -> dict[str, Labelled]:
    """Empty if there is no image."""
    _leave_out(
        [file for file in files if file.parts[-1].lower().endswith(UNREAD_IMAGES)], "are no JPEG or PNG"
    )
    images = [file for file in files if file.parts[-1].lower().endswith(SUFFIXES)]
    if not images:
        return {}
    folders = {file.parts[:-1] for file in images} - {()}
    if not folders:
        raise InputError(
            f"{images[0]} lies in no class's folder. Give the folder above the classes, as in "
            "DATA/cat/1.jpg and DATA/dog/1.jpg."
        )
    depth, has_splits = _layout(folders)
    splits: dict[str, dict[File, str]] = defaultdict(dict)
    astray = []
    for file in images:
        split, within = "train", file.parts[depth:-1]
        if has_splits and within:  # unpacking often doubles a folder, as in seg_train/seg_train/forest
            split = split_named(within[0])
            within = within[2:] if len(within) > 2 and within[0] == within[1] else within[1:]
        if split and within:
            splits[split][file] = unicodedata.normalize("NFC", within[0])  # Macs store accents apart
        else:
            astray.append(file)
    _leave_out(astray, "lie in no class's folder" + " of train/, val/ or test/" * has_splits)
    return {split: Labelled(list(each), np.array(list(each.values()))) for split, each in splits.items()}


def _layout(folders: set[tuple[str, ...]]) -> tuple[int, bool]:
    """How many folders wrap the data, as an archive's top one does, and whether splits come next."""
    depth = 0
    while True:
        names = {folder[depth] for folder in folders if len(folder) > depth}
        # A split holds folders. Among vehicles, train/ holds the images itself and is a class.
        parents = {folder[depth] for folder in folders if len(folder) > depth + 1}
        if len(names) > 1 or not parents or min(names).lower() in SPLITS:
            return depth, _are_splits(names, parents)
        depth += 1


def _are_splits(names: set[str], parents: set[str]) -> bool:
    if not any(map(split_named, parents)):
        return False
    others = {name for name in names if not split_named(name)}
    if others and len({split_named(name) for name in names - others}) == 1:
        raise InputError(
            f"The folder {min(names - others)} may be a split or a class, beside {min(others)}. If it is a "
            "split, give that folder as data. If it is a class, move all classes into a folder named train."
        )
    return True


def _leave_out(files: list[File], reason: str) -> None:
    if files:
        log.warning("Left out: images that %s, such as %s (%s in all).", reason, files[0], f"{len(files):,}")
