"""Template tags for figures of topics, and for the parts that other apps' pages show."""

from typing import Any

from django import template
from django.urls import reverse

from evalsite.core.frozen_models import fingerprint
from evalsite.flows.models import Flow
from evalsite.inbox.filters import ENDINGS
from evalsite.inbox.grouping import RATING_LABELS
from evalsite.insights import display
from evalsite.insights.coverage import demand_coverage, unmatched_count
from evalsite.insights.dips import latest_dip
from evalsite.insights.periods import Period
from evalsite.insights.table import Row
from evalsite.monitors.models import Monitor

register = template.Library()
register.filter("percent_of", display.percent)
register.filter(display.thousands)
register.filter(display.score_line)


@register.filter
def bars(row: Row) -> display.Bars | None:
    return display.Bars.of(row)


@register.filter
def ending_label(ending: str) -> Any:
    return ENDINGS[ending]


@register.filter
def rating_label(band: str) -> Any:
    return RATING_LABELS[band]


@register.filter
def topic_names(rows: list[Row]) -> str:
    return " · ".join(row.name for row in rows)


@register.simple_tag
def article_url(flow: Flow, name: str) -> str:
    return reverse("part", args=[flow.pk, "articles", fingerprint(name)[:16]])


@register.simple_tag(takes_context=True)
def inbox_links(context: template.Context, row: Row) -> dict[str, str]:
    return display.inbox_links(context["flow"], row.filter, context["period"])


@register.inclusion_tag("insights/coverage.html")
def coverage_by_demand(flow: Flow) -> dict[str, Any]:
    if not flow.topics.exists():
        return {"flow": flow}
    period = Period.latest(flow)
    coverage = demand_coverage(flow, period.narrow().condition(flow))
    return {"flow": flow, "period": period, "coverage": coverage, "unmatched": unmatched_count(flow)}


@register.inclusion_tag("insights/dip.html")
def dip_causes(monitor: Monitor) -> dict[str, Any]:
    return {"flow": monitor.flow, "dip": latest_dip(monitor)}
