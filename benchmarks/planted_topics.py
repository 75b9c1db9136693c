"""Measures finding topics and flagging rises together, on real messages with made-up times, without a database.

MESSAGES is as for benchmarks/topics.py. Each intent in turn comes only in the last four days of a month, which is
imported at once. Then steady traffic gets an update on each day of its last week.
"""

import argparse
import asyncio
import csv
from pathlib import Path

import numpy as np

from evalsite.insights.grouping.discovery import Discovery, Questions, place_new
from evalsite.insights.grouping.questions import question_key
from evalsite.insights.grouping.space import PROBE_TEXTS, Space
from evalsite.insights.grouping.vectors import UNPLACED, Array, sums_by_label, unit
from evalsite.insights.rising import rising_topics
from evalsite.llm.embeddings.config import DEFAULT_EMBEDDING_MODEL, EmbeddingModel
from evalsite.llm.embeddings.embedder import Embedder

DAYS, PLANTED_DAYS = 30, 4
# A rising topic counts as the planted intent if it holds this share of its messages.
LEAST_SHARE = 0.25


def rising_messages(vectors: Array, keys: Array, times: Array, update_days: range) -> list[Array]:
    """For each topic that any of the updates flags, a mark on its messages. `times` are in days from the start."""
    labels, centres, topic_of = np.full(len(times), UNPLACED), vectors[:0], dict[int, int]()
    flagged, last_update = [], 0
    for day in update_days:
        rows = np.flatnonzero(times < day)
        flags = times[rows] >= last_update, np.zeros(len(rows), bool)
        questions = Questions(vectors[rows], times[rows], keys[rows], times[rows], labels[rows], *flags)
        place_new(questions, centres)
        discovery = Discovery(questions, centres)
        if not last_update:
            discovery.survey()
        discovery.search()
        topic_of |= {label: topic[0] for topic in discovery.new_topics() for label in topic}
        labels[rows], last_update = discovery.labels, day
        centres = unit(sums_by_label(vectors, labels, len(discovery.centres)))
        topics, ages = np.array([topic_of.get(label, UNPLACED) for label in labels]), day - 1 - times.astype(int)
        counts = {it: np.bincount(ages[topics == it], minlength=day).tolist() for it in set(topics) - {UNPLACED}}
        flagged += [topics == it for it in rising_topics(counts, np.bincount(ages[rows], minlength=day).tolist())]
    return flagged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("messages", type=Path)
    parser.add_argument("--model", default=DEFAULT_EMBEDDING_MODEL, help="local: and a hub name or a folder")
    parser.add_argument("--every", type=int, default=1, help="plant only one intent in this many")
    parser.add_argument("--weeks", type=int, default=20)
    options = parser.parse_args()
    with options.messages.open(encoding="utf-8-sig", newline="") as file:
        texts, intents, *_rest = zip(*list(csv.reader(file))[1:], strict=True)
    embedded = asyncio.run(Embedder(EmbeddingModel(name=options.model)).embed([*texts, *PROBE_TEXTS], "query"))
    vectors = Space.from_probes(embedded[len(texts) :]).apply(embedded[: len(texts)])
    keys = np.array([question_key(text) for text in texts])

    def times(seed: int) -> Array:
        return np.random.default_rng(seed).uniform(0, DAYS, len(texts))

    def is_found(seed: int, intent: str) -> bool:
        is_planted = np.array(intents) == intent
        moved = np.where(is_planted, DAYS - PLANTED_DAYS + times(seed) * PLANTED_DAYS / DAYS, times(seed))
        flagged = rising_messages(vectors, keys, moved, range(DAYS, DAYS + 1))
        return any(marks[is_planted].mean() >= LEAST_SHARE for marks in flagged)

    week = range(DAYS - 6, DAYS + 1)
    alarms = sum(bool(rising_messages(vectors, keys, times(seed), week)) for seed in range(options.weeks))
    print(f"Steady weeks that flag anything: {alarms} of {options.weeks}")
    planted = sorted(set(intents))[:: options.every]
    missed = [intent for seed, intent in enumerate(planted) if not is_found(seed, intent)]
    print(f"Planted intents flagged: {len(planted) - len(missed)} of {len(planted)}.", *missed)


if __name__ == "__main__":
    main()
