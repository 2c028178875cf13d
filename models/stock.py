"""CommNet for RLlib's own algorithms, which see a whole team as one agent."""

from typing import Any, cast

import torch
from gymnasium import spaces
from ray.rllib.core.columns import Columns as RLlibColumns
from ray.rllib.core.distribution.torch.torch_distribution import TorchMultiCategorical
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor

from ..experiment.errors import InputError
from ..experiment.settings import validate
from .channels import team_mean
from .config import ModelConfig
from .encoders import KindEncoder
from .layers import Dense
from .streams import Streams
from .team import KindShape, TeamInput


class StockCommNet(TorchRLModule, ValueFunctionAPI):
    """Plays a `JointTeamEnv`. `model_config` takes the keys of `ModelConfig`; the rest are RLlib's."""

    def setup(self) -> None:
        given = cast(dict[str, Any], self.model_config)
        settings = validate(ModelConfig, {k: v for k, v in given.items() if k in ModelConfig.model_fields})
        if settings.cell != "mlp" or settings.channel != "mean" or settings.egocentric:
            raise InputError(
                "StockCommNet has the MLP cell and the mean channel, and is not egocentric. "
                "For others, use `huddle train`."
            )
        slots, features = cast(Any, self.observation_space)["observations"].shape
        options = int(cast(spaces.MultiDiscrete, self.action_space).nvec[0])
        self.encoder = KindEncoder(KindShape("agent", slots, {"floats": (features,)}), settings)
        self.streams = Streams(settings, slots, has_channel=settings.name != "independent")
        self.policy = Dense(settings.width, options, gain=0.01)
        self.value = Dense(settings.width, 1)
        self.action_dist_cls = cast(Any, TorchMultiCategorical).get_partial_dist_cls(
            input_lens=[options] * slots
        )

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Tensor]:
        hidden, active = self._think(batch)
        logits = torch.where(active.unsqueeze(-1), self.policy(hidden), 0.0)  # [B, 1, N, A]
        return {RLlibColumns.ACTION_DIST_INPUTS: logits.flatten(1)}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Tensor:
        return self.value(team_mean(*self._think(batch))).flatten()

    def _think(self, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        observation = batch[RLlibColumns.OBS]
        active = observation["active"].bool().unsqueeze(1)  # [B, 1, N]
        encoded = self.encoder({"floats": observation["observations"].unsqueeze(1)})
        inputs = TeamInput({}, {}, acts=active, talks=active, first=active, start=active.any(2), memory={})
        return self.streams(encoded, inputs)[0], active
