"""The supervised tasks, by name. Nothing of a task is imported until it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..experiment.errors import unknown_name

if TYPE_CHECKING:
    from .config import SupervisedConfig
    from .task import Task

# name: (its settings, which import no torch; the task; what `huddle list` says). Modules are in this package.
TASKS: dict[str, tuple[str, str, str]] = {
    "babi": ("babi.config:BabiConfig", "babi.task:BabiTask", "Answer questions about short stories"),
    "bag_to_sequence": (
        "word_order.config:WordOrderConfig",
        "word_order.task:WordOrderTask",
        "Put shuffled words back in order",
    ),
    "clone": ("cloning.config:CloneConfig", "cloning.task:CloneTask", "Imitate recorded episodes of a game"),
    "fingerprint": (
        "fingerprint.config:FingerprintConfig",
        "fingerprint.task:FingerprintTask",
        "Classify images, and reject adversarial ones",
    ),
    "forecast": (
        "series.config:SeriesForecastConfig",
        "series.task:SeriesForecastTask",
        "Forecast numeric series far ahead",
    ),
    "generate": (
        "generation.config:GenerationConfig",
        "generation.task:GenerationTask",
        "Generate a team's tracks under macro-goals",
    ),
    "multires_tensor": (
        "multires.config:MultiresConfig",
        "multires.task:MultiresTask",
        "Learn players' court maps, from coarse to fine",
    ),
    "player": (
        "player.config:PlayerConfig",
        "player.task:PlayerTask",
        "Imitate one player's steps and goals",
    ),
    "stability": (
        "stability.config:StabilityConfig",
        "stability.task:StabilityTask",
        "Classify or embed images, whatever their distortion",
    ),
    "tracking": (
        "particles.config:TrackingConfig",
        "particles.task:TrackingTask",
        "Tell a particle's track segments from false ones",
    ),
}


def settings_class(name: object) -> "type[SupervisedConfig]":
    return _load(name, 0)


def task_class(name: object) -> "type[Task[Any]]":
    return _load(name, 1)


def _load(name: object, place: int) -> Any:
    if not isinstance(name, str) or name not in TASKS:
        raise unknown_name("task", name, TASKS)
    module, _, attribute = TASKS[name][place].partition(":")
    return getattr(import_module(f".{module}", __package__), attribute)
