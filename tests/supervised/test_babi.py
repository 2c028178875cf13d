import logging
import shutil

import numpy as np
import pytest
import torch

from huddle.experiment.errors import InputError
from huddle.models.story_reader import StoryReader
from huddle.supervised import evaluate, load_run, resume, train
from huddle.supervised.babi.config import SAMPLES_PER_TASK
from huddle.supervised.babi.stories import StoryData, parse_stories
from huddle.supervised.config import load_config

PEOPLE, THINGS, ROOMS = (
    line.split() for line in ("Ann Bob Cy Di", "key cup map hat", "attic barn cellar den")
)
QUICK = {"resources.cpus": 1, "model.width": 48, "optim.batch": 32, "validation.every": 800, "solved": 0.02}
TWO_STORIES = """1 Ann went to the barn.
2 Bob left.
3 Where is Ann? \tbarn\t1
4 Ann took the cup.
5 What does Ann hold?\tcup,key\t4
1 Bob went to the den.
2 Where is Bob?\tden\t1
"""


def stories(count, seed, two_facts):
    """Four people each hold a thing and stand in a room. Finding a thing takes two of the eight facts."""
    random, lines = np.random.default_rng(seed), []
    for _ in range(count):
        people, things, rooms = map(random.permutation, (PEOPLE, THINGS, ROOMS))
        facts = [f"{person} holds the {thing}." for person, thing in zip(people, things, strict=True)]
        facts += [f"{person} stands in the {room}." for person, room in zip(people, rooms, strict=True)]
        question = f"Where is {things[0] if two_facts else people[0]}?\t{rooms[0]}\t1"
        lines += [
            f"{number} {line}\n" for number, line in enumerate([*random.permutation(facts), question], 1)
        ]
    return "".join(lines)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Like the published archive, but task 10 has no 10k training file."""
    root = tmp_path_factory.mktemp("babi") / "tasks"
    for seed, (name, count) in enumerate(
        {
            "en-10k/qa2_two-facts_train": 1000,
            "en-10k/qa2_two-facts_test": 200,
            "en-10k/qa10_one-fact_test": 50,
            "en/qa10_one-fact_train": 300,
            "en/qa10_one-fact_test": 50,
        }.items()
    ):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.txt").write_text(stories(count, seed, "two" in name))
    shutil.make_archive(root, "gztar", root)
    return root


@pytest.fixture(scope="module")
def run(release):
    return train("babi", QUICK | {"data": f"{release}.tar.gz", "samples": 64_000}, out=release.parent / "run")


def test_each_task_gets_a_model_and_the_small_one_is_scored_apart(run):
    metrics = run.evaluation["metrics"]
    assert run.config.dataset.tasks == ("qa2", "qa10") and run.evaluation["samples"] == 250
    assert metrics["error"] == metrics["error/qa2"] and metrics["error"]["mean"] < 0.03
    assert metrics["error/qa10_1k"]["mean"] < 0.03 and metrics["failed_tasks"]["mean"] == 0
    assert 0.65 < metrics["guess_error"]["mean"] < 0.85
    assert metrics["guess_error/qa10_1k"]["mean"] > 0.6
    with pytest.raises(InputError, match="must stay those of the trained run: qa2, qa10"):
        evaluate(run, {"dataset.tasks": 2})
    assert run.samples < 16_000  # solved tasks end early
    assert evaluate(run) == run.evaluation


def test_streams_that_cannot_talk_cannot_join_two_facts(release, tmp_path):
    changes = {"data": release, "dataset.tasks": 2, "samples": 4800, "model.name": "independent"}
    metrics = train("babi", QUICK | changes, out=tmp_path / "run").evaluation["metrics"]
    assert metrics["error"]["mean"] > 0.6 and metrics["failed_tasks"]["mean"] == 1


def test_a_trained_model_answers_a_new_story(run, caplog):
    task, model = load_run(run)
    story = "Bob stands in the den. Ann holds the map. Ann stands in the barn. Bob holds the key."
    assert [task.answer(model, story, f"Where is {thing}?", task=2) for thing in ("map", "key")] == [
        "barn",
        "den",
    ]
    with caplog.at_level(logging.WARNING):
        task.answer(model, ["Bob stands in the very very old den"], "Where is Bob?", task="qa10")
    assert "never saw: old, very" in caplog.text
    with pytest.raises(InputError, match="Name one with task="):
        task.answer(model, story, "Where is key?")
    with pytest.raises(InputError, match="at least one word"):
        task.answer(model, "", "Where is key?", task=2)


def test_other_data_need_only_test_files_and_a_new_answer_counts_as_wrong(run, tmp_path):
    (tmp_path / "qa2_test.txt").write_text(stories(10, 9, True).replace("?\t", "?\tfar-"))
    (tmp_path / "qa10_test.txt").write_text(stories(10, 9, False))
    metrics = evaluate(run, {"data": tmp_path, "dataset.folder": "en-10k"})["metrics"]
    assert metrics["error/qa2"]["mean"] == 1 and metrics["error/qa10_1k"]["mean"] == 0


def test_a_run_stopped_in_its_second_task_resumes_exactly(release, tmp_path):
    changes = QUICK | {"data": release, "samples": 640, "model.width": 8}
    whole = train("babi", changes, out=tmp_path / "whole")
    assert not train("babi", changes, out=tmp_path / "cut", on_progress=lambda now: now.done > 400).finished
    resumed = resume(tmp_path / "cut")
    assert (resumed.validation, resumed.evaluation) == (whole.validation, whole.evaluation)


def test_a_test_file_that_repeats_the_training_file_draws_a_warning(tmp_path, caplog):
    for part in ("train", "test"):
        (tmp_path / f"own_{part}.txt").write_text(TWO_STORIES)
    train("babi", QUICK | {"data": tmp_path, "samples": 2}, out=tmp_path / "run")
    assert "own_test.txt repeats a file that training uses" in caplog.text


def test_the_default_budget_follows_the_number_of_tasks(release):
    for tasks, count in ((None, 2), ([10], 1), ("qa2, 10", 2)):
        config, _ = load_config("babi", {"data": release, "dataset.tasks": tasks}).packed(is_new=True)
        assert config.samples == count * SAMPLES_PER_TASK


@pytest.mark.parametrize(
    ("where", "changes", "message"),
    [
        ("en-10k", {"dataset.tasks": 10}, "lacks the _train.txt file of the task qa10.*tasks_1-20_v1-2"),
        ("", {"dataset.tasks": 20}, "Unknown task 'qa20'"),
        ("", {"dataset.folder": "en-10"}, "Did you mean 'en-10k'"),
        ("en/qa10_one-fact_train.txt", {}, "also needs its _test.txt file. Give the folder"),
    ],
)
def test_missing_files_are_named(release, tmp_path, where, changes, message):
    with pytest.raises(InputError, match=message):
        train("babi", {"data": release / where} | changes, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_question_sees_its_own_story_so_far_newest_first():
    parsed = parse_stories(TWO_STORIES, "file")
    lexicon = parsed.lexicon()
    batch = StoryData(parsed, lexicon, memory=2)[np.arange(3)]
    texts = [" ".join(lexicon["words"][word - 1] for word in row if word) for row in batch["words"]]
    assert [[texts[line] for line in story] for story in batch["story"]] == [
        ["bob left", "ann went to the barn"],
        ["ann took the cup", "bob left"],
        ["bob went to the den", ""],
    ]
    assert [texts[line] for line in batch["question"]] == [
        "where is ann",
        "what does ann hold",
        "where is bob",
    ]
    assert [lexicon["answers"][answer] for answer in batch["answer"]] == ["barn", "cup,key", "den"]
    assert [len(part.questions) for part in parsed.split(0.6)] == [2, 1]  # never within a story


@pytest.mark.parametrize(("old", "new"), [("\n", "\r\n"), ("\t", "    "), ("\n", " \t\n\n"), (",", ", ")])
def test_an_editors_changes_do_not_matter(old, new):
    assert parse_stories(TWO_STORIES.replace(old, new), "file") == parse_stories(TWO_STORIES, "file")


def test_an_accent_may_be_a_character_of_its_own():
    joined, apart = (TWO_STORIES.replace("den", word) for word in ("caf\u00e9", "cafe\u0301"))
    assert parse_stories(joined, "file") == parse_stories(apart, "file")


def test_an_answer_of_several_words_survives_the_loss_of_tabs():
    parsed = parse_stories(TWO_STORIES.replace("\t", " ").replace(",", ", "), "file")
    assert [question.answer for question in parsed.questions] == ["barn", "cup,key", "den"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2 Bob left.\n", "", "line 2: .* should have the ID 2 or 1"),
        ("2 Bob", "Bob", "line 2: 'Bob left.' is no ID"),
        ("\tden\t1", "", "line 7: .* no answer"),
        ("\tden\t", "\t\t", "line 7: .* no answer"),
        ("1 Bob went to the den.\n2", "1", "line 6: .* before the story"),
    ],
)
def test_a_damaged_line_is_named(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_stories(TWO_STORIES.replace(old, new), "file")


def test_an_answer_does_not_depend_on_the_rest_of_its_batch():
    parsed = parse_stories(TWO_STORIES, "file")
    data = StoryData(parsed, parsed.lexicon(), memory=50)
    torch.manual_seed(0)
    model = StoryReader(20, 3, 5, width=16, exchanges=2, parts=2, talks=True)

    def logits(rows):
        batch = data[np.array(rows)]
        return model(*(torch.tensor(batch[name]) for name in ("words", "story", "question")))

    assert torch.allclose(logits([0, 1, 2]), torch.cat([logits([row]) for row in range(3)]), atol=1e-5)


@pytest.mark.parametrize("weighted", [True, False])
def test_only_the_weighted_channel_heeds_how_loudly_a_stream_speaks(weighted):
    parsed = parse_stories(TWO_STORIES, "file")
    batch = StoryData(parsed, parsed.lexicon(), memory=50)[np.arange(3)]
    model = StoryReader(20, 3, 5, width=16, exchanges=1, parts=2, talks=True, weighted=weighted)
    model(*(torch.tensor(batch[name]) for name in ("words", "story", "question"))).sum().backward()
    assert model.voices[0].cell.dense.weight.grad.any()
    assert (model.voices[0].eagerness.weight.grad is not None) == weighted
