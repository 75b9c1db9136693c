"""Refuses to start a server or a worker whose keys differ from those of the hosts that are running."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.flows.open_cases.site import running_processes
from evalsite.jobs.models import KeyFingerprint
from evalsite.processes.heartbeat import SILENT_AFTER, recent_clusters

# A host sends its first heartbeat within this time of its check.
STARTING = timedelta(seconds=2)


@transaction.atomic
def require_shared_keys() -> None:
    """With no other host running, this one's keys become the site's, so that a key can be changed."""
    keys = {"EVALSITE_SECRET_KEY": settings.SECRET_KEY, "EVALSITE_ENCRYPTION_KEY": settings.ENCRYPTION_KEY}
    different, is_one_starting = [], False
    for name, key in keys.items():
        own = salted_hmac("evalsite.key_fingerprint", name, key, algorithm="sha256").hexdigest()
        known, _is_new = KeyFingerprint.objects.select_for_update().get_or_create(name=name, defaults={"digest": own})
        row = KeyFingerprint.objects.filter(name=name)
        if known.digest != own:
            different.append(name)
            is_one_starting |= row.filter(used_at__gte=Now() - STARTING).exists()
        row.update(digest=own, used_at=Now())
    if different and (is_one_starting or _is_one_running()):
        reason = _(
            "Another Evalsite is running on this database, with a different %(names)s. Give every host the same "
            "values. Where none is set, it is in secret.key or encryption.key in that host's data folder."
        )
        raise UserError(reason % {"names": ", ".join(different)})


def _is_one_running() -> bool:
    return running_processes().exists() or recent_clusters().filter(seen_at__gte=Now() - SILENT_AFTER).exists()
