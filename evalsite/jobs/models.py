"""The base class of models whose rows are background work, deletions, and what the hosts must agree on."""

from datetime import timedelta
from typing import ClassVar, Self

from django.db import models
from django.db.models.functions import Now
from django_q.tasks import async_task

from evalsite.jobs.deleted_rows import not_deleted

# Work that has waited this long for a worker is reported on its page.
UNATTENDED_AFTER = timedelta(seconds=8)
# For `update(**NO_LEASE)`: frees a row, so that any write by the worker that held it fails.
NO_LEASE = {"lease_holder": None, "lease_until": Now(), "lease_attempts": 0}


class LeasedModel(models.Model):
    """A row that one worker at a time works on. Only the database's clock is used, so hosts need not agree.

    A subclass names its `queue` and `task`, and defines `pending`. The task calls `jobs.leases.run_with_lease`.
    """

    # A key of the WORKER_SLOTS setting.
    queue: ClassVar[str]
    # The dotted path of a function that takes the row's id.
    task: ClassVar[str]

    lease_holder = models.UUIDField(null=True, editable=False)
    lease_until = models.DateTimeField(db_default=Now(), editable=False)
    # Claims since the last release. More than one means that a worker died or stalled on this row.
    lease_attempts = models.PositiveIntegerField(default=0, db_default=0, editable=False)

    class Meta:
        abstract = True

    @classmethod
    def pending(cls) -> models.Q:
        """Selects the rows that need work now. It must use no join, since a claim puts it in an UPDATE."""
        raise NotImplementedError

    @classmethod
    def workable(cls) -> models.QuerySet[Self]:
        """The rows on which work may start or go on. Deleting a flow so ends every lease in it."""
        return cls._default_manager.filter(not_deleted(cls))

    @classmethod
    def claimable(cls, for_at_least: timedelta = timedelta()) -> models.QuerySet[Self]:
        """The rows that need work and have no lease, or an expired one."""
        return cls.workable().filter(cls.pending(), lease_until__lte=Now() - for_at_least)

    def enqueue(self) -> None:
        """Queues the row's task. The broker is the database, so this commits with the caller's transaction."""
        async_task(self.task, self.pk, cluster=self.queue)

    def has_waited_long(self) -> bool:
        return self.claimable(UNATTENDED_AFTER).filter(pk=self.pk).exists()


class Deletion(LeasedModel):
    """Hides a workspace until a worker has purged it. `evalsite.jobs.deletions` says how other rows get into one."""

    workspace = models.OneToOneField("workspaces.Workspace", models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    queue, task = "cleanup", "evalsite.jobs.deletions.purge"

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.workspace_id)

    @classmethod
    def pending(cls) -> models.Q:
        return models.Q()

    @classmethod
    def workable(cls) -> models.QuerySet["Deletion"]:
        return cls._default_manager.all()


class KeyFingerprint(models.Model):
    """A hash of a key that all hosts must share, by the name of its environment variable."""

    name = models.CharField(max_length=50, primary_key=True)
    digest = models.CharField(max_length=64)
    # When a host last started with it.
    used_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return self.name
