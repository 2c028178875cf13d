import logging
import math
import shutil
import textwrap

import numpy as np
import pytest
import torch

from huddle.experiment import extras
from huddle.experiment.errors import InputError
from huddle.models.word_orderer import all_orders, place_chances
from huddle.supervised import evaluate, load_run, train
from huddle.supervised.word_order.corpus import STOP, Bags, read_corpus
from huddle.supervised.word_order.task import errors
from huddle.supervised.word_order.wrapping import is_wrapped

# A sentence walks along this ring. Any word is as often at any place, so only the others tell where it is.
RING = "ant bee cat dog eel fox gnu hen ibis jay koi lark".split()  # noqa: SIM905
QUICK = {"resources.cpus": 1, "samples": 6400, "optim.batch": 64, "model.width": 32, "optim.lr": 0.01}


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("texts"), np.random.default_rng(0)
    for number in range(10):
        sentences = (" ".join(np.roll(RING, start)[:7]) for start in random.integers(12, size=60))
        (folder / f"{number}.txt").write_text(". ".join(sentences))
    return folder


@pytest.fixture(scope="module")
def run(texts, tmp_path_factory):
    return train("bag_to_sequence", QUICK | {"data": texts}, out=tmp_path_factory.mktemp("runs") / "run")


def sentences_of(corpus, text):
    parts = " ".join(corpus.words[word] or "|" for word in text).split("|")
    return [part.strip() for part in parts if part.strip()]


def test_the_model_and_the_ngram_baseline_learn_the_order(run):
    pytest.importorskip("nltk")
    means = {name: figure["mean"] for name, figure in run.evaluation["metrics"].items()}
    assert max(means[name] for name in ("error", "order_error", "ngram_error", "ngram_order_error")) < 0.02
    assert means["chance_error"] == pytest.approx(0.8) and run.evaluation["samples"] == 60


@pytest.mark.parametrize(("name", "least", "most"), [("commnet", 0, 0.05), ("independent", 0.7, 0.9)])
def test_a_stream_finds_its_place_only_by_the_exchanges(texts, tmp_path, name, least, most):
    changes = {"data": texts, "model.name": name, "model.head": "places", "evaluation.ngram": False}
    metrics = train("bag_to_sequence", QUICK | changes, out=tmp_path / "run").evaluation["metrics"]
    assert least <= metrics["error"]["mean"] <= most and "ngram_error" not in metrics


def test_a_trained_model_orders_new_words(run):
    task, model = load_run(run)
    assert task.order(model, "bee Lark cat koi ant") == ["koi", "Lark", "ant", "bee", "cat"]
    with pytest.raises(InputError, match="orders 5 words"):
        task.order(model, ["ant", "bee"])


def test_without_nltk_the_test_names_the_extra(run, monkeypatch, caplog):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with caplog.at_level(logging.WARNING):
        metrics = evaluate(run)["metrics"]
    assert "`language` extra" in caplog.text and "error" in metrics and "ngram_error" not in metrics


def test_text_is_cut_into_sentences_of_words(tmp_path):
    text = "Mr. O\u2019Neil paid $1,000.50 in the U.S. today [Laughter]! Cafe\u0301—half-price?\r\nहिन्दी line"
    (tmp_path / "notes.md").write_text(text + "\nx" * 40, "utf-8")
    corpus = read_corpus(tmp_path / "notes.md", 0.1, 0.1)
    expected = ["mr. o'neil paid 1,000.50 in the u.s. today", "café half-price", "हिन्दी line"]
    assert sentences_of(corpus, corpus.train)[:3] == expected


def test_no_document_or_copy_of_one_is_in_two_splits(tmp_path):
    for number in range(40):
        (tmp_path / f"{number}.txt").write_text(f"text{number % 20}")
    (tmp_path / "LICENSE.txt").write_text("no document")
    corpus = read_corpus(tmp_path, 0.1, 0.2)
    parts = [sentences_of(corpus, text) for text in (corpus.train, corpus.validation, corpus.test)]
    assert [len(part) for part in parts] == [14, 2, 4] and len(set().union(*parts)) == 20


@pytest.mark.parametrize("width", [30, 72])
def test_hard_wrapped_text_reads_as_its_paragraphs_do(tmp_path, caplog, width):
    sentence = "The half-tame fox [who had slept] ran after the hen, but the dog of Mr. Lee woke in time. "
    lines = ["Title", sentence * 2, "", "A heading", "", sentence * 3]
    (tmp_path / "clean.txt").write_text("\n".join(lines))
    (tmp_path / "wrapped.txt").write_text("\n".join(textwrap.fill(line, width) for line in lines))
    clean, wrapped = (read_corpus(tmp_path / name, 0.1, 0.1) for name in ("clean.txt", "wrapped.txt"))
    assert sentences_of(wrapped, wrapped.train) == sentences_of(clean, clean.train)
    assert "line ends: wrapped.txt." in caplog.text and "clean.txt" not in caplog.text
    assert sentences_of(clean, clean.train)[0] == "title"


@pytest.mark.parametrize("end", ["", ".", '?"', " in the U.S. today"])
def test_a_sentence_on_each_line_is_not_taken_for_wrapping(end):
    assert not is_wrapped([" ".join(np.roll(RING, start)) + end for start in range(12)])


@pytest.mark.parametrize(("wrapped", "first"), [(True, "one two three four"), (False, "one two")])
def test_the_user_may_say_whether_text_is_wrapped(tmp_path, wrapped, first):
    (tmp_path / "a.txt").write_text("One two\nthree four\n\n" * 5)
    corpus = read_corpus(tmp_path, 0.1, 0.1, wrapped)
    assert sentences_of(corpus, corpus.train)[0] == first


def test_files_of_other_kinds_are_left_out_aloud(tmp_path, caplog):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/b.md").write_text("other words")
    (tmp_path / "README.txt").write_text("no document")
    with pytest.raises(InputError, match=r"holds no \.txt file of the corpus, only README.txt, b.md"):
        read_corpus(tmp_path, 0.1, 0.1)
    (tmp_path / "a.txt").write_text("some text")
    shutil.make_archive(tmp_path / "c", "zip", tmp_path / "more")
    assert read_corpus(tmp_path, 0.1, 0.1).words == ["", "some", "text"]
    assert "Left out: b.md, c.zip." in caplog.text


def test_too_little_text_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("...")
    with pytest.raises(InputError, match="holds no words"):
        read_corpus(tmp_path, 0.1, 0.1)
    (tmp_path / "a.txt").write_text("One two. Three four. " * 50)
    with pytest.raises(InputError, match="has no run of 5 words"):
        train("bag_to_sequence", {"data": tmp_path / "a.txt"}, out=tmp_path / "run")
    (tmp_path / "a.txt").write_text("One two three four five. " * 3)
    with pytest.raises(InputError, match="leaves the validation split no run of 5 words"):
        train("bag_to_sequence", {"data": tmp_path / "a.txt"}, out=tmp_path / "run")


def test_bags_stay_within_sentences_and_hide_their_order():
    text = np.array([STOP, 1, 2, 3, 4, STOP, 5, 6, STOP, 3, 1, 2, STOP])
    bags = Bags(text, np.arange(7)[:, None], 3, overlap=True)
    assert bags.starts.tolist() == [1, 2, 9] and len(Bags(text, np.arange(7), 3, overlap=False)) == 2
    batch = bags[np.array([0, 2])]
    words = batch["features"][..., 0]
    assert words[0].tolist() == words[1].tolist()
    assert np.take_along_axis(words, batch["fits"].argmax(1), 1).tolist() == [[1, 2, 3], [3, 1, 2]]


def test_a_repeated_word_is_right_at_any_of_its_places():
    fits = torch.tensor([[[1, 0, 1], [1, 0, 1], [0, 1, 0]]]).bool()  # the, the, of: "the of the"
    orders = all_orders(3)
    for places, wrong in (([2, 0, 1], [0, 0, 0]), ([0, 2, 1], [0, 0, 0]), ([0, 1, 2], [0, 1, 1])):
        scores = 9.0 * (orders == torch.tensor(places)).all(1)[None]
        for each in errors(place_chances(scores, orders), scores, orders, fits).values():
            assert each[0].tolist() == wrong


def test_the_baseline_is_nltks_own_kneser_ney():
    lm = pytest.importorskip("nltk.lm")
    from nltk.util import everygrams

    from huddle.supervised.word_order.ngram import score_orders

    random = np.random.default_rng(0)
    sentences = [random.zipf(1.6, random.integers(1, 12)).clip(max=8).tolist() for _ in range(40)]
    stock = {order: lm.KneserNeyInterpolated(order, 0.8) for order in range(2, 6)}
    for order, model in stock.items():
        grams = [everygrams([STOP, *sentence], max_len=order) for sentence in sentences]
        model.counts.update(grams)
    text = np.array([STOP, *(word for sentence in sentences for word in [*sentence, STOP])])
    bags, orders = np.array([[1, 1, 2, 8, 3], [4, 1, 1, 1, 8]]), all_orders(5).numpy()

    def stock_score(words):
        later = (stock[k + 1].unmasked_score(words[k], tuple(words[:k])) for k in range(1, 5))
        return math.log(np.mean(text[text != STOP] == words[0]) * math.prod(later))

    expected = [[stock_score(bag[places.argsort()].tolist()) for places in orders] for bag in bags]
    assert score_orders(text, bags, orders, 0.8) == pytest.approx(np.array(expected))
