"""Deletes what may be large: a short transaction hides it, and then it is purged in batches.

Every page and permission is reached through a workspace. So rows are hidden by moving them into a new workspace that
has no members and is itself being deleted. No other query has to know, and their names are free again at once.
"""

import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import DatabaseError, transaction
from django.db.models import Model, QuerySet

from evalsite.jobs.cascade import BatchDeleter
from evalsite.jobs.deleted_rows import paths_to
from evalsite.jobs.leases import Lease, run_with_lease
from evalsite.jobs.models import Deletion

logger = logging.getLogger(__name__)

# Whoever deletes purges this many rows before going on, and a worker purges the rest.
ROWS_WITHOUT_WORKER = 300
# After this long a worker lets the queue's other tasks have a turn.
TURN_SECONDS = 20.0

_started: ContextVar[list[Deletion] | None] = ContextVar("started_deletions", default=None)


@contextmanager
def deleting() -> Iterator[None]:
    """A transaction in which rows may be hidden. Their purge starts when the outermost one has ended."""
    if _started.get() is not None:
        with transaction.atomic():
            yield
        return
    started: list[Deletion] = []
    token = _started.set(started)
    try:
        with transaction.atomic():
            yield
    finally:
        _started.reset(token)
    for deletion in started:
        _purge_if_small(deletion)


def hide_and_purge(rows: QuerySet[Any], owner: str) -> None:
    """Deletes the rows, by pointing their foreign key `owner` at a hidden row. Call it last in a `deleting` block.

    On PostgreSQL the move holds up the commit of whoever adds a child, so a lock taken after it could deadlock.
    """
    if not (ids := list(rows.order_by().values_list("pk", flat=True))):
        return
    parent: Any = rows.model
    hidden = _hidden_row(parent._meta.get_field(owner).related_model)
    # A child that also names the owner, as an evaluation's experiment names its flow, would still be listed there.
    for child in parent._meta.related_objects:
        model = child.related_model
        if (child.field,) in paths_to(parent, model) and owner in (it.name for it in model._meta.fields):
            model._base_manager.filter(**{f"{child.field.name}__in": ids}).update(**{owner: hidden})
    rows.filter(pk__in=ids).update(**{owner: hidden})


def hide_and_purge_workspace(workspace: Model) -> None:
    """Call it in a `deleting` block."""
    started = _started.get()
    assert started is not None
    started.append(Deletion.objects.create(workspace_id=workspace.pk))


def _hidden_row(model: Any) -> Model:
    """Creates a hidden workspace, or a flow or an evaluation in one."""
    owner = model.name_scope
    within = {owner: _hidden_row(model._meta.get_field(owner).related_model)} if owner else {}
    name = uuid.uuid4().hex
    [row] = model._base_manager.bulk_create([model(name=name, name_hash=name, **within)])
    if not owner:
        hide_and_purge_workspace(row)
    return row  # type: ignore[no-any-return]


def _purge_if_small(deletion: Deletion) -> None:
    try:
        run_with_lease(Deletion, deletion.pk, lambda row, _lease: _purge(row, lambda done: done > ROWS_WITHOUT_WORKER))
    except DatabaseError:
        # The rows are hidden, so the deletion has succeeded. A worker goes on when the lease expires.
        logger.warning("Deletion %s is left to a worker", deletion.pk, exc_info=True)


def purge(deletion_id: int) -> None:
    """The django-q2 task. It never gives up, since nobody could delete the hidden rows again."""
    end = time.monotonic() + TURN_SECONDS

    def work(deletion: Deletion, lease: Lease[Deletion]) -> None:
        _purge(deletion, lambda _done: lease.lost.is_set() or time.monotonic() > end)

    run_with_lease(Deletion, deletion_id, work)


def _purge(deletion: Deletion, should_stop: Callable[[int], bool]) -> None:
    """Batches are not written through the lease, since two workers that delete the same rows do no harm."""
    done = 0
    for count in BatchDeleter().delete(type(deletion.workspace)._base_manager.filter(pk=deletion.workspace_id)):
        done += count
        if should_stop(done):
            return
