"""Where Huddle keeps what it can make again. The folder may be deleted whenever no run is under way."""

import os
from pathlib import Path


def cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "huddle"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
