"""Finds new centres among questions, and leaves the known ones their places. docs/topics-method.md explains it.

Distances are 1 minus the cosine, between vectors that a `Space` has been applied to.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from evalsite.insights.grouping.vectors import UNPLACED, Array, coherence, cosines_to_own, nearest, sums_by_label, unit
from evalsite.insights.grouping.ward import MOST_VECTORS, REWORDINGS, WardTree

# A question joins its nearest centre if their cosine is at least this.
LEAST_SIMILARITY = 0.4
# The mean cosine between the questions of a new centre.
LEAST_COHERENCE = 0.3
# Nearer centres are one topic. Centres between the two distances are separate only with other evidence.
NEAR, FAR = 0.12, 0.45
# A few questions may be one unusual wording, so they must be farther: by this, divided by their number.
FARTHER_IF_FEW = 0.45
# The z-score at which questions count as having come at another time than their neighbours. Hundreds are tested.
BURST = 4
# A survey stops at the first number, to leave room. From the second, only a large cluster gets a centre.
MOST_SURVEYED, MANY_CENTRES, MOST_CENTRES = 110, 135, 300
SMALLEST_AMONG_MANY = 25
# Of more than a few questions, a survey takes this share, the oldest.
FEW, SURVEYED_SHARE = 1000, 0.8
# Five days of a month.
LATEST_SHARE = 1 / 6
# A topic that a person added wins a question that fits it nearly as well as its present one.
ANCHOR_REACH, ANCHOR_ADVANTAGE, ANCHOR_SEEDS = 0.5, 0.05, 5


@dataclass
class Questions:
    """One row for each conversation."""

    vectors: Array
    # They rise in the order in which the conversations were stored.
    ids: Array
    # Equal for equal texts.
    keys: Array
    times: Array
    # Each one's centre, or UNPLACED.
    labels: Array
    # It arrived after the last search.
    is_new: Array
    # A person's edit put it where it is.
    is_fixed: Array


def place_new(questions: Questions, centres: Array) -> None:
    """Gives each question that has no centre the nearest one, if that is near enough."""
    labels, cosines = nearest(questions.vectors, centres)
    joins = (questions.labels == UNPLACED) & ~questions.is_fixed & (cosines >= LEAST_SIMILARITY)
    questions.labels[joins] = labels[joins]


def gathered_by(anchor: Array, questions: Questions, centres: Array) -> Array:
    """Marks the questions that belong to a topic that a person added, given the vector of its description."""
    vectors, own = questions.vectors, cosines_to_own(questions.vectors, questions.labels, centres)
    cosines = nearest(vectors, anchor[None])[1]
    is_taken = (cosines >= ANCHOR_REACH) & (cosines >= np.sort(cosines)[-ANCHOR_SEEDS:][0])
    # One sentence is farther from any question than a mean is, so the nearest questions help to describe it.
    for _round in range(3):
        centre = unit(anchor + unit(vectors[is_taken].sum(axis=0, dtype=np.float32)))
        is_taken = nearest(vectors, centre[None])[1] >= np.maximum(own - ANCHOR_ADVANTAGE, ANCHOR_REACH)
    return np.asarray(is_taken)


def smallest_topic(conversations: int) -> int:
    return 2 if conversations < 60 else min(max(conversations // 300, 3), 15)


class Discovery:
    """Adds to `centres`, and changes `labels`. A question that has a centre only ever moves to a new one."""

    def __init__(self, questions: Questions, centres: Array) -> None:
        self.questions, self.vectors, self.known = questions, questions.vectors, len(centres)
        self.centres, self.labels = centres, questions.labels.copy()
        self.smallest = smallest_topic(len(self.labels))
        self._measure()

    def survey(self) -> None:
        """Clusters a sample of all the questions, and adds the clusters that the known centres most lack."""
        times = self.questions.times
        # A cut would scatter a problem that has just begun. Left out, it is found whole by the search.
        rows = np.flatnonzero(times <= np.quantile(times, SURVEYED_SHARE if len(times) > FEW else 1))
        distinct = rows[np.unique(self.questions.keys[rows], return_index=True)[1]]
        if len(distinct) < 3:
            return
        # The keys are hashes, so the first are a random sample, which is the same whatever the file's order.
        tree = WardTree(self.vectors[rows := distinct[:MOST_VECTORS]])
        clusters = tree.best_cut(MOST_SURVEYED)
        sums, sizes = sums_by_label(tree.vectors, clusters, clusters.max() + 1), np.bincount(clusters)
        candidates = unit(sums[(sizes > 1) & (coherence(sums, sizes) >= LEAST_COHERENCE)])
        cosines, best, wanted = tree.vectors @ candidates.T, self.to_beat[rows], len(candidates)
        for _centre in range(wanted):
            gains = np.maximum(cosines - best[:, None], 0).sum(axis=0)
            gains[nearest(candidates, self.centres)[1] > 1 - NEAR] = 0
            if len(self.centres) >= wanted or not gains.any():
                break
            self.centres = np.vstack([self.centres, candidates[chosen := gains.argmax()]])
            best = np.maximum(best, cosines[:, chosen])
        self._settle()

    def search(self) -> None:
        """Looks through the new questions and their neighbours for small clusters that stand apart."""
        before = len(self.centres)
        for rows in self._pools():
            self._search_in(rows)
        if len(self.centres) > before:
            self._settle()

    def new_topics(self) -> list[list[int]]:
        """The new centres, by topic. Neighbours that both began lately are one problem, asked about in two ways."""
        labels, ranks = range(self.known, len(self.centres)), _ranks(self.questions.times)
        if not labels:
            return []
        is_burst = np.array([_z_score(ranks, self.labels == label) >= BURST for label in labels])
        is_late = np.array([ranks[self.labels == label].mean() > 0.75 * len(ranks) for label in labels])
        new, began = self.centres[self.known :], is_burst & is_late
        count, topics = connected_components((new @ new.T > 1 - FAR) & began & began[:, None])
        return [(np.flatnonzero(topics == topic) + self.known).tolist() for topic in range(count)]

    def _measure(self) -> None:
        # The cosine that a new centre must exceed to take each question.
        self.to_beat = np.maximum(cosines_to_own(self.vectors, self.labels, self.centres), LEAST_SIMILARITY)
        self.to_beat[self.questions.is_fixed] = np.inf
        self.sums = sums_by_label(self.vectors, self.labels, len(self.centres))

    def _settle(self) -> None:
        """Moves each new centre to the mean of its questions, and drops those that are left with too few."""
        self.labels, new, self.centres = self.questions.labels, self.centres[self.known :], self.centres[: self.known]
        self._measure()
        for is_last in (False, False, True):
            labels, cosines = nearest(self.vectors, new)
            labels[cosines <= self.to_beat] = UNPLACED
            if not is_last:
                sizes = np.bincount(labels[labels != UNPLACED], minlength=len(new))
                new = unit(sums_by_label(self.vectors, labels, len(new))[sizes >= self.smallest])
        used, labels = np.unique(np.append(labels, UNPLACED), return_inverse=True)
        self.labels = np.where(labels[:-1] == 0, self.labels, labels[:-1] - 1 + self.known)
        self.centres = np.vstack([self.centres, new[used[1:]]])
        self._measure()

    def _pools(self) -> Iterator[Array]:
        """Sets of rows that are small enough to cluster. Those of similar centres are together."""
        # A problem that has just begun stands out among the latest, even if older questions are like it.
        by_time = np.argsort(self.questions.times, kind="stable")
        yield by_time[len(by_time) - min(int(LATEST_SHARE * len(by_time)), MOST_VECTORS) :]
        if len(self.labels) <= MOST_VECTORS:
            yield np.arange(len(self.labels))
            return
        # A problem whose questions are spread over many centres fits all of them badly.
        yield np.argsort(self.to_beat, kind="stable")[:MOST_VECTORS]
        if (rows := np.flatnonzero(self.questions.is_new)).size:
            rows = rows[np.argsort(self.labels[rows], kind="stable")]
            yield from np.array_split(rows, -(-len(rows) // MOST_VECTORS))

    def _search_in(self, rows: Array) -> None:
        rows = rows[~self.questions.is_fixed[rows]]
        if len(rows) < self.smallest:
            return
        _keys, distinct, weights = np.unique(self.questions.keys[rows], return_index=True, return_counts=True)
        vectors = self.vectors[rows].astype(np.float32)
        if len(distinct) > 1:
            sums, sizes = WardTree(vectors[distinct]).branches(weights)
        else:
            sums, sizes = vectors.sum(axis=0, keepdims=True), weights
        candidates = unit(sums[(sizes >= self.smallest) & (coherence(sums, sizes) >= LEAST_COHERENCE)])
        cosines = candidates @ vectors.T
        for at in np.argsort(-np.maximum(cosines - self.to_beat[rows], 0).sum(axis=1), kind="stable"):
            is_taken = cosines[at] > self.to_beat[rows]
            if self._is_large_enough(is_taken.sum()) and self._stands_apart(rows[is_taken], vectors[is_taken]):
                self._add(candidates[at])

    def _is_large_enough(self, size: int) -> bool:
        smallest = self.smallest if len(self.centres) < MANY_CENTRES else SMALLEST_AMONG_MANY
        return size >= smallest and len(self.centres) < MOST_CENTRES

    def _stands_apart(self, taken: Array, vectors: Array) -> bool:
        """Whether these rows are far from what every centre would keep, or else came at another time."""
        total, labels = vectors.sum(axis=0), self.labels[taken]
        if coherence(total, len(taken)) < LEAST_COHERENCE:
            return False
        if not len(self.centres):
            return True
        kept = self.sums - sums_by_label(vectors, labels, len(self.sums))
        # A centre that would keep nothing is not a neighbour of the cluster: it is the cluster.
        centres = np.where(np.linalg.norm(kept, axis=1, keepdims=True) > 1.5, unit(kept), self.centres)
        closest = (cosines := centres @ unit(total)).argmax()
        distance, far = 1 - cosines[closest], FAR + FARTHER_IF_FEW / max(len(taken), REWORDINGS)
        if not NEAR <= distance < far or len(taken) < BURST**2 / 3:
            return bool(distance >= far)
        # A pool may hold only the latest questions, so the test takes in all those of the closest centre.
        neighbours = np.union1d(np.flatnonzero(self.labels == closest), taken)
        is_taken = nearest(self.vectors[neighbours], unit(total)[None])[1] > self.to_beat[neighbours]
        scores = [_z_score(_ranks(order[neighbours]), is_taken) for order in (self.questions.times, self.questions.ids)]
        # A known centre keeps its older questions.
        return max(scores if closest < self.known else map(abs, scores)) >= BURST

    def _add(self, centre: Array) -> None:
        cosines = nearest(self.vectors, centre[None])[1]
        taken = np.flatnonzero(cosines > self.to_beat)
        self.sums -= sums_by_label(vectors := self.vectors[taken], self.labels[taken], len(self.sums))
        self.labels[taken], self.to_beat[taken] = len(self.centres), cosines[taken]
        self.sums = np.vstack([self.sums, vectors.sum(axis=0, dtype=np.float32)])
        self.centres = np.vstack([self.centres, centre])


def _ranks(values: Array) -> Array:
    """Equal values share their mean rank. Importing scipy.stats for this would take 50 MB."""
    ordered = np.sort(values)
    return np.asarray((np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") + 1) / 2)


def _z_score(ranks: Array, is_chosen: Array) -> float:
    """Mann and Whitney's test of whether the chosen rank higher than the others."""
    chosen, count = int(is_chosen.sum()), len(ranks)
    if chosen in (0, count):
        return 0
    deviation = np.sqrt(chosen * (count - chosen) * (count + 1) / 12)
    return float((ranks[is_chosen].sum() - chosen * (count + 1) / 2) / deviation)
