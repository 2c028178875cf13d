"""`analyze`: from a run to an `Analysis`, and its page."""

import time
from dataclasses import dataclass
from pathlib import Path

from ...experiment.config import Overrides, flatten, parse_overrides
from ...experiment.errors import InputError
from ...experiment.extras import require
from ...experiment.redaction import redacted
from ...experiment.run_folder import RunFolder
from ...experiment.settings import validate
from ...supervised.any_run import is_supervised
from .. import page
from ..output_file import check_output, write_output
from ..run_record import RunRecord
from ..text import amount, config_value, listing, plural, printable
from .chapter import Chapter, Finding
from .settings import AnalysisSettings

METHOD = (
    "The newest checkpoint plays fresh episodes at the game's final difficulty, with sampled actions. Every "
    "finding is computed from them, and describes this one run: another seed may learn something else. Tests "
    "count episodes, not steps, as independent."
)


@dataclass(frozen=True)
class Analysis:
    title: str
    subtitle: str
    chapters: dict[str, list[Chapter]]  # by team; those of the whole run are under ""
    warnings: list[str]

    @property
    def findings(self) -> dict[str, list[Finding]]:
        """By team. A run that names no teams has one, "team"."""
        teams = {team: chapters for team, chapters in self.chapters.items() if team}
        return {
            team: [found for chapter in chapters for found in chapter.findings]
            for team, chapters in teams.items()
        }

    def html(self) -> str:
        titled = [
            (f"{chapter.title} of {team}" if team and len(self.findings) > 1 else chapter.title, chapter)
            for team, chapters in self.chapters.items()
            for chapter in chapters
        ]
        parts = [page.warnings(self.warnings), page.contents([title for title, _ in titled])]
        for number, (title, chapter) in enumerate(titled):
            findings = page.findings((found.claim, found.grounds) for found in chapter.findings)
            parts += [page.heading(title, anchor=number), findings, *chapter.parts]
        parts += [page.heading("Method"), page.paragraph(METHOD, quiet=True)]
        return page.page(self.title, self.subtitle, parts)

    def write(self, out: str | Path, *, force: bool = False) -> Path:
        return write_output(check_page(out, force=force), self.html().encode(), force=force)


def check_page(out: str | Path, *, force: bool) -> Path:
    file = check_output(out, force=force)
    if file.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"An analysis is one page, so its name must end in .html, as in {file.stem}.html.")
    return file


def analyze(
    run: str | Path,
    overrides: Overrides = None,
    *,
    episodes: int | None = None,
    clusters: int | None = None,
    exchange: int | None = None,
) -> Analysis:
    """Play fresh episodes, and make every analysis that applies. `overrides` may change the game or seed."""
    settings = validate(AnalysisSettings, {"episodes": episodes, "clusters": clusters, "exchange": exchange})
    require("analysis", "matplotlib", "scikit-learn")
    folder = RunFolder.open(run)
    config = folder.read_config()
    if is_supervised(config) and "env" not in config:
        raise InputError(
            f"{run} is a supervised run, and plays no game. Try `huddle report` or `huddle render`."
        )
    changes = flatten(parse_overrides(overrides))
    if "evaluation.episodes" in changes:
        raise InputError("evaluation.episodes has no effect on an analysis. Use --episodes.")
    from ...rl.playback import Playback

    playback = Playback.open(run, overrides)
    record = RunRecord.read(run, folder.storage.name)
    from .study import study

    chapters, warnings, size = study(playback, record, settings)
    models = listing(list(dict.fromkeys(f"{team.model.name} ({team.model.cell})" for team in playback.teams)))
    facts = [
        f"{models} on {playback.config.env.name}, with {plural(len(playback.spec.agents), 'agent')}",
        f"seed {record.seed}, {amount(record.reached())} {record.counts.replace('_', ' ')}",
        f"{plural(size.episodes, 'episode')} recorded",
        *(f"{key}={config_value(value)}" for key, value in redacted(changes).items()),
        time.strftime("%Y-%m-%d"),
    ]
    return Analysis(f"What {record.name} learned", printable(" · ".join(facts)), chapters, warnings)
