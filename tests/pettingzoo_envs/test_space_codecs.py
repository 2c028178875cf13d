import json

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Text, Tuple

from huddle.experiment.errors import InputError
from huddle.pettingzoo_envs.spaces import BadRow
from huddle.pettingzoo_envs.spaces_actions import ActionCodec
from huddle.pettingzoo_envs.spaces_observations import ObservationCodec
from huddle.pettingzoo_envs.spec import GameSpec, Kind

SPACES = [
    Box(-np.inf, np.inf, (2, 3)),
    Box(np.array([-np.inf, 0, 0.1]), np.array([1, np.inf, 0.7]), dtype=np.float64),
    Box(-3, 3, (), np.int16),
    Box(0, 1, (3,), bool),
    Discrete(5, start=-2),
    MultiDiscrete([[2, 3], [4, 5]], start=[[1, 0], [-1, 7]], dtype=np.int32),
    MultiBinary([2, 2]),
    Dict(z=Discrete(2), a=Tuple([Box(0, 9, (2,), np.uint8), MultiBinary(3)]), empty=Box(0, 1, (0,))),
]


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_a_spec_survives_strict_json(space):
    spec = GameSpec(("a", "b"), (Kind("k", (0, 1), space, space),), state_size=3, max_steps=9)
    loaded = GameSpec.from_json(json.loads(json.dumps(spec.to_json(), allow_nan=False)))
    assert loaded == spec
    space.seed(0)
    samples = [space.sample() for _ in range(4)]
    np.testing.assert_equal(*(s.kinds[0].observation_codec.encode(samples) for s in (loaded, spec)))


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_decoded_actions_lie_in_the_space(space):
    codec, random = ActionCodec(space), np.random.default_rng(0)
    outputs = {
        "discrete": (random.random((50, len(codec.discrete))) * codec.discrete).astype(np.int64),
        "continuous": random.normal(0, 2, (50, codec.continuous)).astype(np.float32),
    }
    actions = codec.decode(outputs)
    assert len(actions) == 50
    assert all(space.contains(action) for action in actions)


def test_box_actions_are_scaled_to_their_bounds():
    largest = np.finfo(np.float32).max
    low, high = np.float32([10, -np.inf, 5, -np.inf, -largest]), np.float32([20, np.inf, np.inf, 5, largest])
    outputs = np.repeat(np.float32([[-3], [-1], [0], [1], [3]]), 5, axis=1)
    columns = np.array(ActionCodec(Box(low, high)).decode({"continuous": outputs})).T.tolist()
    unscaled = [-3, -1, 0, 1, 3]
    assert columns == [[10, 10, 15, 20, 20], unscaled, [5, 5, 6, 7, 9], [1, 3, 4, 5, 5], unscaled]


def test_nested_observations_are_laid_out_in_order():
    space = Dict(
        x=Box(-9, 9, (2,)),
        choice=Discrete(3, start=1),
        action_mask=MultiBinary(4),
        rest=Tuple([MultiDiscrete([2, 2]), Box(0, 9, (), np.int64), MultiBinary(2)]),
    )
    observation = {"x": [1.5, -2], "choice": 3, "action_mask": [1, 1, 1, 1], "rest": ([1, 0], 7, [0, 1])}
    encoded = ObservationCodec(space).encode([observation])
    assert encoded["floats"].tolist() == [[1.5, -2, 7]]
    assert encoded["bits"].tolist() == [[0, 0, 1, 0, 1, 1, 0, 0, 1]]


@pytest.mark.parametrize(
    ("space", "parts"),
    [
        (Box(0, 255, (457, 120, 3), np.uint8), {"image0": ((457, 120, 3), "uint8")}),
        (Box(0, 255, (4, 84, 80), np.uint8), {"image0": ((84, 80, 4), "uint8")}),
        (Box(0, 255, (20, 30), np.uint8), {"image0": ((20, 30, 1), "uint8")}),
        (Box(0, 5, (20, 20, 3), np.uint8), {"image0": ((20, 20, 3), "float32")}),
        (Box(0, 2, (13, 13, 5)), {"floats": ((845,), "float32")}),
        (Box(-1, 1, (27, 20), np.float64), {"floats": ((540,), "float32")}),
        (Dict(action_mask=MultiBinary(2)), {"bits": ((1,), "uint8")}),
    ],
)
def test_pictures_become_images_and_small_grids_vectors(space, parts):
    codec = ObservationCodec(space)
    encoded = codec.encode([space.sample()])
    assert codec.parts == parts == {name: (a.shape[1:], str(a.dtype)) for name, a in encoded.items()}


def test_channels_move_last():
    picture = np.random.default_rng(0).integers(256, size=(3, 16, 20), dtype=np.uint8)
    encoded = ObservationCodec(Box(0, 255, picture.shape, np.uint8)).encode([picture])
    np.testing.assert_array_equal(encoded["image0"][0], np.moveaxis(picture, 0, -1))


@pytest.mark.parametrize(
    ("space", "bad", "reason"),
    [
        (Box(-1, 1, (2,)), [0, np.nan], "NaN"),
        (Box(0, 255, (16, 16), np.uint8), np.full((16, 16), np.inf), "infinity"),
        (Box(-1, 1, (2,)), [0, 0, 0], r"shape \(3,\) where \(2,\)"),
        (Box(-1, 1, (2,)), "text", "cannot be read"),
        (Discrete(3), 3, "outside"),
        (Discrete(3), -1, "outside"),
        (Discrete(3), 0.5, "outside"),
        (MultiBinary(2), [0, 2], "other than 0 and 1"),
        (Dict(x=Discrete(2)), {}, r"no entry \['x'\]"),
    ],
)
def test_a_bad_observation_is_traced_to_its_row(space, bad, reason):
    with pytest.raises(BadRow, match=reason) as raised:
        ObservationCodec(space).encode([space.sample(), bad, space.sample()])
    assert raised.value.row == 1


@pytest.mark.parametrize(
    ("space", "mask", "flags"),
    [
        (Discrete(3), [True, False, True], [1, 0, 1]),
        (MultiDiscrete([2, 3]), (np.int8([0, 1]), np.int8([1, 1, 0])), [0, 1, 1, 1, 0]),
        (MultiDiscrete([2, 2]), (np.int8([0, 1]), np.int8([1, 0])), [0, 1, 1, 0]),
        (MultiDiscrete([2, 3]), np.int8([0, 1, 1, 1, 0]), [0, 1, 1, 1, 0]),
        (MultiBinary(3), np.int8([0, 1, 2]), [1, 0, 0, 1, 1, 1]),
        (Dict(a=Box(0, 1), b=Discrete(2), c=Discrete(2)), {"a": None, "c": [0, 1]}, [1, 1, 0, 1]),
        (Tuple([Discrete(2), Box(0, 1)]), (np.int8([1, 0]), None), [1, 0]),
    ],
)
def test_masks_come_flat_or_as_gymnasium_nests_them(space, mask, flags):
    assert ActionCodec(space).encode_masks([mask, mask]).tolist() == [flags, flags]


@pytest.mark.parametrize("mask", [[1, 1], [0, -np.inf, 0], "all"])
def test_a_bad_mask_is_refused(mask):
    with pytest.raises(BadRow, match="action mask"):
        ActionCodec(Discrete(3)).encode_masks([mask])


@pytest.mark.parametrize("codec", [ObservationCodec, ActionCodec])
@pytest.mark.parametrize(
    ("space", "reason"),
    [
        (Dict(say=Text(5)), r"Text are not supported \(at \['say'\]\)"),
        (Sequence(Discrete(2)), "Sequence"),
        (Discrete(10**12), "limit"),
    ],
)
def test_unsupported_and_huge_spaces_are_refused(codec, space, reason):
    with pytest.raises(InputError, match=reason):
        codec(space)
