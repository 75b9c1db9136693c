"""Decides when a worker next updates a flow's topics."""

from datetime import timedelta

from django.db.models import F, Q
from django.db.models.functions import Coalesce, Greatest, Now

from evalsite.core.stored_messages import stored
from evalsite.flows.models import Flow
from evalsite.insights.models import TopicSet
from evalsite.llm.providers.embeddings import embedding_model_of

# An import stores its conversations in batches, which one update can then take together.
SETTLING_TIME = timedelta(seconds=3)
# Each update starts a process and loads a model, so live traffic is gathered for this long.
BETWEEN_UPDATES = timedelta(minutes=2)
NO_EMBEDDING_MODEL = stored(
    "topics.no_embedding_model",
    "Topics need an embedding model, and embeddings are switched off. Remove EVALSITE_EMBEDDING_MODEL=none from the "
    "server's settings to use the built-in model, or name an embedding model on the workspace's Models page.",
)


def mark_due(flow_id: int, *, can_wait: bool = False) -> None:
    """Asks for an update. Without an embedding model it saves that as the error, and starts no worker."""
    # The flow may have been deleted during an import's batch.
    if not (workspace_id := Flow.objects.filter(pk=flow_id).values_list("workspace", flat=True).first()):
        return
    TopicSet.objects.get_or_create(flow_id=flow_id)
    row = TopicSet.objects.filter(flow=flow_id)
    if not embedding_model_of(workspace_id):
        row.update(error=NO_EMBEDDING_MODEL, due_at=None)
        return
    soon = Now() + SETTLING_TIME
    due = Greatest(soon, Coalesce(F("updated_at") + BETWEEN_UPDATES, soon)) if can_wait else soon
    row.filter(Q(due_at=None) | Q(due_at__gt=due)).update(due_at=due)
