"""CommNet (Sukhbaatar, Szlam and Fergus, 2016), and its baselines and successors with other channels."""

from .draws import Draws
from .encoders import TeamEncoder
from .streams import Streams
from .team import TeamInput
from .team_module import TeamModule, Thought


class CommNet(TeamModule):
    """Each agent hears the mean of the others' hidden vectors, and gradients flow back the same way."""

    has_channel = True
    is_size_generic = True
    own_channel: str | None = None  # in place of the one in the settings

    def build_layers(self) -> None:
        if self.own_channel:
            self.settings = self.settings.model_copy(update={"channel": self.own_channel})
        self.encoder = TeamEncoder(self.team, self.settings)
        self.streams = Streams(self.settings, self.team.size, has_channel=self.has_channel)
        self.tallies = {**self.tallies, **self.streams.tallies}

    def think(self, inputs: TeamInput, draws: Draws) -> Thought:
        return self.streams(self.encoder(inputs.observations), inputs, draws)


class Independent(CommNet):
    """The same layers with no channel."""

    has_channel = False


class FullyConnected(CommNet):
    """A dense network over a team of fixed size, with a head for each agent."""

    own_channel = "dense"


class Discrete(CommNet):
    """Agents exchange symbols, which are trained as actions."""

    own_channel = "discrete"


class IC3Net(CommNet):
    """Each agent learns when to talk (Singh, Jain and Sukhbaatar, 2019)."""

    own_channel = "gated"


class TarMAC(CommNet):
    """Each agent learns whom to listen to (Das et al., 2019)."""

    own_channel = "attention"
