"""Images in a folder for each class, perhaps below train/, val/ and test/."""

import logging
import unicodedata
from collections import defaultdict

import numpy as np

from ...experiment.errors import InputError
from .files import File
from .pictures import SUFFIXES, Labelled

log = logging.getLogger(__name__)

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= {"val": "validation", "valid": "validation", "validation": "validation"}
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
    splits: dict[str, list[File]] = defaultdict(list)
    astray = []
    for file in images:
        within = file.parts[depth:]
        split = SPLITS.get(within[0].lower()) if has_splits and within else "train"
        (splits[split] if split and len(within) > 1 + has_splits else astray).append(file)
    _leave_out(astray, "lie in no class's folder" + " of train/, val/ or test/" * has_splits)
    return {split: _labelled(each, depth + has_splits) for split, each in splits.items()}


def _layout(folders: set[tuple[str, ...]]) -> tuple[int, bool]:
    """How many folders wrap the data, as an archive's top one does, and whether splits come next."""
    depth = 0
    while True:
        # A split holds folders. Among vehicles, train/ holds the images itself and is a class.
        parents = {folder[depth].lower() for folder in folders if len(folder) > depth + 1}
        if parents & SPLITS.keys():
            return depth, True
        if not parents or len({folder[depth] for folder in folders if len(folder) > depth}) > 1:
            return depth, False
        depth += 1


def _labelled(files: list[File], depth: int) -> Labelled:
    """Macs store accents as letters of their own."""
    return Labelled(files, np.array([unicodedata.normalize("NFC", file.parts[depth]) for file in files]))


def _leave_out(files: list[File], reason: str) -> None:
    if files:
        log.warning("Left out: images that %s, such as %s (%s in all).", reason, files[0], f"{len(files):,}")
