"""The helper job behind `huddle jobs fetch`: offers a folder of results as one archive among Ray's logs."""

import logging
import signal
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import IO

from ...experiment import lease
from ...experiment.errors import InputError
from ...experiment.run_folder import CONFIG
from ...experiment.storage import PARTIAL_PREFIX, Storage
from .on_node import answer, read_request

OFFER_SECONDS = 6 * 3600  # in case the client never comes back to stop this job
RUN_DEPTH = 3  # how far below a sweep's folder its runs may lie


def pack(storage: Storage, file: IO[bytes]) -> None:
    """Archive a run or a folder of runs, which may still be training."""
    if not _holds_run(storage, "", RUN_DEPTH):
        raise InputError(f"The cluster's head sees no run or sweep at {storage.path}.")
    seen: set[str] = set()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        vanished = True
        while vanished:  # a checkpoint was pruned meanwhile, so there is a newer one to take
            vanished = False
            for name in sorted(filter(_is_result, set(storage.files()) - seen)):
                seen.add(name)
                if (content := storage.read(name)) is None:
                    vanished = True
                else:
                    archive.writestr(name, content)
    file.flush()


def _is_result(name: str) -> bool:
    return not any(part.startswith((lease.FOLDER, PARTIAL_PREFIX, "__pycache__")) for part in name.split("/"))


def _holds_run(storage: Storage, folder: str, depth: int) -> bool:
    children = [] if storage.is_file(folder) else storage.children(folder)
    below = (f"{folder}/{child}".lstrip("/") for child in children)
    return CONFIG in children or (depth > 0 and any(_holds_run(storage, child, depth - 1) for child in below))


def main() -> None:
    import ray
    from ray._private.worker import global_worker

    ray.init(address="auto", logging_level=logging.ERROR)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    assert global_worker.node
    logs = global_worker.node.get_logs_dir_path()
    with tempfile.NamedTemporaryFile(prefix="huddle-fetch-", suffix=".zip", dir=logs) as file:
        try:
            pack(Storage(read_request()["source"]), file)
        except (InputError, OSError) as error:
            answer({"refusal": str(error)})
            return
        answer({"node": ray.get_runtime_context().get_node_id(), "file": Path(file.name).name})
        time.sleep(OFFER_SECONDS)


if __name__ == "__main__":
    main()
