"""Form fields for lists, name-value pairs and numbers, so that users need not type JSON."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.pydantic_forms import PydanticForm
from evalsite.core.json_values import typed_value


def shown_value(value: Any) -> str:
    """The text that `typed_value` reads back as this value."""
    is_plain = isinstance(value, str) and value.isprintable() and typed_value(value) == value
    return value if is_plain else json.dumps(value, ensure_ascii=False)


class PairsWidget(forms.Widget):
    template_name = "forms/pairs.html"
    use_fieldset = True

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[tuple[str, str]]:
        return list(zip_longest(data.getlist(f"{name}-name"), data.getlist(f"{name}-value"), fillvalue=""))

    def format_value(self, value: Any) -> Any:
        return [(name, shown_value(item)) for name, item in value.items()] if isinstance(value, dict) else value or []


class PairsField(forms.Field):
    """A dict, as rows of name and value. `suggestions` is the id of a datalist of names."""

    def __init__(self, *, add_label: Any, suggestions: str = "", **kwargs: Any) -> None:
        widget = PairsWidget({"add_label": add_label, "suggestions": suggestions})
        super().__init__(widget=widget, required=False, **kwargs)

    def to_python(self, value: Any) -> dict[str, Any]:
        pairs: dict[str, Any] = {}
        for name, text in ((name.strip(), text) for name, text in value or []):
            if not name and text.strip():
                raise forms.ValidationError(gettext("The value “%(value)s” needs a name."), params={"value": text})
            if name in pairs:
                raise forms.ValidationError(gettext("The name “%(name)s” is used twice."), params={"name": name})
            if name:
                pairs[name] = typed_value(text)
        return pairs


class RowsWidget(forms.Widget):
    """Renders a small form per row. Each posts its own prefix, so rows can be added or moved without renumbering."""

    template_name = "forms/rows.html"
    use_fieldset = True
    row_class: type[PydanticForm]
    row_options: dict[str, Any] = {}
    # Further buttons that add a row, each with its label and what the row starts with.
    presets: Sequence[tuple[Any, dict[str, Any]]] = ()

    def row(self, prefix: str, **kwargs: Any) -> PydanticForm:
        row = self.row_class(prefix=prefix, use_required_attribute=False, **self.row_options, **kwargs)
        row.is_row = True
        return row

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[PydanticForm]:
        return [self.row(prefix, data=data) for prefix in data.getlist(name)]

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        rows = [
            row if isinstance(row, PydanticForm) else self.row(f"{name}-{position}", initial=row)
            for position, row in enumerate(value or [])
        ]
        new = f"{name}-NEW_ROW"
        presets = [(label, self.row(new, initial=initial)) for label, initial in self.presets]
        return {"name": name, "rows": rows, "new_row": self.row(new), "presets": presets, **self.attrs}


class RowsField(forms.Field):
    """A list that is edited as one small form per row. A row whose form builds None is blank, and is skipped."""

    def __init__(self, row_class: type[PydanticForm], *, add_label: Any, ordered: bool = False, **kwargs: Any) -> None:
        widget = RowsWidget({"add_label": add_label, "ordered": ordered})
        widget.row_class = row_class
        super().__init__(widget=widget, required=False, **kwargs)

    def to_python(self, value: Any) -> list[Any]:
        if not all(row.is_valid() for row in value):
            raise forms.ValidationError(_("Correct the rows that are marked."))
        return [row.result for row in value if row.result is not None]


def set_row_options(form: forms.Form, field: str, **options: Any) -> None:
    """Passes options, such as the names to pick from, to each row of a RowsField."""
    form.fields[field].widget.row_options = options


class NumberField(forms.FloatField):
    """A number with a decimal point or comma. A browser's number input would silently turn 0,7 into 7."""

    def __init__(self, *, whole: bool = False, may_be_thousands: bool = True, **kwargs: Any) -> None:
        self.whole, self.may_be_thousands = whole, may_be_thousands
        kwargs.setdefault("widget", number_input())
        super().__init__(**kwargs)

    def prepare_value(self, value: Any) -> Any:
        return int(value) if isinstance(value, float) and value.is_integer() else value

    def to_python(self, value: Any) -> Any:
        text = "" if value is None else str(value).strip()
        if self.may_be_thousands and re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", text):
            if not self.whole:
                raise forms.ValidationError(gettext("This could mean two numbers. Leave out any thousands separator."))
            text = re.sub(r"\D", "", text)
        number = super().to_python(text.replace(",", "."))
        if self.whole and number is not None and not number.is_integer():
            raise forms.ValidationError(gettext("This must be a whole number."))
        return int(number) if self.whole and number is not None else number


class WholeField(NumberField):
    """An integer field that understands thousands separators. Django's IntegerField reads 1.000 as 1."""

    def __init__(self, **kwargs: Any) -> None:
        kwargs["widget"] = number_input(inputmode="numeric")
        super().__init__(whole=True, **kwargs)


def number_input(**attributes: Any) -> forms.TextInput:
    return forms.TextInput({"inputmode": "decimal", "autocomplete": "off", **attributes})


def day_field(label: Any, **options: Any) -> forms.DateField:
    widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")
    return forms.DateField(label=label, required=False, widget=widget, input_formats=["%Y-%m-%d"], **options)


class NameChoiceField(forms.ChoiceField):
    """A choice among names. Browsers post line breaks as CRLF, which is undone so that the name matches."""

    def to_python(self, value: Any) -> Any:
        return str(value or "").replace("\r\n", "\n")


def set_name_choices(form: forms.Form, field: str, names: Iterable[str], empty_label: Any = None) -> None:
    picker: Any = form.fields[field]
    picker.choices = [("", empty_label or _("Choose…")), *((name, name) for name in dict.fromkeys(names))]
