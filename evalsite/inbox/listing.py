"""Prepares the inbox's list: a page of the matches, their count, and their groups."""

from typing import Any

from django.db.models import F, QuerySet

from evalsite.flows.models import Flow
from evalsite.inbox.filter_forms import FieldFilterForm, FilterForm
from evalsite.inbox.filters import ENDINGS, ConversationFilter
from evalsite.inbox.grouping import MOST_GROUPS, RATING_LABELS, Group, group_conversations, rating_band
from evalsite.inbox.models import Conversation, Inbox

PAGE_SIZE = 50


def matches(flow: Flow, form: FilterForm) -> QuerySet[Conversation]:
    return flow.conversations.filter(form.result.condition(flow)) if form.is_valid() else flow.conversations.none()


def listing(flow: Flow, form: FilterForm, page: int) -> dict[str, Any]:
    found, start = matches(flow, form), (page - 1) * PAGE_SIZE
    wanted, key = form.result or ConversationFilter(), form.cleaned_data.get("group_by")
    # One id more than a page tells whether there is another.
    ids = list(found.order_by("-last_at", "-pk").values_list("pk", flat=True)[start : start + PAGE_SIZE + 1])
    rows = Conversation.objects.filter(pk__in=ids[:PAGE_SIZE]).defer(*Conversation.BULKY).order_by("-last_at", "-pk")
    rows = rows.annotate(topic_name=F("placement__topic__name"), band=rating_band())
    total, is_last = flow.conversations.filter(erased_at=None).count(), len(ids) <= PAGE_SIZE
    count: int | None
    if is_last and (ids or page == 1):
        count = start + len(ids)
    else:
        # Counting a search's matches reads every conversation's words, so the page asks for that afterwards.
        count = None if wanted.words else found.count() if wanted.brief() else total
    return {
        "form": form,
        "rows": [(row, ENDINGS[row.ending], RATING_LABELS[row.band]) for row in rows],
        "query": wanted.query(group_by=key, page=page > 1 and page),
        "newer": wanted.query(group_by=key, page=page - 1) if page > 1 else None,
        "older": None if is_last else wanted.query(group_by=key, page=page + 1),
        "count": count,
        "total": total,
        "undecided_authors": flow.authors.filter(is_ai=None).count(),
        "is_reclassifying": Inbox.of(flow).resorted_until is not None,
    }


def groups(flow: Flow, form: FilterForm) -> dict[str, Any]:
    if not (form.is_valid() and (key := form.cleaned_data["group_by"])):
        return {}
    return group_table(form, group_conversations(matches(flow, form), key, most=MOST_GROUPS + 1))


def group_table(form: FieldFilterForm, found: list[Group], **parameters: Any) -> dict[str, Any]:
    """The context of `inbox/groups.html`. Each group's link keeps the form's filters, and these parameters."""
    return {
        "grouped_by": form.choices.groupings()[form.cleaned_data["group_by"]],
        "groups": [(group, group.narrowing(form.result).query(**parameters)) for group in found[:MOST_GROUPS]],
        "has_more_groups": len(found) > MOST_GROUPS,
    }
