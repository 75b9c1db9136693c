"""The pages of monitors: a flow's list, one monitor with its settings and buttons, and the review queue."""

from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from evalsite.core.errors import UserError
from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.flows.models import Flow
from evalsite.inbox.listing import group_table
from evalsite.monitors import actions
from evalsite.monitors.alerts import RecentScores
from evalsite.monitors.day_totals import count_by_day, daily_totals, queue_length
from evalsite.monitors.display import chosen_day, criterion_grades, result_list, review_details
from evalsite.monitors.forms import SUBJECTS, ConversationSelectionForm, MonitorForm, ReviewForm, SliceForm
from evalsite.monitors.models import INTERVALS, DayTotals, Monitor, MonitorResult
from evalsite.monitors.rating_agreement import RatingAgreement
from evalsite.monitors.review_queue import next_in_queue, previous_in_queue, reserve, reserve_next
from evalsite.monitors.slices import matching, result_groups
from evalsite.monitors.trends import PERIODS, charted_days, period_of, trend_charts
from evalsite.reviews.actions.cases import save_answers, withdraw_answers
from evalsite.reviews.cases import is_reviewable
from evalsite.workspaces.access import Level, accessible, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest, action_done, whole_number
from evaluations.results import counts_of
from evaluations.runner.leases import is_unattended
from scorecards.criteria import Criterion
from scorecards.models import Scorecard


def index(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk)
    monitors = Monitor.objects.filter(evaluation__flow=flow).select_related("evaluation").order_by("evaluation__name")
    rows = [(monitor, RecentScores.of(monitor), queue_length(monitor, daily_totals(monitor))) for monitor in monitors]
    context = {"flow": flow, "nav": "monitors", "can_edit": has_access(request.user, Level.EDIT, flow), "rows": rows}
    return render(request, "monitors/index.html", context)


def detail(request: WebRequest, pk: int) -> HttpResponse:
    monitor = get_or_404(Monitor, request.user, pk)
    run = monitor.evaluation.runs.first()
    context: dict[str, Any] = {"monitor": monitor, "run": run}
    if run and run.is_evaluating:
        context |= {"counts": counts_of(run), "is_unattended": is_unattended([run.pk])}
    if request.htmx:
        is_grading = "counts" in context
        return render(request, "monitors/detail.html#progress", context) if is_grading else HttpResponseClientRefresh()
    scorecard, days = monitor.scorecard_snapshot(), daily_totals(monitor)
    unrated = actions.retryable_cases(monitor, [it.day for it in days if it.unrated])
    context |= {
        "flow": monitor.flow,
        "nav": "monitors",
        "can_edit": has_access(request.user, Level.EDIT, monitor),
        "can_review": has_access(request.user, Level.REVIEW, monitor),
        "sees_scorecard": accessible(Scorecard, request.user).filter(pk=monitor.evaluation.scorecard_id or 0).exists(),
        "scorecard": scorecard,
        "subject": SUBJECTS[monitor.rule.subject],
        "interval": INTERVALS.get(monitor.rule.every_minutes),
        "recent": RecentScores.of(monitor),
        "to_review": queue_length(monitor, days),
        "left_out": sum(it.left_out for it in days),
        "unrated": unrated.count(),
    }
    context |= _charts_and_results(request, monitor, days, scorecard.criteria if scorecard else [])
    return render(request, "monitors/detail.html", context)


def _charts_and_results(
    request: WebRequest, monitor: Monitor, days: list[DayTotals], criteria: list[Criterion]
) -> dict[str, Any]:
    period = period_of(whole_number(request.GET.get("days")))
    if not (span := charted_days(days, period)):
        return {}
    form, day = SliceForm(request.GET, monitor.flow), chosen_day(request.GET.get("day", ""))
    shown = matching(monitor, form.result) if form.is_valid() else Q(pk__in=[])
    shown_in_period = shown & Q(day__gte=span[0])
    if shown:
        # The counts of groups and ratings, which are for the period, open a filtered list.
        shown, days = shown_in_period, count_by_day(monitor.results.filter(shown_in_period))
    in_period = [it for it in days if it.day >= span[0]]
    context = {"form": form, "period": period, "periods": PERIODS} | trend_charts(
        monitor, criteria, in_period, *span, request.GET
    )
    context |= result_list(monitor, shown, days, day, request.GET.get("show", ""), request.GET.get("page"))
    if form.is_valid() and (key := form.cleaned_data["group_by"]):
        context |= group_table(form, result_groups(monitor.graded().filter(shown_in_period), key), days=period)
    is_by_rating = form.is_valid() and form.result.rating not in ("", "rated")
    return context | {"agreement": None if is_by_rating else RatingAgreement.of(in_period)}


def new(request: WebRequest, pk: int) -> HttpResponse:
    return _settings_page(request, get_or_404(Flow, request.user, pk, Level.EDIT), None)


@locks(Monitor)
def change(request: WebRequest, pk: int) -> HttpResponse:
    monitor = get_or_404(Monitor, request.user, pk, Level.EDIT)
    return _settings_page(request, monitor.flow, monitor)


def _settings_page(request: WebRequest, flow: Flow, monitor: Monitor | None) -> HttpResponse:
    if request.htmx:
        selection = ConversationSelectionForm(request.POST, flow)
        count = None
        if selection.is_valid():
            count = actions.conversations_to_grade(flow, selection.result, monitor.pk if monitor else None).count()
        return render(request, "monitors/form.html#matches", {"count": count})
    form = MonitorForm(posted(request), request.user, flow, monitor)
    if form.is_valid():
        with form.reporting():
            settings = (form.cleaned_data["name"], form.cleaned_data["scorecard"], form.result)
            if monitor:
                actions.change_monitor(request.user, monitor, *settings)
                return action_done(request, _("The monitor is saved. What it has graded stays as it is."), monitor)
            return _first_check(request, actions.create_monitor(request.user, flow, *settings))
    return render(request, "monitors/form.html", {"flow": flow, "nav": "monitors", "monitor": monitor, "form": form})


def _first_check(request: WebRequest, monitor: Monitor) -> HttpResponse:
    try:
        actions.check_now(request.user, monitor)
    except UserError as refusal:
        messages.error(request, str(refusal))
    return action_done(request, _("The monitor is created."), monitor)


@require_POST
def check(request: WebRequest, pk: int) -> HttpResponse:
    monitor = get_or_404(Monitor, request.user, pk)
    if actions.check_now(request.user, monitor, retrying=request.POST.get("then") == "retry"):
        return action_done(request, _("Grading has started."), monitor)
    return action_done(request, _("There is nothing new to grade."), monitor, messages.INFO)


@require_POST
def pause(request: WebRequest, pk: int) -> HttpResponse:
    monitor, is_paused = get_or_404(Monitor, request.user, pk), request.POST.get("then") != "resume"
    actions.set_paused(request.user, monitor, is_paused)
    return action_done(request, _("The monitor is paused.") if is_paused else _("The monitor is on again."), monitor)


@require_POST
def delete(request: WebRequest, pk: int) -> HttpResponse:
    monitor = get_or_404(Monitor, request.user, pk)
    notice, destination = _("“%(name)s” is deleted.") % {"name": monitor}, reverse("monitors", args=[monitor.flow.pk])
    actions.delete_monitor(request.user, monitor)
    return action_done(request, notice, destination)


def next_review(request: WebRequest, pk: int) -> HttpResponse:
    """Open the next conversation that nobody else is reviewing. Only a reviewer reserves it."""
    monitor = get_or_404(Monitor, request.user, pk)
    after = monitor.results.filter(pk=whole_number(request.GET.get("after"))).first()
    find = reserve_next if has_access(request.user, Level.REVIEW, monitor) else next_in_queue
    if result := find(request.user, monitor, after):
        return redirect(result)
    if monitor.queue().exclude(pk=after.pk if after else 0).exists():
        return action_done(request, _("Other people are reviewing the rest of the queue."), monitor, messages.INFO)
    return action_done(request, _("Nothing is waiting for review."), monitor, messages.INFO)


def review(request: WebRequest, pk: int) -> HttpResponse:
    result = get_or_404(MonitorResult, request.user, pk, Level.REVIEW if request.method == "POST" else Level.READ)
    monitor, case, items = result.monitor, result.case, criterion_grades(result.case)
    form = ReviewForm(posted(request), items, request.user)
    if request.POST.get("then") == "undo":
        withdraw_answers(request.user, case, form.hashes.values())
        return action_done(request, _("Your review is withdrawn."), result)
    if form.is_valid():
        with form.reporting():
            save_answers(request.user, case, form.result, form.cleaned_data["note"])
            return _after_saving(request, result, whole_number(form.cleaned_data["seen"]))
    can_review = is_reviewable(case) and has_access(request.user, Level.REVIEW, result)
    if can_review:
        reserve(request.user, result)
    context = {
        "flow": monitor.flow,
        "nav": "monitors",
        "monitor": monitor,
        "result": result,
        "form": form,
        "can_review": can_review,
        "can_undo": can_review and any(item.editable_by(request.user) for item in items),
        "rows": [(item.scale.criterion, form[f"rating_{item.grade.key}"], item.grade) for item in items],
        "to_review": queue_length(monitor, daily_totals(monitor)),
        "has_next": next_in_queue(request.user, monitor, result) is not None,
        "previous": previous_in_queue(request.user, result),
    }
    return render(request, "monitors/review.html", context | review_details(case, items))


def _after_saving(request: WebRequest, result: MonitorResult, seen: int) -> HttpResponse:
    """Go on to the next conversation, unless something happened to this one that the reviewer has not seen."""
    if other := result.case.answers.filter(pk__gt=seen).exclude(author=request.user).last():
        notice = _("%(name)s reviewed this conversation meanwhile. Both reviews are kept, and yours counts.")
        return action_done(request, notice % {"name": other.author}, result, messages.WARNING)
    if result.is_replaced:
        notice = _("The review is saved with this earlier grade. The conversation has been graded again.")
        return action_done(request, notice, result, messages.WARNING)
    if following := reserve_next(request.user, result.monitor, result):
        return action_done(request, _("The review is saved."), following)
    if result.monitor.queue().exists():
        notice = _("The review is saved. Other people are reviewing the rest of the queue.")
        return action_done(request, notice, result.monitor)
    return action_done(request, _("The review is saved. The queue is empty."), result.monitor)
