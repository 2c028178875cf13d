"""The machine's description, and the results as Markdown."""

import os
import platform
import re
import subprocess
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil
from figures import Figure

from huddle.experiment.versions import versions


def describe_machine() -> dict[str, Any]:
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    commit = subprocess.run(
        ["git", "describe", "--always", "--dirty"], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": commit.stdout.strip(),
        "processor": model[1] if model else platform.processor(),
        "cores": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "load_before": round(psutil.getloadavg()[0], 2),
        "system": platform.platform(),
        "versions": versions(),
    }


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(figures: Sequence[tuple[str, Figure]]) -> str:
    """One line for each (case, figure), padded so that it also reads in a terminal."""
    rows: list[tuple[str, ...]] = [("Case", "Figure", "Median", "Range", "Target", "Verdict")]
    for case, figure in figures:
        value, unit = figure.value, figure.unit
        bounds = (("at least", figure.at_least), ("at most", figure.at_most))
        rows.append(
            (
                case,
                figure.name,
                f"{number(value.median)} {unit}".strip(),
                f"{number(value.low)} to {number(value.high)}" if value.low < value.high else "",
                ", ".join(f"{words} {number(bound)}" for words, bound in bounds if bound is not None),
                figure.verdict,
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def targets(results: Mapping[str, Sequence[Figure]]) -> str:
    return table(
        [(case, figure) for case, figures in results.items() for figure in figures if figure.verdict]
    )


def markdown(
    machine: Mapping[str, Any], results: Mapping[str, Sequence[Figure]], failed: Sequence[str]
) -> str:
    packages = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    parts = [
        "# Benchmark results",
        f"{machine['processor']}, {machine['cores']} cores, {machine['memory_gib']} GiB. "
        f"Commit {machine['commit']}, {machine['date']}. {packages}.",
        *([f"These cases failed to run: {', '.join(failed)}."] if failed else []),
        "## Targets",
        targets(results),
        "## All figures",
        table([(case, figure) for case, figures in results.items() for figure in figures]),
    ]
    return "\n\n".join(parts) + "\n"
