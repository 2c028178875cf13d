"""The tuned configs that ship with Huddle. A preset's first line is a comment that describes it."""

from pathlib import Path

PRESET_FOLDER = Path(__file__).parent


def list_presets() -> dict[str, str]:
    files = sorted(PRESET_FOLDER.glob("*.yaml"))
    return {file.stem: file.read_text("utf-8").partition("\n")[0].removeprefix("# ") for file in files}
