import pytest

from huddle.experiment.config import RunConfig, flatten, parse_overrides, read_config
from huddle.experiment.errors import InputError
from huddle.experiment.yaml_text import dump_yaml, parse_yaml


@pytest.fixture
def presets(tmp_path):
    folder = tmp_path / "presets"
    folder.mkdir()
    (folder / "junction.yaml").write_text("steps: 100\nenv: {name: junction, level: easy}\n")
    (folder / "loop.yaml").write_text("preset: loop\n")
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_windows_file_builds_on_a_preset(tmp_path, presets, encoding):
    file = tmp_path / "my.yaml"
    text = "preset: junction\r\nlr: 1e-3\r\nenv.level: hard\r\nnote: Zoë\r\nversions: {ray: 2}\r\n"
    file.write_bytes(text.encode(encoding))
    assert read_config(str(file), ["steps=2e6"], presets) == {
        "steps": 2e6,
        "lr": 0.001,
        "note": "Zoë",
        "env": {"name": "junction", "level": "hard"},
    }


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-05", 1e-5),
        ("-3", -3),
        ("True", True),
        ("None", None),
        ("null", None),
        ("[1, 2]", [1, 2]),
        ("{'lr': 0.1}", {"lr": 0.1}),
        ("'12'", "12"),
        ("010", "010"),
        ("1:30", "1:30"),
        ("game.py:make", "game.py:make"),
        ("a=b # c: d", "a=b # c: d"),
        ("${oc.env:HOME}", "${oc.env:HOME}"),
    ],
)
def test_values_on_the_command_line(text, value):
    assert parse_overrides([f"--a.b={text}"]) == {"a": {"b": value}}


def test_text_survives_a_round_trip():
    data = {"texts": ["1e3", "007", "no", "${oc.env:HOME}", "${open", "???", "Zoë\nx"], "lr": 1e-5}
    assert parse_yaml(dump_yaml(data), "test") == data
    assert parse_yaml("a: ${oc.env:HOME}\nb: x${open", "test") == {"a": "${oc.env:HOME}", "b": "x${open"}


def test_dotted_and_nested_overrides_merge_without_touching_the_source(presets):
    source = {"env": {"name": "a", "size": {"x": 1, "y": 2}}}
    merged = read_config(source, {"env.size.x": 5, "env": {"level": "hard"}}, presets)
    assert flatten(merged) == {"env.name": "a", "env.size.x": 5, "env.size.y": 2, "env.level": "hard"}
    assert source == {"env": {"name": "a", "size": {"x": 1, "y": 2}}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: [1\nb: 2\n", "line 2"),
        (b"a: 1\na: 2\n", "duplicate key a"),
        (b"env:\n\tlevel: hard\n", "line 2.*not tabs"),
        ("a:\xa01\nb: 2\n".encode(), "no-break space"),
        (b"# nothing yet\n", "is empty"),
        (b"steps:100\n", "space after each colon"),
        (b"a: caf\xe9\n", "UTF-8"),
        (b"a: !!python/object/apply:os.getcwd []\n", "Broken YAML"),
        (b"preset: junktion\n", "Did you mean 'junction'"),
        (b"preset: loop\n", "builds on itself"),
        pytest.param(b"#" * 2**21, "1 MiB", id="huge"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, presets, content, message):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_config(tmp_path / "bad.yaml", None, presets)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("resources.runner=1", "Did you mean 'resources.runners'"),
        ("runners=1", "Did you mean 'resources.runners'"),
        ("wandb.mode=ofline", "Did you mean 'offline'"),
        ("wandb=on", "wandb.KEY=VALUE"),
        ("wandb.project=team/name", "none of /"),
        ("seed=true", "seed: it should be a number"),
        ("seed=1.5", "seed: it should be a valid integer"),
        ("checkpoint.every_seconds=.nan", "finite"),
        ("checkpoint.keep=0", "checkpoint.keep: it should be greater than or equal to 1"),
        ("seed", "Expected key=value"),
        ("a..b=1", "Bad key"),
    ],
)
def test_a_bad_value_names_its_key(override, message):
    with pytest.raises(InputError, match=message):
        RunConfig.validate(parse_overrides([override]))


def test_numbers_and_names_take_the_type_of_their_key():
    config = RunConfig.validate(parse_overrides(["seed=2e6", "wandb.group=2024", "wandb.name=007"]))
    assert (config.seed, config.wandb.group, config.wandb.name) == (2_000_000, "2024", "007")
    assert type(config.seed) is int
