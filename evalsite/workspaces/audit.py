"""Writes to a workspace's audit log. Call these in the transaction that makes the change."""

from typing import Any

from django.utils import translation
from django.utils.functional import Promise

from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.workspaces.access import Actor, user_of
from evalsite.workspaces.models import AuditEntry, Workspace

Kind = AuditEntry.Kind


def audit(actor: Actor, workspace: Workspace | None, kind: Kind, text: StoredMessage) -> None:
    who = user_of(actor)
    AuditEntry.objects.create(workspace=workspace, actor=who.display_name if who else "", kind=kind, text=text)


def audit_deletion(actor: Actor, workspace: Workspace | None, row: Any) -> None:
    audit(actor, workspace, Kind.DELETION, stored("audit.deleted", "Deleted %(thing)s.", thing=describe_row(row)))


def describe_row(row: Any) -> StoredMessage:
    kind = StoredMessage(code=f"noun.{row._meta.label_lower}", template=row._meta.verbose_name_raw)
    return stored("audit.object", "the %(kind)s “%(name)s”", kind=kind, name=str(row))


def stored_label(code: str, label: str | Promise) -> StoredMessage:
    """A field's or a choice's label, as a message. `makemessages` must list its code."""
    with translation.override(None):
        return StoredMessage(code=code, template=str(label))
