"""Plays a policy that Huddle exported. Needs only numpy and onnxruntime; every export holds a copy.

Arrays have a batch of one game. export.json describes each graph, and README.txt says the same in words.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

Json = dict[str, Any]
ByAgent = Mapping[Any, Any]


def encode(observation: Any, leaves: list[Json]) -> np.ndarray:
    """One part of one agent's observation."""
    pieces = []
    for leaf in leaves:
        value = np.asarray(reduce(getitem, leaf["path"], observation))
        if value.size != np.prod(leaf["shape"]):
            raise ValueError(
                f"An observation has the shape {list(value.shape)}, and the policy takes {leaf['shape']}. "
                'Make the game with the "game_settings" of export.json, and with the wrappers of training.'
            )
        value = value.reshape(leaf["shape"])
        if not np.isfinite(value).all():
            raise ValueError("An observation holds NaN or infinity.")
        if leaf["encoding"] == "image_channels_first":
            return value.transpose(1, 2, 0)
        if leaf["encoding"] == "image":
            return np.atleast_3d(value)
        if leaf["encoding"] == "one_hot":
            chosen = zip(leaf["options"], value.ravel() - leaf["starts"], strict=True)
            pieces += [np.arange(options) == option for options, option in chosen]
        else:
            pieces.append(value.ravel())
    return np.concatenate(pieces) if pieces else np.zeros(1)


def encode_mask(mask: Any, leaves: list[Json]) -> np.ndarray:
    """One flag for each option, from such flags or from a mask that is nested like the action."""
    leaves = [leaf for leaf in leaves if leaf["source"] == "discrete"]
    is_flat = isinstance(mask, np.ndarray) or (isinstance(mask, tuple | list) and all(map(np.isscalar, mask)))
    if is_flat and np.size(mask) == sum(sum(leaf["options"]) for leaf in leaves):
        return np.ravel(mask) == 1
    pieces = []
    for leaf in leaves:
        piece = mask
        for key in leaf["path"]:
            piece = piece.get(key) if isinstance(piece, Mapping) else piece and piece[key]
        flags = np.ones(sum(leaf["options"])) if piece is None else _flatten(piece)
        if len(flags) < sum(leaf["options"]):  # of a MultiBinary: 0 and 1 fix a bit, 2 leaves it free
            flags = np.stack([flags != 1, flags != 0], 1).ravel()
        pieces.append(flags == 1)
    return np.concatenate(pieces)


def _flatten(mask: Any) -> np.ndarray:
    return np.concatenate(list(map(_flatten, mask))) if isinstance(mask, tuple | list) else np.ravel(mask)


def decode(choices: Mapping[str, np.ndarray], kind: Json) -> Any:
    """One agent's action, from its "discrete" [K] and "continuous" [C] choices."""
    values = []
    for leaf in kind["action"]:
        value = choices.get(leaf["source"], np.zeros(0))[slice(*leaf["columns"])]
        if leaf["source"] == "discrete":
            value = value + leaf["starts"]
        else:
            low, high = (np.array(leaf[side], float) for side in ("low", "high"))  # NaN: no bound
            value = np.fmin(np.fmax(leaf["centre"] + value * np.array(leaf["radius"]), low), high)
            value = value if leaf["dtype"].startswith("float") else np.rint(value)
        values.append(value.astype(leaf["dtype"]).reshape(leaf["shape"]))

    def nest(space: Json) -> Any:
        if space["type"] == "Dict":
            return {key: nest(child) for key, child in space["spaces"]}
        if space["type"] == "Tuple":
            return tuple(map(nest, space["spaces"]))
        return values.pop(0)[()] if space["type"] == "Discrete" else values.pop(0)

    return nest(kind["action_space"])


class OnnxTeam:
    """One team's graph. After each step, `inputs` and `outputs` hold its tensors by name."""

    def __init__(self, folder: Path, about: Json, tasks: list[str], members: Mapping[str, list[str]]) -> None:
        self.about, self.tasks = about, tasks
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # one game is too little work to share
        self.session = onnxruntime.InferenceSession(str(folder / about["graph"]), options)
        places = [(agent, kind, row) for kind, agents in members.items() for row, agent in enumerate(agents)]
        self.places = {agent: (slot, kind, row) for slot, (agent, kind, row) in enumerate(places)}
        sizes = {"batch": 1, "agents": len(places)}
        sizes |= {f"agents_of_{kind}": len(agents) for kind, agents in members.items()}
        self.shapes: Json = {
            name: [sizes.get(size, size) for size in tensor["shape"]]
            for name, tensor in about["inputs"].items()
        }
        self.reset()

    def reset(self) -> None:
        tensors = self.about["inputs"].items()
        self.inputs = {name: np.zeros(self.shapes[name], tensor["dtype"]) for name, tensor in tensors}
        self.outputs: dict[str, Any] = {}
        self.present: set[str] = set()

    def act(self, observations: ByAgent, infos: ByAgent, agents: Collection[Any], random: Any) -> ByAgent:
        """With no `random` generator, the choices are greedy."""
        inputs, agents = self.inputs, [agent for agent in agents if str(agent) in self.places]
        for name, tensor in self.about["inputs"].items():
            if f"next/{name}" in self.outputs:
                inputs[name] = self.outputs[f"next/{name}"]
            elif "noise" in tensor and random is not None:
                inputs[name] = _draw(tensor["noise"], self.shapes[name], random)
            elif name in ("acts", "talks", "first") or name.startswith("legal/"):
                inputs[name][:] = name.startswith("legal/")
        inputs["team/start"][:] = not self.outputs
        unplaced = ((infos.get(agent) or {}).get("position") is None for agent in agents)
        if "positions" in inputs and agents and not (self.outputs and infos) and all(unplaced):
            raise ValueError('This policy reads infos[agent]["position"], and got none.')
        self.present = {
            str(agent)
            for agent in agents
            if self._read(str(agent), observations.get(agent), infos.get(agent) or {})
        }
        names = list(self.about["outputs"])
        self.outputs = dict(zip(names, self.session.run(names, inputs), strict=True))
        return {agent: self._action(str(agent)) for agent in agents}

    def _read(self, agent: str, observation: Any, info: Mapping[str, Any]) -> bool:
        """Write one agent's part of the inputs, and say whether it is present."""
        inputs, (slot, name, row) = self.inputs, self.places[agent]
        kind, mask = self.about["kinds"][name], info.get("action_mask")
        if isinstance(observation, dict):
            mask = observation.get("action_mask", mask)
            if kind["observation_space"]["type"] != "Dict":
                observation = observation.get("observation", observation)
        for part, leaves in kind["observation"].items():
            inputs[f"observation/{name}/{part}"][0, row] = (
                0 if observation is None else encode(observation, leaves)
            )
        if mask is not None and f"legal/{name}" in inputs:
            inputs[f"legal/{name}"][0, row] = encode_mask(mask, kind["action"])
        if "positions" in inputs and info.get("position") is not None:
            inputs["positions"][0, slot] = info["position"]
        if "task" in inputs and (task := info.get("task")) is not None:
            if not isinstance(task, int | np.integer):
                task = self.tasks.index(" ".join((task if isinstance(task, str) else " ".join(task)).split()))
            inputs["task"][0, slot] = task
        if info.get("vacant"):
            return False
        inputs["acts"][0, slot] = info.get("active", True)
        inputs["talks"][0, slot] = info.get("active", True) or info.get("talks", False)
        inputs["first"][0, slot] = info.get("first") or agent not in self.present
        return True

    def _action(self, agent: str) -> Any:
        _, name, row = self.places[agent]
        outputs = {
            source: self.outputs.get(f"choice/{name}/{source}") for source in ("discrete", "continuous")
        }
        choices = {source: values[0, row] for source, values in outputs.items() if values is not None}
        return decode(choices, self.about["kinds"][name])


def _draw(distribution: str, shape: list[int], random: np.random.Generator) -> np.ndarray:
    if distribution == "normal":
        return random.standard_normal(shape, np.float32)
    return -np.log(random.standard_exponential(shape, np.float32) + np.float32(1e-30))  # Gumbel, kept finite


class OnnxPolicy:
    """All exported teams, in one PettingZoo game at a time. Call `reset` before each episode.

    For another team size, `agents` lists the agents. If there are several teams or kinds, it maps each agent
    to one from training whose team and kind it shares.
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        agents: Iterable[Any] | None = None,
        greedy: bool = False,
        seed: int | None = None,
    ) -> None:
        about = json.loads(Path(folder, "export.json").read_bytes())
        self.known = set(about["other_agents"])  # those of teams that were not exported
        members = _members(about["teams"], agents, self.known)
        self.teams = {
            name: OnnxTeam(Path(folder), team, about["tasks"], members[name])
            for name, team in about["teams"].items()
        }
        for team in self.teams.values():
            self.known |= team.places.keys()
        self.random = None if greedy else np.random.default_rng(seed)

    def reset(self) -> None:
        """Forget the last episode."""
        for team in self.teams.values():
            team.reset()

    def act(
        self, observations: ByAgent, infos: ByAgent | None = None, agents: Collection[Any] | None = None
    ) -> dict[Any, Any]:
        """An action for each of the teams' agents. Pass `env.agents` if agents leave in mid-episode."""
        if agents is None:
            agents = [agent for agent, observation in observations.items() if observation is not None]
        if strangers := set(map(str, agents)) - self.known:
            raise ValueError(
                f"Unknown agent {min(strangers)!r}. Pass agents=env.possible_agents to OnnxPolicy."
            )
        actions = {}
        for team in self.teams.values():
            actions |= team.act(observations, infos or {}, agents, self.random)
        return actions


def _members(teams: Json, agents: Iterable[Any] | None, others: set[str]) -> dict[str, Json]:
    """Team -> kind -> agents."""
    trained = {
        name: {key: kind["agents"] for key, kind in team["kinds"].items()} for name, team in teams.items()
    }
    if agents is None:
        return trained
    homes = {
        agent: (team, kind) for team in trained for kind, names in trained[team].items() for agent in names
    }
    if not isinstance(agents, Mapping):
        alike = len(set(homes.values())) == 1 and not others
        agents = {
            agent: next(iter(homes)) if alike else agent for agent in agents if str(agent) not in others
        }
    members = {team: {kind: [] for kind in kinds} for team, kinds in trained.items()}
    for agent, model in agents.items():
        if str(model) not in homes:
            raise ValueError(
                f"{model!r} is in no exported team. Map each agent to one such as {min(homes)!r}."
            )
        team, kind = homes[str(model)]
        members[team][kind].append(str(agent))
    for team, kinds in members.items():
        for kind, names in kinds.items():
            count = len(trained[team][kind])
            if not names or (len(names) != count and not teams[team]["any_team_size"]):
                least = "at least 1" if teams[team]["any_team_size"] else count
                raise ValueError(f"The team {team!r} needs {least} of the kind {kind!r}, not {len(names)}.")
    return members
