"""Pages that act on the conversations that are ticked in the inbox's list."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from evalsite.core.forms.pydantic_forms import posted
from evalsite.flows.models import Flow
from evalsite.inbox.forms import SeveralReplaysForm
from evalsite.inbox.listing import PAGE_SIZE
from evalsite.inbox.models import Conversation
from evalsite.inbox.views.pages import flow_context, suggested_evaluation
from evalsite.workspaces.access import Level, get_or_404
from evalsite.workspaces.view_helpers import WebRequest, action_done, whole_number
from evaluations.actions.erase_conversation import erase_several, waiting_uploads
from evaluations.actions.save_or_mask_replay import replays_of_each, save_replays
from evaluations.forms import TargetEvaluationForm


def _ticked(request: WebRequest, flow: Flow) -> list[Conversation]:
    ids = [whole_number(text) for text in request.GET.getlist("conversations")]
    found = flow.conversations.filter(pk__in=ids, erased_at=None).defer("search_words").order_by("-last_at", "-pk")
    return list(found) if len(ids) <= PAGE_SIZE else []


def _nothing_ticked(request: WebRequest, flow: Flow) -> HttpResponse:
    notice = _("Tick from 1 to %(limit)s conversations first.") % {"limit": PAGE_SIZE}
    return action_done(request, notice, reverse("inbox", args=[flow.pk]), messages.INFO)


def erase(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    if not (conversations := _ticked(request, flow)):
        return _nothing_ticked(request, flow)
    replays = replays_of_each(flow, conversations)
    if request.method == "POST":
        ticked = request.POST.getlist("replays")
        erase_several(request.user, flow, conversations, [replay for replay in replays if str(replay.pk) in ticked])
        count = len(conversations)
        notice = ngettext("%(count)s conversation is erased.", "%(count)s conversations are erased.", count)
        return action_done(request, notice % {"count": count}, reverse("inbox", args=[pk]))
    context = {"conversations": conversations, "replays": replays, "uploads": waiting_uploads(flow)}
    return render(request, "inbox/erase_several.html", flow_context(request, flow) | context)


def make_replays(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    if not (conversations := _ticked(request, flow)):
        return _nothing_ticked(request, flow)
    form, destination = SeveralReplaysForm(posted(request)), TargetEvaluationForm(posted(request), flow)
    destination.initial.update(evaluation=suggested_evaluation(flow), name=_("Replays"))
    if form.is_valid() and destination.is_valid():
        with destination.reporting(), transaction.atomic():
            evaluation = destination.chosen(request.user)
            count = len(save_replays(request.user, conversations, evaluation, *form.result))
            if left := len(conversations) - count:
                notice = _("Left out, with no reply of the AI agent or with this replay already: %(count)s.")
                messages.warning(request, notice % {"count": left})
            notice = ngettext(
                "%(count)s replay is saved. Check it for personal details.",
                "%(count)s replays are saved. Check them for personal details.",
                count,
            )
            return action_done(request, notice % {"count": count}, evaluation)
    context = {"conversations": conversations, "form": form, "destination": destination}
    return render(request, "inbox/several_replays.html", flow_context(request, flow) | context)
