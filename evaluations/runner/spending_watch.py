"""Tells a run that its workspace has reached its spending cap, so that it starts no more cases."""

import time
from dataclasses import dataclass

from evalsite.core.stored_messages import StoredMessage
from evalsite.workspaces.models import Workspace
from evaluations.runner.writer import RunWriter
from usage.spending_cap import capped_spending

SECONDS_BETWEEN_LOOKS = 1.0


@dataclass
class SpendingWatch:
    # None for a run that calls no model.
    workspace: Workspace | None
    writer: RunWriter
    # Why the run must stop, once it must.
    refusal: StoredMessage | None = None
    next_look: float = 0

    async def is_at_cap(self) -> bool:
        if (workspace := self.workspace) and not self.refusal and time.monotonic() >= self.next_look:
            if self.writer.calls:
                await self.writer.flush()
            spending = await self.writer.read(lambda: capped_spending(workspace))
            self.refusal = spending.refusal if spending and spending.is_reached else None
            self.next_look = time.monotonic() + SECONDS_BETWEEN_LOOKS
        return self.refusal is not None
