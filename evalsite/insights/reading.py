"""The first step of an update: gives each new or changed conversation the vector of its question."""

import random

from django.db import transaction
from django.db.models import Exists, F, OuterRef

from evalsite.core.batches import in_batches
from evalsite.insights.conversation_text import customers_turns
from evalsite.insights.embedding import QuestionEmbedder
from evalsite.insights.grouping.boilerplate import FEWEST_QUESTIONS, find_boilerplate
from evalsite.insights.grouping.questions import question_in, question_key
from evalsite.insights.grouping.vectors import to_bytes
from evalsite.insights.models import Centre, ConversationVector, TopicSet
from evalsite.jobs.leases import Lease

State = ConversationVector.State
BATCH = 256
BOILERPLATE_SAMPLE = 2000
# Boilerplate is looked for again when this share of the conversations, or a whole sample, has come since.
GROWTH = 0.1


class Reader:
    def __init__(self, embedder: QuestionEmbedder, lease: Lease[TopicSet]) -> None:
        self.flow, self.embedder, self.lease = embedder.flow, embedder, lease
        self.rows = ConversationVector.objects.filter(flow=self.flow)
        self.unread = self.rows.filter(state__lt=State.READ)
        # Masking is slow, so the masked turns of the boilerplate's sample are used again.
        self.masked_turns: dict[int, list[str]] = {}

    def read_all(self) -> None:
        self._follow_model()
        self._add_rows()
        boilerplate = self._learn_boilerplate()
        batches = list(in_batches(self.unread.order_by("pk").values_list("pk", flat=True), BATCH))
        for done, ids in enumerate(batches):
            self._read(ids, boilerplate, percent=100 * done // len(batches))

    def _follow_model(self) -> None:
        """After a change of model, drops every vector. Conversations keep their centres, which are worked out anew."""
        model = self.embedder.model
        if TopicSet.of(self.flow).embedding_key == model.key:
            return
        # A model that does not work fails here, before anything is dropped.
        space = self.embedder.space.to_bytes()
        with transaction.atomic():
            self.lease.save(embedding_key=model.key, embedding_model=model.name, space=space)
            self.rows.update(state=State.UNREAD, vector=None)
            Centre.objects.filter(topic__flow=self.flow).update(vector=None, anchor=None)

    def _add_rows(self) -> None:
        kept = self.flow.conversations.filter(erased_at=None)
        missing = kept.filter(~Exists(ConversationVector.objects.filter(pk=OuterRef("pk"))))
        for ids in in_batches(missing.values_list("pk", flat=True)):
            with transaction.atomic():
                self.lease.save(unlearnt=F("unlearnt") + len(ids))
                still_kept = kept.filter(pk__in=ids).values_list("pk", flat=True)
                self.rows.bulk_create(ConversationVector(pk=pk, flow=self.flow) for pk in still_kept)

    def _learn_boilerplate(self) -> frozenset[str]:
        state = TopicSet.of(self.flow)
        if state.unlearnt < max(FEWEST_QUESTIONS, min(GROWTH * self.rows.count(), BOILERPLATE_SAMPLE)):
            return frozenset(state.boilerplate)
        recent = list(self.rows.order_by("-pk").values_list("pk", flat=True)[: max(state.unlearnt, BOILERPLATE_SAMPLE)])
        ids = sorted(random.Random(0).sample(recent, min(len(recent), BOILERPLATE_SAMPLE)))
        with transaction.atomic():
            self.lease.save()
            for batch in in_batches(ids):
                self.unread.filter(pk__in=batch).update(state=State.READING)
        turns = customers_turns(self.flow, ids, masked=(masked := self.embedder.needs_masking))
        self.masked_turns = turns if masked else {}
        found = find_boilerplate(list(turns.values()), self.embedder.embed, state.boilerplate)
        with transaction.atomic():
            self.lease.save(boilerplate=(known := sorted({*state.boilerplate, *found})), unlearnt=0)
            if found:
                self.rows.filter(pk__gte=min(recent), state=State.READ).update(state=State.UNREAD)
        return frozenset(known)

    def _read(self, ids: list[int], boilerplate: frozenset[str], percent: int) -> None:
        batch = ConversationVector.objects.filter(pk__in=ids)
        with transaction.atomic():
            # Each batch resets the attempts, so that restarts alone never stop a long job.
            self.lease.save(percent=percent, lease_attempts=1)
            unchanged = batch.filter(state=State.READING).values_list("pk", flat=True)
            turns = {pk: self.masked_turns[pk] for pk in unchanged if pk in self.masked_turns}
            batch.update(state=State.READING)
        turns |= customers_turns(self.flow, set(ids) - turns.keys(), masked=self.embedder.needs_masking)
        questions = {pk: question_in(said, boilerplate) for pk, said in turns.items()}
        keys = {pk: question_key(question) for pk, question in questions.items()}
        embedded = dict(batch.exclude(vector=None).values_list("pk", "key"))
        wanted = {pk: text for pk, text in questions.items() if text and embedded.get(pk) != keys[pk]}
        vectors = dict(zip(wanted, self.embedder.embed(list(wanted.values())), strict=True)) if wanted else {}
        with transaction.atomic():
            self.lease.save()
            rows = [row for row in batch.filter(state=State.READING) if row.pk in keys]
            for row in rows:
                if row.key != keys[row.pk]:
                    row.key, row.centre, row.is_fixed, row.vector, row.is_new = keys[row.pk], None, False, None, True
                if row.pk in vectors:
                    row.vector, row.is_new = to_bytes(vectors[row.pk]), True
                row.state = State.READ
            # An upsert, since `bulk_update` takes many times as long.
            changed = ["state", "is_new", "key", "centre", "is_fixed", "vector"]
            batch.bulk_create(rows, update_conflicts=True, unique_fields=["conversation"], update_fields=changed)
