"""The lease: one worker's claim on a row. It expires unless it is renewed, and then another worker may take over."""

import asyncio
import threading
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Generic, TypeVar

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from evalsite.core.stored_messages import stored
from evalsite.jobs.models import NO_LEASE, LeasedModel

# Work on which this many workers have died is given up.
MAX_ATTEMPTS = 3
GAVE_UP = stored("job.gave_up", "The worker failed %(count)s times. Its log has the details.", count=MAX_ATTEMPTS)
RENEWALS_PER_LEASE = 5

M = TypeVar("M", bound=LeasedModel)
T = TypeVar("T")


class LeaseLost(Exception):
    """The work was cancelled or deleted, or another worker has taken it over."""


@dataclass(frozen=True, eq=False)
class Lease(Generic[M]):
    model: type[M]
    pk: int
    holder: uuid.UUID = field(default_factory=uuid.uuid4)
    # Set by `kept_alive` when a renewal fails.
    lost: threading.Event = field(default_factory=threading.Event)

    def held(self) -> QuerySet[M]:
        """A queryset of the row, empty once the lease is lost. An expired lease holds until it is taken over."""
        return self.model.workable().filter(pk=self.pk, lease_holder=self.holder)

    def renew(self, **fields: Any) -> bool:
        """Extends the lease and saves the fields. Returns False, having written nothing, if the lease is lost."""
        return bool(self.held().update(lease_until=_expiry(), **fields))

    def save(self, **fields: Any) -> None:
        """Like `renew`, but raises LeaseLost.

        To write other rows, call this in their transaction. It locks the row, so no takeover can come in between.
        """
        if not self.renew(**fields):
            raise LeaseLost

    def release(self) -> bool:
        """Lets another worker claim the row at once. Returns False if the lease was already lost."""
        return bool(self.held().update(**NO_LEASE))

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        """Renews the lease from a thread, and releases it after the block. LeaseLost ends the block quietly.

        After any other exception the lease is left to expire, so that the attempt counts and the next one waits.
        """
        ended = threading.Event()
        # Inside a transaction, the claim keeps the row locked against every other connection.
        if not connection.in_atomic_block:
            threading.Thread(target=self._renew_until, args=[ended], daemon=True).start()
        try:
            with suppress(LeaseLost):
                yield
        finally:
            ended.set()
        self.release()

    async def unless_lost(self, work: Awaitable[T]) -> T:
        """Awaits slow work, such as a model's answer. Cancels it and raises LeaseLost if the lease is lost first."""
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=0.1))[0]:
                if self.lost.is_set():
                    raise LeaseLost
        finally:
            task.cancel()
        return task.result()

    def _renew_until(self, ended: threading.Event) -> None:
        while not ended.wait(settings.LEASE_SECONDS / RENEWALS_PER_LEASE):
            with suppress(DatabaseError), closing(connection):
                if not self.renew():
                    self.lost.set()
                    return


def claim(model: type[M], pk: int) -> Lease[M] | None:
    """Takes the lease by a conditional UPDATE. Returns None if the row needs no work, or another worker has it."""
    lease = Lease(model, pk)
    taken = {"lease_holder": lease.holder, "lease_until": _expiry(), "lease_attempts": F("lease_attempts") + 1}
    return lease if model.claimable().filter(pk=pk).update(**taken) else None


def run_with_lease(model: type[M], pk: int, work: Callable[[M, Lease[M]], object]) -> None:
    """Claims the row and calls `work(row, lease)`. Without the lease it does nothing, so a repeated task is harmless.

    `work` must write through `lease.save`. If the row is still pending afterwards, it is queued again.
    """
    if lease := claim(model, pk):
        with lease.kept_alive():
            if row := lease.held().first():
                work(row, lease)


def _expiry() -> Any:
    return Now() + timedelta(seconds=settings.LEASE_SECONDS)
