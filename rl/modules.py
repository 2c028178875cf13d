"""Builds a team's RLModule, and gives it weights from another run."""

from pathlib import Path

import torch
from gymnasium import spaces
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from .. import models
from ..experiment.errors import InputError
from ..models.config import BUILT_IN_MODELS, STATE_CRITICS
from ..models.team import KindShape, TeamShape
from ..models.team_module import TeamModule
from ..pettingzoo_envs.loading import working_folder
from ..pettingzoo_envs.loading_data import working_in
from ..pettingzoo_envs.loading_names import find_factory, locate
from ..pettingzoo_envs.spec import GameSpec
from ..pettingzoo_envs.team_env import Arrays
from .teams import Team
from .weights import get_weights, misfits, set_weights

CRITIC = "critic."


def module_spec(team: Team, spec: GameSpec, critic: str | None, folder: Path | None) -> RLModuleSpec:
    """With no `critic`, the module can only act. A user's model file is sought in `folder`."""
    members = team.members(spec)
    kinds = tuple(
        KindShape(
            kind.name,
            len(places),
            {part: shape for part, (shape, _) in kind.observation_parts.items()},
            kind.discrete_actions,
            kind.continuous_actions,
        )
        for kind, places in members
    )
    state_size = spec.state_size if critic in STATE_CRITICS else 0
    shape = TeamShape(kinds, state_size, spec.has_bystanders, spec.tasks, spec.held_out_tasks)
    return RLModuleSpec(
        module_class=_model_class(team.model.name, folder),
        observation_space=spaces.Dict({kind.name: kind.observation_space for kind, _ in members}),
        action_space=spaces.Dict({kind.name: kind.action_space for kind, _ in members}),
        inference_only=critic is None,
        model_config={"team": shape, "settings": team.model, "critic": critic},
    )


def build_module(
    team: Team, spec: GameSpec, critic: str | None, folder: Path | None, seed: int = 0
) -> TeamModule:
    with torch.random.fork_rng(devices=[]):  # the caller's random state is left alone
        torch.default_generator.manual_seed(seed)
        module = module_spec(team, spec, critic, folder).build()
    assert isinstance(module, TeamModule)
    return module


def adopt_weights(module: TeamModule, weights: Arrays, origin: str) -> None:
    """Load weights from another game, size or run. The policy must fit; an unfit critic is left out."""
    own = get_weights(module)
    unfit = misfits(own, weights)
    if name := next((name for name in unfit if not name.startswith(CRITIC)), None):
        advice = "It was trained with model.agent_ids, which ties it to one team size. " * (
            "identity" in name
        )
        raise InputError(
            f"The policy of {origin} does not fit: {unfit[name]}. "
            f"{advice}The model's settings and the game's spaces must "
            "agree; only a size-free game keeps its spaces at another team size."
        )
    kept = {name: array for name, array in own.items() if unfit and name.startswith(CRITIC)}
    set_weights(module, weights | kept)


def _model_class(name: str, folder: Path | None) -> type[TeamModule]:
    if name in BUILT_IN_MODELS:
        return getattr(models, BUILT_IN_MODELS[name][0])
    origin = locate(name, folder)
    with working_in(working_folder(origin, folder)):
        found = find_factory(origin)
    if not (isinstance(found, type) and issubclass(found, TeamModule)):
        raise InputError(f"model.name={name} is not a subclass of huddle.models.TeamModule.")
    return found
