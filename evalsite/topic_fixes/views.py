"""The buttons on a topic's row and page, and the polling of its causes."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.core.errors import UserError
from evalsite.insights.forms import TableForm
from evalsite.insights.models import Topic
from evalsite.topic_fixes import actions
from evalsite.topic_fixes.failures import TopicFailures
from evalsite.topic_fixes.forms import FixedForm
from evalsite.topic_fixes.models import TopicFix
from evalsite.topic_fixes.panels import causes_context, fix_context
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, action_done


def causes(request: WebRequest, pk: int) -> HttpResponse:
    topic = get_or_404(Topic, request.user, pk, Level.of(request))
    form = TableForm(request.GET, topic.flow)
    failures = TopicFailures(topic, form.period().narrow(form.result if form.is_valid() else None))
    if request.method == "POST":
        actions.start_diagnosis(request.user, failures)
    if not request.htmx:
        return redirect(topic)
    context = causes_context(failures) | {"can_edit": has_access(request.user, Level.EDIT, topic)}
    return render(request, "topic_fixes/causes.html", context)


@require_POST
def ask_operator(request: WebRequest, pk: int) -> HttpResponse:
    topic = get_or_404(Topic, request.user, pk, Level.EDIT)
    return redirect(actions.ask_operator(request.user, topic, request.POST.get("do", "")))


def before_after(request: WebRequest, pk: int) -> HttpResponse:
    """A POST records a fix that was made elsewhere."""
    topic = get_or_404(Topic, request.user, pk, Level.of(request))
    if request.method != "POST":
        context = fix_context(topic) | {"can_edit": has_access(request.user, Level.EDIT, topic)}
        return render(request, "topic_fixes/before_after.html", context) if request.htmx else redirect(topic)
    if not (form := FixedForm(request.POST, topic.flow)).is_valid():
        raise UserError(" ".join(form.all_problems()))
    actions.mark_fixed(request.user, topic, form.cleaned_data["day"], form.cleaned_data.get("agent_version", ""))
    return action_done(request, _("The topic now shows before and after."), topic)


@require_POST
def forget_fix(request: WebRequest, pk: int) -> HttpResponse:
    actions.forget_fix(request.user, fix := get_or_404(TopicFix, request.user, pk, Level.EDIT))
    return action_done(request, _("The comparison is removed."), fix.topic)
