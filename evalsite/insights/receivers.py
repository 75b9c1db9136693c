"""Signal receivers that explain a monitor's alert by topics."""

from django.dispatch import receiver

from evalsite.core.stored_messages import StoredMessage
from evalsite.insights.dips import alerted_dip
from evalsite.monitors.alerts import causes_wanted
from evalsite.monitors.models import Monitor


@receiver(causes_wanted)
def name_causes_of_dip(monitor: Monitor, **_signal: object) -> StoredMessage | None:
    dip = alerted_dip(monitor)
    return dip.message if dip else None
