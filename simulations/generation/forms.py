"""The fields of an AI-generated evaluation."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.fields import (
    NumberField,
    RowsField,
    set_row_options,
)
from evalsite.core.forms.pydantic_forms import PydanticForm, text_area
from simulations.generation.spec import DEFAULT_CONVERSATIONS, RECOMMENDED, GenerationSpec, PersonaChoice
from simulations.personas import BUILT_IN_PERSONAS, Persona


class CustomPersonaRow(PydanticForm):
    ticked = forms.BooleanField(label=_("Use this persona"), required=False, initial=True)
    name = forms.CharField(label=_("Name"), widget=text_area(1))
    description = forms.CharField(
        label=_("How they behave"), widget=text_area(2, _("Quotes consumer law at every turn."))
    )

    def __init__(self, *, frozen: Sequence[Persona], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.is_fixed = any(persona.name == self["name"].value() for persona in frozen)
        if self.is_fixed:
            self.fields["description"].help_text = _("It has been run, so it can no longer be edited.")
            for name in ("name", "description"):
                self.fields[name].widget.attrs["readonly"] = True

    def build(self, values: dict[str, Any]) -> PersonaChoice:
        return PersonaChoice(**values)


class GenerationFields(PydanticForm):
    sizes = (10, 20, 50, 100)

    behaviour = forms.CharField(
        label=_("Behaviour to test"),
        widget=text_area(3, _("Refunds are refused after 30 days, however the customer pushes.")),
        help_text=_("At least 20 characters. The scenarios are written in the language that you use here."),
    )
    conversations = NumberField(
        label=_("Conversations"), whole=True, initial=DEFAULT_CONVERSATIONS, help_text=_("Any number from 1 to 500.")
    )
    personas = forms.MultipleChoiceField(
        label=_("Personas"),
        required=False,
        initial=list(RECOMMENDED),
        choices=[(persona.name, persona.label) for persona in BUILT_IN_PERSONAS],
    )
    custom_personas = RowsField(CustomPersonaRow, add_label=_("Other"))

    def start_generation(self, generation: GenerationSpec | None, frozen: Sequence[Persona]) -> None:
        set_row_options(self, "custom_personas", frozen=frozen)
        if generation:
            ticked = [persona.name for persona in generation.ticked if persona.is_built_in]
            self.initial.update(dict(generation), personas=ticked, custom_personas=list(map(dict, generation.custom)))

    def persona_cards(self) -> list[tuple[Persona, bool]]:
        return [(persona, persona.name in (self["personas"].value() or [])) for persona in BUILT_IN_PERSONAS]

    def generation(self, values: dict[str, Any]) -> GenerationSpec:
        personas = values["personas"] + values["custom_personas"]
        return GenerationSpec(behaviour=values["behaviour"], conversations=values["conversations"], personas=personas)

    def find_more_errors(self, values: dict[str, Any]) -> None:
        super().find_more_errors(values)
        self.check_fields(GenerationSpec, values, "behaviour", "conversations")
        with self.checking():
            self.check_fields(GenerationSpec, {}, personas=values["personas"] + values["custom_personas"])
