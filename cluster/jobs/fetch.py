"""Copying results from the cluster's storage, which this machine need not see, through the dashboard.

The one kind of file that a dashboard serves is a log. So a helper job packs the folder into an archive among
the head's logs, and removes it again when it is stopped.
"""

import shutil
import tempfile
import zipfile
from pathlib import Path

from ...experiment.errors import InputError, RunError
from .client import Cluster

PACKING_SECONDS = 3600


def fetch(cluster: Cluster, source: str, target: Path) -> int:
    """Copy the run or sweep at `source` into the new folder `target`. Returns the number of files."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists already. Name a new or empty folder with --out.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".fetch-", dir=target.parent))
    except OSError as error:
        raise InputError(f"Cannot write to {target}: {error.strerror}.") from None
    try:
        _download(cluster, source, scratch / "results.zip")
        with zipfile.ZipFile(scratch / "results.zip") as archive:
            archive.extractall(scratch / "results")  # checks each file's CRC, and keeps paths inside
            count = len(archive.namelist())
        (scratch / "results").replace(target)
    except zipfile.BadZipFile as error:
        raise RunError(f"The download arrived damaged ({error}). Try again.") from None
    finally:
        shutil.rmtree(scratch)
    return count


def _download(cluster: Cluster, source: str, archive: Path) -> None:
    helper = cluster.start_helper(f"{__package__}.pack", {"source": source})
    try:
        answer = cluster.answer_of(helper, PACKING_SECONDS)
        if "refusal" in answer:
            raise InputError(answer["refusal"])
        cluster.download_log_file(answer["node"], answer["file"], archive)
    finally:
        cluster.stop(helper)
        cluster.delete_job(helper)
