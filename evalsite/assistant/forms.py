"""The forms of the question box and of a proposal's card."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from evalsite.assistant.contents import ArticleDraft, PageContext, SimulationProposal
from evalsite.core.forms.pydantic_forms import PydanticForm, set_queryset, text_area
from evalsite.core.frozen_models import MAX_NAME, MAX_TEXT
from evalsite.core.text import one_line
from evalsite.flows.models import Flow
from evaluations.models import Evaluation

LONGEST_QUESTION = 4000


class QuestionForm(PydanticForm):
    text = forms.CharField(label=_("Ask the Operator"), widget=text_area(2, _("Ask for tests, a run or a fix")))

    def __init__(self, data: Any = None) -> None:
        super().__init__(data, auto_id="operator-%s")

    def clean_text(self) -> str:
        # With max_length, a browser would silently cut a pasted text.
        if len(text := str(self.cleaned_data["text"])) > LONGEST_QUESTION:
            raise forms.ValidationError(_("This may have at most %(limit)s characters.") % {"limit": LONGEST_QUESTION})
        return text


class ArticleDraftForm(PydanticForm):
    title = forms.CharField(label=_("Title"), max_length=MAX_NAME)
    body = forms.CharField(label=_("Text"), max_length=MAX_TEXT, widget=text_area(10))

    def __init__(self, data: Any, article: ArticleDraft, prefix: str) -> None:
        super().__init__(data, prefix=prefix, initial={"title": article.title, "body": article.body})

    def applied_to(self, article: ArticleDraft) -> ArticleDraft:
        title, body = one_line(self.cleaned_data["title"]), self.cleaned_data["body"].replace("\r\n", "\n")
        return article.changed(title=title, body=body, is_edited=article.is_edited or body != article.body)


class ProposalForm(PydanticForm):
    """The choices on a proposal's card: which simulations to keep, and where to save them."""

    shown_when = {"name": "evaluation="}
    evaluation = forms.ModelChoiceField(
        Evaluation.objects.none(), label=_("Save them in"), required=False, empty_label=_("A new evaluation")
    )
    name = forms.CharField(label=_("Name"), required=False, max_length=MAX_NAME)
    keep = forms.TypedMultipleChoiceField(coerce=int, required=False)

    def __init__(self, data: Any, flow: Flow, proposal: SimulationProposal, prefix: str) -> None:
        numbers = range(1, len(proposal.scenarios) + 1)
        kept = [number for number in numbers if number not in proposal.left_out]
        initial = {"evaluation": proposal.place.evaluation_id, "name": proposal.name, "keep": kept}
        super().__init__(data, prefix=prefix, initial=initial)
        set_queryset(self, "evaluation", flow.evaluations.filter(source=Evaluation.Source.STORED).order_by("name"))
        picker: Any = self.fields["keep"]
        picker.choices = [(number, number) for number in numbers]

    @property
    def ticked(self) -> list[str]:
        return list(map(str, self["keep"].value()))

    def applied_to(self, proposal: SimulationProposal) -> SimulationProposal:
        values, numbers = self.cleaned_data, range(1, len(proposal.scenarios) + 1)
        return proposal.changed(
            name=values["name"],
            place=PageContext(evaluation_id=values["evaluation"].pk if values["evaluation"] else None),
            left_out=[number for number in numbers if number not in values["keep"]],
        )
