"""A run's layout, with the one connection to a given cluster that serves both planning and training."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from ..experiment.config import ResourcesConfig
from ..experiment.local_ray import cluster_is_given, ray_session
from .placement import Layout, plan_layout


@contextmanager
def placed(resources: ResourcesConfig, *, games: int = 1, python_game: bool = False) -> Iterator[Layout]:
    attach = cluster_is_given() and (resources.runners, resources.learners) != (0, 0)
    with ray_session(resources) if attach else nullcontext():
        yield plan_layout(resources, games=games, python_game=python_game)
