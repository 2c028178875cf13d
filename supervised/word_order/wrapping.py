"""Hard-wrapped text, whose line ends are not those of its sentences."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

ENDS = ".!?\N{DEVANAGARI DANDA}\N{IDEOGRAPHIC FULL STOP}"
TITLE = r"(?:mrs?|ms|dr|st|jr|sr|gen|messrs|vs|etc|(?:[a-z]\.)*[a-z])\."  # its point ends no sentence
SENTENCE_END = re.compile(rf"[^\s.]{{3}}[{ENDS}](?!\w)")  # not that of "Mr.", "U.S." or "1.5"
CLOSED = re.compile(rf"[{ENDS}]\W*$")
ABBREVIATED = re.compile(rf"(?<!\S){TITLE}$", re.IGNORECASE)
HYPHENATED = re.compile(r"\w-$")
WIDEST = 200  # characters. Longer lines are paragraphs
FULL = 0.75  # of the width, which a full line reaches with the next line's first word
MOST_LINES = 20  # for each sentence, in text that counts as punctuated


def is_wrapped(lines: Sequence[str]) -> bool:
    """Whether the text is punctuated, and most of its lines are full and break off within a sentence."""
    lines = [line.strip() for line in lines]
    if not 0 < (width := _width(lines)) <= WIDEST:
        return False
    if MOST_LINES * sum(len(SENTENCE_END.findall(line)) for line in lines) < sum(map(bool, lines)):
        return False
    breaks = [(line, following) for line, following in pairwise(lines) if line and following]
    cut = sum(_is_full(line, following, width) and not _is_closed(line) for line, following in breaks)
    return 2 * cut > len(breaks)


def unwrap(lines: Sequence[str], *, only_full: bool = True) -> list[str]:
    """A line for each paragraph. One ends at a blank line, and with `only_full` also after a short one."""
    lines = [line.strip() for line in lines]
    parts: list[str] = []
    width = _width(lines) if only_full else 0
    for line, following in pairwise([*lines, ""]):
        if line and following and _is_full(line, following, width):
            parts.append(line if HYPHENATED.search(line) else f"{line} ")
        else:
            parts.append(f"{line}\n")
    return "".join(parts).splitlines()


def _width(lines: Sequence[str]) -> int:
    """Not the longest line's, which may be a link or a table's row."""
    return int(np.percentile([len(line) for line in lines if line] or [0], 90, method="higher"))


def _is_closed(line: str) -> bool:
    return bool(CLOSED.search(line)) and not ABBREVIATED.search(line)


def _is_full(line: str, following: str, width: int) -> bool:
    return len(line) + 1 + len(following.split(maxsplit=1)[0]) >= FULL * width
