"""The pages that add, rename, merge and split topics, and move conversations between them."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.flows.models import Flow
from evalsite.insights.actions import topics as actions
from evalsite.insights.forms import MergeForm, MoveForm, NewTopicForm, SplitForm, TopicForm, TopicGroupForm
from evalsite.insights.models import Topic, TopicGroup, TopicSet
from evalsite.workspaces.access import Level, get_or_404
from evalsite.workspaces.view_helpers import WebRequest, action_done, whole_number


@require_POST
def update(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    actions.request_update(request.user, flow)
    return action_done(request, _("The topics are being updated."), reverse("topics", args=[pk]))


def add(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    form = NewTopicForm(posted(request))
    if form.is_valid():
        with form.reporting():
            added = actions.add_topic(request.user, flow, **form.result | {"group": form.result["group"] or None})
            return action_done(request, _("The topic is added. Its conversations join it in the next update."), added)
    about = _("Add a topic that you want to follow, if Evalsite has not found it.")
    return _form_page(request, flow, form, _("Add a topic"), about, _("Add"))


@locks(TopicSet, "flow__topics")
def edit(request: WebRequest, pk: int) -> HttpResponse:
    topic = get_or_404(Topic, request.user, pk, Level.EDIT)
    form = TopicForm(posted(request), topic)
    if form.is_valid():
        with form.reporting(), transaction.atomic():
            name, description, group = (form.result[key] for key in ("name", "description", "group"))
            if (name, description) != (topic.name, topic.description):
                actions.rename_topic(request.user, topic, name, description)
            if group != topic.group.name:
                actions.move_topic(request.user, topic, group)
            return action_done(request, _("Saved."), topic)
    about = _("Updates keep the name and the group that you give it.")
    return _form_page(request, topic.flow, form, _("Rename or regroup"), about, _("Save"), topic)


@locks(TopicSet, "flow__topic_groups")
def edit_group(request: WebRequest, pk: int) -> HttpResponse:
    group = get_or_404(TopicGroup, request.user, pk, Level.EDIT)
    form = TopicGroupForm(posted(request), group)
    if form.is_valid():
        with form.reporting():
            actions.rename_group(request.user, group, form.result["name"])
            return action_done(request, _("Saved."), f"{reverse('topics', args=[group.flow_id])}?topic_group={pk}")
    about = _("Updates keep the name that you give it.")
    return _form_page(request, group.flow, form, _("Rename the group"), about, _("Save"))


def merge(request: WebRequest, pk: int) -> HttpResponse:
    topic = get_or_404(Topic, request.user, pk, Level.EDIT)
    form = MergeForm(posted(request), topic)
    if form.is_valid():
        with form.reporting():
            actions.merge_topics(request.user, topic, list(form.result["others"]))
            return action_done(request, _("The topics are merged."), topic)
    about = _("Their conversations and tests move to “%(name)s”, and links to them lead there.") % {"name": topic}
    return _form_page(request, topic.flow, form, _("Merge topics"), about, _("Merge"), topic)


def split(request: WebRequest, pk: int) -> HttpResponse:
    topic = get_or_404(Topic, request.user, pk, Level.EDIT)
    form = SplitForm(posted(request))
    if form.is_valid():
        with form.reporting():
            actions.split_topic(request.user, topic, form.result["parts"])
            in_group = f"{reverse('topics', args=[topic.flow_id])}?topic_group={topic.group_id}"
            return action_done(request, _("The topic is split."), in_group)
    about = _(
        "Its conversations are divided by what customers ask. To choose them yourself, add a topic and move them."
    )
    return _form_page(request, topic.flow, form, _("Split the topic"), about, _("Split"), topic)


def move(request: WebRequest, pk: int) -> HttpResponse:
    """Asks for the topic to which the ticked `conversations` go, and moves them."""
    flow, data = get_or_404(Flow, request.user, pk, Level.EDIT), posted(request) or request.GET
    ticked = flow.conversations.filter(erased_at=None, pk__in=map(whole_number, data.getlist("conversations")))
    ids, source = (
        list(ticked.values_list("pk", flat=True)),
        flow.topics.filter(pk=whole_number(data.get("from"))).first(),
    )
    if not ids:
        back = source or reverse("inbox", args=[pk])
        return action_done(request, _("Tick the conversations to move first."), back, messages.WARNING)
    form = MoveForm(request.POST if "to" in request.POST else None, flow)
    if form.is_valid():
        with form.reporting():
            actions.move_conversations(request.user, flow, ids, form.result)
            notice = ngettext("%(count)s conversation was moved.", "%(count)s conversations were moved.", len(ids))
            # A topic that is left empty is deleted.
            remaining = source and flow.topics.filter(pk=source.pk).first()
            after = remaining or form.result or reverse("topics", args=[pk])
            return action_done(request, notice % {"count": len(ids)}, after)
    heading = ngettext("Move %(count)s conversation", "Move %(count)s conversations", len(ids)) % {"count": len(ids)}
    about = _("Updates leave them where you put them.")
    return _form_page(request, flow, form, heading, about, _("Move"), source, conversations=ids)


def _form_page(
    request: WebRequest,
    flow: Flow,
    form: forms.Form,
    heading: str,
    about: str,
    button: str,
    topic: Topic | None = None,
    **more: Any,
) -> HttpResponse:
    context: dict[str, Any] = {"flow": flow, "nav": "topics", "form": form, "topic": topic, **more}
    context |= {"heading": heading, "about": about, "button": button, "groups": flow.topic_groups.order_by("name")}
    return render(request, "insights/form.html", context)
