"""The inbox's pages: the list, a conversation, settings, erasing, and making a replay."""

from collections.abc import Iterator
from typing import Any

from django.db import transaction
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.models import Flow
from evalsite.flows.transcript import with_turn_numbers
from evalsite.inbox import forms
from evalsite.inbox.actions import change_rules
from evalsite.inbox.filter_forms import FilterForm
from evalsite.inbox.filters import ENDINGS
from evalsite.inbox.importers.read_labels import all_labels
from evalsite.inbox.listing import groups, listing, matches
from evalsite.inbox.models import Conversation, Inbox
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial, whole_number
from evaluations.actions.copy_conversations import changed_since_copied
from evaluations.actions.erase_conversation import erase_conversation, waiting_uploads
from evaluations.actions.save_or_mask_replay import mask_replay, masked_further, prepare_replay, replays_of, save_replay
from evaluations.forms import TargetEvaluationForm
from evaluations.models import Case, Evaluation, Simulation
from evaluations.views.context import evaluation_context, real_agent_warning
from evaluations.views.double_clicks import ignore_double_click
from evaluations.views.simulation_form import frozen_turns, simulation_saved_response
from scorecards.score_formula import localized_score
from simulations.from_conversation import replayable

LAST_PAGE = 1_000_000
MOST_RESULTS_SHOWN = 10
RECENT_SIMULATIONS = 500


def inbox(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk)
    form = FilterForm(request.GET, flow)
    if request.htmx and request.htmx.target == "match-count":
        return render(request, "inbox/conversation_list.html#count", {"count": matches(flow, form).count()})
    context = flow_context(request, flow) | _listing(request, flow, form) | groups(flow, form)
    return render(request, "inbox/inbox.html", context)


def conversation(request: WebRequest, pk: int) -> HttpResponse:
    shown = get_or_404(Conversation, request.user, pk)
    context = flow_context(request, shown.flow)
    transcript = shown.transcript(Inbox.of(shown.flow).rules())
    places = replayable(transcript) if context["can_edit"] else {}
    context |= {
        "conversation": shown,
        "ending": ENDINGS[shown.ending],
        "labels": shown.recorded and all_labels(shown.recorded),
        "entries": list(with_turn_numbers(transcript)),
        "replay_links": {place: reverse("new_replay", args=[pk, place]) for place in places},
        "results": list(_scores(shown)),
    }
    if request.htmx:
        return render(request, "inbox/conversation.html", context)
    return render(
        request, "inbox/inbox.html", context | _listing(request, shown.flow, FilterForm(request.GET, shown.flow))
    )


def _scores(shown: Conversation) -> Iterator[tuple[str, StoredMessage, str, bool]]:
    """Yields its latest scores as (evaluation name, score, link, whether the conversation has changed since)."""
    current = shown.cases.exclude(monitor_result__is_replaced=True)
    scored = current.exclude(score=None, monitor_result__reviewed_score=None)
    latest = scored.select_related("run__evaluation", "monitor_result").defer(*Case.BULKY).order_by("-pk")
    cases = list(latest[:MOST_RESULTS_SHOWN])
    outdated = changed_since_copied([case.pk for case in cases])
    for case in cases:
        result = getattr(case, "monitor_result", None)
        points = result.reviewed_score if result and result.has_answers else case.score
        score = localized_score(points, case.run.pass_mark)
        yield case.run.evaluation.name, score, (result or case).get_absolute_url(), case.pk in outdated


def flow_context(request: WebRequest, flow: Flow) -> dict[str, Any]:
    return {"flow": flow, "nav": "inbox", "can_edit": has_access(request.user, Level.EDIT, flow)}


def _listing(request: WebRequest, flow: Flow, form: FilterForm) -> dict[str, Any]:
    return listing(flow, form, min(whole_number(request.GET.get("page")) or 1, LAST_PAGE))


def erase(request: WebRequest, pk: int) -> HttpResponse:
    conversation = get_or_404(Conversation, request.user, pk, Level.EDIT)
    flow, replays = conversation.flow, replays_of(conversation)
    if request.method == "POST":
        ticked = request.POST.getlist("replays")
        erase_conversation(request.user, conversation, [replay for replay in replays if str(replay.pk) in ticked])
        return action_done(request, _("The conversation is erased."), reverse("inbox", args=[flow.pk]))
    context = {"conversation": conversation, "replays": replays, "uploads": waiting_uploads(flow)}
    return render(request, "inbox/erase.html", flow_context(request, flow) | context)


@locks(Flow)
def inbox_settings(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    form = forms.InboxSettingsForm(posted(request), Inbox.of(flow))
    if form.is_valid():
        change_rules(request.user, flow, **form.result)
        notice = _("The settings are saved. They also cover what is imported already.")
        return action_done(request, notice, reverse("inbox", args=[pk]))
    context = {"form": form, "is_admin": has_access(request.user, Level.EDIT, flow.workspace)}
    return render(request, "inbox/settings.html", flow_context(request, flow) | context)


def suggested_evaluation(flow: Flow) -> int | None:
    """The id of the evaluation that most recently got a replay, if any."""
    recent = Simulation.objects.filter(evaluation__flow=flow, evaluation__source=Evaluation.Source.STORED)
    latest = recent.order_by("-updated_at")[:RECENT_SIMULATIONS]
    return next((item.evaluation_id for item in latest.iterator(chunk_size=50) if item.scenario.original), None)


@ignore_double_click
def new_replay(request: WebRequest, pk: int, place: int) -> HttpResponse:
    conversation = get_or_404(Conversation, request.user, pk, Level.EDIT)
    flow = conversation.flow
    transcript = conversation.transcript(Inbox.of(flow).rules())
    if place not in replayable(transcript):
        raise Http404
    form = forms.ReplayForm(posted(request), transcript[place])
    destination = TargetEvaluationForm(posted(request), flow)
    destination.initial.update(evaluation=suggested_evaluation(flow), name=_("Replays"))
    replay = prepare_replay(conversation, place, *(form.result if form.is_valid() else ()))
    if form.is_valid() and not request.htmx:
        form.check_same_reply()
        with form.reporting():
            replay.require_matches()
    if form.is_valid() and not request.htmx and destination.is_valid():
        with destination.reporting(), transaction.atomic():
            simulation = save_replay(request.user, conversation, place, destination.chosen(request.user), *form.result)
            return simulation_saved_response(request, simulation)
    context = flow_context(request, flow) | frozen_turns(replay.scenario)
    context |= {"conversation": conversation, "form": form, "destination": destination, "replay": replay}
    external = flow.draft.config.external
    context["real_agent_warning"] = external and (external.replay_problem or real_agent_warning(flow))
    context["is_resent"] = bool(external and external.resends_history)
    return page_or_partial(request, "inbox/replay.html", "preview", context)


def mask_further(request: WebRequest, pk: int) -> HttpResponse:
    simulation = get_or_404(Simulation, request.user, pk, Level.EDIT)
    form = forms.MaskFurtherForm(posted(request))
    if form.is_valid() and not request.htmx:
        with form.reporting():
            mask_replay(request.user, simulation, form.result)
            return action_done(request, _("The replay and its earlier results are masked."), simulation)
    replay = masked_further(simulation, form.result or ())
    context = evaluation_context(request.user, simulation.evaluation) | frozen_turns(replay.scenario)
    context |= {"simulation": simulation, "form": form, "replay": replay}
    return page_or_partial(request, "inbox/mask_replay.html", "preview", context)
