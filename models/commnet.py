"""CommNet (Sukhbaatar, Szlam and Fergus, 2016) and its silent baseline."""

from .draws import Draws
from .encoders import TeamEncoder
from .streams import Streams
from .team import TeamInput
from .team_module import TeamModule, Thought


class CommNet(TeamModule):
    """Each agent hears the mean of the others' hidden vectors, and gradients flow back the same way."""

    has_channel = True
    is_size_generic = True

    def build_layers(self) -> None:
        self.encoder = TeamEncoder(self.team, self.settings)
        self.streams = Streams(self.settings, self.team.size, has_channel=self.has_channel)

    def think(self, inputs: TeamInput, draws: Draws) -> Thought:
        return Thought(*self.streams(self.encoder(inputs.observations), inputs))


class Independent(CommNet):
    """The same layers with no channel."""

    has_channel = False
