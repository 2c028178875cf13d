"""`huddle render`, and clips in W&B."""

import logging
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageSequence
from typer.testing import CliRunner

from huddle import supervised
from huddle.analysis import render
from huddle.cli.main import app
from huddle.experiment.errors import InputError
from huddle.experiment.run_folder import RunFolder
from huddle.pettingzoo_envs.drawing import Overlay
from huddle.pettingzoo_envs.drawing.painter import Painter
from huddle.rl import train
from huddle.rl.clip_players import rescale

GAMES = Path(__file__).with_name("drawn_games.py")
TINY = {
    "steps": 32,
    "algo": {"games": 2, "rollout": 8, "epochs": 1, "minibatches": 1},
    "resources": {"cpus": 1, "runners": 0},
    "speed": {"compile": False},
    "evaluation": {"episodes": 0},
}
OFFLINE = {"wandb.project": "tests", "wandb.mode": "offline"}


def trained(folder, game, overrides=None, **config):
    return train(TINY | {"env": {"name": game}} | config, overrides, out=folder / "run").path


@pytest.fixture(scope="module")
def junction(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("junction"), "traffic_junction", {"env.max_steps": 20})


@pytest.fixture(scope="module")
def lamp(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("lamp"), f"{GAMES}:Lamp")


@pytest.fixture
def shown(monkeypatch, tmp_path):
    """Renders a run, and gives each frame's overlay with the state of the game in which it was drawn."""

    def frames(run, overrides=None, **settings):
        seen, picture = [], Painter.picture

        def watch(painter, overlay):
            seen.append(SimpleNamespace(**overlay._asdict(), game=painter.game.get_state()))
            return picture(painter, overlay)

        with monkeypatch.context() as patch:
            patch.setattr(Painter, "picture", watch)
            render(run, tmp_path / "shown.gif", overrides, force=True, width=240, **settings)
        return seen[2:]  # the first two only check and measure the picture

    return frames


def frames_of(file):
    return np.array([np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open(file))])


def huddle(*arguments):
    return CliRunner().invoke(app, ["render", *map(str, arguments)])


def test_the_command_writes_one_episode_and_the_seed_decides_which(junction, tmp_path):
    files = [tmp_path / "new folder" / name for name in ("a.gif", "b.GIF", "c.gif")]
    for file, seed in zip(files, (1, 1, 2), strict=True):
        result = huddle(junction, f"seed={seed}", "-o", file, "--width", 240)
        assert result.exit_code == 0 and file.name in result.output
    assert frames_of(files[0]).shape[::2] == (21, 240)
    assert files[0].read_bytes() == files[1].read_bytes() != files[2].read_bytes()
    assert sorted(files[0].parent.iterdir()) == files


def test_a_file_is_replaced_only_by_force_and_only_by_a_whole_clip(lamp, tmp_path):
    (file := tmp_path / "mine.gif").write_text("mine")
    result = huddle(lamp, "-o", file)
    assert result.exit_code == 2 and "--force" in result.output
    with pytest.raises(RuntimeError, match="bulb"):
        render(lamp, file, {"env.form": "breaks"}, force=True)
    assert file.read_text() == "mine" and list(tmp_path.iterdir()) == [file]
    assert huddle(lamp, "-o", file, "--force").exit_code == 0 and file.read_bytes().startswith(b"GIF89a")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "clip.mp4"], "clip.gif"),
        (["--width", 5_000], "2048"),
        (["--fps", 0], "fps"),
        (["--epsiodes", 2], "Did you mean '--episodes'"),
        (["steps=5"], "Use --steps"),
        (["model.width=8"], "no effect"),
        (["env.n_agnets=3"], "Did you mean 'env.n_agents'"),
        (["--episodes", 500, "--steps", 10_000], "Lower --steps or --width"),
        (["env.level=city", "env.n_agents=3e5", "--episodes", 10, "--width", 240], "or env.n_agents"),
    ],
    ids=str,
)
def test_bad_input_is_named_and_leaves_nothing(junction, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = huddle(junction, "-o", "clip.gif", *arguments)
    assert result.exit_code == 2 and message in result.output and not list(tmp_path.iterdir())


def test_halos_belong_to_the_cars_in_the_same_frame_at_any_team_size(junction, shown):
    *playing, last = shown(junction, {"env.level": "city", "env.n_agents": 30})
    loudness = np.array([frame.loudness for frame in playing])
    on_road = np.array([frame.game["acts"][0] for frame in playing])
    assert on_road.shape == (20, 30) and not on_road.all() and ((loudness > 0) == on_road).all()
    assert loudness.max() == 1 and not last.loudness.any()
    assert all(frame.loudness is None for frame in shown(junction, mute=True, steps=2))


def test_each_team_is_scaled_by_itself_and_silence_stays_silent():
    teams = {"loud": [0, 1], "soft": [2, 3]}
    overlays = rescale([Overlay(teams, np.array(row)) for row in ([100, 300, 0, 1.0], [200, 300, 3, 3.0])])
    np.testing.assert_allclose(
        [overlay.loudness for overlay in overlays], [[0.02, 1, 0, 0.02], [0.51, 1, 1, 1]]
    )


def test_episodes_follow_one_another_up_to_the_limit(junction, shown, caplog):
    with caplog.at_level(logging.INFO, "huddle"):
        clocks = [
            frame.game["steps"][0] for frame in shown(junction, {"env.max_steps": 2}, episodes=3, steps=5)
        ]
    assert clocks == [0, 1, 2, 0, 1, 2, 0, 1] and "stops after 5 steps" in caplog.text
    assert len(shown(junction, {"env.max_steps": 2})) == 21


def test_teams_show_their_goals_and_symbols(tmp_path, shown):
    teams = {
        "planners": {"agents": ["agent_0", "agent_3"], "model": {"name": "hierarchical", "goal_steps": 3}},
        "signers": {"agents": ["agent_1", "agent_2"], "model": {"name": "discrete", "exchanges": 1}},
    }
    frames = shown(trained(tmp_path, "simple_spread", {"env.n_agents": 4}, teams=teams), steps=12)
    assert frames[0].teams == {"planners": [0, 3], "signers": [1, 2]}
    tags = np.array([frame.tags for frame in frames[:-1]])
    assert (tags.astype("U1") == list("gssg")).all()
    goals = tags[:, 0].reshape(4, 3)
    assert (goals == goals[:, :1]).all() and len(set(goals[:, 0])) > 1


def test_a_recursive_policy_shows_its_calls_under_its_task(tmp_path, shown):
    model = {"name": "recursive", "call_depth": 2, "call_prior": 0.5}
    frames = shown(trained(tmp_path, "crafting", {"env.tasks": "make axe"}, model=model), steps=15)
    assert {frame.stack[0] for frame in frames} == {"make axe"}
    assert max(len(frame.stack) for frame in frames) == 3


def test_a_shared_latent_is_shown_and_wrappers_keep_the_overlay(tmp_path, shown):
    overrides = {"env.wrappers": ["frame_stack_v1"], "model.name": "variational", "model.latent_size": 5}
    first, second, _ = shown(trained(tmp_path, "simple_spread", overrides), steps=2)
    assert first.latent.shape == (5,) and (first.latent != second.latent).all()


@pytest.mark.parametrize("form", ["rgb", "rgba", "grey"])
def test_an_outside_game_draws_itself_with_no_display(lamp, tmp_path, monkeypatch, form):
    monkeypatch.delenv("SDL_VIDEODRIVER")
    frames = frames_of(render(lamp, tmp_path / "lamp.gif", {"env.form": form}, episodes=1))
    assert frames.shape == (5, 120, 240, 3) and "SDL_VIDEODRIVER" not in os.environ
    assert abs(frames.T - np.arange(0, 241, 60)).max() <= 4


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"env.form": "nothing"}, "has no renderer"), ({"env.form": "text"}, "drew a str")],
)
def test_a_renderer_that_gives_no_picture_is_explained(lamp, tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        render(lamp, tmp_path / "lamp.gif", overrides)


def test_a_batched_game_may_draw_itself(tmp_path):
    frames = frames_of(render(trained(tmp_path, f"{GAMES}:GreenLevers"), tmp_path / "green.gif"))
    assert abs(frames - np.array([0, 200, 0])).max() <= 4


def test_mpe2_is_drawn_by_its_own_renderer(tmp_path):
    run = trained(tmp_path, "mpe2.simple_spread_v4:parallel_env")
    frames = frames_of(render(run, tmp_path / "spread.gif", steps=4, width=240))
    assert frames.shape[1:] == (240, 240, 3) and (frames[0] != frames[-1]).any()


def test_a_supervised_run_is_drawn_by_its_task(tmp_path, monkeypatch):
    def draw(model, out, seed):
        out.write_text(f"{model} {out.suffix} {seed}")

    def load_run(run, overrides):
        return SimpleNamespace(render=draw, config=SimpleNamespace(**overrides)), "weights"

    monkeypatch.setitem(vars(supervised), "load_run", load_run)
    with RunFolder.create(tmp_path / "run", "line", {"task": "line"}) as folder:
        assert render(folder.path, tmp_path / "a.png", {"seed": 7}).read_text() == "weights .png 7"
        with pytest.raises(InputError, match="--mute is for clips of games"):
            render(folder.path, tmp_path / "b.png", mute=True)


def test_training_sends_clips_and_learns_just_the_same(tmp_path):
    settings = {"steps": 64, "env.max_steps": 5}
    plain = trained(tmp_path / "plain", "traffic_junction", settings)
    filmed = trained(tmp_path / "filmed", "traffic_junction", settings | OFFLINE | {"wandb.clips": 2})
    clips = list(Path(filmed).glob("wandb/offline-run-*/files/media/videos/clip_*.gif"))
    assert [len(frames_of(clip)) for clip in clips] == [24, 24]
    np.testing.assert_equal(*(RunFolder.open(run).checkpoints.load().groups for run in (plain, filmed)))


def test_clips_of_a_game_with_no_renderer_are_refused_before_training(tmp_path):
    with pytest.raises(InputError, match=r"wandb.clips=0.*no renderer"):
        trained(tmp_path, f"{GAMES}:Blind", OFFLINE | {"wandb.clips": 1})
    assert not list(tmp_path.iterdir())


def test_training_outlives_a_renderer_that_breaks(tmp_path, caplog):
    run = trained(tmp_path, f"{GAMES}:Lamp", OFFLINE | {"wandb.clips": 1, "env.form": "breaks"})
    assert "bulb" in caplog.text and RunFolder.open(run).checkpoints.load().step == 32
