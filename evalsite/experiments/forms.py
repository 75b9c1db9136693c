"""The form that sets up an experiment."""

from typing import Any

from django import forms
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.fields import RowsField, set_row_options
from evalsite.core.forms.pydantic_forms import PydanticForm, set_queryset, text_area
from evalsite.core.frozen_models import MAX_NAME
from evalsite.experiments.plan import ExperimentPlan, provider_names, require_variant_count
from evalsite.experiments.spec import SERVER_PROVIDER, VariantSpec
from evalsite.flows.forms.settings import EFFORT_LABELS
from evalsite.flows.models import Flow
from evalsite.llm.providers.model_roles import model_roles_of
from evaluations.models import Evaluation, Run

USUAL_REPEATS, SNAPSHOTS_OFFERED = 3, 50
UNCHANGED = {"": _("Unchanged")}


class VariantRow(PydanticForm):
    shown_when = {"instructions": "changes_instructions=on"}

    model = forms.CharField(label=_("Model"), required=False, max_length=MAX_NAME)
    provider = forms.ChoiceField(label=_("Provider"), required=False)
    effort = forms.ChoiceField(
        label=_("Reasoning effort"),
        required=False,
        choices=UNCHANGED | {"default": _("The model's default")} | EFFORT_LABELS,
    )
    snapshot = forms.ChoiceField(label=_("Based on"), required=False)
    endpoint = forms.ChoiceField(label=_("Endpoint"), required=False)
    name = forms.CharField(label=_("Name (optional)"), required=False, max_length=MAX_NAME)
    changes_instructions = forms.BooleanField(label=_("Try other instructions"), required=False)
    instructions = forms.CharField(label=_("Instructions"), required=False, strip=False, widget=text_area(6))

    def __init__(self, choices: dict[str, dict[str, Any]], model: str, instructions: str, **kwargs: Any) -> None:
        """`model` and `instructions` are the draft's. An external agent has no model."""
        super().__init__(**kwargs)
        self.fields["model"].widget.attrs |= {"placeholder": model, "spellcheck": "false"}
        self.fields["instructions"].initial = instructions
        for name, options in choices.items():
            self.fields[name].choices = options  # type: ignore[attr-defined]
        unused = [name for name, options in choices.items() if not options]
        for name in unused + ([] if model else ["model", "effort", "changes_instructions", "instructions"]):
            del self.fields[name]

    def build(self, values: dict[str, Any]) -> VariantSpec:
        given = {name: value for name, value in values.items() if value and "instructions" not in name}
        instructions = values["instructions"] if values.get("changes_instructions") else None
        return VariantSpec.model_validate(given | {"instructions": instructions})


class ExperimentForm(PydanticForm):
    """Its result is the plan."""

    evaluation = forms.ModelChoiceField(Evaluation.objects.none(), label=_("Evaluation"), empty_label=None)
    repeats = forms.TypedChoiceField(
        label=_("Trials"),
        coerce=int,
        help_text=_("Models are random. More trials tell a real change from chance."),
    )
    variants = RowsField(
        VariantRow,
        label=_("Variants"),
        add_label=_("Add a variant"),
        ordered=True,
        help_text=_("The others are compared with the first. A variant in which you change nothing is the draft."),
    )

    def __init__(self, data: Any, flow: Flow, initial: dict[str, Any]) -> None:
        super().__init__(data, initial={"repeats": USUAL_REPEATS, "variants": [{}, {}]} | initial)
        self.draft = draft = flow.draft.config
        playable = [Evaluation.Source.STORED, Evaluation.Source.GENERATED]
        self.evaluations = flow.evaluations.filter(source__in=playable).order_by("pk")
        set_queryset(self, "evaluation", self.evaluations)
        self.fields["repeats"].choices = [  # type: ignore[attr-defined]
            (count, ngettext("%(count)s trial each", "%(count)s trials each", count) % {"count": count})
            for count in range(1, Run.MAX_REPEATS + 1)
        ]
        model = "" if draft.external else draft.model or model_roles_of(flow.workspace_id).models["agent"]
        set_row_options(self, "variants", choices=_choices(flow), model=model, instructions=draft.instructions)

    def clean_variants(self) -> list[VariantSpec]:
        specs: list[VariantSpec] = self.cleaned_data["variants"]
        with self.reporting():
            require_variant_count(len(specs))
        return specs

    def build(self, values: dict[str, Any]) -> ExperimentPlan:
        return ExperimentPlan(values["evaluation"], self.draft, values["variants"], values["repeats"])


def row_of(spec: VariantSpec) -> dict[str, Any]:
    return spec.brief() | {"changes_instructions": spec.instructions is not None}


def _choices(flow: Flow) -> dict[str, dict[str, Any]]:
    """The options of a row's menus. A menu with nothing to choose from has none."""
    if external := flow.draft.config.external:
        return {"provider": {}, "snapshot": {}, "endpoint": {name: name for name in external.endpoint_names}}
    providers = {
        name: gettext("The server's own") if name == SERVER_PROVIDER else name for name in provider_names(flow)
    }
    snapshots = {"published": gettext("The baseline")} if flow.published_id else {}
    snapshots |= {
        str(it.number): str(it) for it in flow.snapshots.filter(is_listed=True).defer("config")[:SNAPSHOTS_OFFERED]
    }
    return {
        "provider": UNCHANGED | providers if len(providers) > 1 else {},
        "snapshot": {"": gettext("The draft")} | snapshots if snapshots else {},
        "endpoint": {},
    }
