"""Wording and geometry for the pages of topics: percentages, the headline, links to the inbox and small charts."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.formats import number_format
from django.utils.translation import gettext as _

from evalsite.flows.models import Flow
from evalsite.inbox.filters import ConversationFilter
from evalsite.insights.figures import Figures
from evalsite.insights.periods import Period
from evalsite.insights.table import Row, TopicTable, Trend

BAR_WIDTH, CHART_HEIGHT = 6, 20
LEAST_SCORE_RANGE = 20


def percent(part: float, whole: float) -> str:
    """A whole percentage, which is 0% or 100% only if that is exact."""
    if not whole:
        return "–"
    if 0 < 100 * part / whole < 1:
        return "<1%"
    return f"{min(round(100 * part / whole), 100 if part == whole else 99)}%"


def thousands(count: int) -> str:
    return number_format(count, force_grouping=True) if count >= 1000 else str(count)


def failures_sentence(figures: Figures) -> str:
    values = {"failed": thousands(figures.estimated_failed), "total": thousands(figures.conversations)}
    if figures.is_failed_unknown:
        return _("No score, rating or ending shows yet whether these conversations failed.")
    if figures.is_failed_estimated:
        return _("About %(failed)s of %(total)s conversations failed.") % values
    if figures.is_failed_partial:
        return _("At least %(failed)s of %(total)s conversations failed.") % values
    return _("%(failed)s of %(total)s conversations failed.") % values


def worst_sentence(table: TopicTable) -> str:
    """Names the topic with the most failures. Empty if none has a failure."""
    if not table.problems:
        return ""
    worst = table.problems[0]
    values = {"name": worst.name, "failed": thousands(worst.figures.estimated_failed)}
    if worst.figures.is_failed_estimated:
        return _("“%(name)s” has the most failures: about %(failed)s.") % values
    if worst.figures.is_failed_partial:
        return _("“%(name)s” has the most known failures: %(failed)s.") % values
    return _("“%(name)s” has the most failures: %(failed)s.") % values


def inbox_links(flow: Flow, chosen: ConversationFilter, period: Period) -> dict[str, str]:
    """The address of the inbox for each figure of a row."""
    address, parameters = reverse("inbox", args=[flow.pk]), chosen.parameters()
    narrowings: dict[str, dict[str, Any]] = {
        "all": {},
        "failed": {"failed": "yes"},
        "recent": {"from_date": period.recent.first},
        # A row of one ending or one rating is already narrower than these.
        "handed_off": {"ending": chosen.ending or "handoff"},
        "resolved": {"ending": chosen.ending or "resolved"},
        "rated": {"rating": chosen.rating or "rated"},
        "scored": {"quality": "scored"},
    }
    encoded = _encoded(parameters)
    return {name: f"{address}?{'&'.join((encoded | _encoded(more)).values())}" for name, more in narrowings.items()}


def _encoded(parameters: dict[str, Any]) -> dict[str, str]:
    return {name: urlencode({name: value}, doseq=True) for name, value in parameters.items()}


@dataclass(frozen=True)
class Bars:
    """Two SVG paths: a bar for the conversations of each part of the period, and over it one for the failures."""

    conversations: str
    failed: str
    width: int

    @classmethod
    def of(cls, row: Row) -> "Bars | None":
        if not (row.trend and row.figures.conversations):
            return None
        parts = row.trend.parts
        scale = CHART_HEIGHT / max(part.conversations for part in parts)

        def path(counts: list[int]) -> str:
            heights = enumerate(max(round(count * scale), 1) if count else 0 for count in counts)
            return "".join(f"M{at * BAR_WIDTH} {CHART_HEIGHT}v-{size}h{BAR_WIDTH - 1}v{size}z" for at, size in heights)

        return cls(path([it.conversations for it in parts]), path([it.failed for it in parts]), len(parts) * BAR_WIDTH)


def score_line(trend: Trend) -> str:
    """The points of an SVG line through each part's mean score. Its scale is wide enough to keep noise flat."""
    scores = {at: part.score for at, part in enumerate(trend.parts) if part.score is not None}
    if len(scores) < 2:
        return ""
    top = max(scores.values())
    scale = (CHART_HEIGHT - 2) / max(top - min(scores.values()), LEAST_SCORE_RANGE)
    return " ".join(f"{at * BAR_WIDTH + 2},{1 + (top - score) * scale:.1f}" for at, score in scores.items())
