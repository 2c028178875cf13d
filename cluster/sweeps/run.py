"""A sweep from launch to its ranked table."""

import logging
from dataclasses import dataclass
from pathlib import Path

from ...experiment.config import Overrides, ResourcesConfig
from ...experiment.errors import InputError, unknown_name
from ...experiment.extras import require
from ...experiment.interrupts import StopRequest, catch_interrupts
from ...experiment.local_ray import ray_session
from ...experiment.tracking import check_wandb
from ...experiment.yaml_text import dump_yaml
from ...rl.nodes import on_cluster
from ...rl.placement import usable_cores
from ...supervised.any_run import load_config
from .file import EVALUATION
from .folder import SweepFolder, Trial
from .plan import Sweep, load_sweep
from .ranking import Setting, as_csv, rank
from .search import SEED
from .supplier import Search, Supplier

log = logging.getLogger(__name__)

TABLE = "results.csv"
BEST = "best.yaml"


@dataclass(frozen=True)
class SweepResult:
    path: str
    metric: str
    sign: int  # 1 if higher is better, else -1
    columns: list[str]  # the keys that settings differ in
    settings: list[Setting]  # best first
    best_config: str | None  # the path of best.yaml, once a trial has finished
    failed: list[Trial]
    interrupted: bool


def run_sweep(
    file: str | Path | dict,
    overrides: Overrides = None,
    *,
    out: str | Path | None = None,
    parallel: int | None = None,
    count: int | None = None,
) -> SweepResult:
    """Run the trials of a W&B sweep file that `out` does not hold yet."""
    sweep, size = check_sweep(file, overrides, count)
    name = sweep.file.name or ("sweep" if isinstance(file, dict) else Path(file).stem)
    with SweepFolder(out, name, sweep.definition()) as folder:
        search = Search(sweep, folder, size)
        return summarize(search, interrupted=run_trials(search, parallel))


def check_sweep(file: str | Path | dict, overrides: Overrides, count: int | None) -> tuple[Sweep, int]:
    """Every check that needs no Ray. Gives the sweep and its number of trials."""
    sweep = load_sweep(file, overrides)
    if sweep.file.method == "bayes":
        require("sweeps", "optuna")
    if (size := sweep.size(count)) is None:
        raise InputError(
            f"A {sweep.file.method} search has no end. Set run_cap in the file, or give --count."
        )
    check_wandb(sweep.configs[0].wandb)
    return sweep, size


def run_trials(supplier: Supplier, parallel: int | None) -> bool:
    """Run all that `supplier` has, at most `parallel` at once. True if Ctrl-C or SIGTERM cut that short."""
    log.info("Sweep folder: %s", supplier.folder.path)
    if supplier.is_exhausted():
        return False
    asked = list({repr(config.resources): config.resources for config in supplier.sweep.configs}.values())
    cpus = max(usable_cores(), *(resources.cpus or 1 for resources in asked))
    with catch_interrupts() as stop, ray_session(ResourcesConfig(cpus=cpus)):
        _run_on_ray(supplier, asked, parallel, stop)
    return stop.requested


def _run_on_ray(
    supplier: Supplier, asked: list[ResourcesConfig], parallel: int | None, stop: StopRequest
) -> None:
    from ..jobs.survey import unshared
    from .pool import run_pool
    from .resources import Capacity

    if on_cluster() and (faults := unshared(supplier.folder.path)):
        lines = [f"Trials may run on any node, but not all can use {supplier.folder.path}:"]
        lines += [f"  {node}: {reason}" for node, reason in faults.items()]
        raise InputError("\n".join([*lines, "Give --out a shared folder or a bucket URI."]))
    capacity = Capacity()
    slots = max(capacity.room_for(capacity.reserve(resources)) for resources in asked)
    if parallel:
        grows = on_cluster() and any(resources.autoscaling for resources in asked)
        slots = parallel if grows else min(slots, parallel)
    if not stop.requested:
        log.info("Running up to %d at once.", slots)
        supplier.begin(slots)
        run_pool(supplier, capacity, slots, stop)


def summarize(supplier: Supplier, *, interrupted: bool) -> SweepResult:
    """Rank the folder's trials, and write the table and the best config into it."""
    sweep, folder = supplier.sweep, supplier.folder
    trials = list(folder.trials.values())
    metric = metric_of(supplier)
    settings = rank(trials, supplier.score, supplier.sign)
    keys = dict.fromkeys(key for setting in settings for key in setting.parameters)
    columns = [key for key in keys if key not in sweep.parameters or not sweep.parameters[key].is_fixed]
    header = ["rank", *columns, metric, "low", "high", "seeds", "finished", "trials"]
    rows = [
        [
            place,
            *map(s.parameters.get, columns),
            s.mean,
            s.low,
            s.high,
            s.seeds,
            s.finished,
            " ".join(trial.name for trial in s.trials),
        ]
        for place, s in enumerate(settings, 1)
    ]
    folder.write(TABLE, as_csv(header, rows))

    best_config = None
    if settings and settings[0].finished and settings[0].mean is not None:
        best = settings[0]
        seed = {SEED: best.trials[0].parameters[SEED]} if SEED in best.trials[0].parameters else {}
        config = load_config(sweep.config_of(best.parameters | seed), None)
        folder.write(BEST, dump_yaml(config.model_dump(mode="json", exclude_unset=True)).encode())
        best_config = folder.storage.path_of(BEST)
    failed = [trial for trial in trials if trial.state == "failed"]
    return SweepResult(
        folder.path, metric, supplier.sign, columns, settings, best_config, failed, interrupted
    )


def metric_of(supplier: Supplier) -> str:
    """The name of what trials are judged by. InputError if trials have finished, and none has it."""
    trials = supplier.folder.trials.values()
    main_metrics = sorted({trial.main_metric for trial in trials if trial.main_metric})
    metric = supplier.sweep.metric or " or ".join(main_metrics) or "score"
    finished = [trial for trial in trials if trial.state == "finished"]
    if finished and all(supplier.score(trial) is None for trial in finished):
        error = unknown_name(
            "metric", metric, {name.removeprefix(EVALUATION) for name in finished[0].metrics}
        )
        raise InputError(f"{error} Correct it and run again with --out {supplier.folder.path}.")
    return metric
