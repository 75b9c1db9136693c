"""Finding centres among made-up vectors, whose true clusters are known."""

import numpy as np
import pytest

from evalsite.insights.grouping import discovery
from evalsite.insights.grouping.discovery import Discovery, Questions, place_new
from evalsite.insights.grouping.probes import PROBES
from evalsite.insights.grouping.space import Space
from evalsite.insights.grouping.vectors import UNPLACED, unit

LENGTH = 64
DIRECTIONS = np.eye(LENGTH, dtype=np.float32)


def around(centres, sizes):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return unit(unit(centres)[truth] + np.random.default_rng(1).normal(0, 0.07, (len(truth), LENGTH))), truth


def discover(vectors, times=None, known=DIRECTIONS[:0]):
    rng, count = np.random.default_rng(2), len(vectors)
    times = rng.random(count) if times is None else times
    flags = np.ones(count, bool), np.zeros(count, bool)
    questions = Questions(vectors, rng.permutation(count), rng.permutation(count), times, np.full(count, -1), *flags)
    place_new(questions, known)
    found = Discovery(questions, known)
    found.survey()
    found.search()
    return found.labels


@pytest.mark.parametrize("sizes", [[10] * 3, [200] * 4, [12] * 40, [500, 60, 8]])
def test_the_number_of_topics_comes_from_the_data(sizes):
    vectors, truth = around(DIRECTIONS, sizes)
    labels = discover(vectors)
    assert UNPLACED not in labels
    assert len(set(labels)) == len(set(zip(labels, truth, strict=True))) == len(sizes)


def test_translations_of_one_sentence_are_not_a_topic_of_their_own():
    rng = np.random.default_rng(5)
    sentences = unit(np.repeat(DIRECTIONS[:12], 5, axis=0) + rng.normal(0, 0.11, (60, LENGTH)))
    labels = discover(unit(np.repeat(sentences, 3, axis=0) + rng.normal(0, 0.05, (180, LENGTH))))
    assert len(set(labels)) == len(set(zip(labels, np.arange(180) // 15, strict=True))) == 12


def test_a_cluster_that_the_sample_misses_is_found(monkeypatch):
    monkeypatch.setattr(discovery, "MOST_VECTORS", 100)
    vectors, truth = around(DIRECTIONS, [900, 900, 8])
    labels = discover(vectors)
    assert len(set(labels)) == len(set(zip(labels, truth, strict=True))) == 3


def test_a_near_neighbour_is_a_topic_of_its_own_only_if_it_began_lately():
    vectors, truth = around(np.stack([*DIRECTIONS[:2], DIRECTIONS[0] + 0.8 * DIRECTIONS[2]]), [150, 150, 30])
    times = np.random.default_rng(3).random(len(truth))
    assert set(discover(vectors, times, DIRECTIONS[:2])[truth == 2]) == {0}
    labels = discover(vectors, np.where(truth == 2, 0.87 + 0.13 * times, times), DIRECTIONS[:2])
    assert (labels == truth).mean() > 0.99


def test_unrelated_questions_stay_unplaced():
    assert set(discover(DIRECTIONS[:40])) == {UNPLACED}


@pytest.mark.parametrize("length", [LENGTH, 1536])
def test_the_language_of_a_question_does_not_count(length):
    rng = np.random.default_rng(4)
    meanings, languages = unit(rng.normal(size=(len(PROBES) + 2, 1, length))), unit(rng.normal(size=(3, length)))
    vectors = unit(meanings + languages + 0.1)
    space = Space.from_bytes(Space.from_probes(vectors[:-2].reshape(-1, length)).to_bytes())
    one, other = space.apply(vectors[-2]), space.apply(vectors[-1])
    assert one.shape == (3, space.dimensions)
    assert (one @ one.T).min() > 0.95
    assert (one @ other.T).max() < 0.35
