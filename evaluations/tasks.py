"""django-q2 tasks: playing runs, and erasing conversations that are past their retention."""

from django.db import transaction

from evalsite.core.pacing import Pacer
from evalsite.core.stored_messages import stored
from evalsite.flows.models import Flow
from evalsite.inbox.ingest import retention_cutoff
from evalsite.workspaces.access import SYSTEM_ACTOR
from evalsite.workspaces.audit import Kind, audit
from evaluations.actions.erase_conversation import erase_conversations, forget_authors, truncate_write_ahead_log

BATCH = 200


def work_on_runs(_run_id: int) -> None:
    """Starts the run engine, which claims waiting runs oldest first. The id keeps a run from being queued twice."""
    # Imported here because it loads openai, which pages do not need.
    from evaluations.runner.scheduler import serve_runs

    serve_runs()


def apply_retention() -> None:
    """Erases the conversations that are older than their workspace keeps them."""
    pacer = Pacer()
    for flow in Flow.objects.filter(workspace__retention_days__isnull=False).select_related("workspace"):
        expired = flow.conversations.filter(erased_at=None, last_at__lt=retention_cutoff(flow.workspace.retention_days))
        while ids := list(expired.values_list("pk", flat=True)[:BATCH]):
            values: dict[str, str | int] = {"flow": flow.name, "count": len(ids)}
            text = stored("audit.retention", "Retention erased conversations of “%(flow)s”: %(count)s.", **values)
            with pacer, transaction.atomic():
                authors = erase_conversations(flow, ids)
                audit(SYSTEM_ACTOR, flow.workspace, Kind.ERASURE, text)
            forget_authors(flow, authors)
    transaction.on_commit(truncate_write_ahead_log)
