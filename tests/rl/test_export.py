"""`huddle export`: the graph against the trained module, the layouts against the codecs, and bad input."""

import json
import pickle
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete
from own_games import ROOT, learn, toys
from typer.testing import CliRunner

from huddle.cli.main import app
from huddle.experiment.errors import InputError, RunError
from huddle.experiment.run_folder import RunFolder
from huddle.experiment.storage import Storage
from huddle.models import TeamModule
from huddle.models.config import BUILT_IN_MODELS
from huddle.pettingzoo_envs.loading import make_parallel_env
from huddle.pettingzoo_envs.spaces import space_to_json
from huddle.pettingzoo_envs.spaces_actions import ActionCodec
from huddle.pettingzoo_envs.spaces_observations import ObservationCodec
from huddle.rl import export_policy, load_policy
from huddle.rl.export_player import OnnxPolicy, decode, encode, encode_mask
from huddle.rl.saved import SavedTeams

HERE = Path(__file__).parent
PATROL, PORTERS = f"{HERE}/export_games.py:Patrol", f"{ROOT}/examples/own_task_game.py:Porters"
TWO_TEAMS = "teams={red: {agents: [scout, guard_0]}, blue: {agents: ['guard_[1-9]'], model: {name: cloned}}}"
# On a grid, so with many ties.
CROWDED = "model={channel: local, range: 3, max_neighbours: 2, cell: gru, egocentric: true}"

# The models -> the game, its settings in training, those for another team size, and the rest of the config.
CASES = {
    "commnet": ("predator_prey", {"size": 6, "n_agents": 7}, {"n_agents": 20}, [CROWDED]),
    "independent": ("simple_spread", {"continuous_actions": True}, None, ["model.cell=rnn"]),
    "fully_connected": ("levers", {"pool": 20}, None, []),
    "discrete": ("predator_prey", {"talking_prey": True}, {"n_agents": 2}, ["model.cell=lstm"]),
    "ic3net": ("traffic_junction", {"level": "easy"}, {"n_agents": 9}, ["model.cell=rnn"]),
    "tarmac": ("hare_hunters", {"size": 9}, {"n_agents": 3}, ["model.attention_heads=2"]),
    "variational": ("predator_prey", {}, {"n_agents": 1}, ["model.latent_steps=3"]),
    "shared cloned": (PATROL, {}, {"scouts": 4, "guards": 2}, [TWO_TEAMS]),
    "hierarchical": ("traffic_junction", {"level": "easy"}, {"n_agents": 2}, []),
    "recursive": ("crafting", {}, None, ["model.call_prior=0.5"]),
    "task_conditional": (PORTERS, {}, None, []),
    f"{ROOT}/examples/own_model.py:Loudest": ("simple_spread", {}, None, []),
}


def trained(folder, model, game, *overrides):
    """Two updates. The large logits make every probability depend strongly on the input."""
    small = ("algo.games=4", "algo.rollout=8", "model.width=16", "model.exchanges=1", "model.logit_scale=2")
    return learn(folder, None, *small, f"env.name={game}", f"model.name={model}", *overrides, steps=64).path


def record(run, env, monkeypatch):
    """One episode of the trained modules: what `act` was given, and the actions and outputs of each step."""
    outputs, given, played = [], [], []

    def step(module, columns):
        outputs.append(module.inspect(columns))
        return outputs[-1]

    monkeypatch.setattr(TeamModule, "step", step)
    policy, (observations, infos) = load_policy(run, agents=env, seed=0), env.reset(seed=1)
    while env.agents:
        given.append(deepcopy((observations, infos, env.agents)))
        actions = policy.act(observations, infos, env.agents)
        acting = {agent: actions[agent] for agent in env.agents if infos[agent].get("active", True)}
        played.append((acting, outputs.copy()))
        outputs.clear()
        observations, _, _, _, infos = env.step(actions)
    return given, played


def flat(action):
    return np.hstack(list(action.values())) if isinstance(action, dict) else action


def test_every_model_is_among_the_cases():
    assert set(" ".join(CASES).split()) > set(BUILT_IN_MODELS)


@pytest.mark.parametrize("models", CASES, ids=lambda name: name.rpartition("/")[2])
def test_an_export_alone_plays_a_whole_episode_as_the_trained_model_does(tmp_path, monkeypatch, models):
    game, settings, resized, overrides = CASES[models]
    model = models if ":" in models else models.split()[0]
    run = trained(tmp_path, model, game, f"env={json.dumps(settings)}", *overrides)
    export_policy(run, tmp_path / "export")

    episodes, expected = [], []
    for changes in [{}, resized] if resized else [{}]:
        env = make_parallel_env(game, settings | changes)
        agents = list(env.possible_agents)
        if game == PATROL:  # later scouts are like the second
            agents = {agent: min(agent, "scout_1") for agent in agents}
        given, played = record(run, env, monkeypatch)
        episodes.append((agents, given))
        expected += played
    file = tmp_path / "episodes"
    file.write_bytes(pickle.dumps(episodes))
    subprocess.run([sys.executable, HERE / "replay_export.py", tmp_path / "export", file], check=True)

    replayed = [step for episode in pickle.loads(file.read_bytes()) for step in episode]
    gaps, spreads = [], []
    for (actions, teams), (wanted_actions, wanted_teams) in zip(replayed, expected, strict=True):
        for agent, action in wanted_actions.items():
            np.testing.assert_allclose(flat(actions[agent]), flat(action), atol=1e-3)
        for outputs, wanted in zip(teams, wanted_teams, strict=True):
            for name in (name for name in wanted if name.startswith(("probabilities/", "mean/", "std/"))):
                gaps.append(np.abs(outputs[name] - wanted[name][:, 0].numpy()).max())
                spreads.append(np.ptp(outputs[name]))
    print(f"{len(replayed)} steps, largest difference {max(gaps):.1e}")
    assert max(gaps) < 1e-4 and max(spreads) > 0.01


@pytest.mark.parametrize("name", toys.OBSERVATIONS)
def test_the_layout_encodes_observations_as_training_does(name):
    space, observe = toys.OBSERVATIONS[name]
    codec = ObservationCodec(space)
    for observation in map(observe, range(4)):
        for part, leaves in json.loads(json.dumps(codec.layout())).items():
            np.testing.assert_array_equal(encode(observation, leaves), codec.encode([observation])[part][0])


@pytest.mark.parametrize("name", toys.ACTIONS)
def test_the_layout_decodes_actions_as_training_does(name):
    space, random = toys.ACTIONS[name][0], np.random.default_rng(0)
    codec = ActionCodec(space)
    kind = json.loads(json.dumps({"action": codec.layout(), "action_space": space_to_json(space)}))
    for _ in range(10):
        continuous = random.normal(0, 2, codec.continuous).astype(np.float32)
        choices = {"discrete": random.integers(np.array(codec.discrete, int)), "continuous": continuous}
        (wanted,) = codec.decode({source: values[None] for source, values in choices.items()})
        assert repr(decode(choices, kind)) == repr(wanted)


def test_the_layout_reads_masks_as_training_does():
    codec = ActionCodec(Dict(a=Discrete(2), b=MultiBinary(3), c=MultiDiscrete([2, 1])))
    for mask in ({"a": [0, 1], "b": np.int8([0, 1, 2]), "c": ([1, 0], [1])}, {"a": [1, 0]}, [1, 0] * 5 + [1]):
        np.testing.assert_array_equal(encode_mask(mask, codec.layout()), codec.encode_masks([mask])[0])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    teams = "teams={left: {agents: [predator_0]}, right: {agents: ['predator_[1-9]']}}"
    return trained(
        tmp_path_factory.mktemp("run"), "independent", "predator_prey", teams, "model.agent_ids=true"
    )


def test_the_command_writes_a_team_that_plays_greedily(run, tmp_path):
    result = CliRunner().invoke(app, ["export", run, "-o", str(tmp_path), "--team", "right"])
    assert result.exit_code == 0 and "right.onnx, for a team of 4" in result.output
    names = {"README.txt", "export.json", "onnx_policy.py", "right.onnx", "right.safetensors"}
    assert {file.name for file in tmp_path.iterdir()} == names
    assert not any(str(ROOT).encode() in file.read_bytes() for file in tmp_path.iterdir())
    assert "observation/predator/floats[0:47]" in (tmp_path / "README.txt").read_text()
    weights = SavedTeams.load(run).weights["right"].items()
    policy_weights = {name: array for name, array in weights if not name.startswith("critic.")}
    np.testing.assert_equal(safetensors.numpy.load_file(tmp_path / "right.safetensors"), policy_weights)

    env = make_parallel_env("predator_prey", {})
    observations, infos = env.reset(seed=0)
    policy = OnnxPolicy(tmp_path, agents=env.possible_agents, greedy=True)
    assert policy.act(observations, infos) == load_policy(run, "right", greedy=True).act(observations, infos)
    with pytest.raises(ValueError, match="needs 4 of the kind 'predator', not 1"):
        OnnxPolicy(tmp_path, agents=["predator_1"])
    with pytest.raises(ValueError, match="Unknown agent 'wolf'"):
        policy.act({"wolf": observations["predator_0"]})


def test_nothing_is_overwritten(run, tmp_path):
    (tmp_path / "notes").write_text("mine")
    refused = {tmp_path: "not empty", tmp_path / "notes": "is a file", tmp_path / "notes/in": "not a folder"}
    for out, message in refused.items():
        with pytest.raises(InputError, match=message):
            export_policy(run, out)
    with pytest.raises(InputError, match="Did you mean 'left'"):
        export_policy(run, tmp_path / "new", "lefd")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_failed_write_leaves_no_file(run, tmp_path, monkeypatch):
    def write(storage, name, content, write=Storage.write):
        if name == "README.txt":
            raise OSError("No space left on device")
        write(storage, name, content)

    monkeypatch.setattr(Storage, "write", write)
    with pytest.raises(InputError, match="No space left"):
        export_policy(run, tmp_path, "left")
    assert not list(tmp_path.iterdir())


def test_the_example_plays_a_released_run(tmp_path):
    export_policy(HERE / "released" / "format-1", tmp_path)
    game = "huddle.pettingzoo_envs.simple_spread_v0:parallel_env"
    command = [sys.executable, ROOT / "examples" / "play_onnx.py", tmp_path, game, "--episodes", "1"]
    policy, env = load_policy(HERE / "released" / "format-1", seed=0), make_parallel_env("simple_spread", {})
    (observations, infos), total = env.reset(seed=0), 0
    while env.agents:
        observations, rewards, _, _, infos = env.step(policy.act(observations, infos))
        total += sum(rewards.values())
    assert subprocess.check_output(command, text=True) == f"episode 0: team return {total:.2f}\n"


def test_the_example_makes_a_users_game_with_the_settings_of_training(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from huddle.pettingzoo_envs import levers_v0\n"
        "def make(pool=500, api_key=''):\n"
        "    return levers_v0.parallel_env(pool=pool)\n"
    )
    run = trained(tmp_path, "commnet", f"{tmp_path}/mine.py:make", "env.pool=7", "env.api_key=hunter2")
    assert export_policy(run, tmp_path / "out")["game_settings"] == {"pool": 7, "api_key": "(hidden)"}

    def play(*arguments):
        command = [sys.executable, ROOT / "examples" / "play_onnx.py", "out", *arguments]
        return subprocess.run(command, cwd=tmp_path, text=True, capture_output=True, check=False)

    assert play("mine.py:make").stdout.count("team return") == 5
    assert "the shape [9], and the policy takes [7]" in play("mine:make", "--settings", '{"pool": 9}').stderr


def test_a_model_that_branches_on_its_input_is_named(tmp_path):
    (tmp_path / "moody.py").write_text(
        "from huddle.models import CommNet\n"
        "class Moody(CommNet):\n"
        "    def think(self, inputs, draws):\n"
        "        thought = super().think(inputs, draws)\n"
        "        return thought._replace(hidden=-thought.hidden) if inputs.first.any() else thought\n"
    )
    run = trained(tmp_path, f"{tmp_path}/moody.py:Moody", "levers", "env.pool=5")
    with pytest.raises(RunError, match="Moody cannot be exported"):
        export_policy(run, tmp_path / "export")
    assert not (tmp_path / "export").exists()


def test_a_supervised_run_is_refused(tmp_path):
    with RunFolder.create(tmp_path / "run", "babi", {"task": "babi"}) as folder:
        folder.checkpoints.save(1, {}, {})
    with pytest.raises(InputError, match="task babi, which has no game"):
        export_policy(tmp_path / "run", tmp_path / "export")
