"""Pauses between the transactions of a long job, since SQLite has one writer at a time and no queue for the others."""

import time

from django.db import connection

# A writer who waits for SQLite tries again every 0.1 s, so a job leaves it a longer pause at least this often.
PAUSE_SECONDS, PAUSE_EVERY_SECONDS = 0.11, 0.25


class Pacer:
    """Each write goes in a `with` block. The time that the job spends between two blocks counts as a pause."""

    def __init__(self) -> None:
        self.paused_at = self.written_at = time.monotonic()

    def __enter__(self) -> None:
        left = self.written_at + PAUSE_SECONDS - time.monotonic()
        if left <= 0 or self.written_at - self.paused_at > PAUSE_EVERY_SECONDS:
            # Inside a transaction, a pause would only hold the lock for longer.
            if connection.vendor == "sqlite" and not connection.in_atomic_block:
                time.sleep(max(left, 0))
            self.paused_at = time.monotonic()

    def __exit__(self, *_error: object) -> None:
        self.written_at = time.monotonic()
