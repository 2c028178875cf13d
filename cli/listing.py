"""`huddle list`."""

from .output import say


def list_choices() -> None:
    """List the presets, and the built-in tasks, games and models."""
    from ..experiment.config import describe_presets
    from ..models.config import BUILT_IN_MODELS
    from ..pettingzoo_envs.builtin import BUILT_IN
    from ..rl.presets import list_presets
    from ..supervised.presets import PRESET_FOLDER
    from ..supervised.registry import TASKS

    _print_section("Presets (huddle train NAME)", list_presets())
    _print_section("Supervised presets (huddle train NAME data=PATH)", describe_presets(PRESET_FOLDER))
    _print_section("Supervised tasks (task=NAME)", {name: text for name, (_, _, text) in TASKS.items()})
    _print_section("Built-in games (env.name=NAME)", BUILT_IN)
    _print_section("Models (model.name=NAME)", {name: text for name, (_, text) in BUILT_IN_MODELS.items()})
    say("Any PettingZoo parallel game also works: env.name=REGISTRY_ID, module:callable or file.py:callable.")


def _print_section(title: str, descriptions: dict[str, str]) -> None:
    width = max(map(len, descriptions), default=0)
    say("\n".join([title, *(f"  {name:<{width}}  {text}" for name, text in descriptions.items()), ""]))
