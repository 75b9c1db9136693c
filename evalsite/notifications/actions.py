"""Saving, testing and deleting destinations. Each needs an admin of the workspace."""

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from yarl import URL

from evalsite.core.encryption import encrypted
from evalsite.core.errors import UserError
from evalsite.core.http.addresses import secure_url
from evalsite.core.stored_messages import listed, stored
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.models import Flow
from evalsite.jobs.leases import claim
from evalsite.notifications.channels import NO_MAIL_SERVER, new_secret
from evalsite.notifications.deliveries import attempt_delivery
from evalsite.notifications.digest import digest_of
from evalsite.notifications.models import Delivery, Destination, NotificationPayload, Topic
from evalsite.workspaces.access import Actor, Level, require_access
from evalsite.workspaces.audit import Kind, audit, stored_label


@transaction.atomic
def save_destination(actor: Actor, destination: Destination, url: str | None) -> str | None:
    """Creates or updates a destination, keeping its URL if none is given. Returns a new signing secret, if any."""
    workspace = destination.workspace
    require_access(actor, Level.EDIT, workspace)
    if destination.flow and destination.flow.workspace_id != workspace.pk:
        raise UserError(_("That flow belongs to another workspace."))
    old = workspace.destinations.select_for_update().filter(pk=destination.pk or 0).first()
    if destination.pk and not old:
        raise UserError(_("This destination has been deleted."))
    if old:
        for kept in ("kind", "origin", "encrypted_url", "encrypted_secret"):
            setattr(destination, kept, getattr(old, kept))
    if destination.kind == Destination.Kind.EMAIL:
        if not old and not settings.SENDS_EMAIL:
            raise UserErrorAt(["kind"], NO_MAIL_SERVER)
        if not destination.recipients:
            raise UserErrorAt(["recipients"], _("Enter at least one e-mail address."))
    elif url or not old:
        _set_url(destination, url or "")
    # A secret belongs to one origin, like any other credential.
    has_moved = not old or old.origin != destination.origin
    secret = new_secret() if destination.kind == Destination.Kind.SIGNED and has_moved else None
    destination.encrypted_secret = encrypted(secret) if secret else destination.encrypted_secret
    destination.save()
    unsent = destination.deliveries.exclude(status=Delivery.Status.DELIVERED)
    unsent.exclude(recipient__in=destination.recipients or [""]).delete()
    text = stored(
        "audit.destination_saved",
        "Saved the destination “%(name)s” at %(where)s. It sends: %(topics)s. Flows: %(flow)s.",
        name=destination.name,
        topics=listed(stored_label(f"sent.{it.value}", it.label) for it in Topic if it in destination.topics),
        where=destination.origin or ", ".join(destination.recipients),
        flow=destination.flow.name if destination.flow else stored("audit.all_topics", "all"),
    )
    if is_new_address := url and destination.origin:
        text = stored("audit.destination_moved", "%(saved)s Its address is new.", saved=text)
    audit(actor, workspace, Kind.CREDENTIALS if is_new_address else Kind.SETTINGS, text)
    return secret


def _set_url(destination: Destination, url: str) -> None:
    try:
        parsed = URL(secure_url(url, settings.PRIVATE_HOSTS))
        destination.encrypted_url = encrypted(url if url.isascii() else str(parsed))
    except UserError as refusal:
        raise UserErrorAt(["key"], refusal.reason) from None
    destination.origin, destination.recipients = str(parsed.origin()), []


@transaction.atomic
def replace_secret(actor: Actor, destination: Destination) -> str:
    require_access(actor, Level.EDIT, destination)
    secret = new_secret()
    signed = Destination.objects.filter(pk=destination.pk, kind=Destination.Kind.SIGNED)
    if not signed.update(encrypted_secret=encrypted(secret)):
        raise UserError(_("Only a signed webhook has a secret."))
    name = destination.name
    text = stored("audit.secret_replaced", "Replaced the signing secret of the destination “%(name)s”.", name=name)
    audit(actor, destination.workspace, Kind.CREDENTIALS, text)
    return secret


@transaction.atomic
def delete_destination(actor: Actor, destination: Destination) -> None:
    require_access(actor, Level.EDIT, destination)
    name = destination.name
    text = stored(
        "audit.destination_deleted", "Deleted the destination “%(name)s”, with its address and its log.", name=name
    )
    audit(actor, destination.workspace, Kind.CREDENTIALS, text)
    destination.delete()


def detach_destinations(actor: Actor, flow: Flow, **_signal: object) -> None:
    """Keeps the destinations of a flow that is being deleted, with only their quota alerts, and tells the admins."""
    workspace = flow.workspace
    for destination in workspace.destinations.select_for_update(no_key=True).filter(flow=flow):
        destination.flow, destination.topics = None, [Topic.QUOTA] if Topic.QUOTA in destination.topics else []
        destination.save(update_fields=["flow", "topics"])
        names = {"flow": flow.name, "name": destination.name}
        if destination.topics:
            text = stored(
                "audit.destination_quota_only",
                "The flow “%(flow)s” was deleted, so the destination “%(name)s” now gets only quota alerts.",
                **names,
            )
        else:
            text = stored(
                "audit.destination_idle",
                "The flow “%(flow)s” was deleted, so the destination “%(name)s” now gets nothing.",
                **names,
            )
        audit(actor, workspace, Kind.SETTINGS, text)
        workspace.notify_admins(text, destination.get_absolute_url())


def send_test(actor: Actor, destination: Destination) -> Delivery:
    require_access(actor, Level.EDIT, destination)
    name, path = destination.workspace.name, destination.workspace.get_absolute_url()
    text = stored(
        "notify.test", "This is a test. Notifications from the workspace “%(name)s” will arrive here.", name=name
    )
    return _send_now(destination, NotificationPayload(type="test", text=text, path=path, data={"workspace": name}))


def send_digest(actor: Actor, destination: Destination) -> Delivery:
    """Sends last week's digest at once. Monday's is still sent."""
    require_access(actor, Level.EDIT, destination)
    return _send_now(destination, digest_of(destination.workspace, destination.flow))


def _send_now(destination: Destination, payload: NotificationPayload) -> Delivery:
    """Sends it with no retry. Returns the first delivery that failed, or else the last."""
    for recipient in destination.recipients or [""]:
        # Claimed in the transaction that creates it, so that no worker sends it instead.
        with transaction.atomic():
            delivery = destination.deliveries.create(recipient=recipient, news=payload)
            lease = claim(Delivery, delivery.pk)
        assert lease
        with lease.kept_alive():
            attempt_delivery(delivery, lease, may_retry=False)
        if delivery.status == Delivery.Status.FAILED:
            break
    return delivery


@transaction.atomic
def send_again(actor: Actor, delivery: Delivery) -> None:
    require_access(actor, Level.EDIT, delivery)
    failed = Delivery.objects.filter(pk=delivery.pk, status=Delivery.Status.FAILED)
    if not failed.update(status=Delivery.Status.WAITING, next_at=timezone.now()):
        raise UserError(_("Only a delivery that failed can be sent again."))
    delivery.enqueue()
