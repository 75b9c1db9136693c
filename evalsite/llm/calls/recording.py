"""Saves model calls. Any code that calls a model, outside the runner, does so inside `recording`."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date
from uuid import UUID
from zoneinfo import ZoneInfo

from django.db import Error as DatabaseError
from django.db import connection, transaction

from evalsite.core.batches import in_batches
from evalsite.core.frozen_models import MAX_NAME, fingerprint
from evalsite.llm.calls.list_prices import list_cost
from evalsite.llm.calls.models import PICODOLLAR, CallTotal, ModelCall
from evalsite.llm.calls.reporting import Call, CallRole, calls_reported_to
from evalsite.llm.calls.tokens import CallTokens
from evalsite.workspaces.models import Workspace

SAVED_TOGETHER = 500

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Caller:
    role: CallRole
    workspace_id: int | None
    flow_id: int | None = None
    user_id: int | None = None
    # Only a run's calls have the rest.
    run_id: int | None = None
    day: date | None = None
    play_id: UUID | None = None


@dataclass
class Recorder:
    caller: Caller
    unsaved: list[tuple[Caller, Call]] = field(default_factory=list)

    def add(self, call: Call) -> None:
        self.unsaved.append((self.caller, call))

    def save(self) -> None:
        """Saves the calls so far. A failure is logged and they are kept, so that it does not undo the caller's work."""
        batch = list(self.unsaved)
        try:
            save_calls(batch)
        except DatabaseError as error:
            logger.warning("Could not save %s model calls: %s", len(batch), error)
        else:
            del self.unsaved[: len(batch)]


@contextmanager
def recording(
    role: CallRole, workspace_id: int | None, flow_id: int | None = None, user_id: int | None = None
) -> Iterator[Recorder]:
    """Records the model calls that are made inside, and saves them at the end, also after an error.

    Enter it outside the event loop and outside any transaction. Long work calls the recorder's `save` after each
    batch, so that a killed worker loses no more than that. Embeddings get the role "embeddings".
    """
    recorder = Recorder(Caller(role, workspace_id, flow_id, user_id))
    try:
        with calls_reported_to(recorder.add):
            yield recorder
    finally:
        recorder.save()


def save_calls(calls: Sequence[tuple[Caller, Call]]) -> None:
    """Saves the calls and adds them to their totals. A call that is already saved is not counted again."""
    for batch in in_batches(calls, SAVED_TOGETHER):
        workspaces = Workspace.objects.filter(pk__in={caller.workspace_id or 0 for caller, _call in batch})
        zones: dict[int | None, str] = {None: str(UTC), **dict(workspaces.values_list("pk", "time_zone"))}
        # A workspace may have been deleted while its model was answering.
        rows = [_row(who, call, zones[who.workspace_id]) for who, call in batch if who.workspace_id in zones]
        with transaction.atomic():
            saved = set(ModelCall.objects.filter(pk__in=[row.pk for row in rows]).values_list("pk", flat=True))
            _add_to_totals(ModelCall.objects.bulk_create(row for row in rows if row.pk not in saved))


def _row(caller: Caller, call: Call, zone: str) -> ModelCall:
    tokens, cost = call.tokens or CallTokens(), None
    for name in dict.fromkeys([call.answered_as, call.model]) if call.tokens else ():
        if (cost := list_cost(call.address, name, tokens, call.at)) is not None:
            break
    return ModelCall(
        id=call.id,
        at=call.at,
        workspace_id=caller.workspace_id,
        flow_id=caller.flow_id,
        run_id=caller.run_id,
        user_id=caller.user_id,
        play_id=caller.play_id,
        day=caller.day or call.at.astimezone(ZoneInfo(zone)).date(),
        role="embeddings" if call.is_embedding else caller.role,
        model=call.model.replace("\0", "")[:MAX_NAME],
        is_external=call.is_external,
        is_agent=caller.play_id is not None,
        is_counted=call.tokens is not None,
        has_list_price=cost is not None,
        input_tokens=tokens.input,
        cached_tokens=tokens.cached,
        cache_write_tokens=tokens.cache_written,
        output_tokens=tokens.output,
        reasoning_tokens=tokens.reasoning,
        list_picodollars=round((cost or 0) / PICODOLLAR),
    )


def _add_to_totals(rows: Sequence[ModelCall]) -> None:
    names, groups = (*CallTotal.KEYS, *CallTotal.FLAGS), defaultdict[tuple[object, ...], list[ModelCall]](list)
    for row in rows:
        groups[tuple(getattr(row, name) for name in names)].append(row)
    # Every process locks totals in the same order.
    for pk, values in sorted((fingerprint(list(map(str, values))), values) for values in groups):
        amounts = [len(groups[values]), *(sum(getattr(row, name) for row in groups[values]) for name in CallTotal.SUMS)]
        if not _add_to_total(pk, amounts):
            empty = CallTotal(pk=pk, **dict(zip(names, values, strict=True)))
            CallTotal.objects.bulk_create([empty], ignore_conflicts=True)
            _add_to_total(pk, amounts)


def _add_to_total(pk: str, amounts: list[int]) -> bool:
    """Adds to `calls` and the SUMS, if the row exists. A run does this often, and Django is slow to build the SQL."""
    additions = ", ".join(f"{name} = {name} + %s" for name in ("calls", *CallTotal.SUMS))
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE {CallTotal._meta.db_table} SET {additions} WHERE id = %s", [*amounts, pk])
        return bool(cursor.rowcount)
