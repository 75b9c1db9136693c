"""The django-q2 cluster, as a process group that ends when its standard input closes.

The supervisor holds the other end of that pipe, so the cluster cannot outlive it however it dies.
"""

import fcntl
import os
import select
import signal
import sys
import tempfile
import time

from evalsite.processes.startup import set_up_django

SHUTDOWN_SECONDS = 8


class KillSafeLock:
    """A lock that the system releases when its holder dies.

    An idle worker holds the task queue's read lock. If it were killed holding Python's own, all the others would hang.
    """

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115

    def __enter__(self) -> None:
        fcntl.lockf(self.file, fcntl.LOCK_EX)

    def __exit__(self, *error: object) -> None:
        fcntl.lockf(self.file, fcntl.LOCK_UN)


def main() -> None:
    # Imported before django-q2 forks, so that no task pays for loading these libraries.
    set_up_django("evaluations.runner.scheduler", "aiohttp", "markdown_it")
    import django_q.cluster
    from django_q.queues import Queue

    from evaluations.runner import scheduler

    def kill_safe_queue(**options: int) -> Queue:
        queue = Queue(**options)
        queue._rlock = KillSafeLock()
        return queue

    # The only patch to django-q2, which has no setting for its queue's class.
    django_q.cluster.Queue = kill_safe_queue
    cluster = django_q.cluster.Cluster()
    # django-q2's own handler waits for tasks without telling them to stop.
    signal.signal(signal.SIGTERM, lambda *_ignored: setattr(scheduler.shutting_down, "value", True))
    try:
        cluster.start()
        while cluster.sentinel.is_alive() and not scheduler.shutting_down.value:
            if select.select([sys.stdin], [], [], 0.2)[0]:
                break
        scheduler.shutting_down.value = True
        # `cluster.stop` blocks for ever if the sentinel was killed while waiting on its stop event.
        signal.signal(signal.SIGALRM, lambda *_ignored: os.killpg(0, signal.SIGKILL))
        signal.alarm(SHUTDOWN_SECONDS)
        if cluster.sentinel.is_alive():
            cluster.stop()
        else:
            time.sleep(1)
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
