"""Claiming and releasing runs. One process holds a whole run, and writes only while it has the lease."""

from collections.abc import Iterable
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet

from evalsite.jobs.leases import Lease, claim
from evalsite.jobs.models import UNATTENDED_AFTER
from evaluations.models import Case, Run

RunLease = Lease[Run]


def is_unattended(run_ids: Iterable[int]) -> bool:
    """Whether one of these runs has waited so long that no worker can be running."""
    return Run.claimable(UNATTENDED_AFTER).filter(pk__in=run_ids).exists()


def claim_oldest(candidates: QuerySet[Run]) -> list[RunLease]:
    """Claims the oldest of these runs that no other process claims first, with the rest of its group."""
    for pk, group in candidates.order_by("pk").values_list("pk", "group")[:10]:
        if leases := _claim_group(group) if group else list(filter(None, [claim(Run, pk)])):
            return leases
    return []


@transaction.atomic
def _claim_group(group: UUID) -> list[RunLease]:
    """Claims all of the group's unfinished runs, or none, since only one process can interleave them."""
    unfinished = Run.objects.filter(Run.pending(), group=group).order_by("pk")
    ids = list(unfinished.select_for_update(no_key=True).values_list("pk", flat=True))
    if Run.claimable().filter(pk__in=ids).count() < len(ids):
        return []
    return [lease for pk in ids if (lease := claim(Run, pk))]


@transaction.atomic
def release_and_refund_attempts(lease: RunLease) -> None:
    """Releases the run, and gives its interrupted cases their attempt back."""
    if lease.release():
        interrupted = Case.objects.filter(run_id=lease.pk, status=Case.Status.RUNNING)
        # The quota counts the attempt that played a conversation, so that one stays.
        interrupted.exclude(attempts=1, transcript__isnull=False).update(attempts=F("attempts") - 1)
        interrupted.update(status=Case.Status.WAITING)
