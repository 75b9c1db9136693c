"""PydanticForm: a form that builds a pydantic model, so that pages validate by the same rules as suite files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any

import pydantic
from django import forms
from django.core.exceptions import NON_FIELD_ERRORS
from django.db.models import QuerySet
from django.http import HttpRequest, QueryDict

from evalsite.core.errors import UserError
from evalsite.core.forms.partial_validation import problems_in_fields
from evalsite.core.validation_errors import Path, Problem, problems_in, problems_of


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def text_area(rows: int, placeholder: Any = "") -> forms.Textarea:
    return forms.Textarea({"rows": rows, "placeholder": placeholder})


class InvalidFieldError(KeyError):
    """Code read the value of a form field that has an error."""


class ValidValues(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise InvalidFieldError(name)


class PydanticForm(forms.Form):
    """Subclasses override `build`. Once the form is valid, `result` holds what it returned."""

    result: Any = None
    is_row = False
    # For fields that apply only to some choices: {"field": "other_field=value another_value"}. "&" joins conditions.
    shown_when: dict[str, str] = {}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""
        for name, condition in self.shown_when.items():
            self.fields[name].shown_when = condition  # type: ignore[attr-defined]

    def build(self, values: dict[str, Any]) -> Any:
        return values

    def _forget_errors_of_hidden_lists(self) -> None:
        """Drop the errors of rows that `shown_when` hides, which nobody could see or correct."""
        for name, condition in self.shown_when.items():
            control, _equals, values = condition.partition("=")
            is_hidden = self.data.get(self.add_prefix(control), "") not in values.split(" ")
            if is_hidden and name in self.errors and self.fields[name].widget.use_fieldset:
                del self.errors[name]
                self.cleaned_data[name] = self.fields[name].to_python([])

    def clean(self) -> None:
        self._forget_errors_of_hidden_lists()
        values = ValidValues(self.cleaned_data)
        if not self.errors:
            with self.reporting():
                self.result = self.build(self.cleaned_data)
        if self.errors:
            self.find_more_errors(values)

    def find_more_errors(self, values: dict[str, Any]) -> None:
        """Report what `build` did not get to. It runs once the form has an error, on the fields that are valid.

        Subclasses extend it with `check_fields` and `checking`.
        """

    def check_fields(self, model: type[pydantic.BaseModel], values: dict[str, Any], *names: str, **given: Any) -> None:
        """Validate the named values, and those in `given`, as fields of the model. Invalid ones are left out."""
        self._report(problems_in_fields(model, {name: values[name] for name in names if name in values} | given))

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Like `reporting`, for `find_more_errors`: the block ends quietly where it reads an invalid field."""
        with suppress(InvalidFieldError), self.reporting():
            yield

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn a UserError or a pydantic error inside the block into errors on this form."""
        try:
            yield
        except pydantic.ValidationError as error:
            self._report(problems_in(error))
        except UserError as error:
            self._report(problems_of(error))

    def _report(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            field, text = self.field_at(problem.path), str(problem.cause)
            if text not in self.errors.get(field or NON_FIELD_ERRORS, ()):
                self.add_error(field, text)

    def error_summary(self) -> list[str]:
        """The list for the top of a form with several errors, where the later ones may be out of sight."""
        problems = [] if self.is_row else list(self.all_problems())
        return problems if len(problems) > 1 and set(self.errors) != {NON_FIELD_ERRORS} else []

    def all_problems(self) -> Iterator[str]:
        """Yield each error with its field's label, including those inside rows, to show without the form."""
        for name, errors in self.errors.items():
            value = self[name].data if name in self.fields else None
            rows = [row for row in value if isinstance(row, PydanticForm)] if isinstance(value, list) else []
            inner = [problem for row in rows for problem in row.all_problems()]
            label = f"{self.fields[name].label}: " if name in self.fields and self.fields[name].label else ""
            yield from inner or (f"{label}{error}" for error in errors)

    def field_at(self, path: Path) -> str | None:
        """Return the field on which to show an error at this path. An error inside a row goes on its list."""
        lists = (step for step, following in pairwise(path) if isinstance(following, int))
        return next((str(step) for step in (*lists, *reversed(path)) if step in self.fields), None)


def set_queryset(form: forms.Form, field: str, rows: QuerySet[Any]) -> None:
    picker: Any = form.fields[field]
    picker.queryset = rows
