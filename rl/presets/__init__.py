"""The tuned configs that ship with Huddle. A preset's first line is a comment that describes it."""

from pathlib import Path

from ...experiment.config import describe_presets

PRESET_FOLDER = Path(__file__).parent


def list_presets() -> dict[str, str]:
    return describe_presets(PRESET_FOLDER)
