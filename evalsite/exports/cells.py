"""What the exported spreadsheets share: times, and the words that many rows repeat."""

from datetime import datetime

from django.utils import timezone
from django.utils.translation import gettext as _

from evalsite.inbox.filters import ENDINGS

# The rows that are in memory at once. Each batch is a query of its own, so a slow download holds no cursor open.
BATCH_SIZE = 200


class Words:
    """Translated once for a whole file."""

    def __init__(self) -> None:
        self.yes_or_no = {True: _("Yes"), False: _("No")}
        self.states = {True: _("Closed"), False: _("Open")}
        self.endings = {ending: str(label) for ending, label in ENDINGS.items()}
        self.qualities = {"passed": _("Passed"), "failed": _("Failed"), "undecided": _("Undecided"), "": ""}
        self.speakers = {
            "customer": _("Customer"),
            "agent": _("Agent"),
            "teammate": _("Teammate"),
            "note": _("Internal note"),
        }


def local_time(moment: datetime) -> datetime:
    """A spreadsheet's times have no zone, so `with_zone` names it in the heading."""
    return timezone.make_naive(moment).replace(microsecond=0)


def with_zone(heading: str) -> str:
    return f"{heading} ({timezone.get_current_timezone_name()})"
