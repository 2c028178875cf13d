"""Numbers and users' own words, as they are written in pages and tables."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

LONGEST_VALUE = 200  # characters of a config value


def printable(text: object) -> str:
    """One line, in which control characters and undecodable bytes are spelt out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def config_value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    text = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
    return shortened(printable(text), LONGEST_VALUE)


def is_rate(metric: str) -> bool:
    return any(part.endswith(("_rate", "accuracy")) for part in metric.split("/"))


class Scale:
    """Writes one metric's figures with the same decimals, so that they line up. Rates become percentages."""

    def __init__(self, metric: str, values: Sequence[float]) -> None:
        sizes = [abs(value) for value in values if math.isfinite(value)]
        self.percent = is_rate(metric) and all(0 <= value <= 1 for value in values if math.isfinite(value))
        self._unit, self._factor = ("%", 100) if self.percent else ("", 1)
        if self.percent:  # what counts is the distance from never and from always
            self._format = ".2f" if any(0 < min(size, 1 - size) < 0.01 for size in sizes) else ".1f"
        elif any(sizes):
            smallest = max(min(filter(None, sizes)), max(sizes) / 1000)
            decimals = max(
                0, 2 - math.floor(math.log10(smallest)), min(3, 3 - math.floor(math.log10(max(sizes))))
            )
            self._format = f",.{decimals}f" if decimals <= 6 and max(sizes) < 1e12 else ".3g"
        else:
            self._format = ".0f"

    def bare(self, value: float) -> str:
        return format(value * self._factor, "z" + self._format).replace("-", "\N{MINUS SIGN}")

    def __call__(self, value: float) -> str:
        return self.bare(value) + self._unit

    def interval(self, low: float | None, high: float | None) -> str:
        if low is None or high is None:
            return ""
        joint = " to " if low < 0 else "\N{EN DASH}"
        return f"({self.bare(low)}{joint}{self.bare(high)})"


def amount(count: float) -> str:
    """1,250,000 as 1.25M."""
    rounded = float(f"{count:.3g}")
    size, unit = next(((s, u) for s, u in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if rounded >= s), (1, ""))
    return f"{rounded / size:g}{unit}"


def time_unit(seconds: float) -> tuple[int, str]:
    return (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 180 else (1, "s")


def duration(seconds: float) -> str:
    size, unit = time_unit(seconds)
    return f"{seconds / size:.{0 if seconds >= 10 * size else 1}f} {unit}"


def share(part: float) -> str:
    """A whole percentage, which says 0% and 100% only when that is exact."""
    return "<1%" if 0 < part < 0.005 else ">99%" if 0.995 <= part < 1 else f"{part:.0%}"


def p_value(p: float) -> str:
    return ("p < 0.001" if p < 0.001 else f"p = {p:.2g}").replace(" ", "\N{NO-BREAK SPACE}")


def signed(value: float) -> str:
    return f"{value:z.2f}".replace("-", "\N{MINUS SIGN}")


def correlation(r: float) -> str:
    return f"r = {signed(r)}".replace(" ", "\N{NO-BREAK SPACE}")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(words: Sequence[str], most: int = 6) -> str:
    """ "a, b and c"."""
    shown = [*words[: most - 1], f"{len(words) - most + 1:,} more"] if len(words) > most else list(words)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def natural_order(text: str) -> list[tuple[int, float, str]]:
    """A sort key that puts run-2 before run-10, and 0.0003 before 0.001."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?(?:e[-+][0-9]+)?)", text)
    return [(0, float(part), "") if place % 2 else (1, 0, part) for place, part in enumerate(parts)]
