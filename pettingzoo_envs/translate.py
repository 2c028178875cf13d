"""`Translator`: lets a trained policy play one PettingZoo game."""

from collections.abc import Iterable, Mapping
from typing import Any

from .spec import GameSpec
from .team_env import Arrays, View
from .view_builder import NO_LEGAL_ACTION, Report, ViewBuilder


class Translator:
    """One game's dictionaries as a `View` with B = 1, and back. It needs the game's spec, not the game."""

    def __init__(self, spec: GameSpec) -> None:
        self.spec = spec
        self.reset()

    def reset(self) -> None:
        """Call between episodes."""
        self._builder: ViewBuilder | None = None
        self._listed: list[Any] = []

    def view(
        self,
        observations: Mapping[Any, Any],
        infos: Mapping[Any, Any] | None = None,
        agents: Iterable[Any] | None = None,
    ) -> View:
        """The view after a reset or step. `agents` is `env.agents`.

        A game shows a leaving agent one last observation. Without `agents`, only an empty action mask
        tells such an agent from one that plays on, so it may talk and act for one step too many.
        """
        infos = infos or {}
        if self._builder is None:
            self._builder = ViewBuilder(self.spec, 1)
        else:
            self._builder.steps += 1
        builder = self._builder
        shown = [agent for agent, observation in observations.items() if observation is not None]
        self._listed = shown if agents is None else list(agents)
        builder.update([Report(0, observations, infos, self._listed)])
        if builder.stuck.any():
            if agents is not None or not builder.steps[0]:
                raise builder.fault(int(builder.stuck.argmax()), *NO_LEGAL_ACTION)
            self._listed = [agent for agent in shown if not builder.stuck[0, builder.slots[agent]]]
            first = builder.view.first & ~builder.stuck
            builder.update([Report(0, observations, infos, self._listed)])
            builder.view.first[:] = first
        return builder.view

    def actions(self, actions: Mapping[str, Arrays]) -> dict[Any, Any]:
        """What to pass to `env.step`, from a model's outputs for the last view."""
        assert self._builder is not None, "call view() first"
        return self._builder.actions(actions, [self._listed])[0]
