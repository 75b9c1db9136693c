"""The API's routes that read real conversations and monitors' scores."""

from typing import Any

from django.http import Http404
from django.utils import timezone
from ninja import Query, Router
from pydantic import Field

from evalsite.api.conversation_schemas import (
    FilterQuery,
    ListedConversation,
    ListedMonitor,
    MonitorScore,
    WholeConversation,
)
from evalsite.api.errors import with_errors
from evalsite.api.parameters import ApiRequest, ListPage, Paging, Scope
from evalsite.core.frozen_models import fingerprint
from evalsite.exports.conversations import with_details
from evalsite.exports.monitor_scores import scored_conversations
from evalsite.inbox.models import Conversation, Inbox
from evalsite.monitors.models import Monitor, MonitorResult
from evalsite.monitors.slices import matching
from evalsite.workspaces.access import accessible, get_or_404

conversations_api = Router(tags=["Conversations"])
monitors_api = Router(tags=["Monitors"])


class ConversationOptions(Scope):
    flow: str = Field(description="Its name.")
    source_id: str | None = Field(None, description="Only the conversation that has this id in its source.")
    transcripts: bool = Field(False, description="Adds each conversation's messages and events.")


@conversations_api.get("/conversations", response=with_errors({200: ListPage[ListedConversation]}))
def list_conversations(
    request: ApiRequest, options: Query[ConversationOptions], filters: Query[FilterQuery], paging: Query[Paging]
) -> Any:
    """The conversations that match, the latest import first. Days are those of the last message, in the workspace."""
    flow = options.backend(request).find.flow(options.flow)
    with timezone.override(flow.workspace.zone):
        rows = flow.conversations.filter(filters.as_filter().condition(flow))
    if options.source_id is not None:
        rows = rows.filter(id_hash=fingerprint(options.source_id))
    rules = Inbox.of(flow).rules() if options.transcripts else None

    def shown(found: list[Conversation]) -> list[ListedConversation]:
        page = with_details(Conversation.objects.filter(pk__in=[row.pk for row in found])).order_by("-pk")
        return [ListedConversation.of(row, rules) for row in page]

    # Sorting only the ids keeps the bulky columns of the other matches unread.
    return paging.page(rows.only("pk", "flow"), shown)


@conversations_api.get("/conversations/{conversation}", response=with_errors({200: WholeConversation}))
def read_conversation(request: ApiRequest, conversation: int, scope: Query[Scope]) -> WholeConversation:
    """One conversation with its transcript and scores. An erased one is not found."""
    flow = get_or_404(Conversation, request.auth, conversation).flow
    if (row := with_details(flow.conversations.filter(pk=conversation)).first()) is None:
        raise Http404
    results = accessible(MonitorResult, request.auth).filter(conversation=conversation).order_by("pk")
    return WholeConversation.of(row, Inbox.of(flow).rules(), scores=_scores(list(results)))


@monitors_api.get("/monitors", response=with_errors({200: ListPage[ListedMonitor]}))
def list_monitors(request: ApiRequest, scope: Query[Scope], paging: Query[Paging], flow: str | None = None) -> Any:
    find = scope.backend(request).find
    rows = Monitor.objects.filter(evaluation__flow__in=find.flows() if flow is None else [find.flow(flow)])
    return paging.page(rows.select_related("evaluation__flow"), lambda found: list(map(_listed_monitor, found)))


@monitors_api.get("/monitors/{monitor}/scores", response=with_errors({200: ListPage[MonitorScore]}))
def list_scores(
    request: ApiRequest, monitor: int, scope: Query[Scope], filters: Query[FilterQuery], paging: Query[Paging]
) -> Any:
    """Each conversation's current result, the latest graded first. The filters are those of the conversations."""
    found = get_or_404(Monitor, request.auth, monitor)
    with timezone.override(found.flow.workspace.zone):
        return paging.page(found.graded().filter(matching(found, filters.as_filter())), _scores)


def _scores(results: list[MonitorResult]) -> list[MonitorScore]:
    return list(map(MonitorScore.of, scored_conversations([result.pk for result in results])))


def _listed_monitor(monitor: Monitor) -> ListedMonitor:
    return ListedMonitor(
        id=monitor.pk, name=str(monitor), flow=monitor.flow.name, paused=monitor.is_paused, subject=monitor.rule.subject
    )
