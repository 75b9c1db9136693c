"""Reads a Zendesk ticket's satisfaction rating, tags, channel and custom fields."""

from evalsite.inbox.importers.fields import Fields, first, inside, label, objects, string
from evalsite.inbox.importers.omissions import Omission
from evalsite.inbox.importers.read_labels import make_labels
from evalsite.inbox.labels import Labels

OWN_FIELDS = ("priority", "type", "brand_id", "group_id")


def is_satisfaction_rating(record: Fields) -> bool:
    """Whether it is an item of the list of satisfaction ratings, which has a requester as a ticket does."""
    return "ticket_id" in record and "score" in record and "requester_id" in record


def ticket_labels(ticket: Fields, audits: list[Fields], requester: Fields) -> tuple[Labels, list[Omission]]:
    """The ticket says how things stand. Without one, the audits' latest changes do."""
    given: Fields = {}
    for audit in sorted(audits, key=lambda audit: string(first(audit, "created_at", "timestamp"))):
        for event in objects(first(audit, "events", "child_events")):
            if first(event, "event_type", "type") == "SatisfactionRating":
                given |= {"rating": event.get("score"), "rating_comment": event.get("body")}
            elif event.get("field_name") == "satisfaction_score" or "satisfaction_score" in event:
                given["rating"] = first(event, "value", "satisfaction_score")
            elif event.get("field_name") == "tags" or "tags" in event:
                given["tags"] = first(event, "value", "tags")
    stated = {
        "rating": inside(ticket, "satisfaction_rating"),
        "channel": inside(ticket, "via").get("channel"),
        "language": requester.get("locale"),
    }
    given |= {name: value for name, value in stated.items() if value}
    given |= {"tags": ticket["tags"]} if isinstance(ticket.get("tags"), list) else {}
    # A ticket gives a custom field's id, and not its title.
    custom = [(f"custom_field_{label(it.get('id'))}", it.get("value")) for it in objects(ticket.get("custom_fields"))]
    return make_labels(given, [*((name, ticket.get(name)) for name in OWN_FIELDS), *custom])
