"""What an export says about itself: export.json for programs, and README.txt for people."""

import json
import textwrap
from collections.abc import Sequence
from fnmatch import fnmatchcase
from math import prod
from typing import TYPE_CHECKING, Any

from ..experiment.redaction import redacted
from ..experiment.versions import VERSION
from ..pettingzoo_envs.spaces import show_path, space_to_json
from ..pettingzoo_envs.spec import Kind
from .saved import SavedTeams

if TYPE_CHECKING:
    from .export_team import TeamExport

FORMAT = 1
Json = dict[str, Any]

MEANINGS = {  # the first pattern that fits a tensor's name
    "acts": "its action counts",
    "talks": "it sends and hears; true wherever it acts",
    "first": "a new life begins, which clears its memory",
    "team/start": "a new episode begins",
    "positions": "where it stands, for the local channel or an egocentric model",
    "task": "an index into the tasks",
    "observation/*": "not normalised; the graph does that",
    "legal/*": "a flag for each option of each discrete action",
    "next/*": "the next step's input, named without the next/",
    "choice/*/discrete": "the option of each discrete action, from 0",
    "choice/*/continuous": "mean + std x noise, before scaling and clipping",
    "choice/*": "an inner choice of the model",
    "probabilities/*": "of each option of each choice",
    "mean/*": "of the choice's Gaussian",
    "std/*": "of the choice's Gaussian",
    "probe/hidden": "what the action head reads",
    "probe/message": "what it sends, one exchange after the other",
    "team/probe/latent": "the team's latent",
    "*memory/*": "zeros at first, then the last step's next/ output",
    "*": "offered by the model",
}

INTRODUCTION = """\
A policy for the game {game}, exported by Huddle {huddle}. It trained with the settings
{game_settings}.

To play a PettingZoo game, with only numpy and onnxruntime installed:

    from onnx_policy import OnnxPolicy    # the file in this folder

    policy = OnnxPolicy(THIS_FOLDER)
    observations, infos = env.reset()
    policy.reset()
    while env.agents:
        observations, _, _, _, infos = env.step(policy.act(observations, infos, env.agents))

Each graph is one step of one team. A named axis is free. Along the agent axis, kinds follow each other in the
order below. Gumbel noise is -log(-log(uniform)). Choices with fewer options than the widest are padded with
options of probability 0. export.json holds all of this for programs, with nothing cut short."""


def describe(saved: SavedTeams, exports: Sequence["TeamExport"]) -> Json:
    exported = {agent for export in exports for agent in export.team.agents}
    env = saved.config["env"]
    return {
        "format": FORMAT,
        "huddle": VERSION,
        "game": env["name"],
        "game_settings": redacted({key: env[key] for key in env if key not in ("name", "wrappers")}),
        "size_free": saved.spec.size_free,
        "tasks": list(saved.spec.tasks),
        "other_agents": [agent for agent in saved.spec.agents if agent not in exported],
        "teams": {export.team.name: _team(saved, export) for export in exports},
    }


def _team(saved: SavedTeams, export: "TeamExport") -> Json:
    team = export.team
    inputs, outputs = (
        {name: _tensor(name, str(array.dtype), export) for name, array in arrays.items()}
        for arrays in export.example
    )
    return {
        "graph": f"{team.name}.onnx",
        "weights": f"{team.name}.safetensors",
        "model": team.model.model_dump(mode="json"),
        "any_team_size": export.any_size,
        "checked_difference": export.difference,
        "kinds": {
            kind.name: _kind(kind, [saved.spec.agents[kind.slots[place]] for place in places])
            for kind, places in team.members(saved.spec)
        },
        "inputs": inputs,
        "outputs": outputs,
    }


def _tensor(name: str, dtype: str, export: "TeamExport") -> Json:
    tensor = {"dtype": dtype, "shape": list(export.axes[name])}
    if noise := export.noise.get(name):
        return tensor | {"noise": noise, "meaning": f"fresh standard {noise} noise; zeros for greedy play"}
    return tensor | {"meaning": next(text for key, text in MEANINGS.items() if fnmatchcase(name, key))}


def _kind(kind: Kind, agents: list[str]) -> Json:
    return {
        "agents": agents,
        "observation_space": space_to_json(kind.observation_space),
        "action_space": space_to_json(kind.action_space),
        "observation": kind.observation_codec.layout(),
        "action": kind.action_codec.layout(),
    }


def readable(description: Json) -> str:
    """Plain text, in which no name can turn into markup."""
    sections = [INTRODUCTION.format(**description)]
    if description["tasks"]:
        sections.append(_table("Tasks", [(str(i), task) for i, task in enumerate(description["tasks"])]))
    for name, team in description["teams"].items():
        size = "any number of agents" if team["any_team_size"] else "only as many agents as it trained with"
        sections.append(f"TEAM {name}: {team['graph']}, model {team['model']['name']}, for {size}")
        for side in ("inputs", "outputs"):
            rows = [
                (key, tensor["dtype"], f"[{', '.join(map(str, tensor['shape']))}]", tensor["meaning"])
                for key, tensor in team[side].items()
            ]
            sections.append(_table(side.title(), rows))
        for key, kind in team["kinds"].items():
            rows = _observation_rows(key, kind["observation"]) + [
                _action_row(key, leaf) for leaf in kind["action"]
            ]
            sections.append(_table(f"Kind {key}: {_short(kind['agents'])}", rows))
    return "\n\n".join(sections) + "\n"


def _observation_rows(kind: str, parts: Json) -> list[tuple[str, str]]:
    rows = []
    for part, leaves in parts.items():
        tensor, end = f"observation/{kind}/{part}", 0
        for leaf in leaves:
            source = f"= observation{show_path(leaf['path'])}"
            if leaf["encoding"].startswith("image"):
                moved = ", channels moved last" * (leaf["encoding"] == "image_channels_first")
                rows.append((tensor, source + moved))
                continue
            start, end = end, end + sum(leaf.get("options", [prod(leaf["shape"])]))
            how = "flattened"
            if leaf["encoding"] == "one_hot":
                how = f"less {_short(leaf['starts'])}, each one-hot among {_short(leaf['options'])}"
            rows.append((f"{tensor}[{start}:{end}]", f"{source}, {how}"))
        if not leaves:
            rows.append((tensor, "= 0"))
    return rows


def _action_row(kind: str, leaf: Json) -> tuple[str, str]:
    choice = "choice/{}/{}[{}:{}]".format(kind, leaf["source"], *leaf["columns"])
    if leaf["source"] == "discrete":
        value = f"{_short(leaf['starts'])} + {choice}, among {_short(leaf['options'])} options"
    else:
        centre, radius, low, high = (_short(leaf[key]) for key in ("centre", "radius", "low", "high"))
        value = f"clip({centre} + {radius} x {choice}, {low}, {high})"
    return f"action{show_path(leaf['path'])}", f"= {value}, as {leaf['dtype']} of shape {leaf['shape']}"


def _short(values: list[Any]) -> str:
    return textwrap.shorten(json.dumps(values, ensure_ascii=False), 80, placeholder=" ...]")


def _table(title: str, rows: Sequence[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n  ".join([title, *lines])
