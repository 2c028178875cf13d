"""A table of text, as HTML and as Markdown. Whatever a cell holds stays text in both."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

# An underscore inside a word means nothing to Markdown. The last three would start a link or an emoji.
MARKDOWN_MARKS = re.compile(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[\w+-]+:)|(?<=www)\.|@")


class Cell(NamedTuple):
    text: str
    aside: str = ""  # shown more faintly after the text, such as an interval
    bold: bool = False
    swatch: int | None = None  # the series whose colour stands before the text
    shade: float = 0  # from -1 (orange) to 1 (blue)
    is_list: bool = False  # it is set small, and may take several lines

    @property
    def plain(self) -> str:
        return f"{self.text} {self.aside}".strip()


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    labels: int = 1  # so many columns hold names, and stand left. The rest hold figures.

    @property
    def cells(self) -> list[list[Cell]]:
        return [[cell if isinstance(cell, Cell) else Cell(cell) for cell in row] for row in self.rows]

    def html(self) -> str:
        def line(tag: str, cells: Sequence[Cell]) -> str:
            return "".join(_html_cell(tag, cell, place < self.labels) for place, cell in enumerate(cells))

        head = line("th", [Cell(name) for name in self.header])
        body = "\n".join(f"<tr>{line('td', row)}</tr>" for row in self.cells)
        return f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'

    def markdown(self) -> str:
        rows = [map(markdown_text, self.header), *(map(_markdown_cell, row) for row in self.cells)]
        lines = [f"| {' | '.join(row)} |" for row in rows]
        return "\n".join([lines[0], "|" + "---|" * len(self.header), *lines[1:]])


def markdown_text(text: str) -> str:
    return MARKDOWN_MARKS.sub(r"\\\g<0>", " ".join(text.split()))


def swatch(series: int) -> str:
    return f'<i class="swatch series-{series}"></i>'


def _markdown_cell(cell: Cell) -> str:
    text = markdown_text(cell.text)
    return f"{f'**{text}**' if cell.bold else text} {markdown_text(cell.aside)}".strip()


def _html_cell(tag: str, cell: Cell, is_label: bool) -> str:
    content = f"<b>{escape(cell.text)}</b>" if cell.bold else escape(cell.text)
    if cell.swatch is not None:
        content = swatch(cell.swatch) + content
    if cell.aside:
        content += f" <small>{escape(cell.aside)}</small>"
    colour = "0,114,178" if cell.shade > 0 else "213,94,0"
    style = f' style="background:rgba({colour},{0.35 * abs(cell.shade):.2f})"' if cell.shade else ""
    kind = ' class="label"' if is_label else ' class="list"' if cell.is_list else ""
    return f"<{tag}{kind}{style}>{content}</{tag}>"
