"""django-q2 tasks: updating a flow's topics, and asking for the updates that no change of a conversation asks for."""

from django.db.models import Exists, OuterRef

from evalsite.flows.models import Flow
from evalsite.inbox.models import Conversation
from evalsite.insights.models import TopicSet
from evalsite.insights.scheduling import mark_due
from evalsite.jobs.leases import run_with_lease
from evalsite.llm.providers.embeddings import embedding_model_of


def update_topic_set(topic_set_id: int) -> None:
    # It loads NumPy and SciPy.
    from evalsite.insights.update import update

    run_with_lease(TopicSet, topic_set_id, update)


def check_topic_sets() -> None:
    """Finds the flows that have never had topics, whose last update failed, or whose embedding model has changed."""
    for flow in Flow.objects.filter(Exists(Conversation.objects.filter(flow=OuterRef("pk"), erased_at=None))):
        state, model = TopicSet.of(flow), embedding_model_of(flow.workspace_id)
        if not (state.stage or (model and model.key == state.embedding_key and not (state.error or state.notice))):
            mark_due(flow.pk)
