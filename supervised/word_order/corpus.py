"""Plain text as sentences of numbered words, split by document, and the bags of words that it yields."""

import logging
import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePath, PurePosixPath

import numpy as np

from ...experiment.errors import InputError
from ..data import split_rows
from ..data_source import files_in
from ..files import decode, is_archive, read_files
from .config import EXPECTED
from .wrapping import ENDS, TITLE, is_wrapped, unwrap

log = logging.getLogger(__name__)

STOP, UNKNOWN = 0, 1  # the numbers of a sentence's end and of any word outside the vocabulary
FEWEST_DOCUMENTS = 10  # with fewer, the end of the text is held out
NOTICES = re.compile(r"readme|licen[cs]e|copying")
NOTE = re.compile(r"\[[^\]\n]{0,200}\]")  # such as [Laughter]
MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")  # not in \w
LETTERS = rf"[\w{MARKS}]+"
TOKEN = re.compile(rf"{TITLE}(?!\w)|{LETTERS}(?:(?:['-]|(?<=\d)[.,:](?=\d)){LETTERS})*|[{ENDS}]")


def tokens_of(text: str) -> list[str]:
    """Lower-case words and the marks that end sentences. All other punctuation is dropped."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return TOKEN.findall(NOTE.sub(" ", text))


@dataclass(frozen=True)
class Corpus:
    words: list[str]  # by number; the first stands for STOP
    train: np.ndarray  # int32 [T], with a STOP before and after each sentence
    validation: np.ndarray
    test: np.ndarray

    def commonest(self, size: int) -> list[str]:
        """The training text's words that occur twice or more. The rest teach the model about unknown ones."""
        counts = np.bincount(self.train, minlength=len(self.words))
        known = [(-counts[number], self.words[number]) for number in np.flatnonzero(counts > 1) if number]
        return [word for _, word in sorted(known)[:size]]


def read_corpus(
    path: Path, validation_share: float, test_share: float, wrapped: bool | None = None
) -> Corpus:
    numbers: dict[str, int] = defaultdict(count(1).__next__, dict.fromkeys(ENDS, STOP))
    documents: dict[bytes, np.ndarray] = {}  # by content, so that no copy of a test document is trained on
    guessed = []
    for name, content in _read_documents(path).items():
        tokens, lines = array("i", [STOP]), decode(content, name).splitlines()
        if wrapped is None and is_wrapped(lines):
            guessed.append(name)
            lines = unwrap(lines)
        elif wrapped:
            lines = unwrap(lines, only_full=False)
        for line in lines:
            tokens.extend(map(numbers.__getitem__, tokens_of(line)))
            tokens.append(STOP)
        text = np.asarray(tokens, np.int32)
        text = text[np.append(True, (text[1:] != STOP) | (text[:-1] != STOP))]
        if len(text) > 1:
            documents.setdefault(text.tobytes(), text)
    if not documents:
        raise InputError(f"{path} holds no words. data should be {EXPECTED}.")
    if guessed:
        log.warning(
            "Read as hard-wrapped, with sentences that run on over line ends: %s. If each line stands alone, "
            "set dataset.wrapped=false.",
            _some(guessed),
        )
    words = ["", *list(numbers)[len(ENDS) :]]
    return Corpus(words, *_split(list(documents.values()), validation_share, test_share))


def _read_documents(path: Path) -> dict[PurePosixPath, bytes]:
    is_single, others = path.is_file() and not is_archive(path), set()

    def wanted(file: PurePosixPath) -> bool:
        if is_single or (file.suffix.lower() == ".txt" and not NOTICES.fullmatch(file.stem.lower())):
            return True
        others.add(file)
        return False

    files = read_files(path, wanted)
    if path.is_dir() and any(file.is_relative_to(path.absolute().as_posix()) for file in files):
        others.update(filter(is_archive, files_in(path)))  # loose files take their place
    if not files:
        found = f", only {_some(others)}" if others else ""
        raise InputError(f"{path} holds no .txt file of the corpus{found}. data should be {EXPECTED}.")
    if left_out := {file for file in others if not NOTICES.fullmatch(file.stem.lower())}:
        log.warning("Only .txt files are read. Left out: %s.", _some(left_out))
    return files


def _some(files: Collection[PurePath]) -> str:
    names = ", ".join(sorted(file.name for file in files)[:3])
    return f"{names} and {len(files) - 3:,} more" if len(files) > 3 else names


def _split(documents: list[np.ndarray], validation: float, test: float) -> list[np.ndarray]:
    if len(documents) >= FEWEST_DOCUMENTS:
        parts = split_rows(len(documents), validation, test)
        return [np.concatenate([[STOP], *(documents[row] for row in rows)], dtype=np.int32) for rows in parts]
    text = np.concatenate(documents)
    first, second = (round(share * len(text)) for share in (1 - validation - test, 1 - test))
    return [np.pad(part, 1, constant_values=STOP) for part in np.split(text, [first, second])]


class Lexicon:
    """What a model knows a word by: its number in the vocabulary, and those of its last letters."""

    def __init__(self, words: Sequence[str], endings: Sequence[str]) -> None:
        self.words = {word: number for number, word in enumerate(words, UNKNOWN + 1)}
        self.endings = {ending: number for number, ending in enumerate(endings, 1)}

    def look_up(self, words: Sequence[str]) -> np.ndarray:
        """int32 [len(words), 2]"""
        numbers = [(self.words.get(word, UNKNOWN), self.endings.get(ending_of(word), 0)) for word in words]
        return np.array(numbers, np.int32)


def ending_of(word: str) -> str:
    return re.sub(r"\d", "0", word[-3:])


class Bags:
    """Runs of `size` words within a sentence. Unless they may `overlap`, no word is in two of them."""

    def __init__(self, text: np.ndarray, features: np.ndarray, size: int, *, overlap: bool) -> None:
        self.text, self.features, self.size = text, features, size
        stops = np.flatnonzero(text == STOP)
        lengths = np.diff(stops) - 1
        stride = 1 if overlap else size
        counts = ((lengths - size) // stride + 1).clip(0)
        # What a sentence has left over goes to its start or end in turn, so that neither is favoured.
        first = stops[:-1] + 1 + np.arange(len(lengths)) % ((lengths - size) % stride + 1)
        within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        self.starts = np.repeat(first, counts) + stride * within

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: np.ndarray, /) -> dict[str, np.ndarray]:
        """Each bag is sorted by a hash of its words, so that not even a tie can give their order away."""
        ordered = self.text[self.starts[rows, None] + np.arange(self.size)].astype(np.int64)  # [B, N]
        places = np.argsort(scrambled(ordered), 1, kind="stable")
        bag = np.take_along_axis(ordered, places, 1)
        return {"features": self.features[bag], "fits": bag[:, :, None] == ordered[:, None]}


def scrambled(numbers: np.ndarray) -> np.ndarray:
    """A hash of each number, as uint64."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
