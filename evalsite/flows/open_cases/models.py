"""Open cases, what was sent in them, the fixed addresses of flows' tools, and the running web processes."""

from django.db import models
from django.db.models.functions import Now

from evalsite.core.models import PydanticField
from evalsite.flows.models import Flow, Snapshot
from evalsite.flows.open_cases.setup import ToolSetup
from evalsite.flows.tools.state import ToolState


class OpenCase(models.Model):
    """A run's case, a “Try it” chat or a test message that is played against an external agent.

    It is open until `expires_at`, which its player keeps moving. The row stays a while longer, to explain a refusal.
    """

    case_id = models.CharField(max_length=32, unique=True)
    trace_prefix = models.CharField(max_length=24, db_index=True, default="")
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+")
    # Null for the draft.
    snapshot = models.ForeignKey(Snapshot, models.CASCADE, null=True, related_name="+")
    # Empty for the main endpoint.
    endpoint = models.TextField(default="", blank=True)
    # Null outside a run. It is no foreign key, since runs are in a higher layer.
    run_id = models.BigIntegerField(null=True, db_index=True)
    setup = PydanticField[ToolSetup](ToolSetup, default=ToolSetup)
    tool_state = PydanticField[ToolState](ToolState, default=ToolState)
    call_count = models.PositiveIntegerField(default=0)
    received_count = models.PositiveIntegerField(default=0)
    # How many of those a chat's earlier messages have read.
    read_count = models.PositiveIntegerField(default=0)
    # A chat between two messages.
    is_idle = models.BooleanField(default=False)
    # Its player ended it. One that only expired is open again if its player was just cut off from the database.
    is_ended = models.BooleanField(default=False)
    expires_at = models.DateTimeField(db_index=True)

    # Set by `find_case`.
    is_open: bool

    def __str__(self) -> str:
        return self.trace_prefix


class ReceivedItem(models.Model):
    """Something that the agent sent for a case. It never changes."""

    case = models.ForeignKey(OpenCase, models.CASCADE, related_name="items", db_index=False)
    position = models.PositiveIntegerField()
    kind = models.CharField(max_length=10)
    body = models.TextField()
    at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "position"], name="received_position")]

    def __str__(self) -> str:
        return f"{self.kind} {self.position}"


class LateCall(models.Model):
    """A call to a served tool, or a posted reply, that was refused because its case in a run had ended."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+")
    run_id = models.BigIntegerField(db_index=True)
    case_id = models.CharField(max_length=32, db_index=True)
    # Either the tool's name or the reply's text.
    name = models.TextField()
    reply = models.TextField(default="", blank=True)
    # Since the case's last reply.
    seconds = models.FloatField()
    created_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return self.name or self.reply


class SentMessage(models.Model):
    """When Evalsite sent a text to a flow's external agent. `sent_messages` says why."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+")
    text_hash = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.text_hash


class ToolsAddress(models.Model):
    """The secret part of a flow's fixed address. It lists the tools, and calls none without an open case."""

    flow = models.OneToOneField(Flow, models.CASCADE, related_name="+")
    token = models.CharField(max_length=32, unique=True)

    def __str__(self) -> str:
        return str(self.flow)


class WebProcess(models.Model):
    """A built-in web server that is running, or that ran in the last hour."""

    id = models.UUIDField(primary_key=True)
    address = models.TextField()
    started_at = models.DateTimeField(db_default=Now())
    seen_at = models.DateTimeField(db_default=Now())
    # When it last could not record an agent's request, or came back from a long silence.
    lost_at = models.DateTimeField(null=True)
    # When it was told to stop, and took no more connections.
    closed_at = models.DateTimeField(null=True)
    # It then answered every request that it had taken.
    is_drained = models.BooleanField(db_default=False)

    def __str__(self) -> str:
        return self.address

    @property
    def local_address(self) -> str:
        """Where its own machine reaches it."""
        return self.address.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
