"""The event loop's database thread. It saves the changes of all its runs in batches, and renews their leases."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import InterfaceError, OperationalError, connection, transaction

from evalsite.flows.open_cases.watcher import CaseWatcher
from evalsite.llm.calls.recording import Caller, save_calls
from evalsite.llm.calls.reporting import Call
from evaluations.actions.erase_conversation import erase_case_texts
from evaluations.models import Case, Grade
from evaluations.runner.leases import RunLease

# Leases are renewed, and a cancel is noticed, at least this often.
FLUSH_SECONDS = 0.25
# A case that waits for its write gets it sooner, after this pause for others to join the batch.
BATCH_WAIT_SECONDS = 0.02

T = TypeVar("T")
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CaseChange:
    case_id: int
    fields: dict[str, Any]
    grades: Sequence[Grade] = ()
    is_real: bool = False
    written: asyncio.Event = field(default_factory=asyncio.Event)


class RunWriter:
    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1, thread_name_prefix="database")
        self.pending: dict[RunLease, list[CaseChange]] = {}
        # Model calls were paid for, so they are saved even if their run's lease is lost.
        self.calls: list[tuple[Caller, Call]] = []
        self.on_loss: dict[RunLease, Callable[[], object]] = {}
        self.wanted = asyncio.Event()
        self.flushing = asyncio.Lock()
        self.open_cases = CaseWatcher(self.read)

    async def query(self, function: Callable[[], T]) -> T:
        def call() -> T:
            try:
                _connect()
                return function()
            except DatabaseError:
                # This thread would otherwise keep a dropped connection for good.
                connection.close()
                raise

        return await asyncio.get_running_loop().run_in_executor(self.thread, call)

    async def read(self, function: Callable[[], T]) -> T:
        """Like `query`, but retries until the database is back, so that conversations in flight survive an outage."""
        while True:
            with suppress(OperationalError, InterfaceError):
                return await self.query(function)
            await asyncio.sleep(FLUSH_SECONDS)

    def hold(self, lease: RunLease, on_loss: Callable[[], object]) -> None:
        self.pending[lease], self.on_loss[lease] = [], on_loss

    def drop(self, lease: RunLease) -> None:
        self.pending.pop(lease, None)
        self.on_loss.pop(lease, None)

    async def save(self, lease: RunLease, change: CaseChange) -> None:
        """Returns once the change is committed. If the lease is lost it never returns: `on_loss` cancels the caller."""
        self.save_soon(lease, change)
        await change.written.wait()

    def save_soon(self, lease: RunLease, change: CaseChange) -> None:
        self.pending.get(lease, []).append(change)
        self.wanted.set()

    async def keep_flushing(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(FLUSH_SECONDS):
                    await self.wanted.wait()
            await asyncio.sleep(BATCH_WAIT_SECONDS)
            self.wanted.clear()
            await self.flush()

    async def flush(self) -> None:
        async with self.flushing:
            batch = {lease: list(changes) for lease, changes in self.pending.items()}
            calls = list(self.calls)
            try:
                if calls:
                    await self.query(lambda: save_calls(calls))
                    del self.calls[: len(calls)]
                lost = await self.query(lambda: _write(batch)) if batch else set()
            except DatabaseError as error:
                logger.warning("Could not save results, and will try again: %s", error)
                await asyncio.sleep(FLUSH_SECONDS)
                return
            for lease, changes in batch.items():
                if lease in lost:
                    self.on_loss.get(lease, bool)()
                    self.drop(lease)
                    continue
                del self.pending.get(lease, [])[: len(changes)]
                for change in changes:
                    change.written.set()

    async def aclose(self) -> None:
        if self.calls:
            await self.flush()
        await asyncio.get_running_loop().run_in_executor(self.thread, lambda: connection.close())
        self.thread.shutdown()


def _connect() -> None:
    """Has PostgreSQL end a stalled transaction, so that a paused worker cannot keep its run locked."""
    if connection.vendor == "postgresql" and connection.connection is None:
        with connection.cursor() as cursor:
            cursor.execute(f"SET idle_in_transaction_session_timeout = {int(settings.LEASE_SECONDS * 1000)}")


@transaction.atomic
def _write(batch: dict[RunLease, list[CaseChange]]) -> set[RunLease]:
    """Saves a batch, and returns the leases that were lost. It is idempotent, since a commit's reply may be lost."""
    lost = {lease for lease in sorted(batch, key=lambda lease: lease.pk) if not lease.renew()}
    changes = [change for lease in batch.keys() - lost for change in batch[lease]]
    for change in changes:
        Case.objects.filter(pk=change.case_id).update(**change.fields)
    Grade.objects.bulk_create([grade for change in changes for grade in change.grades], ignore_conflicts=True)
    # The judge may have been reading a conversation while it was erased.
    if real := [change.case_id for change in changes if change.is_real and change.grades]:
        erase_case_texts(Case.objects.filter(pk__in=real, is_erased=True))
    return lost
