"""Questions about stories: read from bAbI's format, and made into batches."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...experiment.errors import InputError

MAX_SENTENCE_WORDS = 200
FORMAT = "Each line should be 'ID sentence' or 'ID question<TAB>answer', with IDs from 1 in each story."
NUMBERED = re.compile(r"\s*(\d{1,9})\s+(\S.*)")
# Tabs may have become spaces. The IDs of the supporting facts are not used.
ASKED = re.compile(r"([^\t]+)\t\s*([^\t]*)(?:\t.*)?|(.+\?) +(\S+|\S.*?(?= +\d))[ \d]*")
WORD = re.compile(r"[^\s.,;:!?\"]+")

Sentence = tuple[str, ...]


class Question(NamedTuple):
    start: int  # its story so far is sentences[start:end]
    end: int
    words: Sentence
    answer: str


@dataclass
class Stories:
    sentences: list[Sentence] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def split(self, held_out: float) -> "tuple[Stories, Stories]":
        """The last stories, with about this share of the questions, are held out whole."""
        starts = np.array([question.start for question in self.questions])
        cuts = np.flatnonzero(np.diff(starts)) + 1
        cut = cuts[np.abs(cuts - (1 - held_out) * len(starts)).argmin()] if len(cuts) else len(starts)
        return Stories(self.sentences, self.questions[:cut]), Stories(self.sentences, self.questions[cut:])

    def texts(self) -> set[Sentence]:
        """The questions, and the sentences up to the last of them."""
        return {*self.sentences[: self.questions[-1].end], *(question.words for question in self.questions)}

    def words(self) -> set[str]:
        return {word for text in self.texts() for word in text}

    def lexicon(self) -> dict[str, Any]:
        """What a model that learns from these questions knows of them."""
        answers = Counter(question.answer for question in self.questions)
        return {
            "words": sorted(self.words()),
            "longest": max(map(len, self.texts())),
            "answers": sorted(answers),
            "commonest": answers.most_common(1)[0][0],
            "questions": len(self.questions),
        }


@lru_cache(maxsize=1 << 16)
def words_of(text: str) -> Sentence:
    return tuple(WORD.findall(_plain(text)))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def parse_stories(text: str, name: object) -> Stories:
    stories, start, previous = Stories(), 0, 0

    def fault(what: str) -> InputError:
        return InputError(f"{name}, line {number}: {line.strip()[:60]!r} {what}. {FORMAT}")

    for number, line in enumerate(text.splitlines(), 1):  # noqa: B007
        if not line.strip():
            continue
        if not (numbered := NUMBERED.match(line)):
            raise fault("is no ID and text")
        place, rest = int(numbered[1]), numbered[2].rstrip()
        if place not in (1, previous + 1):
            raise fault(f"should have the ID {f'{previous + 1} or ' if previous else ''}1")
        start, previous = len(stories.sentences) if place == 1 else start, place
        asked = ASKED.fullmatch(rest) if "\t" in rest or "?" in rest else None
        words = words_of(asked[1] or asked[3] if asked else rest)
        if not 0 < len(words) <= MAX_SENTENCE_WORDS:
            raise fault(f"should have 1 to {MAX_SENTENCE_WORDS} words")
        if not asked and not rest.endswith("?"):
            stories.sentences.append(words)
        elif not asked or re.fullmatch(r"[^\t]+\t\s*\t[\d\s]*", rest):
            raise fault("is a question with no answer")
        elif start == len(stories.sentences):
            raise fault("asks before the story has begun")
        else:
            answer = re.sub(r"\s*,\s*", ",", _plain(asked[2] or asked[4]).strip())
            stories.questions.append(Question(start, len(stories.sentences), words, answer))
    if not stories.questions:
        raise InputError(f"{name} holds no question. {FORMAT}")
    return stories


def one_story(story: str | Sequence[str], question: str) -> Stories:
    lines = re.split(r"[.!?\n]", story) if isinstance(story, str) else story
    sentences = [words for line in lines if (words := words_of(line))]
    if not sentences or not words_of(question):
        raise InputError("The story and the question each need at least one word.")
    return Stories(sentences, [Question(0, len(sentences), words_of(question), "")])


class StoryData:
    """One task's questions. Stories repeat their sentences, so a batch spells out each distinct one once."""

    def __init__(self, stories: Stories, lexicon: dict[str, Any], memory: int) -> None:
        self.memory = memory
        texts: dict[Sentence, int] = {(): 0}
        self.sentences = np.array([texts.setdefault(text, len(texts)) for text in stories.sentences], int)
        answers = {answer: number for number, answer in enumerate(lexicon["answers"])}
        self.questions = np.array(  # an answer that training never showed is -1, which no model gives
            [
                (start, end, texts.setdefault(words, len(texts)), answers.get(answer, -1))
                for start, end, words, answer in stories.questions
            ],
            int,
        ).reshape(-1, 4)
        self.words = _spelled(list(texts), lexicon["words"])

    def __len__(self) -> int:
        return len(self.questions)

    def __getitem__(self, rows: np.ndarray, /) -> dict[str, np.ndarray]:
        """`question` [B] and `story` [B, N], newest first and padded with 0, are rows of `words` [U, J]."""
        start, end, question, answer = self.questions[rows].T
        places = end[:, None] - 1 - np.arange(min(self.memory, (end - start).max()))
        story = np.where(places >= start[:, None], self.sentences[places.clip(0)], 0)
        used, index = np.unique(np.concatenate([[0], question, story.ravel()]), return_inverse=True)
        return {
            "words": self.words[used],
            "question": index[1 : 1 + len(rows)],
            "story": index[1 + len(rows) :].reshape(story.shape),
            "answer": answer,
        }


def _spelled(texts: Sequence[Sentence], vocabulary: Sequence[str]) -> np.ndarray:
    """[texts, longest], with 0 for padding and for unknown words."""
    numbers = {word: number for number, word in enumerate(vocabulary, 1)}
    table = np.zeros((len(texts), max(map(len, texts))), np.int32)
    for row, text in zip(table, texts, strict=True):
        row[: len(text)] = [numbers.get(word, 0) for word in text]
    return table
