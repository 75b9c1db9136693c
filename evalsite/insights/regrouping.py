"""The second step of an update: places new questions, and adds the topics that they call for."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from django.db import transaction

from evalsite.core.batches import in_batches
from evalsite.insights.embedding import QuestionEmbedder
from evalsite.insights.grouping.discovery import Discovery, Questions, gathered_by, place_new
from evalsite.insights.grouping.groups import groups_for
from evalsite.insights.grouping.vectors import (
    STORED_TYPE,
    UNPLACED,
    Array,
    cosines_to_own,
    from_bytes,
    sums_by_label,
    to_bytes,
    unit,
)
from evalsite.insights.membership import delete_empty_topics, save_topics
from evalsite.insights.models import Centre, ConversationTopic, ConversationVector, NamedBy, Topic, TopicGroup, TopicSet
from evalsite.jobs.leases import Lease

BATCH = 1000
# All the questions are surveyed again when this share of them has come since the last survey.
GROWTH = 0.25
# Stands in until the next step names the topic.
UNNAMED = "…"


class TopicsEdited(Exception):
    """A person's edit or an erasure came after the grouping read the topics."""


class Regrouping:
    def __init__(self, embedder: QuestionEmbedder, lease: Lease[TopicSet]) -> None:
        self.flow, self.embedder, self.lease = embedder.flow, embedder, lease
        self.state = TopicSet.of(self.flow)
        self.rows = ConversationVector.objects.filter(flow=self.flow)
        self.new_rows = self.rows.filter(state=ConversationVector.State.READ, is_new=True)

    def run(self) -> None:
        """Raises TopicsEdited. What it has saved by then is consistent, so it can simply be run again."""
        with self._writing():
            for topic in self.flow.topics.filter(is_edited=True, centres=None):
                topic.centres.create(is_anchored=True)
            self.centres = list(Centre.objects.filter(topic__flow=self.flow).select_related("topic").order_by("pk"))
        if not self.new_rows.exists() and all(centre.vector for centre in self.centres):
            return
        self._load()
        self._group()
        self._save_new(np.flatnonzero(self.questions.is_new))
        with self._writing():
            delete_empty_topics(self.flow.pk)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with transaction.atomic():
            self.lease.save()
            if not self.lease.held().filter(version=self.state.version).exists():
                raise TopicsEdited
            yield

    def _load(self) -> None:
        """Reads the vectors in batches, straight into arrays, so that each is in memory once."""
        embedded, labels = self.rows.exclude(vector=None), {it.pk: label for label, it in enumerate(self.centres)}
        count, length = self.rows.count(), self.embedder.space.dimensions
        vectors, table = np.empty((count, length), STORED_TYPE), np.empty((count, 6), np.int64)
        self.pinned = set(ConversationTopic.objects.filter(flow=self.flow, is_pinned=True).values_list("pk", flat=True))
        columns, done = ("pk", "key", "conversation__started_at", "centre", "is_new", "is_fixed", "vector"), 0
        for pk, key, started_at, centre, is_new, is_fixed, vector in embedded.values_list(*columns).iterator(BATCH):
            if pk not in self.pinned:
                table[done] = pk, key, started_at.timestamp(), labels.get(centre, UNPLACED), is_new, is_fixed
                vectors[done], done = np.frombuffer(vector, STORED_TYPE), done + 1
        self.ids, keys, times, self.stored_labels, is_new, is_fixed = table[:done].T
        own = self.stored_labels.copy()
        self.questions = Questions(vectors[:done], self.ids, keys, times, own, is_new > 0, is_fixed > 0)

    def _group(self) -> None:
        questions, unsurveyed = self.questions, self.state.unsurveyed + int(self.questions.is_new.sum())
        centres = self._known_centres()
        place_new(questions, centres)
        gathered = self._fill_added_topics(centres)
        new_topics: list[list[int]] = []
        if questions.is_new.any():
            discovery = Discovery(questions, centres)
            if unsurveyed >= GROWTH * len(self.ids):
                discovery.survey()
                unsurveyed = 0
            discovery.search()
            questions.labels, new_topics = discovery.labels, discovery.new_topics()
        self.centres += [Centre() for labels in new_topics for _label in labels]
        centres = self._means()
        self.similarities = cosines_to_own(questions.vectors, questions.labels, centres)
        with self._writing():
            self.lease.save(unsurveyed=unsurveyed)
            self._add_topics(new_topics, centres)
            for centre, vector in zip(self.centres, centres, strict=True):
                centre.vector = to_bytes(vector)
                centre.save()
            self._save(np.flatnonzero(((questions.labels != self.stored_labels) & ~questions.is_new) | gathered))

    def _known_centres(self) -> Array:
        """The stored vectors. One that was dropped is worked out from the centre's conversations."""
        for centre in self.centres:
            if centre.is_anchored and not centre.anchor:
                topic = centre.topic
                texts = [f"{topic.name}. {topic.description}" if topic.description else topic.name, *topic.examples]
                centre.anchor = to_bytes(unit(self.embedder.embed(texts).sum(axis=0)))
        vectors = self._means()
        for label, centre in enumerate(self.centres):
            if centre.vector:
                vectors[label] = from_bytes(centre.vector)
        return vectors

    def _means(self) -> Array:
        means = unit(sums_by_label(self.questions.vectors, self.questions.labels, len(self.centres)))
        for label, centre in enumerate(self.centres):
            means[label] += from_bytes(centre.anchor) if centre.anchor else 0
        return unit(means)

    def _fill_added_topics(self, centres: Array) -> Array:
        """Gives each added topic that is still empty the conversations that fit it, and marks those."""
        questions, gathered = self.questions, np.zeros(len(self.ids), bool)
        for label, centre in enumerate(self.centres):
            if centre.anchor and len(self.ids) and label not in self.stored_labels:
                is_taken = gathered_by(from_bytes(centre.anchor), questions, centres)
                # Only its first try may overrule an earlier edit.
                is_taken &= ~questions.is_fixed | (centre.vector is None)
                questions.labels[is_taken], questions.is_fixed[is_taken] = label, True
                centres[label] = self._means()[label]
                gathered |= is_taken
        return gathered

    def _add_topics(self, new_topics: list[list[int]], centres: Array) -> None:
        if not new_topics:
            return
        known = [centre.topic.group_id for centre in self.centres if centre.pk]
        vectors = unit(np.stack([centres[labels].sum(axis=0) for labels in new_topics]))
        unnamed = {"flow": self.flow, "name": UNNAMED, "named_by": NamedBy.NOBODY}
        new_groups = defaultdict[int, int](lambda: TopicGroup.objects.create(**unnamed).pk)
        for labels, place in zip(new_topics, groups_for(vectors, centres[: len(known)]), strict=True):
            topic = Topic.objects.create(group_id=known[place] if place < len(known) else new_groups[place], **unnamed)
            for label in labels:
                self.centres[label].topic = topic

    def _save_new(self, rows: Array) -> None:
        """In batches, so that SQLite's other writers get their turn."""
        for start in range(0, len(rows), BATCH):
            with self._writing():
                self._save(rows[start : start + BATCH])
        # Those that are left asked nothing, or were placed by a person.
        while ids := list(self.new_rows.values_list("pk", flat=True)[:BATCH]):
            with self._writing():
                save_topics(self.flow.pk, {pk: (None, 0) for pk in ids if pk not in self.pinned})
                ConversationVector.objects.filter(pk__in=ids).update(is_new=False)

    def _save(self, rows: Array) -> None:
        questions, places, alike = self.questions, {}, defaultdict(list)
        for row in rows:
            centre = None if questions.labels[row] == UNPLACED else self.centres[questions.labels[row]]
            places[pk := int(self.ids[row])] = (centre.topic_id if centre else None, float(self.similarities[row]))
            alike[centre, bool(questions.is_fixed[row])].append(pk)
        save_topics(self.flow.pk, places)
        for (centre, is_fixed), pks in alike.items():
            for ids in in_batches(pks):
                ConversationVector.objects.filter(pk__in=ids).update(centre=centre, is_fixed=is_fixed, is_new=False)
