"""The heartbeat by which each `evalsite worker` or `serve` shows that it is running."""

import os
import socket
import threading
import uuid
from contextlib import suppress
from datetime import timedelta

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import Case, F, Q, QuerySet, When
from django.db.models.functions import Now

from evalsite.flows.open_cases.models import WebProcess
from evalsite.flows.open_cases.routes import request_was_lost
from evalsite.flows.open_cases.site import running_processes, silent_after
from evalsite.flows.open_cases.web_hosts import BEAT_SECONDS
from evalsite.jobs.models import LeasedModel
from evaluations.models import WorkerProcess

SILENT_AFTER = timedelta(seconds=15)
FORGOTTEN_AFTER = timedelta(hours=1)


class Heartbeat:
    def __init__(self) -> None:
        self.id = uuid.uuid4()

    def beat(self) -> None:
        if not WorkerProcess.objects.filter(pk=self.id).update(seen_at=Now()):
            WorkerProcess.objects.filter(seen_at__lt=Now() - FORGOTTEN_AFTER).delete()
            WorkerProcess.objects.create(pk=self.id, host=socket.gethostname(), process=os.getpid())

    def stop(self) -> None:
        with suppress(DatabaseError):
            WorkerProcess.objects.filter(pk=self.id).delete()


class WebHeartbeat:
    """Tells workers and commands that the site is running, and where, for the agents that call it."""

    def __init__(self, address: str) -> None:
        self.id, self.address = uuid.uuid4(), address.rstrip("/")
        self.row = WebProcess.objects.filter(pk=self.id)
        self.stopping = threading.Event()

    def start(self) -> None:
        """Beats now, and from then on in a thread, so that nothing else in this process can delay it."""
        self.beat()
        threading.Thread(target=self._keep_beating, daemon=True).start()

    def beat(self) -> None:
        if has_lost := request_was_lost.is_set():
            request_was_lost.clear()
        after_silence = Case(When(seen_at__lt=Now() - silent_after(), then=Now()), default=F("lost_at"))
        try:
            if not self.row.update(seen_at=Now(), lost_at=Now() if has_lost else after_silence):
                WebProcess.objects.filter(seen_at__lt=Now() - FORGOTTEN_AFTER).delete()
                WebProcess.objects.create(pk=self.id, address=self.address)
        except DatabaseError:
            connection.close()
            if has_lost:
                request_was_lost.set()

    def close(self) -> None:
        """Says that this process takes no more connections."""
        with suppress(DatabaseError):
            self.row.update(closed_at=Now())

    def has_other_hosts(self) -> bool:
        with suppress(DatabaseError):
            return running_processes().exclude(pk=self.id).exists()
        return False

    def stop(self, *, is_drained: bool) -> None:
        self.stopping.set()
        with suppress(DatabaseError):
            self.row.update(is_drained=is_drained and not request_was_lost.is_set())

    def _keep_beating(self) -> None:
        while not self.stopping.wait(BEAT_SECONDS):
            self.beat()


def recent_clusters() -> QuerySet[WorkerProcess]:
    """The workers that were seen in the last hour, annotated with `is_running`."""
    recent = WorkerProcess.objects.filter(seen_at__gte=Now() - FORGOTTEN_AFTER)
    return recent.annotate(is_running=Q(seen_at__gte=Now() - SILENT_AFTER))


def lacks_worker(row: LeasedModel) -> bool:
    """Whether the row is waiting because no worker is running, rather than for its turn in a queue."""
    return row.has_waited_long() and not WorkerProcess.objects.filter(seen_at__gte=Now() - SILENT_AFTER).exists()
