"""The supervised tasks' tuned configs. A preset's first line is a comment that describes it."""

from pathlib import Path

PRESET_FOLDER = Path(__file__).parent
