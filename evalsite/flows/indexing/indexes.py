"""Opens the index of a draft or a snapshot, for searching."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async

from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.core.stored_messages import StoredMessage, stored, with_detail
from evalsite.flows.indexing.build import is_complete, wait_for_index
from evalsite.flows.indexing.status import MOST_IN_MEMORY, method_to_freeze, search_status, wanted_method
from evalsite.flows.indexing.storage import Segments
from evalsite.flows.models import Flow, Snapshot
from evalsite.jobs.leases import LeaseLost
from evalsite.knowledge.article_list import ArticleList
from evalsite.knowledge.search import ArticleIndex, Question
from evalsite.knowledge.search.method import SearchMethod
from evalsite.llm.calls.recording import recording
from evalsite.llm.embeddings.files import DownloadFailed
from evalsite.llm.providers.embeddings import embedder_for, is_unchosen_default
from evalsite.llm.providers.models import CachedVector

# A person is waiting on a web request, so a long rate limit is not waited out.
RATE_LIMIT_SECONDS = 10
# Nor is a large index, which may take many minutes. What was built meanwhile is kept.
BUILD_SECONDS = 20


def index_of_draft(flow: Flow, articles: ArticleList | None = None) -> ArticleIndex:
    """The draft's index as it is now, which is by keyword until its vectors are ready. `search_status` says which.

    Raises ConfigurationError or CallFailed if an edited article cannot be embedded.
    """
    articles = flow.draft.config.articles if articles is None else articles
    if vectors := search_status(flow, articles).vectors:
        vectors.complete(rate_limit_seconds=RATE_LIMIT_SECONDS)
    return _open(flow, articles, vectors, RATE_LIMIT_SECONDS)


def finished_index_of_draft(
    flow: Flow, lease_lost: threading.Event
) -> tuple[ArticleIndex, SearchMethod | None, StoredMessage | None]:
    """For background work: the draft's whole index, built first if need be, and how it searches.

    Where a new snapshot would search by keyword for want of the default model, so does this, and it also returns why.
    """
    articles, notice = flow.draft.config.articles, None
    try:
        wait_for_index(flow, articles, method := wanted_method(flow, articles), lease_lost)
    except (ConfigurationError, CallFailed) as failure:
        if not isinstance(failure, DownloadFailed) or method_to_freeze(flow, articles):
            raise
        method, notice = None, failure.reason
    if lease_lost.is_set():
        raise LeaseLost
    return _open(flow, articles, Segments(flow, articles, method) if method else None, None), method, notice


def load_into_memory(flow: Flow) -> None:
    """Spares the next search the second or two that this process needs to load the index and a local model."""
    index = index_of_draft(flow)
    if index.embedder and index.embedder.model.is_local:
        index.search_now([Question("ready")])


def index_by_keyword(flow: Flow, articles: ArticleList) -> ArticleIndex:
    return _open(flow, articles, None, None)


def index_if_ready(snapshot: Snapshot) -> ArticleIndex | None:
    if not (articles := snapshot.config.articles):
        return ArticleIndex(articles)
    return _of_snapshot(snapshot) if is_complete(snapshot.flow, articles, snapshot.search) else None


def index_of_snapshot(snapshot: Snapshot, stop: threading.Event | None = None) -> ArticleIndex:
    """The index that the snapshot records, built first if need be. Raises ConfigurationError if it cannot be."""
    stop, method = stop or threading.Event(), snapshot.search
    try:
        wait_for_index(snapshot.flow, snapshot.config.articles, method, stop)
    except (ConfigurationError, CallFailed) as failure:
        if not (isinstance(failure, DownloadFailed) and method and _has_never_had(snapshot, method)):
            cause = stored("search.not_indexed", "The articles could not be indexed.")
            raise ConfigurationError(with_detail(cause, failure.reason)) from None
        # A server that cannot reach the hub must still run. The snapshot has searched nothing yet, and now says how.
        Snapshot.objects.filter(pk=snapshot.pk).update(search=None)
    # Another run of the snapshot may have done that while this one waited.
    snapshot.refresh_from_db(fields=["search"])
    if snapshot.search != method:
        return index_of_snapshot(snapshot, stop)
    return ArticleIndex([]) if stop.is_set() else _of_snapshot(snapshot)


def index_for_request(snapshot: Snapshot) -> ArticleIndex:
    """As `index_of_snapshot`, but it also raises ConfigurationError if the index takes too long for a page."""
    stop = threading.Event()
    timer = threading.Timer(BUILD_SECONDS, stop.set)
    timer.start()
    try:
        index = index_of_snapshot(snapshot, stop)
    finally:
        timer.cancel()
    if stop.is_set():
        raise ConfigurationError(stored("search.still_indexing", "The articles are still being indexed. Try again."))
    return index


def _has_never_had(snapshot: Snapshot, method: SearchMethod) -> bool:
    """Whether the model is the default, which nobody asked for, and the workspace has never used it."""
    vectors = CachedVector.objects.filter(workspace=snapshot.flow.workspace_id, model=method.model.key)
    searched = Snapshot.objects.filter(pk=snapshot.pk, search__isnull=False, runs__status="completed")
    return is_unchosen_default(method.model) and not (vectors.exists() or searched.exists())


def _of_snapshot(snapshot: Snapshot) -> ArticleIndex:
    flow, articles = snapshot.flow, snapshot.config.articles
    return _open(flow, articles, Segments(flow, articles, snapshot.search) if snapshot.search else None, None)


def _open(flow: Flow, articles: ArticleList, vectors: Segments | None, wait: float | None) -> ArticleIndex:
    if not articles:
        return ArticleIndex(articles)
    from evalsite.knowledge.search.keywords import keyword_segment
    from evalsite.knowledge.search.ranking import Ranking

    if is_small := len(articles) <= MOST_IN_MEMORY:
        keywords = [keyword_segment(articles.preload().load(entry.version for entry in articles.entries))]
    else:
        keywords = Segments(flow, articles).load()
    ranking = Ranking(articles.entries, keywords, vectors.load() if vectors else ())
    embedder = embedder_for(vectors.method.model, rate_limit_seconds=wait) if vectors and vectors.method else None
    record = partial(recording, "embeddings", flow.workspace_id, flow.pk)
    return ArticleIndex(articles, ranking, embedder, None if is_small else _in_calling_thread, record)


async def _in_calling_thread(query: Callable[[], Any]) -> Any:
    """Runs the query on the connection of the thread that called `async_to_sync`."""
    return await sync_to_async(query)()
