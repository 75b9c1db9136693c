"""Template filters and tags."""

import json
from typing import Any

from django import template
from django.template.defaultfilters import floatformat
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.json_values import as_text, decoded, describe
from evalsite.core.stored_messages import numeral
from evalsite.core.text import one_line
from evalsite.flows.records.flat import flattened
from evalsite.web.navigation import Navigation
from evalsite.web.unsaved_forms import OWNER, owner_mark
from evaluations.results import rating_text
from scorecards.criteria import HIGH_FROM, Criterion
from scorecards.score_formula import localized_score

register = template.Library()
register.filter(rating_text)

# The icon and label of each status of a run, case, check or rating. The key is also its CSS class.
STATES = {
    "passed": ("✓", _("Passed")),
    "failed": ("✕", _("Failed")),
    "error": ("!", _("Error")),
    "unchecked": ("–", _("Not checked")),
    "waiting": ("○", _("Waiting")),
    "running": ("◐", _("Running")),
    "evaluating": ("◐", _("Evaluating")),
    "completed": ("●", _("Completed")),
    "cancelled": ("⊘", _("Cancelled")),
    "quality_failed": ("✕", _("Quality failed")),
    "undecided": ("?", _("Undecided")),
    "scored": ("●", _("Scored")),
    "unscored": ("–", _("Not scored")),
    "high": ("✓", _("High")),
    "middle": ("~", _("Middle")),
    "low": ("✕", _("Low")),
    "rated": ("•", _("Rated")),
    "not_applicable": ("–", _("Not applicable")),
    "not_evaluated": ("!", _("Not evaluated")),
    "watching": ("●", _("Watching")),
    "paused": ("‖", _("Paused")),
    "below_mark": ("✕", _("Below its mark")),
    "delivered": ("✓", _("Delivered")),
    "works": ("✓", _("Works")),
    "broken": ("✕", _("Fails")),
    "partly_run": ("◔", _("Partly run")),
    "not_run": ("○", _("Not run")),
    "broke": ("✕", _("Broke")),
    "newly_failing": ("✕", _("Newly failing")),
    "worse": ("↓", _("Worse")),
    "fixed": ("✓", _("Fixed")),
    "flaky": ("~", _("Flaky")),
    "unchanged": ("=", _("Unchanged")),
    "not_compared": ("–", _("Not compared")),
    "not_checked": ("○", _("Not checked")),
    "inconclusive": ("?", _("Inconclusive")),
    "over_budget": ("✕", _("Over budget")),
    "within_budget": ("✓", _("Within budget")),
    "outdated": ("○", _("Out of date")),
    "clear": ("✓", _("Nothing broke")),
}
SPEAKERS = {"customer": _("Customer"), "agent": _("Agent"), "teammate": _("Teammate"), "note": _("Internal note")}


@register.filter
def state_icon(state: str) -> str:
    return STATES[state][0]


@register.filter
def state_label(state: str) -> Any:
    return STATES[state][1]


@register.filter
def points(score: float | None, pass_mark: float | None = None) -> str:
    return str(localized_score(score, pass_mark or None))


@register.filter
def plain_number(number: float | None) -> str:
    return "–" if number is None else str(numeral(number))


@register.filter
def rating_state(rated: Any, criterion: Criterion) -> str:
    if rated.status != "graded":
        return str(rated.status)
    if not criterion.scored:
        return "rated"
    return "low" if criterion.is_low(rated.value) else "high" if rated.value >= HIGH_FROM else "middle"


@register.filter
def names(labelled: list[Any]) -> str:
    return " · ".join(str(item.label) for item in labelled)


@register.filter
def speaker(message: Any) -> Any:
    return SPEAKERS[message.role]


@register.filter
def get(mapping: Any, key: Any) -> Any:
    return mapping.get(key) if mapping else None


@register.filter
def in_brief(value: Any) -> str:
    return describe(value) if isinstance(value, dict) else as_text(value)


@register.filter
def pairs(mapping: dict[str, Any]) -> Any:
    """A dict's items. In a template, `.items` would give the value of a key called “items”."""
    return mapping.items()


@register.filter
def in_a_cell(value: Any) -> str:
    """A record's value in few words. Of a list or a group, it gives the innermost values."""
    values = flattened({"": value}).values()
    return one_line(", ".join(as_text(it) for it in values if it not in (None, [], {})), 200)


@register.filter
def in_full(value: Any) -> str:
    """Formats a value as indented JSON. Text that holds JSON, as a connector may return, is indented too."""
    value = decoded(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


@register.filter
def milliseconds(count: int | None) -> str:
    if count is None:
        return ""
    return gettext("%(count)s ms") % {"count": count} if count < 1000 else _seconds(count / 1000)


@register.filter
def time_taken(run: Any) -> str:
    seconds = (run.finished_at - run.started_at).total_seconds()
    return _seconds(seconds) if seconds < 120 else gettext("%(count)s min") % {"count": round(seconds / 60)}


def _seconds(seconds: float) -> str:
    return gettext("%(count)s s") % {"count": floatformat(seconds, 1 if seconds < 10 else 0)}


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> str:
    """Replaces Django's tag, to add a signed id of the user who was shown the form. See `unsaved_forms`."""
    token = CsrfTokenNode().render(context)
    user = getattr(getattr(context, "request", None), "user", None)
    if not (user and user.is_authenticated):
        return token
    return format_html('{}<input type="hidden" name="{}" value="{}">', token, OWNER, owner_mark(user))


@register.simple_tag(takes_context=True)
def navigation(context: template.Context) -> Navigation:
    return Navigation(context["request"], context.get("nav") or "", context.get("flow"), context["is_workspace_admin"])
