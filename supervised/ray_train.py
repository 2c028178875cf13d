"""A task's learners as the workers of Ray Train, steered by the process that holds the run folder.

That process keeps the lease, the metrics and W&B, and sends the data through Ray's object store. So the
workers' nodes need to see neither the run nor the data.
"""

import copy
import logging
import math
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
import ray.train
import ray.train.torch
import torch
from ray.train.torch import TorchConfig, TorchTrainer
from ray.train.torch.config import _TorchBackend
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.util.queue import Empty, Queue

from ..experiment.errors import InputError, RunError
from ..experiment.local_ray import environment, ray_session
from ..experiment.rendezvous import closed_rendezvous
from ..rl.placement import Layout, check_nodes
from .loop import LearnersLost
from .state import State
from .task import Task
from .trainer import Report, Trainer
from .weights import using_torch

STOP_SECONDS = 20  # for the workers to end once they are told to
# Huddle saves by the clock, so it has no use for the process that watches for preemption.
TRAIN_VARIABLES = {"RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5", "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0"}


class RayLearners:
    """Has the methods of a `Trainer`, and has every worker carry them out."""

    def __init__(self) -> None:
        self.orders, self.answers = (
            Queue(actor_options={"num_cpus": 0, **_on_this_node()}) for _ in range(2)
        )
        self.failure: BaseException | None = None

    def advance(self) -> Report:
        self.orders.put("advance")
        return self.receive()

    def snapshot(self) -> State:
        self.orders.put("snapshot")
        return self.receive()

    def receive(self, seconds: float = math.inf) -> Any:
        deadline = time.monotonic() + seconds
        while self.failure is None:
            with suppress(Empty):
                if isinstance(answer := self.answers.get(timeout=0.5), Exception):
                    raise answer
                return answer
            if time.monotonic() > deadline:
                raise RunError(
                    f"The cluster has not started the learners in {seconds} s (resources.wait_seconds)."
                )
        raise LearnersLost(str(self.failure))

    def fit(self, trainer: TorchTrainer) -> None:
        try:
            trainer.fit()
        except (Exception, SystemExit) as error:  # the second if Ray shuts down first
            self.failure = error


@contextmanager
def ray_learners(task: Task[Any], state: State, layout: Layout) -> Iterator[RayLearners]:
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    with (
        ray_session(task.config.resources) as ray_kind,
        environment(TRAIN_VARIABLES),
        tempfile.TemporaryDirectory(prefix="huddle-train-") as scratch,
    ):
        check_nodes(layout, lambda: None)
        learners, light = RayLearners(), copy.copy(task)
        splits = vars(light).pop("splits")
        start = ray.put((light, splits.train, splits.validation, state))
        gpus = layout.gpus_per_learner
        trainer = _Trainer(
            partial(_work, [start], learners.orders, learners.answers, layout.learner_threads),
            torch_config=_ClosedConfig(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=layout.learners,
                use_gpu=gpus > 0,
                resources_per_worker=({"GPU": gpus} if gpus else {"CPU": 1}) | layout.learner_resources,
            ),
            run_config=ray.train.RunConfig(name="learners", storage_path=scratch),
        )
        fitting = threading.Thread(target=learners.fit, args=(trainer,), name="ray-train", daemon=True)
        fitting.start()
        try:
            learners.receive(math.inf if ray_kind == "private" else task.config.resources.patience)
            yield learners
        finally:
            learners.orders.put("stop")
            fitting.join(STOP_SECONDS)


def _work(start: list[Any], orders: Queue, answers: Queue, threads: int) -> None:
    """Each worker's loop. The first one speaks for all."""
    task, train, validation, state = ray.get(start[0])
    rank, learners = torch.distributed.get_rank(), torch.distributed.get_world_size()
    task.device = ray.train.torch.get_device()
    answer = answers.put if rank == 0 else lambda _: None
    with using_torch(task, threads):
        try:
            trainer = Trainer(task, train, validation, state, rank, learners)
            answer("ready")
            while True:
                order = [orders.get() if rank == 0 else None]
                torch.distributed.broadcast_object_list(order)
                if order == ["stop"]:
                    return
                if order == ["advance"]:
                    answer(trainer.advance())
                elif rank == 0:
                    answer(trainer.snapshot())
        except (InputError, RunError) as error:  # a restart would meet it again
            answers.put(error)


def _on_this_node() -> dict[str, Any]:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    node = ray.get_runtime_context().get_node_id()
    return {"scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False)}


class _ClosedBackend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        with closed_rendezvous():
            super().on_start(worker_group, backend_config)


@dataclass
class _ClosedConfig(TorchConfig):
    @property
    def backend_cls(self) -> Any:
        return _ClosedBackend


class _Trainer(TorchTrainer):  # pyright: ignore[reportGeneralTypeIssues]
    def _create_default_callbacks(self) -> list[Any]:
        """Without the cleaner, which polls a dashboard. Ray frees a job's placement groups by itself."""
        callbacks = super()._create_default_callbacks()  # pyright: ignore[reportAttributeAccessIssue]
        return [each for each in callbacks if not isinstance(each, PlacementGroupCleanerCallback)]
