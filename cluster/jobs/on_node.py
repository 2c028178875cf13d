"""The little that a job's processes need on the cluster. Imports nothing that a node might lack."""

import json
import os
import sys
from pathlib import Path
from typing import Any

ANSWER = "huddle-answer: "  # begins the line of its log in which a helper job answers


def put_python_on_path() -> None:
    """A worker's start-up hook: `python3` is to be the Python that runs Ray, activated or not."""
    os.environ["PATH"] = os.pathsep.join(
        [str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]
    )


def read_request() -> dict[str, Any]:
    return json.loads(sys.argv[1])


def answer(value: Any) -> None:
    print(f"\n{ANSWER}{json.dumps(value)}", flush=True)
