"""One asyncio loop that serves several runs, so that a small run never waits behind large ones."""

import asyncio
import ctypes
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import timedelta
from multiprocessing.sharedctypes import RawValue

from django.db import Error as DatabaseError
from django.db.models import Q, QuerySet

from evalsite.core.logs import add_log_context
from evalsite.core.stored_messages import stored
from evalsite.jobs.queues import free_slot, release_slot
from evaluations.actions.end_run import end_run
from evaluations.models import Case, Run
from evaluations.report import Counts
from evaluations.results import counts_by
from evaluations.runner.interleaving import RunGroup
from evaluations.runner.leases import RunLease, claim_oldest
from evaluations.runner.run_worker import RunWorker
from evaluations.runner.writer import FLUSH_SECONDS, RunWriter

# Long before django-q2's timeout, a task starts no more cases and releases its runs.
DRAIN_AFTER_SECONDS = 30 * 60
# A busy task leaves a new run this long for an idle worker to take, so that runs spread over processes.
LEAVE_FOR_IDLE_WORKER = timedelta(seconds=1)
# On shutdown, conversations in flight get this long to end.
GRACE_SECONDS = 3

# Shared with the processes that django-q2 forks. It has no lock, so a killed worker cannot leave one held.
shutting_down = RawValue(ctypes.c_bool, False)

logger = logging.getLogger(__name__)


class RunScheduler:
    def __init__(self, writer: RunWriter) -> None:
        self.writer = writer
        self.draining = asyncio.Event()
        self.isolation = asyncio.Lock()
        self.tasks: dict[asyncio.Task[None], RunWorker] = {}

    async def take(self, candidates: QuerySet[Run]) -> bool:
        # After an outage this scheduler's own leases look expired, until the writer renews them.
        others = candidates.exclude(pk__in=[worker.lease.pk for worker in self.tasks.values()])
        with suppress(DatabaseError):
            if leases := await self.writer.query(lambda: claim_oldest(others)):
                group = RunGroup([lease.pk for lease in leases])
                for lease in leases:
                    self._start(lease, group)
                return True
        return False

    def _start(self, lease: RunLease, group: RunGroup) -> None:
        worker = RunWorker(lease, self.writer, self.draining, self.isolation, group)
        task = asyncio.create_task(self._work(worker, lease))
        self.tasks[task] = worker
        task.add_done_callback(self.tasks.pop)
        task.add_done_callback(lambda _ended: group.leave(lease.pk))
        self.writer.hold(lease, on_loss=task.cancel)

    async def pause(self, seconds: float = FLUSH_SECONDS) -> None:
        """Sleeps, but returns early when the last run ends."""
        await (asyncio.wait(self.tasks, timeout=seconds) if self.tasks else asyncio.sleep(seconds))

    async def hand_over(self) -> None:
        unfinished = dict(self.tasks)
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        for worker in unfinished.values():
            with suppress(DatabaseError):
                await worker.hand_over()

    async def _work(self, worker: RunWorker, lease: RunLease) -> None:
        add_log_context(run=lease.pk)
        logger.info("Took the run.")
        try:
            await worker.work()
        except* DatabaseError as errors:
            logger.warning("Left the run to be taken up again: %s", errors.exceptions[0])
            worker.group.is_interrupted = True
            self.writer.drop(lease)
        except* Exception:
            logger.exception("The run failed unexpectedly.")
            self.writer.drop(lease)
            reason = stored("run.crashed", "An unexpected error stopped this run. The worker's log has the details.")
            await self.writer.query(lambda: end_run(lease.held(), lease.pk, Run.Status.ERROR, reason))
        finally:
            logger.info("Let the run go.")


@asynccontextmanager
async def open_scheduler() -> AsyncIterator[RunScheduler]:
    async with aclosing(RunWriter()) as writer:
        scheduler = RunScheduler(writer)
        flusher = asyncio.create_task(writer.keep_flushing())
        # No case can go on if the writer dies, so stop the scheduler, which releases its runs.
        owner = asyncio.current_task()
        flusher.add_done_callback(lambda ended: ended.cancelled() or (owner and owner.cancel()))
        try:
            yield scheduler
        finally:
            await scheduler.hand_over()
            flusher.cancel()
            with suppress(asyncio.CancelledError):
                await flusher


def serve_runs() -> None:
    """Claims a waiting run, and any that come while it plays. Returns when all have ended or been released."""

    async def serve() -> None:
        async with open_scheduler() as scheduler:
            drain_at = time.monotonic() + DRAIN_AFTER_SECONDS
            if not shutting_down.value:
                await scheduler.take(Run.claimable())
            while scheduler.tasks and not shutting_down.value and not scheduler.draining.is_set():
                wait = LEAVE_FOR_IDLE_WORKER if free_slot(Run.queue) else timedelta()
                if not await scheduler.take(Run.claimable(wait)):
                    await scheduler.pause()
                if time.monotonic() > drain_at:
                    scheduler.draining.set()
                    # This process claims no more runs, so free its worker slot for one that does.
                    release_slot(Run.queue)
            while scheduler.tasks and not shutting_down.value:
                await scheduler.pause()
            if scheduler.tasks:
                scheduler.draining.set()
                await scheduler.pause(GRACE_SECONDS)

    asyncio.run(serve())


def wait_for_run(run_id: int, on_progress: Callable[[Counts], object] = bool) -> None:
    """Blocks until the run and its group have ended. If no worker holds them, this process plays them, and no more."""
    in_group = Q(group__in=Run.objects.filter(pk=run_id).exclude(group=None).values("group"))
    ids = list(Run.objects.filter(Q(pk=run_id) | in_group).values_list("pk", flat=True))
    evaluating = Run.objects.filter(pk__in=ids, status=Run.Status.EVALUATING)

    def counts() -> Counts:
        return next(iter(counts_by("run__group", Case.objects.filter(run__in=ids)).values()), Counts())

    async def wait() -> None:
        async with open_scheduler() as scheduler:
            while True:
                with suppress(DatabaseError):
                    on_progress(await scheduler.writer.query(counts))
                    if not await scheduler.writer.query(evaluating.exists):
                        return
                await scheduler.take(Run.claimable().filter(pk__in=ids))
                await scheduler.pause()

    asyncio.run(wait())
