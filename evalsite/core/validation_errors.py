"""Turns pydantic's validation errors into plain sentences, each with the path of its field."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import DisplayText, numeral
from evalsite.core.text import one_line, storable
from evalsite.core.translation import gettext_lazy as _

Path = Sequence[str | int]

# Each cause, after the types of pydantic's errors that it stands for.
CAUSES = {
    "missing": _("This is required."),
    "extra_forbidden": _("Unknown key."),
    "string_type": _("This must be text. If it holds a colon or brackets, put it in quotes."),
    "string_unicode": _("This holds a character that cannot be stored."),
    "list_type tuple_type": _("This must be a list."),
    "dict_type model_type model_attributes_type": _("This must be a set of keys with values."),
    "int_type int_parsing int_from_float int_parsing_size": _("This must be a whole number."),
    "float_type float_parsing finite_number": _("This must be a number, with a point for decimals."),
    "bool_type bool_parsing": _("This must be true or false."),
    "date_type date_parsing date_from_datetime_parsing date_from_datetime_inexact": _(
        "This must be a date, such as 2026-03-31."
    ),
}


@dataclass(frozen=True)
class Problem:
    path: Path
    cause: DisplayText

    @property
    def place(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{one_line(storable(step), 60)}" for step in self.path)
        return "".join(steps).removeprefix(".")

    def __str__(self) -> str:
        return str(_("%(place)s: %(cause)s") % {"place": self.place, "cause": self.cause} if self.path else self.cause)


class UserErrorAt(UserError):
    """A UserError about one field, whose `path` is relative to the model or form that raises it."""

    def __init__(self, path: Path, reason: DisplayText) -> None:
        super().__init__(reason)
        self.path = path


class SeveralErrors(UserErrorAt):
    """Errors that one validator found together. Code that expects one error sees the first."""

    def __init__(self, errors: Sequence[UserErrorAt]) -> None:
        super().__init__(errors[0].path, errors[0].reason)
        self.errors = errors


def problems_of(error: UserError) -> list[Problem]:
    errors = error.errors if isinstance(error, SeveralErrors) else [error]
    return [Problem(getattr(it, "path", ()), it.reason) for it in errors]


def problems_in(error: ValidationError) -> list[Problem]:
    found = []
    for detail in error.errors():
        raised = detail.get("ctx", {}).get("error")
        inner = problems_of(raised) if isinstance(raised, UserError) else [Problem((), cause_of(detail))]
        found += [Problem((*detail["loc"], *it.path), it.cause) for it in inner]
    return found


def cause_of(detail: ErrorDetails) -> DisplayText:
    context: dict[str, Any] = detail.get("ctx", {})
    if isinstance(error := context.get("error"), UserError):
        return error.reason
    kind = detail["type"]
    # The errors that django-ninja passes on have no input.
    is_text = kind.startswith("string") or isinstance(detail.get("input"), str)
    match kind:
        case "literal_error" | "enum":
            return _("This must be one of: %(choices)s.") % {"choices": context["expected"].replace(" or ", ", ")}
        case "string_too_long" | "too_long" if is_text:
            return _("This may have at most %(limit)s characters.") % {"limit": context["max_length"]}
        case "string_too_short" | "too_short" if is_text:
            return _("This needs at least %(limit)s characters.") % {"limit": context["min_length"]}
        case "too_long":
            return _("This may have at most %(limit)s items.") % {"limit": context["max_length"]}
        case "too_short":
            return _("This needs at least %(limit)s items.") % {"limit": context["min_length"]}
        case "greater_than_equal":
            return _("This must be %(limit)s or more.") % {"limit": numeral(context["ge"])}
        case "greater_than":
            return _("This must be more than %(limit)s.") % {"limit": numeral(context["gt"])}
        case "less_than_equal":
            return _("This must be %(limit)s or less.") % {"limit": numeral(context["le"])}
    return next((cause for kinds, cause in CAUSES.items() if kind in kinds.split()), detail["msg"])
