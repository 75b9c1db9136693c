"""Model calls, one row each, and their totals by day. Rows name runs, flows and people by id, and outlive them."""

from decimal import Decimal

from django.db import models
from django.db.models import Q

from evalsite.core.frozen_models import MAX_NAME
from evalsite.workspaces.access import Level
from evalsite.workspaces.models import User, Workspace, for_workspace_admins

# Costs are whole numbers of these, so that SQLite adds them exactly.
PICODOLLAR = Decimal("1e-12")


class CallCounts(models.Model):
    # Null for a preview of a scorecard that is in no workspace.
    workspace = models.ForeignKey(Workspace, models.CASCADE, null=True, related_name="+")
    flow_id = models.BigIntegerField(null=True)
    run_id = models.BigIntegerField(null=True)
    user_id = models.BigIntegerField(null=True)
    # In the workspace's time zone. A run's calls count on the day on which it started.
    day = models.DateField()
    role = models.CharField(max_length=20)
    model = models.CharField(max_length=MAX_NAME)
    is_external = models.BooleanField(default=False)
    # It was made to answer a simulated customer: by the agent's model, or for its search.
    is_agent = models.BooleanField(default=False)
    # False if the provider gave no token counts.
    is_counted = models.BooleanField(default=True)
    has_list_price = models.BooleanField(default=False)
    input_tokens = models.BigIntegerField(default=0)
    cached_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    reasoning_tokens = models.BigIntegerField(default=0)
    # At the list price of the time. A workspace's own prices are applied when costs are read.
    list_picodollars = models.BigIntegerField(default=0)

    KEYS = ("workspace_id", "flow_id", "run_id", "user_id", "day", "role", "model")
    FLAGS = ("is_external", "is_agent", "is_counted", "has_list_price")
    SUMS = ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens", "list_picodollars")

    class Meta:
        abstract = True

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return for_workspace_admins(user, level)


class ModelCall(CallCounts):
    id = models.UUIDField(primary_key=True)
    at = models.DateTimeField()
    # For the agent's calls: the `play_id` of the case whose conversation they belong to.
    play_id = models.UUIDField(null=True, db_index=True)
    cache_write_tokens = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.role} · {self.model}"


class CallTotal(CallCounts):
    """The sum of the calls that share its keys and flags. Reports read these, and are quick with millions of calls."""

    # A hash of the keys and flags, since a unique constraint on them would not hold where one is null.
    id = models.CharField(primary_key=True, max_length=64)
    calls = models.BigIntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "day"], name="call_totals_by_day"),
            models.Index(fields=["run_id"], name="call_totals_by_run"),
        ]

    def __str__(self) -> str:
        return f"{self.day} · {self.role} · {self.model}"
