"""The table of a flow's topics, and one topic's page."""

from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django_htmx.http import HttpResponseClientRefresh

from evalsite.flows.models import Flow
from evalsite.inbox.failures import FAILED
from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.grouping import MOST_GROUPS, with_group
from evalsite.inbox.models import Conversation
from evalsite.insights.coverage import simulations_covering, unmatched_count
from evalsite.insights.display import failures_sentence, worst_sentence
from evalsite.insights.forms import TableForm
from evalsite.insights.models import MergedTopic, Topic, TopicGroup, TopicSet
from evalsite.insights.periods import PERIODS
from evalsite.insights.table import Row, TopicTable
from evalsite.processes.heartbeat import lacks_worker
from evalsite.workspaces.access import Level, accessible, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, whole_number

PAGE_SIZE, SIMULATIONS_SHOWN = 25, 20


def topics(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk)
    state = TopicSet.of(flow)
    if request.htmx.target == "updating":
        if not state.is_updating and "first" in request.GET:
            return HttpResponseClientRefresh()
        context = {
            "flow": flow,
            "state": state,
            "is_first": "first" in request.GET,
        }
        context["lacks_worker"] = state.is_updating and lacks_worker(state)
        return render(request, "insights/state.html#updating", context)
    form = TableForm(request.GET, flow)
    table, group, level, rows = shown_table(request, form)
    context = _context(request, form, table) | {
        "state": state,
        "is_first": not table.topics,
        "group": group,
        "level": level,
        "page": Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page")),
        "has_more_groups": len(rows) >= MOST_GROUPS,
        "headline": failures_sentence(table.total.figures),
        "worst": worst_sentence(table),
        "unmatched": unmatched_count(flow),
        "has_conversations": table.total.figures.conversations or flow.conversations.filter(erased_at=None).exists(),
    }
    return render(request, "insights/topics.html", context)


def shown_table(
    request: WebRequest, form: TableForm, most_values: int = MOST_GROUPS
) -> tuple[TopicTable, TopicGroup | None, str, list[Row]]:
    """The table that the address asks for, the group that it is narrowed to, its level, and that level's rows."""
    group = form.flow.topic_groups.filter(pk=whole_number(request.GET.get("topic_group"))).first()
    table = _table(request, form, topic_group=group and group.pk)
    key, by_group = form.cleaned_data.get("group_by"), request.GET.get("level") == "groups" and not group
    rows: list[Any] = table.by_field(key, most=most_values) if key else table.groups if by_group else table.topics
    return table, group, "field" if key else "groups" if by_group else "topics", _worth_showing(rows, form)


def topic(request: WebRequest, pk: int) -> HttpResponse:
    if (shown := accessible(Topic, request.user).filter(pk=pk).first()) is None:
        return redirect(get_or_404(MergedTopic, request.user, pk).into)
    form = TableForm(request.GET, shown.flow)
    table = _table(request, form)
    if (row := next((row for row in table.topics if row.topic == shown), None)) is None:
        raise Http404
    only_failed = request.GET.get("show") == "failed"
    listed = row.filter.changed(failed=only_failed)
    found = with_group(shown.flow.conversations.filter(listed.condition(shown.flow)), "rating")
    ordered = found.annotate(has_failed=FAILED).defer(*Conversation.BULKY).order_by("-last_at", "-pk")
    pages = Paginator(ordered, PAGE_SIZE)
    # The table has counted them already.
    pages.count = row.figures.failed if only_failed else row.figures.conversations
    key = form.cleaned_data.get("group_by")
    field_rows = table.by_field(key, shown) if key else []
    context = _context(request, form, table) | {
        "topic": shown,
        "row": row,
        "state": lambda: TopicSet.of(shown.flow),
        # A topic that a person has added is empty until the next update.
        "is_filling": not row.figures.conversations and not shown.placements.exists(),
        "listed_query": listed.query(),
        "more_simulations": row.simulations - SIMULATIONS_SHOWN,
        "headline": failures_sentence(row.figures),
        "field_rows": field_rows,
        "has_more_groups": len(field_rows) >= MOST_GROUPS,
        "only_failed": only_failed,
        "page": pages.get_page(request.GET.get("page")),
        "simulations": simulations_covering(shown).select_related("evaluation")[:SIMULATIONS_SHOWN],
    }
    return render(request, "insights/topic.html", context)


def _table(request: WebRequest, form: TableForm, **narrowing: Any) -> TopicTable:
    chosen = form.result if form.is_valid() else ConversationFilter()
    return TopicTable(request.user, form.flow, form.period(), chosen.changed(**narrowing))


def _worth_showing(rows: list[Row], form: TableForm) -> list[Row]:
    """Without a filter, empty topics are listed too, so that one that was just added can be found."""
    return [row for row in rows if row.figures.conversations or not form.is_narrowed]


def _context(request: WebRequest, form: TableForm, table: TopicTable) -> dict[str, Any]:
    chosen = form.result if form.is_valid() else ConversationFilter()
    return {
        "flow": form.flow,
        "nav": "topics",
        "can_edit": has_access(request.user, Level.EDIT, form.flow),
        "form": form,
        "table": table,
        "period": table.period,
        "periods": PERIODS,
        "most_groups": MOST_GROUPS,
        "has_dates": bool(chosen.from_date),
        # Links between these pages keep the period and the filters.
        "query": chosen.query(days=form.cleaned_data.get("days")),
    }
