"""The scorecard preview, “Try on a conversation”: rate one conversation with the unsaved criteria in the form."""

from dataclasses import replace
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from evalsite.core.errors import ConfigurationError, UserError
from evalsite.core.forms.pydantic_forms import PydanticForm, text_area
from evalsite.core.frozen_models import MAX_TEXT
from evalsite.flows.indexing.indexes import index_for_request
from evalsite.flows.models import Flow
from evalsite.flows.transcript import with_turn_numbers
from evalsite.workspaces.access import accessible
from evalsite.workspaces.models import User, Workspace
from evalsite.workspaces.view_helpers import WebRequest
from evaluations.judge_inputs import JudgeInputBuilder, current_privacy, masked_transcript
from evaluations.models import Case, Run
from scorecards.forms import ScorecardContentForm
from scorecards.judge_input import JudgeInput
from scorecards.preview import pasted_transcript, preview_criteria
from simulations.endings import Ending

RECENT_CASES = 40


class PreviewForm(PydanticForm):
    prefix = "sample"
    use_required_attribute = False
    shown_when = {"text": "case="}

    case = forms.ModelChoiceField(Case.objects.none(), label=_("Conversation"), required=False)
    text = forms.CharField(
        label=_("Messages"),
        required=False,
        max_length=MAX_TEXT,
        widget=text_area(5, _("Customer: Where is my order?\nAgent: It should arrive on Friday.")),
    )

    def __init__(self, data: Any, user: User, workspaces: QuerySet[Workspace]) -> None:
        super().__init__(data)
        # The judge may be shown the flow, so an evaluation that is shared alone is not enough.
        flows = accessible(Flow, user).filter(workspace__in=workspaces)
        # With any join, SQLite sorts every case to find the latest.
        cases = Case.objects.filter(run__in=Run.objects.filter(evaluation__flow__in=flows), is_erased=False)
        cases = cases.exclude(ending__in=["", Ending.ERROR])
        ids = list(cases.order_by("-run_id", "position").values_list("pk", flat=True)[:RECENT_CASES])
        recent = Case.objects.filter(pk__in=ids).order_by("-run_id", "position")
        named = recent.values_list("pk", "run__evaluation__name", "run__number", "title")
        choices = [(pk, f"{name} ({number}) · {title}") for pk, name, number, title in named]
        picker: Any = self.fields["case"]
        picker.queryset = cases
        picker.widget.choices = [*choices, ("", _("Paste a conversation…"))]
        picker.initial = choices[0][0] if choices else ""

    def build(self, values: dict[str, Any]) -> JudgeInput:
        if (case := values["case"]) is None:
            return JudgeInput(pasted_transcript(values["text"]), has_events=False)
        snapshot = case.run.snapshot
        try:
            knowledge = index_for_request(snapshot)
        except ConfigurationError as fault:
            raise UserError(fault.reason) from None
        return JudgeInputBuilder(snapshot.config, knowledge).of(case, masked=current_privacy(case)[1])


@require_POST
def preview_scorecard(request: WebRequest) -> HttpResponse:
    workspaces = accessible(Workspace, request.user)
    card_form = ScorecardContentForm(request.POST, workspaces)
    sample = PreviewForm(request.POST, request.user, workspaces)
    context: dict[str, Any] = {}
    if card_form.is_valid() and sample.is_valid():
        with sample.reporting():
            card = card_form.result
            # A stored conversation goes only to its own workspace's judge.
            case = sample.cleaned_data["case"]
            workspace = case.run.evaluation.workspace if case else request.workspace
            judge_input = sample.result
            # Pasted text may be a real conversation, so it is masked unless the workspace has turned that off.
            if not case and (workspace is None or workspace.masks_real_text):
                judge_input = replace(judge_input, transcript=masked_transcript(judge_input.transcript))
            results, assessment = preview_criteria(card, judge_input, workspace, request.user.pk)
            context = {
                "assessment": assessment,
                "pass_mark": card.pass_mark,
                "ratings": list(zip(card.criteria, results, strict=True)),
                "entries": list(with_turn_numbers(judge_input.transcript)),
            }
    problems = [problem for form in (card_form, sample) for problem in form.all_problems()]
    return render(request, "scorecards/preview.html", context | {"problems": problems})
