"""This package's rows of the tables in test_every_url."""

from evalsite.core.stored_messages import verbatim
from evalsite.notifications.actions import save_destination
from evalsite.notifications.models import Destination, NotificationPayload
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.support.expected_statuses import ADMINS, ADMINS_ALONE, ADMINS_DELETE, ADMINS_RECORD, DONE, NO_METHOD

ADMINS_PRESS = [*ADMINS_ALONE[:5], DONE]

PAGES = {
    "destinations": ("workspace", ADMINS, ADMINS),
    "new_destination": ("workspace", ADMINS, ADMINS),
    "destination": ("destination", ADMINS_ALONE, ADMINS_ALONE),
    "destination_settings": ("destination", ADMINS_ALONE, ADMINS_ALONE),
    "test_destination": ("destination", NO_METHOD, ADMINS_PRESS),
    "workspace_digest": ("workspace", ADMINS, ADMINS),
    "destination_digest": ("destination", ADMINS_ALONE, ADMINS_ALONE),
    "send_digest": ("destination", NO_METHOD, ADMINS_PRESS),
    "replace_secret": ("destination", NO_METHOD, ADMINS_PRESS),
    "delete_destination": ("destination", NO_METHOD, ADMINS_PRESS),
    "send_again": ("delivery", NO_METHOD, ADMINS_PRESS),
}
ADMIN = {"announcements.destination": ADMINS_DELETE, "announcements.delivery": ADMINS_RECORD}


def furnish(built):
    """Adds one row of each of its models. Its tests go to the scripted model's server, which is on loopback."""
    workspace = built.flow.workspace
    destination = Destination(workspace=workspace, name="Hidden", kind="signed", topics=["quota"])
    save_destination(SYSTEM_ACTOR, destination, workspace.providers.get().base_url)
    destination.deliveries.create(
        news=NotificationPayload(type="test", text=verbatim("Hidden"), path="/"), status="failed"
    )
