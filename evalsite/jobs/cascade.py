"""Deletes rows and all that cascades from them, children first, in transactions too short to hold up a save."""

import time
from collections.abc import Iterator
from functools import cache
from typing import Any

from django.apps import apps
from django.db import transaction
from django.db.models import CASCADE, RESTRICT, SET_NULL, Model, QuerySet
from django.db.models.deletion import get_candidate_relations_to_delete
from django.db.models.signals import post_delete
from django.dispatch import Signal

from evalsite.core.pacing import Pacer
from evalsite.jobs.models import Deletion

# A row may hold a few bytes or a megabyte, so each table's batch starts small, and follows the time that it takes.
FIRST_BATCH, LARGEST_BATCH = 8, 500
BATCH_SECONDS = 0.2

# Sent by a model with a batch of its `rows`, as the first step of the transaction that deletes them.
batch_deleting = Signal()


def delete_in_batches(rows: QuerySet[Any]) -> None:
    """Like `rows.delete()`, for rows that may be many or large, and that nobody would miss if only some were left."""
    for _count in BatchDeleter().delete(rows):
        pass


class BatchDeleter:
    """It keeps no list of what is left, so another can start again on the same rows at any time."""

    def __init__(self) -> None:
        self.pacer = Pacer()
        self.sizes: dict[type[Model], int] = {}

    def delete(self, rows: QuerySet[Any]) -> Iterator[int]:
        """Yields the number of rows after each transaction."""
        model: Any = rows.model
        for ids in self._batches(rows):
            for child, column, is_kept in _children(model):
                children = child._base_manager.filter(**{f"{column}__in": ids})
                if is_kept:
                    yield from self._detach(children, column)
                else:
                    yield from self.delete(children)
            with self.pacer:
                began = time.monotonic()
                _delete_batch(rows.filter(pk__in=ids))
                self._resize(model, len(ids), time.monotonic() - began)
            yield len(ids)

    def _detach(self, rows: QuerySet[Any], column: str) -> Iterator[int]:
        for ids in self._batches(rows, LARGEST_BATCH):
            with self.pacer:
                rows.filter(pk__in=ids).update(**{column: None})
            yield len(ids)

    def _batches(self, rows: QuerySet[Any], size: int | None = None) -> Iterator[list[Any]]:
        while True:
            limit = size or self.sizes.get(rows.model, FIRST_BATCH)
            if ids := list(rows.order_by().values_list("pk", flat=True)[:limit]):
                yield ids
            if len(ids) < limit:
                return

    def _resize(self, model: type[Model], count: int, seconds: float) -> None:
        size = self.sizes.get(model, FIRST_BATCH)
        if seconds > BATCH_SECONDS:
            self.sizes[model] = max(count // 2, FIRST_BATCH)
        elif count == size and seconds < BATCH_SECONDS / 2:
            self.sizes[model] = min(size * 2, LARGEST_BATCH)


@transaction.atomic
def _delete_batch(rows: QuerySet[Any]) -> None:
    """Django's own cascade sends the signals, and takes any child that was added since its table was emptied."""
    batch_deleting.send(rows.model, rows=rows)
    (rows if post_delete.has_listeners(rows.model) else rows.only("pk")).delete()


@cache
def _children(model: type[Model]) -> list[tuple[type[Model], str, bool]]:
    """Each model that refers to this one, its column, and whether its rows are kept with that column emptied.

    A model with no foreign key to its owner names it in `deleted_with`, as the owner's label and its own column.
    """
    relations: Any = get_candidate_relations_to_delete(model._meta)
    # RESTRICT refers within one flow, so what it protects is being deleted too.
    # A Deletion hides its workspace, so it stays until the transaction that deletes both.
    linked = [
        (it.related_model, it.field.attname, it.on_delete is SET_NULL)
        for it in relations
        if it.on_delete in (CASCADE, RESTRICT, SET_NULL) and it.related_model is not Deletion
    ]
    owners = {other: getattr(other, "deleted_with", ("", "")) for other in apps.get_models()}
    return linked + [(other, column, False) for other, (label, column) in owners.items() if label == model._meta.label]
