"""Opens, ends and finds cases, and saves what arrives for them. Knowing a case's id is the only permission."""

import re
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from evalsite.core.text import storable
from evalsite.flows.open_cases.link import Kind
from evalsite.flows.open_cases.models import OpenCase, ReceivedItem
from evalsite.flows.open_cases.routes import Refused
from evalsite.flows.open_cases.setup import ToolSetup
from evalsite.flows.tools.state import ToolState
from evalsite.flows.trace_context import case_prefix
from evalsite.jobs.deleted_rows import not_deleted

IS_OPEN = Q(is_ended=False, expires_at__gt=Now())
KEPT_AFTER_EXPIRY = timedelta(hours=1)


def open_case(case_id: str, lifetime: timedelta, **fields: Any) -> OpenCase:
    """Opens the case, or a chat's case again. Calling it twice is harmless."""
    fields.setdefault("is_idle", False)
    fields |= {"is_ended": False, "expires_at": Now() + lifetime, "trace_prefix": case_prefix(case_id)}
    return OpenCase.objects.update_or_create(case_id=case_id, defaults=fields)[0]


def keep_open(case_ids: Iterable[str], lifetime: timedelta) -> None:
    OpenCase.objects.filter(case_id__in=list(case_ids), is_ended=False).update(expires_at=Now() + lifetime)


def end_case(case_id: str) -> None:
    OpenCase.objects.filter(case_id=case_id, is_ended=False).update(is_ended=True, expires_at=Now())


def tool_state_of(case_id: str) -> ToolState:
    """What the case's served calls have left behind."""
    state: ToolState = OpenCase.objects.values_list("tool_state", flat=True).get(case_id=case_id)
    return state


@transaction.atomic
def start_records_here(case_id: str) -> ToolSetup:
    """Makes what the case's calls have done so far part of how its records started. Returns its new setup."""
    case = OpenCase.objects.select_for_update().get(case_id=case_id)
    setup: ToolSetup = case.setup.changed(earlier=[*case.setup.earlier, *case.tool_state.changes])
    case.setup, case.tool_state = setup, ToolState()
    case.save(update_fields=["setup", "tool_state"])
    return setup


def open_cases() -> QuerySet[OpenCase]:
    return OpenCase.objects.filter(IS_OPEN)


def find_case(case_id: str, *, lock: bool = False) -> OpenCase:
    """The case with this id, even if it has just ended. Raises Refused if there is none. `lock` needs a transaction."""
    rows = (OpenCase.objects.select_for_update() if lock else OpenCase.objects).filter(not_deleted(OpenCase))
    is_an_id = re.fullmatch(r"[0-9a-f]{32}", case_id)
    case = rows.annotate(has_time=Q(expires_at__gt=Now())).filter(case_id=case_id).first() if is_an_id else None
    if case is None:
        raise Refused(404, "unknown_case", "No case has this id. Use the id or the address that came with the turn.")
    case.is_open = case.has_time and not case.is_ended
    return case


def case_or_refuse(case_id: str, *, lock: bool = False) -> OpenCase:
    """Like `find_case`, but it must be open."""
    if not (case := find_case(case_id, lock=lock)).is_open:
        raise Refused(410, "case_ended", "This case has ended.")
    return case


def add_item(locked: OpenCase, kind: Kind, body: str) -> None:
    """Saves what the agent sent, for the case's player to read. The row's lock makes positions commit in order."""
    locked.received_count += 1
    locked.save(update_fields=["received_count"])
    ReceivedItem.objects.create(case=locked, position=locked.received_count, kind=kind, body=storable(body))
