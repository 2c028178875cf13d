"""The little that a job's processes need on the cluster. Imports nothing that a node might lack."""

import json
import os
import sys
from pathlib import Path
from typing import Any

USER_FILES = "user-files"  # in the staged huddle/; the job's current folder
ANSWER = "huddle-answer: "  # begins the line of its log in which a helper job answers


def enter_job() -> None:
    """Runs as each of the job's workers starts, among them the one that launches its command.

    The user's files travel inside the staged package. Ray's `working_dir` would not do: where nodes share a
    machine, each unpacks it anew, and so deletes the current folder of the processes that are running.
    """
    folder = Path(__file__).parents[2] / USER_FILES
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    os.environ["HUDDLE_JOB_FOLDER"] = str(Path.cwd())  # tells a run that its relative paths are uploads
    sys.path.insert(0, str(folder))
    # `python3` is to be the Python that runs Ray, even if its virtual environment was never activated.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"


def read_request() -> dict[str, Any]:
    return json.loads(sys.argv[1])


def answer(value: Any) -> None:
    print(f"\n{ANSWER}{json.dumps(value)}", flush=True)
