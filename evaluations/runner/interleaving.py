"""Interleaves the runs of a group, so that a provider's slow minute falls on all of them alike."""

import asyncio
import math
from collections.abc import Sequence
from typing import Literal


class RunGroup:
    """Runs that one process holds together. None starts its next case until the others have come as far.

    A run outside any group is a group of one.
    """

    def __init__(self, run_ids: Sequence[int]) -> None:
        self.order = {run_id: place for place, run_id in enumerate(run_ids)}
        # The position of the case that each run will start next. It is 0 until the run is ready.
        self.next: dict[int, float] = dict.fromkeys(run_ids, 0)
        self.moved = asyncio.Event()
        self.shared: asyncio.Semaphore | None = None
        self.slots: dict[int, SharedSlots] = {}
        # Set when a run must be taken up again. The others then stop too, so that all are claimed together.
        self.is_interrupted = False

    def case_slots(self, run_id: int, concurrency: int) -> asyncio.Semaphore:
        """The run's use of the concurrency limit, which is for the whole group."""
        self.shared = self.shared or asyncio.Semaphore(concurrency)
        return self.slots.setdefault(run_id, SharedSlots(self.shared))

    async def wait_for_turn(self, run_id: int, position: int) -> None:
        """The turn lasts until the run asks for another, or calls `step_aside`."""
        self._move(run_id, position)
        while min(self.next, key=self._rank) != run_id:
            await self.moved.wait()

    def step_aside(self, run_id: int) -> None:
        self._move(run_id, math.inf)

    def leave(self, run_id: int) -> None:
        """Also frees the slots of the run's cases that were cancelled."""
        self.step_aside(run_id)
        slots = self.slots.get(run_id)
        while slots and slots.held:
            slots.release()

    def _rank(self, run_id: int) -> tuple[float, float]:
        # Each run goes first equally often, since the first may warm a provider's cache for the rest.
        position = self.next[run_id]
        return position, 0 if position == math.inf else (self.order[run_id] - position) % len(self.order)

    def _move(self, run_id: int, position: float) -> None:
        self.next[run_id] = position
        self.moved.set()
        self.moved.clear()


class SharedSlots(asyncio.Semaphore):
    """Takes slots from another semaphore, and counts those that it holds."""

    def __init__(self, shared: asyncio.Semaphore) -> None:
        super().__init__()
        self.shared, self.held = shared, 0

    async def acquire(self) -> Literal[True]:
        await self.shared.acquire()
        self.held += 1
        return True

    def release(self) -> None:
        self.held -= 1
        self.shared.release()
