"""Views of threads and their cards, as a page or in the side panel."""

from datetime import timedelta
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import content_disposition_header, urlencode
from django.utils.text import slugify
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect, reswap, retarget, trigger_client_event

from evalsite.assistant import actions, contents
from evalsite.assistant.contents import ArticleDraft, Card, Fix, OperatorQuestion, PageContext, SimulationProposal
from evalsite.assistant.forms import ArticleDraftForm, ProposalForm, QuestionForm
from evalsite.assistant.message_context import card_form, message_context
from evalsite.assistant.models import Thread, ThreadMessage
from evalsite.core.errors import UserError
from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.core.frozen_models import fingerprint
from evalsite.core.stored_messages import verbatim
from evalsite.flows.models import Flow
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, action_done, page_or_partial, whole_number
from simulations.forms import ScenarioForm
from simulations.picker_names import PickerNames

TEMPLATE = "assistant/thread.html"
# The panel opens on a thread that is newer than this.
STILL_CURRENT = timedelta(hours=12)
THREADS_A_PAGE = 15
APPROVALS = {"run": actions.start_offered_run, "prove": actions.verify_fix, "apply": actions.apply_fix}
OTHER_ACTIONS = {"dismiss": actions.dismiss, "bring_back": actions.bring_back, "explain": actions.explain_once}


def operator(request: WebRequest, pk: int) -> HttpResponse:
    """Lists the user's threads about a flow, and starts one."""
    flow = get_or_404(Flow, request.user, pk)
    actions.require_operator(request.user, flow)
    own, blank = flow.threads.filter(user=request.user), Thread(flow=flow, user=request.user)
    form = QuestionForm(posted(request))
    if request.method == "POST" and (question := _question(request, blank, form)):
        started = actions.start_thread(request.user, flow, question)
        started.refresh_from_db()
        return _render_thread(request, started, QuestionForm()) if request.htmx else redirect(started)
    if "resume" in request.GET and (latest := own.filter(asked_at__gt=timezone.now() - STILL_CURRENT).first()):
        return _render_thread(request, latest, QuestionForm()) if request.htmx else redirect(latest)
    page = Paginator(own, THREADS_A_PAGE).get_page(request.GET.get("page"))
    return page_or_partial(request, TEMPLATE, "side_panel", _base_context(request, blank, form) | {"page": page})


def thread(request: WebRequest, pk: int) -> HttpResponse:
    thread, form = own_thread(request, pk), QuestionForm(posted(request))
    if request.method != "POST":
        return _poll(request, thread) if "after" in request.GET else _render_thread(request, thread, form)
    if request.POST.get("do") and (question := _question(request, thread, form)):
        actions.ask(request.user, thread, question)
        return with_refresh(HttpResponse(status=204)) if request.htmx else redirect(thread)
    if question := _question(request, thread, form):
        with form.reporting():
            actions.ask(request.user, thread, question)
            if not request.htmx:
                return redirect(thread)
            form = QuestionForm()
    if not request.htmx:
        return _render_thread(request, thread, form)
    return with_refresh(render(request, f"{TEMPLATE}#composer", _base_context(request, thread, form)))


@require_POST
def stop(request: WebRequest, pk: int) -> HttpResponse:
    actions.stop(request.user, thread := own_thread(request, pk))
    return with_refresh(HttpResponse(status=204)) if request.htmx else redirect(thread)


@require_POST
def delete(request: WebRequest, pk: int) -> HttpResponse:
    actions.delete_thread(request.user, thread := own_thread(request, pk))
    address = reverse("operator", args=[thread.flow_id])
    if request.htmx:
        return redirect(f"{address}?{request.GET.urlencode()}")
    return action_done(request, _("The thread is deleted. What you saved from it stays."), address)


def own_thread(request: WebRequest, pk: int) -> Thread:
    actions.require_own(request.user, thread := get_or_404(Thread, request.user, pk))
    return thread


def with_refresh(response: HttpResponse) -> HttpResponse:
    """Tells htmx to fetch the thread's new messages, and to refresh the page beside the panel."""
    return trigger_client_event(response, "refresh", {"target": "body"})


def _place(data: QueryDict, thread: Thread) -> PageContext:
    if run := thread.run_with(whole_number(data.get("run"))):
        return contents.context_of(run)
    evaluation = thread.evaluation_at(PageContext(evaluation_id=whole_number(data.get("evaluation"))))
    return PageContext(evaluation_id=evaluation.pk if evaluation else None)


def _question(request: WebRequest, thread: Thread, form: QuestionForm) -> OperatorQuestion | None:
    place, button = _place(request.GET, thread), request.POST.get("do")
    if button in ("explain", "fix"):
        if (run := thread.run_with(place.run_id)) is None:
            raise UserError(_("This run has been deleted."))
        cases = [whole_number(number) for number in request.POST.getlist("case")]
        return contents.explain_question(run) if button == "explain" else contents.fix_question(run, cases)
    if button in ("suggest", "learn"):
        return contents.suggest_question(place) if button == "suggest" else contents.learn_question()
    return OperatorQuestion(text=verbatim(form.cleaned_data["text"]), place=place) if form.is_valid() else None


def _base_context(request: WebRequest, thread: Thread, form: QuestionForm) -> dict[str, Any]:
    """The context of every thread page. `here` is the query string that names the page behind the panel."""
    place = _place(request.GET, thread)
    here = {name: pk for name, pk in (("evaluation", place.evaluation_id), ("run", place.run_id)) if pk}
    return {
        "flow": thread.flow,
        "thread": thread if thread.pk else None,
        "form": form,
        "place": place,
        "here": urlencode(here),
        "in_panel": bool(request.htmx),
        "can_edit": has_access(request.user, Level.EDIT, thread.flow),
    }


def _render_thread(request: WebRequest, thread: Thread, form: QuestionForm) -> HttpResponse:
    context = _base_context(request, thread, form) | _messages_after(0, thread)
    return page_or_partial(request, TEMPLATE, "side_panel", context)


def _poll(request: WebRequest, thread: Thread) -> HttpResponse:
    """Answers a poll with only the new messages, so that nothing typed on an earlier card is lost."""
    after = whole_number(request.GET["after"])
    if after and not thread.messages.filter(pk=after).exists():
        # Messages that the page shows have been erased.
        whole = render(request, f"{TEMPLATE}#messages", _messages_after(0, thread))
        return reswap(retarget(whole, "#operator-posts"), "innerHTML")
    context = _messages_after(after, thread)
    if not context["entries"] and context["state"] == request.GET.get("seen"):
        return HttpResponse(status=204)
    if any(isinstance(item["card"], SimulationProposal | Fix) for item in context["entries"]):
        dismissed = thread.messages.filter(pk__lte=after, state=ThreadMessage.State.DISMISSED)
        context["replaced"] = list(map(message_context, dismissed))
    return render(request, f"{TEMPLATE}#messages", context)


def _messages_after(after: int, thread: Thread) -> dict[str, Any]:
    # The thread was read first, so if its turn has ended, this query finds all the messages.
    messages = list(thread.messages.filter(pk__gt=after))
    is_unattended = thread.is_answering and thread.has_waited_long()
    return {
        "thread": thread,
        "entries": list(map(message_context, messages)),
        "last": messages[-1].pk if messages else after,
        "is_unattended": is_unattended,
        "state": fingerprint([thread.is_answering, str(thread.activity), is_unattended])[:12],
    }


def card(request: WebRequest, pk: int) -> HttpResponse:
    message = _own_card(request, pk)
    if request.method != "POST":
        return _rendered(request, pk, {}) if request.htmx else redirect(message)
    form = card_form(request.POST, message)
    if "download" in request.GET and isinstance(article := message.content, ArticleDraft):
        return _article_file(
            form.applied_to(article) if isinstance(form, ArticleDraftForm) and form.is_valid() else article
        )
    try:
        destination = _decide(request, message, form)
    except UserError as refusal:
        if not request.htmx:
            raise
        kept = {"form": form} if form and not isinstance(refusal, actions.OutdatedCard) else {}
        return _rendered(request, pk, kept | {"refusal": refusal.reason})
    if not request.htmx:
        return redirect(destination or message)
    return HttpResponseClientRedirect(destination) if destination else with_refresh(_rendered(request, pk, {}))


def _decide(request: WebRequest, message: ThreadMessage, form: ProposalForm | ArticleDraftForm | None) -> str | None:
    """Calls the action of the pressed button. Returns a URL if the user is to go to another page."""
    action, token, editing = request.POST.get("do"), request.POST.get("token", ""), request.POST.get("edit")
    if action in APPROVALS:
        APPROVALS[action](request.user, message, token)
    elif action in OTHER_ACTIONS:
        OTHER_ACTIONS[action](request.user, message)
    elif action == "fix_topic" and form is None:
        actions.ask_to_fix_topic(request.user, message.thread)
    elif isinstance(form, ArticleDraftForm):
        _decide_on_article(request, message, form)
    elif form is None or not (editing or action == "save"):
        raise UserError(_("This card has no such button."))
    elif not form.is_valid():
        raise UserError(" ".join(form.all_problems()))
    elif editing:
        actions.change_proposal(request.user, message, token, form.applied_to)
        return reverse("drafted_simulation", args=[message.pk, whole_number(editing)])
    else:
        actions.save_proposal(request.user, message, token, form.applied_to)
    return None


def _decide_on_article(request: WebRequest, message: ThreadMessage, form: ArticleDraftForm) -> None:
    action, token = request.POST.get("do"), request.POST.get("token", "")
    if action not in ("add", "fix_topic", "keep"):
        raise UserError(_("This card has no such button."))
    if not form.is_valid():
        raise UserError(" ".join(form.all_problems()))
    (actions.add_article if action == "add" else actions.change_article)(request.user, message, token, form.applied_to)
    if action == "fix_topic":
        actions.ask_to_fix_topic(request.user, message.thread)


def _article_file(article: ArticleDraft) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, f"{slugify(article.title) or 'article'}.md")}
    return HttpResponse(f"# {article.title}\n\n{article.body}\n", "text/markdown; charset=utf-8", headers=headers)


@locks(ThreadMessage)
def proposed_simulation(request: WebRequest, pk: int, number: int) -> HttpResponse:
    """Edits a proposed simulation that is not yet saved, with the full simulation form."""
    message = _own_card(request, pk)
    proposal, flow = message.content, message.thread.flow
    if not isinstance(proposal, SimulationProposal) or not 1 <= number <= len(proposal.scenarios):
        raise Http404
    start = proposal.scenarios[number - 1]
    names = PickerNames.of(flow.draft.config, [start])
    form = ScenarioForm(posted(request), start, names, is_stored=True)
    if form.is_valid():
        with form.reporting():
            scenarios = [*proposal.scenarios[: number - 1], form.result, *proposal.scenarios[number:]]
            trials = {other: trial for other, trial in proposal.trials.items() if other != number}
            edited = proposal.changed(scenarios=scenarios, trials=trials, is_edited=True)
            actions.change_proposal(request.user, message, actions.approval_token(message), lambda _stored: edited)
            return action_done(
                request, _("The card is changed. Nothing is in an evaluation until you approve it."), message
            )
    context = {"flow": flow, "can_edit": True, "names": names, "form": form, "back": message.get_absolute_url()}
    return render(request, "assistant/simulation.html", context | {"simulation": start.display_title})


def _own_card(request: WebRequest, pk: int) -> ThreadMessage:
    message = get_or_404(ThreadMessage, request.user, pk)
    actions.require_own(request.user, message.thread)
    if not isinstance(message.content, Card):
        raise Http404
    return message


def _rendered(request: WebRequest, pk: int, extra: dict[str, Any]) -> HttpResponse:
    return render(request, "assistant/message.html", {"it": message_context(_own_card(request, pk)) | extra})
