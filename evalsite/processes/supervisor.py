"""Keeps the django-q2 cluster running, and queues the work that no worker holds."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection

from evalsite.jobs.queues import enqueue_claimable
from evalsite.jobs.schedules import ensure_schedules
from evalsite.processes.cluster import SHUTDOWN_SECONDS
from evalsite.processes.heartbeat import Heartbeat
from evaluations.models import Run

if TYPE_CHECKING:
    from evalsite.processes.web import WebServer

CHECK_EVERY_SECONDS = min(2, settings.LEASE_SECONDS / 5)
# A run that waits this long means that the cluster is stuck, since even a busy run worker claims new runs.
STUCK_AFTER_SECONDS = 30
# A cluster on a slow machine needs time to start before it can be called stuck.
STARTUP_SECONDS = 10

logger = logging.getLogger(__name__)


class Supervisor:
    waiting_since: dict[object, float]

    def __init__(self) -> None:
        ensure_schedules()
        self.heartbeat = Heartbeat()
        self._start()

    def check(self) -> None:
        try:
            self.heartbeat.beat()
            enqueue_claimable()
            waiting = set(Run.claimable().values_list("pk", "lease_until"))
        except DatabaseError as error:
            logger.warning("Could not look for work: %s", error)
            connection.close()
            waiting = set()
        now = time.monotonic()
        self.waiting_since = {run: self.waiting_since.get(run, max(now, self.ready_at)) for run in waiting}
        is_stuck = any(now - since > STUCK_AFTER_SECONDS for since in self.waiting_since.values())
        if is_stuck or self.cluster.poll() is not None:
            logger.warning("The workers stopped answering, and are being restarted.")
            self.stop()
            self._start()

    def stop(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.cluster.communicate(timeout=SHUTDOWN_SECONDS + 1)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.cluster.pid, signal.SIGKILL)
        self.cluster.wait()

    def _start(self) -> None:
        command = [sys.executable, "-P", "-m", "evalsite.processes.cluster"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        self.cluster = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True)
        self.ready_at = time.monotonic() + STARTUP_SECONDS
        self.waiting_since = {}


def run_until_stopped(*, with_workers: bool, web: "WebServer | None" = None) -> None:
    """Blocks until Ctrl-C or SIGTERM, and then until the workers have released their runs and `web` has answered."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _frame: signals.append(received))
    supervisor = Supervisor() if with_workers else None
    next_check = 0.0
    try:
        while not signals:
            if supervisor and time.monotonic() > next_check:
                supervisor.check()
                next_check = time.monotonic() + CHECK_EVERY_SECONDS
            time.sleep(0.1)
    finally:
        if supervisor:
            supervisor.stop()
            supervisor.heartbeat.stop()
        if web:
            web.stop()
