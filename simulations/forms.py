"""The form that edits a scenario."""

from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.fields import (
    NameChoiceField,
    NumberField,
    PairsField,
    RowsField,
    set_name_choices,
    set_row_options,
)
from evalsite.core.forms.pydantic_forms import PydanticForm, text_area
from evalsite.core.frozen_models import MAX_NAME, MAX_TEXT
from evalsite.core.validation_errors import Path, UserErrorAt
from evalsite.flows.forms.connectors import ArgumentsField, ResponseRow, response_row
from simulations.check_validation import require_known_records
from simulations.checks.handoff import handoff_label
from simulations.checks.kinds import KIND_LABELS
from simulations.effect_rows import (
    ActionRow,
    CustomerRecordsRow,
    EndStateRow,
    OwnRecordRow,
    customer_records_from,
    end_state_from,
    end_state_rows,
    own_record_rows,
    own_records_from,
)
from simulations.personas import BUILT_IN_PERSONAS, Persona
from simulations.picker_names import PickerNames
from simulations.scenario import CHECK_KINDS, DEFAULT_TURNS, Check, Scenario

CUSTOM_PERSONA = "other"


class MessageRow(PydanticForm):
    text = forms.CharField(label=_("Message"), required=False, strip=False, max_length=MAX_TEXT, widget=text_area(2))

    def build(self, values: dict[str, Any]) -> str | None:
        return values["text"] if values["text"].strip() else None


class OverrideRow(ResponseRow):
    field_order = ["connector"]

    connector = NameChoiceField(label=_("Connector"))

    def __init__(self, *, names: PickerNames, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        names.offer(self, "connector", "connectors")

    def build(self, values: dict[str, Any]) -> Any:
        return values["connector"], super().build(values)


class CheckRow(PydanticForm):
    shown_when = {
        "reply": "kind=reply",
        "contains": "kind=contains",
        "procedure": "kind=procedure",
        "article": "kind=article",
        "source": "kind=switch",
        "to": "kind=switch",
        **dict.fromkeys(("connector", "arguments", "succeeded", "times", "after"), "kind=connector"),
    }

    kind = forms.ChoiceField(label=_("Check"), choices=[(kind, KIND_LABELS[kind]) for kind in CHECK_KINDS])
    never = forms.ChoiceField(
        label=_("Expect"), required=False, choices={"": _("Must happen"), "yes": _("Must never happen")}
    )
    reply = forms.CharField(
        label=_("What the agent's replies do"),
        required=False,
        widget=text_area(2, _("Says when the money will arrive")),
        help_text=_(
            "A model judges this. State one thing that a reply does. To forbid it, choose “Must never happen”."
        ),
    )
    contains = forms.CharField(
        label=_("Words to find"),
        required=False,
        widget=text_area(1),
        help_text=_(
            "Whole words and their inflections count: “fee” finds “fees”, but not “feedback”. "
            "Amounts match by value. Letter case, accents and formatting are ignored."
        ),
    )
    procedure = NameChoiceField(label=_("Procedure"), required=False)
    article = forms.CharField(
        label=_("Article"),
        required=False,
        widget=forms.TextInput({"list": "article-names", "autocomplete": "off"}),
        help_text=_("Type part of its title, and pick it from the list."),
    )
    source = NameChoiceField(label=_("From"), required=False)
    to = NameChoiceField(label=_("To"), required=False)
    connector = NameChoiceField(label=_("Connector"), required=False)
    arguments = ArgumentsField(
        label=_("With these arguments"),
        help_text=_("Arguments that are not listed may be anything. Put commas between the items of a list."),
    )
    succeeded = forms.ChoiceField(
        label=_("Calls that count"),
        required=False,
        choices={"": _("Every attempt"), "yes": _("Those that succeeded"), "no": _("Those that did not")},
    )
    times = NumberField(label=_("Exact number of times"), whole=True, required=False)
    after = NameChoiceField(label=_("After this succeeded"), required=False)

    def __init__(self, *, names: PickerNames, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for field in ("procedure", "source", "to"):
            set_name_choices(self, field, names.procedures)
        names.offer(self, "connector", "connectors")
        names.offer(self, "after", "connectors", _("At any time"))

    def build(self, values: dict[str, Any]) -> Check:
        kind = values["kind"]
        if kind == "switch" and not values["source"]:
            raise UserErrorAt(["source"], gettext("This cannot be empty."))
        subject = {"from": values["source"], "to": values["to"]} if kind == "switch" else values[kind]
        check = {kind: subject, "never": bool(values["never"])}
        if kind == "connector":
            check |= {"arguments": values["arguments"], "times": values["times"], "after": values["after"] or None}
            check["succeeded"] = values["succeeded"] == "yes" if values["succeeded"] else None
        return Check.model_validate(check)

    def find_more_errors(self, values: dict[str, Any]) -> None:
        if values.get("kind") == "connector":
            given = {"never": bool(values.get("never")), "after": values.get("after") or None}
            self.check_fields(Check, values, "connector", "times", **given)


class ScenarioForm(EditForm):
    shown_when = {
        "name": f"persona={CUSTOM_PERSONA}",
        "description": f"persona={CUSTOM_PERSONA}",
        "actions": "checks_actions=on",
        "end_state": "checks_end_state=on",
    }

    title = forms.CharField(
        label=_("Title"), required=False, max_length=MAX_NAME, help_text=_("If empty, the first message is used.")
    )
    says = RowsField(
        MessageRow,
        label=_("Fixed messages"),
        add_label=_("Add a message"),
        ordered=True,
        help_text=_("Sent word for word and in order, whatever the agent answers."),
    )
    follow_up = forms.CharField(
        label=_("Follow-up instructions"),
        required=False,
        widget=text_area(3, _("Your order is A-1001. Accept a refund to your card, but not a voucher.")),
        help_text=_(
            "After the fixed messages, a model plays the customer from these. With no fixed message, it opens too."
        ),
    )
    persona = forms.ChoiceField(label=_("Persona"), required=False, help_text=_("The manner in which the model plays."))
    name = forms.CharField(label=_("Name of the persona"), required=False)
    description = forms.CharField(label=_("How they behave"), required=False, widget=text_area(2))
    max_turns = NumberField(label=_("Most customer turns"), whole=True, initial=DEFAULT_TURNS)
    attributes = PairsField(
        label=_("Customer attributes"),
        add_label=_("Add an attribute"),
        suggestions="attribute-names",
        help_text=_("The agent and the customer both know these. They decide which audiences apply."),
    )
    connectors = RowsField(
        OverrideRow,
        label=_("Connector responses"),
        add_label=_("Add a response"),
        ordered=True,
        help_text=_("For this simulation only. They are tried before the flow's own."),
    )
    checks = RowsField(CheckRow, label=_("Checks"), add_label=_("Add a check"))
    handoff = NameChoiceField(label=_("Handoff"), required=False)
    checks_actions = forms.BooleanField(
        label=_("Only the actions listed here happen, and nothing else changes"), required=False
    )
    actions = RowsField(
        ActionRow,
        label=_("Actions that must take effect"),
        add_label=_("Add an action"),
        help_text=_("Once each, in any order. With none listed, any action that takes effect fails the case."),
    )
    checks_end_state = forms.BooleanField(label=_("Check how the records end"), required=False)
    end_state = RowsField(
        EndStateRow,
        label=_("End state"),
        add_label=_("Add a record that must end in a certain way"),
        help_text=_("Any change to a record that is not listed here fails the case."),
    )
    records = RowsField(
        OwnRecordRow,
        label=_("Records for this simulation"),
        add_label=_("Add or alter a record"),
        help_text=_("The conversation starts with these fields in place of the flow's. A new key adds a record."),
    )
    customer_records = RowsField(
        CustomerRecordsRow,
        label=_("The customer's own records"),
        add_label=_("Add the customer's records from a table"),
        help_text=_(
            "The model that plays the customer is told these rows, as they are at the start. The agent is not."
        ),
    )

    def __init__(self, data: Any, start: Scenario | None, names: PickerNames, *, is_stored: bool = False) -> None:
        # What the form has no field for, such as a replay's history, is saved as it is.
        self.kept: dict[str, Any] = dict(start) | {"kept_fingerprint": None} if start else {}
        self.names = names
        can_see_actions = bool(names.config and names.config.action_names and names.config.reports_calls)
        new = {"says": [{}], "checks_actions": can_see_actions}
        super().__init__(data, initial=_initial(start, names) if start else new)
        self.is_stored = is_stored
        for rows in ("connectors", "checks", "actions", "end_state", "records", "customer_records"):
            set_row_options(self, rows, names=names)
        pickers: Any = self.fields
        pickers["handoff"].choices = _handoff_choices(names)
        pickers["persona"].choices = [
            ("", _("No particular manner")),
            *((persona.name, persona.label) for persona in BUILT_IN_PERSONAS),
            (CUSTOM_PERSONA, _("Other")),
        ]

    def build(self, values: dict[str, Any]) -> Scenario:
        # A connector without responses has no row.
        overrides: dict[str, list[Any]] = {name: [] for name, it in self.kept.get("connectors", {}).items() if not it}
        for connector, response in values["connectors"]:
            overrides.setdefault(connector, []).append(response)
        persona = values["persona"] or None
        if persona == CUSTOM_PERSONA:
            persona = Persona(name=values["name"], description=values["description"])
        handoff, _colon, handoff_to = values["handoff"].partition(":")
        plain = ("title", "says", "follow_up", "max_turns", "attributes", "checks")
        scenario = Scenario.model_validate(
            self.kept
            | {name: values[name] for name in plain}
            | {"records": own_records_from(values["records"])}
            | {"customer_records": customer_records_from(values["customer_records"])}
            | {"actions": values["actions"] if values["checks_actions"] else None}
            | {"end_state": end_state_from(values["end_state"]) if values["checks_end_state"] else None}
            | {"connectors": overrides, "persona": persona}
            | {"handoff": handoff or None, "handoff_to": handoff_to or None}
        )
        if self.names.config:
            require_known_records(scenario, self.names.config)
        return scenario

    def find_more_errors(self, values: dict[str, Any]) -> None:
        self.check_fields(
            Scenario, values, "says", "follow_up", "max_turns", "attributes", history=self.kept.get("history")
        )
        if values.get("persona") == CUSTOM_PERSONA:
            self.check_fields(Persona, values, "name", "description")
        with self.checking():
            own_records_from(values["records"])
        with self.checking():
            self.check_fields(Scenario, {}, customer_records=customer_records_from(values["customer_records"]))
        with self.checking():
            if values["checks_end_state"]:
                end_state_from(values["end_state"])

    def field_at(self, path: Path) -> str | None:
        """The rest of these paths is a table's names, which may equal those of the form's fields."""
        return (
            str(path[0]) if path and path[0] in ("records", "customer_records", "end_state") else super().field_at(path)
        )


def _handoff_choices(names: PickerNames) -> list[tuple[str, Any]]:
    targets = [("none", None), ("team", None), *(("team", name) for name in names.teams)]
    targets += [("workflow", None), *(("workflow", name) for name in names.workflows)]
    checked = {_handoff_value(kind, name): handoff_label(kind, name) for kind, name in targets}
    default = gettext("Default: no handoff if there are no checks, otherwise not checked")
    return [("", default), *checked.items(), ("any", gettext("Not checked"))]


def _handoff_value(kind: str | None, name: str | None) -> str:
    return f"{kind}:{name}" if name else kind or ""


def _initial(scenario: Scenario, names: PickerNames) -> dict[str, Any]:
    persona = scenario.persona
    custom = dict(persona) | {"persona": CUSTOM_PERSONA} if persona and not persona.is_built_in else {}
    return {
        **dict(scenario),
        "says": [{"text": text} for text in scenario.says],
        "persona": persona.name if persona else "",
        **custom,
        "connectors": [
            response_row(response) | {"connector": name}
            for name, responses in scenario.connectors.items()
            for response in responses
        ],
        "checks": [
            dict(check)
            | dict(check.switch or {})
            | {"kind": check.kind, "never": "yes" * check.never}
            | {"succeeded": {None: "", True: "yes", False: "no"}[check.succeeded]}
            for check in scenario.checks
        ],
        "checks_actions": scenario.actions is not None,
        "actions": list(map(dict, scenario.actions or [])),
        "checks_end_state": scenario.end_state is not None,
        "end_state": end_state_rows(scenario.end_state or {}),
        "records": own_record_rows(scenario.records, names),
        "customer_records": [{"table": table, "values": it} for table, it in scenario.customer_records.items()],
        "handoff": _handoff_value(scenario.handoff, scenario.handoff_to),
    }
