"""What a sweep over supervised tasks needs checked: its data, its processes, and what it selects on."""

import logging
from collections.abc import Sequence
from typing import Any

from ...supervised.any_run import AnyConfig
from ...supervised.config import SupervisedConfig
from ...supervised.data_source import fingerprint, local_path
from .file import Faults

log = logging.getLogger(__name__)


def check_tasks(configs: Sequence[AnyConfig], metric: str | None, faults: Faults, *, with_data: bool) -> None:
    tasks = [config for config in configs if isinstance(config, SupervisedConfig)]
    if any(config.resources.learners for config in tasks):
        faults.add(
            "A supervised trial trains in one process, so it takes no resources.learners. Give it "
            "resources.cpus or resources.gpus_per_learner."
        )
    for data in _local_data(tasks) if with_data else ():
        with faults.collect():
            local_path(data)
    if tasks and metric and not metric.startswith(("validation/", "samples", "seconds")):
        log.warning(
            "The metric %s is not one of the validation data. A setting chosen on test data flatters its own "
            "test score; name validation/%s.",
            metric,
            metric.rpartition("/")[2],
        )


def data_versions(configs: Sequence[AnyConfig]) -> dict[str, Any]:
    """For the sweep's definition, so that trials on changed data are not ranked beside the earlier ones."""
    versions = {data: fingerprint(local_path(data)) for data in _local_data(configs)}
    return {"data": versions} if versions else {}


def _local_data(configs: Sequence[AnyConfig]) -> list[str]:
    return sorted(
        {data for config in configs if (data := getattr(config, "data", None)) and "://" not in data}
    )
