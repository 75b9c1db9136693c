"""The review queue: one conversation at a time, with the judge's ratings ready to confirm."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evaluations.models import Grade
from flows.transcript import numbered
from monitors.models import Monitor, Pick
from monitors.reviewing import choices_of, save_review
from records.form_fields import NameChoiceField
from records.forms import RecordForm, posted, text_area
from scorecards.criteria import NOT_APPLICABLE, Criterion
from workspaces.access import Level, fetch, may
from workspaces.requests import Request, done


class ReviewForm(RecordForm):
    note = forms.CharField(label=_("Note"), required=False, max_length=5000, widget=text_area(1))

    def __init__(self, data: Any, criteria: list[Criterion], start: dict[str, Grade]) -> None:
        note = next((str(grade.reason) for grade in start.values() if grade.rated_by_id), "")
        super().__init__(data, initial={f"rating_{key}": grade.rating for key, grade in start.items()} | {"note": note})
        for criterion in criteria:
            self.fields[f"rating_{criterion.key}"] = NameChoiceField(
                label=criterion.name,
                widget=forms.RadioSelect,
                choices=[
                    (name, _("Not applicable") if name == NOT_APPLICABLE else name) for name in choices_of(criterion)
                ],
                error_messages={"required": _("Choose a rating.")},
            )

    def build(self, values: dict[str, Any]) -> dict[str, str]:
        return {name.removeprefix("rating_"): value for name, value in values.items() if name != "note"}


def start(request: Request, pk: int) -> HttpResponse:
    monitor = fetch(Monitor, request.user, pk)
    if first := monitor.queue().first():
        return redirect(first)
    return done(request, gettext("Nothing is waiting for review."), monitor, messages.INFO)


def page(request: Request, pk: int) -> HttpResponse:
    pick = fetch(Pick, request.user, pk, Level.REVIEW if request.method == "POST" else Level.READ)
    monitor, case = pick.monitor, pick.case
    criteria = case.run.standard.criteria if case.run.standard else []
    judged = {grade.key: grade for grade in case.finished_grades(Grade.Kind.CRITERION)}
    reviewed = {grade.key: grade for grade in case.grades.filter(rated_by=pick.reviewed_by_id or 0)}
    form = ReviewForm(posted(request), criteria, reviewed or judged)
    queue = monitor.queue().exclude(pk=pick.pk)
    later = Q(at__lt=pick.at) | Q(at=pick.at, pk__lt=pick.pk)
    # Going back leads to one's own reviews too, so that a slip can be corrected.
    own = monitor.graded().filter(reviewed_by=request.user)
    following = queue.filter(later).first() or queue.first()
    if form.is_valid():
        with form.reporting():
            save_review(request.user, pick, form.result, form.cleaned_data["note"])
            notice = (
                gettext("The review is saved.") if following else gettext("The review is saved. The queue is empty.")
            )
            return done(request, notice, following or monitor)
    at_fault = [judged[item.key] for item in criteria if item.key in judged and item.is_low(judged[item.key].value)]
    is_reviewable = case.status == case.Status.DONE and not (case.is_erased or case.is_left_out)
    context = {
        "flow": monitor.flow,
        "nav": "monitors",
        "monitor": monitor,
        "pick": pick,
        "case": case,
        "form": form,
        "can_review": is_reviewable and may(request.user, Level.REVIEW, pick),
        "rows": [(item, form[f"rating_{item.key}"], judged.get(item.key)) for item in criteria],
        "questions": case.finished_grades(Grade.Kind.CHECK),
        "entries": list(numbered(case.transcript or [])),
        "cited": {turn for grade in at_fault for turn in grade.turns},
        "to_review": monitor.queue().count(),
        "following": following,
        "previous": (queue | own).exclude(later).exclude(pk=pick.pk).last(),
    }
    return render(request, "monitors/review.html", context)
