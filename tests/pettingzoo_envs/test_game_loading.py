import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from huddle.experiment.errors import InputError
from huddle.pettingzoo_envs.adapter import ParallelTeamEnv
from huddle.pettingzoo_envs.batched_game import BatchedGame
from huddle.pettingzoo_envs.loading import game_files, game_version, make_team_env, name_of, pack_game

TOYS = Path(__file__).parents[1].resolve() / "toy_games.py"
GAME = """
from toy_games import Crowd
from {helper} import SIZE

def parallel_env(extra=0):
    return Crowd(SIZE + extra)
"""


def write(folder, files):
    for name, text in {"toy_games.py": TOYS.read_text(), **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def size(name, folder=None, **arguments):
    return len(make_team_env(name, arguments, 1, folder=folder).spec.agents)


@pytest.mark.parametrize(
    "name",
    ["simple_spread", "simple_spread_v0", "huddle.pettingzoo_envs.simple_spread_v0:parallel_env"],
)
def test_built_in_games_load_batched(name):
    env = make_team_env(name, {"n_agents": 4}, 5)
    assert isinstance(env, BatchedGame)
    assert (env.games, len(env.spec.agents)) == (5, 4)
    assert game_files(name) == []
    assert game_version(name).startswith("huddle ")


@pytest.mark.parametrize(
    "name",
    [
        "mpe2.simple_spread_v4:parallel_env",
        "mpe2.simple_spread_v4",
        "mpe2.simple_spread_v4:env",
        "mpe/simple_spread-v4",
        "mpe/simple_spread_v4",
    ],
)
def test_installed_games_load_by_import_path_or_registry_id(name):
    import mpe2

    assert size(name, N=5) == 5
    assert pack_game(name) == (name, {})
    assert game_version(name) == f"mpe2 {mpe2.__version__}"


def test_files_of_the_same_name_never_mix(tmp_path):
    game = GAME.format(helper="helper")
    one, two = (write(tmp_path / n, {"game.py": game, "helper.py": f"SIZE = {n}"}) for n in "12")
    assert [size("game.py:parallel_env", folder) for folder in (one, two, one)] == [1, 2, 1]
    version = game_version("game.py", one)
    (one / "helper.py").write_text("SIZE = 7")
    assert size("game.py", one) == size("game:parallel_env", one) == 7
    assert game_version("game.py", one) != version


@pytest.mark.parametrize("name", ["pack/envs/game.py:parallel_env", "pack.envs.game:parallel_env"])
def test_a_packed_game_loads_after_the_original_is_gone(tmp_path, name):
    files = {
        "pack/__init__.py": "",
        "pack/envs/__init__.py": "",
        "pack/envs/game.py": GAME.format(helper="..sizes"),
        "pack/sizes.py": "from pathlib import Path\n"
        "SIZE = int((Path(__file__).parent / 'maps' / 'n').read_text())",
        "pack/maps/n": "6",
    }
    source = write(tmp_path / "source", files | {"pack/unused.py": "", "pack/maps/other": ""})
    packed_name, packed = pack_game(name, source)
    assert packed.keys() == {*files, "toy_games.py"}
    copy = write(tmp_path / "copy", {relative: path.read_text() for relative, path in packed.items()})
    shutil.rmtree(source)
    assert size(packed_name, copy) == 6


@pytest.mark.parametrize(
    ("helper", "marker", "root"),
    [("sizes", "__init__.py", "envs"), ("envs.sizes", "notes.txt", "."), (".sizes", "notes.txt", ".")],
)
def test_imports_resolve_from_the_files_folder_or_from_above(tmp_path, helper, marker, root):
    write(
        tmp_path,
        {"envs/game.py": GAME.format(helper=helper), "envs/sizes.py": "SIZE = 5", f"envs/{marker}": ""},
    )
    (tmp_path / "toy_games.py").rename(tmp_path / root / "toy_games.py")
    assert size("envs/game.py", tmp_path) == 5


def test_hidden_files_and_what_only_a_script_uses_are_not_packed(tmp_path):
    game = """
from pathlib import Path
HERE = Path(__file__).parent
MAPS, KEY, OUTSIDE = HERE / "maps", HERE / ".env", HERE / ".." / "outside"
if __name__ == "__main__":
    import plots
    print(HERE / "runs")
"""
    others = dict.fromkeys(["maps/one", "maps/.secret", ".env", "../outside", "plots.py", "runs/old"], "")
    folder = write(tmp_path / "source", {"game.py": game} | others)
    assert pack_game("game.py", folder)[1].keys() == {"game.py", "maps/one"}


def test_factories_that_can_be_imported_keep_their_names():
    from mpe2 import simple_tag_v4

    from huddle.pettingzoo_envs import traffic_junction_v0

    assert name_of(simple_tag_v4.parallel_env) == "mpe2.simple_tag_v4:parallel_env"
    assert name_of(traffic_junction_v0.parallel_env) == "traffic_junction"
    assert size(name_of(partial(simple_tag_v4.parallel_env, num_good=2))) == 5


def test_a_scripts_factories_load_elsewhere_without_running_it_again(tmp_path):
    script = """
import shutil
from toy_games import Crowd
from huddle.pettingzoo_envs.loading import name_of, pack_game

class Mine(Crowd):
    pass

for factory in (Mine, lambda: Crowd(8), Crowd):
    name, files = pack_game(name_of(factory))
    for relative, path in files.items():
        shutil.copy(path, f"../{relative}")
    print(name)
"""
    folder = write(tmp_path / "source", {"script.py": script})
    names = subprocess.check_output([sys.executable, "script.py"], cwd=folder, text=True).split()
    shutil.rmtree(folder)
    assert [size(name, tmp_path) for name in names] == [3, 8, 3]
    assert names[2] == "toy_games.py:Crowd"


def test_wrappers_apply_in_order_in_any_of_their_forms():
    wrappers = [
        "color_reduction_v0",
        {"name": "resize_v1", "x_size": 20, "y_size": 24},
        {"frame_stack": {"stack_size": 3}},
    ]
    env = make_team_env(f"{TOYS}:Sees", {"space": "image"}, 2, wrappers)
    env.reset(np.ones(2, bool))
    pictures = env.view().observations["agent"]["image0"]
    assert (pictures.shape, pictures.dtype, pictures.max() > 200) == ((2, 2, 24, 20, 3), np.uint8, True)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_a_factory_may_name_types_that_it_never_imports(tmp_path):
    (tmp_path / "game.py").write_text(
        "from huddle.pettingzoo_envs import levers_v0\n"
        "def make(pool: int, note: Unseen = None):\n"
        "    assert type(pool) is int\n"
        "    return levers_v0.parallel_env(pool=pool)\n"
    )
    assert make_team_env(f"{tmp_path}/game.py:make", {"pool": 2e1}, 1).games == 1


def test_built_in_games_can_be_wrapped():
    env = make_team_env("simple_spread", {}, 1, [{"name": "frame_stack_v1", "stack_size": 2}])
    assert isinstance(env, ParallelTeamEnv)
    assert env.spec.kinds[0].observation_parts == {"floats": ((36,), "float32")}


@pytest.mark.parametrize(
    ("name", "arguments", "wrappers", "message"),
    [
        ("trafic_junction", {}, [], "Did you mean 'traffic_junction'"),
        ("pursuit", {}, [], "Did you mean 'sisl/pursuit-v6'"),
        ("mpe/simple_spread-v3", {}, [], "Did you mean 'mpe/simple_spread-v4'"),
        ("", {}, [], "Unknown game"),
        ("mpe2.simple_spread_v3:parallel_env", {}, [], "Use mpe2.simple_spread_v4"),
        ("pettingzoo.mpe.simple_spread_v3:parallel_env", {}, [], "Use mpe2"),
        ("mpe2.simple_tga_v4:parallel_env", {}, [], "Did you mean 'simple_tag_v4'"),
        ("no_such_package.game:make", {}, [], "'no_such_package', which is not installed"),
        ("classic/tictactoe-v3", {}, [], "turn-based"),
        ("pettingzoo.classic.tictactoe.tictactoe:env", {}, [], "turn-based"),
        ("builtins:dict", {}, [], "not a PettingZoo ParallelEnv"),
        (f"{TOYS.parent}/toy_game.py:Toy", {}, [], "Did you mean 'toy_games.py'"),
        (f"{TOYS}:Tel", {}, [], "Did you mean 'Tell'"),
        (f"{TOYS}:BLANK", {}, [], "must be a function or class"),
        (f"{TOYS}:Crowd", {"n_agent": 2}, [], "Did you mean 'env.n_agents'"),
        (f"{TOYS}:Toy", {"size": 2}, [], "takes no arguments"),
        (f"{TOYS}:Faulty", {}, [], "missing 1 required"),
        ("mpe/simple_spread-v4", {"max_cycle": 2}, [], "Did you mean 'env.max_cycles'"),
        ("mpe/simple_spread-v4", {"local_ratio": 5}, [], "local_ratio is a proportion"),
        ("simple_spread", {"n_agent": 2}, [], "n_agents"),
        (f"{TOYS}:Toy", {}, ["flaten_v0"], "Did you mean 'flatten_v0'"),
        (f"{TOYS}:Toy", {}, [{"name": "resize_v1", "xsize": 3}], "Did you mean 'x_size'"),
        (f"{TOYS}:Toy", {}, ["color_reduction_v0"], "does not fit this game"),
        (f"{TOYS}:Toy", {}, [3], "Each of env.wrappers"),
    ],
)
def test_mistakes_name_their_cause(name, arguments, wrappers, message):
    with pytest.raises(InputError, match=message):
        make_team_env(name, arguments, 1, wrappers)


def test_a_bug_in_the_users_constructor_keeps_its_traceback(tmp_path):
    write(tmp_path, {"game.py": "def parallel_env(n):\n    return int('many')"})
    with pytest.raises(ValueError, match="many") as raised:
        size("game.py", tmp_path, n=1)
    assert raised.traceback[-1].path == tmp_path / "game.py"
