"""How the learners of a private Ray instance find each other without opening a port."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

FOLDER_VARIABLE = "HUDDLE_PRIVATE_RAY"  # set in a private instance's driver and workers


@contextmanager
def closed_rendezvous() -> Iterator[None]:
    """Wrap the start of a group of learners. On a private Ray they meet in a file; elsewhere nothing changes.

    Ray Train's way, a TCP store, listens on every interface with no token, and asks DNS for its peers' names.
    """
    if FOLDER_VARIABLE not in os.environ:
        yield
        return
    uri = f"file://{os.environ[FOLDER_VARIABLE]}/rendezvous-{uuid.uuid4().hex}"

    def join(**options: Any) -> None:  # runs in each learner, where Ray's function is not replaced
        from ray.train.torch.config import _setup_torch_process_group

        options["init_method"] = uri
        _setup_torch_process_group(**options)

    with patch("ray.train.torch.config._setup_torch_process_group", join):
        yield
