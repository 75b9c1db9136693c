"""The spans that wait to be assembled, and the traces that conversations were made of."""

from django.db import models
from django.db.models import Exists, OuterRef, Q

from evalsite.core.models import PydanticField
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.models import Flow, PartOfFlow
from evalsite.inbox.importers.formats.otlp.turns import TraceReading
from evalsite.jobs.models import LeasedModel
from evalsite.traces.spans import Span


class SpanBatch(PartOfFlow):
    """The real spans of one request, until they are assembled. They are those with the same `received_at`."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="span_batches")
    received_at = models.DateTimeField()
    size = models.PositiveIntegerField()
    # Set once workers kept failing on the request, which is then split into a batch for each trace.
    trace_id = models.CharField(max_length=32, blank=True, default="", db_default="")

    def __str__(self) -> str:
        return str(self.received_at)


class Assembly(PartOfFlow, LeasedModel):
    """The lease on a flow's batches. The receiver never updates this row, so it never waits for the worker's lock."""

    flow = models.OneToOneField(Flow, models.CASCADE, related_name="+")
    # The spans of the batches on which the worker kept failing.
    spans_given_up = models.PositiveIntegerField(default=0)
    given_up_at = models.DateTimeField(null=True)

    queue, task = "imports", "evalsite.inbox.assembly.tasks.assemble"

    def __str__(self) -> str:
        return str(self.flow)

    @classmethod
    def pending(cls) -> Q:
        return Q(Exists(SpanBatch.objects.filter(flow=OuterRef("flow"))))


class StoredTrace(PartOfFlow):
    """What a conversation needs of a trace, so that a span can still be added after the others were deleted."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="stored_traces", db_index=False)
    trace_id = models.CharField(max_length=32)
    # As `Conversation.id_hash`. There is no such conversation until one of its traces has a message.
    conversation_hash = models.CharField(max_length=64)
    updated_at = models.DateTimeField()
    problem = PydanticField[StoredMessage | None](StoredMessage, null=True, recurring=True)
    # None if the trace is refused for good, such as an erased one. The row then keeps its late spans out.
    reading = PydanticField[TraceReading | None](TraceReading, sparse=True, null=True)
    spans = PydanticField[list[Span]](list[Span], sparse=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["flow", "trace_id"], name="stored_trace_once")]
        indexes = [
            models.Index(fields=["flow", "conversation_hash"], name="stored_trace_conversation"),
            models.Index(
                fields=["flow", "updated_at"], condition=Q(problem__isnull=False), name="stored_trace_problem"
            ),
        ]

    def __str__(self) -> str:
        return self.trace_id
