"""Brings a flow's topics up to date, under the lease of its TopicSet."""

from django.db.models.functions import Now

from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.flows.models import Flow
from evalsite.insights.embedding import QuestionEmbedder
from evalsite.insights.models import TopicSet
from evalsite.insights.naming import Namer
from evalsite.insights.reading import Reader
from evalsite.insights.signals import topics_updated
from evalsite.jobs.leases import GAVE_UP, MAX_ATTEMPTS, Lease

Stage = TopicSet.Stage


def update(state: TopicSet, lease: Lease[TopicSet]) -> None:
    """Each step saves as it goes, so an update that was stopped goes on where it was."""
    if state.lease_attempts > MAX_ATTEMPTS:
        lease.save(due_at=None, stage="", error=GAVE_UP)
        return
    # A change that comes after this asks for another update.
    lease.save(due_at=None, stage=Stage.READING, percent=0, error=None)
    try:
        _run_steps(state.flow, lease)
        topics_updated.send(TopicSet, flow=state.flow)
    except (ConfigurationError, CallFailed) as failure:
        lease.save(stage="", error=failure.reason)
    else:
        lease.save(stage="", updated_at=Now())


def _run_steps(flow: Flow, lease: Lease[TopicSet]) -> None:
    embedder = QuestionEmbedder(flow)
    Reader(embedder, lease).read_all()
    lease.save(stage=Stage.GROUPING, percent=0)
    # A local model makes room for SciPy and the clustering.
    embedder.unload()
    from evalsite.insights.regrouping import Regrouping, TopicsEdited

    while True:
        try:
            Regrouping(embedder, lease).run()
            break
        except TopicsEdited:
            continue
    lease.save(stage=Stage.NAMING)
    Namer(flow, lease).name_all()
