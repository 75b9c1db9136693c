"""The fields of a connector's form that say what it does with the flow's records."""

from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from pydantic import ValidationError

from evalsite.core.forms.fields import NameChoiceField, PairsField, shown_value
from evalsite.core.forms.pydantic_forms import PydanticForm, text_area
from evalsite.core.json_values import typed_value
from evalsite.core.validation_errors import SeveralErrors, UserErrorAt, problems_in
from evalsite.flows.config import FlowConfig
from evalsite.flows.forms.connectors import Arguments, list_items, list_text
from evalsite.flows.records.flat import labels_in
from evalsite.flows.records.operations import SETTINGS, VERBS, RecordOperation
from evalsite.flows.records.placeholders import ARGUMENT_PATH

ARGUMENT, LIST = "argument", "list"
CONDITION_KINDS = {"": _("is"), ARGUMENT: _("is the argument"), LIST: _("is one of")}
SET_KINDS = {"": _("becomes"), ARGUMENT: _("becomes the argument"), LIST: _("becomes the list")}
VERB_LABELS = {
    "get": _("Gets one record"),
    "find": _("Finds records"),
    "update": _("Updates a record"),
    "create": _("Creates a record"),
    "delete": _("Deletes a record"),
}
# The form's field for each setting, where its name differs. `key` is the secret of a real address.
FIELD_OF = {"key": "record_key", **dict.fromkeys(VERBS, "table")}
SAMPLE_ROWS, MOST_SUGGESTIONS = 20, 60


def _template(text: str, kind: str) -> Any:
    if kind == ARGUMENT:
        if not ARGUMENT_PATH.fullmatch(name := text.strip("{} ")):
            raise forms.ValidationError(gettext("Give an argument's name, such as order_id."))
        return "{{" + name + "}}"
    return list_items(text) if kind == LIST else typed_value(text)


def _text_and_kind(template: Any) -> tuple[str, str]:
    if isinstance(template, list):
        return list_text(template), LIST
    if isinstance(template, str) and ARGUMENT_PATH.fullmatch(name := template[2:-2]) and template == "{{" + name + "}}":
        return name, ARGUMENT
    return shown_value(template), ""


class Templates(Arguments):
    def format_value(self, value: Any) -> Any:
        return [(name, *_text_and_kind(it)) for name, it in value.items()] if isinstance(value, dict) else value or []


class TemplatesField(PairsField):
    """Rows of a record's field and a value, which is fixed or comes from one of the call's arguments."""

    def __init__(self, *, kinds: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(suggestions="field-names", **kwargs)
        self.widget = Templates(self.widget.attrs | {"kinds": kinds, "name_label": _("Field")})

    def to_python(self, value: Any) -> dict[str, Any]:
        super().to_python([(name, text) for name, text, _kind in value or []])
        return {name.strip(): _template(text, kind) for name, text, kind in value or [] if name.strip()}


def _verbs_with(setting: str) -> str:
    return "verb=" + " ".join(verb for verb, settings in VERBS.items() if setting in settings)


class RecordOperationFields(PydanticForm):
    operation_shown_when = {
        "table": "verb=" + " ".join(VERBS),
        "key_kind": _verbs_with("key"),
        **{FIELD_OF.get(setting, setting): _verbs_with(setting) for setting in SETTINGS},
    }

    verb = forms.ChoiceField(label=_("Works on records"), required=False, choices={"": _("No"), **VERB_LABELS})
    table = NameChoiceField(label=_("Table"), required=False)
    key_kind = forms.ChoiceField(
        label=_("The record's key is"), required=False, choices={ARGUMENT: _("The argument"), "fixed": _("Always")}
    )
    record_key = forms.CharField(
        label=_("Argument or value"),
        required=False,
        widget=forms.TextInput({"list": "argument-names", "placeholder": "order_id", "autocomplete": "off"}),
        help_text=_("If it is empty, new records get the keys NEW-1, NEW-2 and so on."),
    )
    where = TemplatesField(label=_("Those in which"), add_label=_("Add a condition"), kinds=CONDITION_KINDS)
    only_if = TemplatesField(
        label=_("Only if"),
        add_label=_("Add a condition"),
        kinds=CONDITION_KINDS,
        help_text=_("All of these must hold for the record. Put commas between the items of a list."),
    )
    otherwise = forms.CharField(
        label=_("Otherwise, refuse with"),
        required=False,
        widget=text_area(1, _("Only a pending order can be cancelled.")),
        help_text=_("The agent gets this as an error, and nothing changes."),
    )
    set = TemplatesField(label=_("Values to set"), add_label=_("Add a field"), kinds=SET_KINDS)

    def operation(self, values: dict[str, Any]) -> RecordOperation | None:
        if not (verb := values["verb"]):
            return None
        if not values["table"]:
            raise UserErrorAt(["table"], self.fields["table"].error_messages["required"])
        settings = {name: values[name] for name in VERBS[verb] if name != "key"}
        if "key" in VERBS[verb] and (values["record_key"] or verb != "create"):
            try:
                settings["key"] = _template(values["record_key"], values["key_kind"] or ARGUMENT)
            except forms.ValidationError as error:
                raise UserErrorAt(["record_key"], error.messages[0]) from None
        try:
            return RecordOperation.model_validate({verb: values["table"], **settings})
        except ValidationError as error:
            errors = [UserErrorAt(["does", *(it.path or [verb])], it.cause) for it in problems_in(error)]
            raise SeveralErrors(errors) from None


def operation_values(does: RecordOperation | None) -> dict[str, Any]:
    """The initial values of `RecordOperationFields`."""
    if does is None:
        return {}
    text, kind = ("", ARGUMENT) if does.key is None else _text_and_kind(does.key)
    settings = {name: getattr(does, name) for name in SETTINGS if name != "key"}
    return settings | {"verb": does.verb, "table": does.table, "record_key": text, "key_kind": kind or "fixed"}


def field_suggestions(config: FlowConfig) -> list[tuple[str, str]]:
    """The fields of each table's first rows, each with its table's name."""
    return [
        (label, name)
        for name, table in config.records.items()
        for label in sorted(labels_in(table.first(SAMPLE_ROWS)), key=lambda it: it.count("."))[:MOST_SUGGESTIONS]
    ]
