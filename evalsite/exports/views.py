"""Downloads of the inbox, a monitor's scores and the table of topics. Each takes its page's filters."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponseBase
from django.urls import reverse
from django.utils.text import slugify
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET

from evalsite.core.files import spreadsheet_export
from evalsite.core.stored_messages import StoredMessage, numeral, stored
from evalsite.exports.conversations import conversation_rows
from evalsite.exports.monitor_scores import score_rows
from evalsite.exports.topics import topic_rows
from evalsite.flows.models import Flow
from evalsite.inbox.filter_forms import FilterForm
from evalsite.inbox.listing import matches
from evalsite.insights.forms import TableForm
from evalsite.insights.views.pages import shown_table
from evalsite.monitors.day_totals import daily_totals
from evalsite.monitors.display import chosen_day, listed_results
from evalsite.monitors.forms import SliceForm
from evalsite.monitors.models import Monitor
from evalsite.monitors.slices import matching
from evalsite.monitors.trends import charted_days, period_of
from evalsite.workspaces.access import get_or_404
from evalsite.workspaces.audit import Kind, audit
from evalsite.workspaces.view_helpers import WebRequest, action_done, streamed_spreadsheet, whole_number


@require_GET
def conversations(request: WebRequest, pk: int, kind: str) -> HttpResponseBase:
    flow = get_or_404(Flow, request.user, pk)
    form = FilterForm(request.GET, flow)
    ids = list(matches(flow, form).order_by("-last_at", "-pk").values_list("pk", flat=True))
    if refusal := _refusal(form.is_valid(), len(ids), kind):
        return _back_to(request, reverse("inbox", args=[pk]), refusal)
    what = stored("export.conversations", "the conversations of “%(name)s”", name=flow.name)
    _audit(request, flow, what, len(ids), kind)
    rows = conversation_rows(flow, ids, _site(request))
    return streamed_spreadsheet(request, rows, _file_name(flow.name, "conversations"), kind)


@require_GET
def scores(request: WebRequest, pk: int, kind: str) -> HttpResponseBase:
    monitor = get_or_404(Monitor, request.user, pk)
    form = SliceForm(request.GET, monitor.flow)
    ids = _listed_ids(request, monitor, form) if form.is_valid() else []
    if refusal := _refusal(form.is_valid(), len(ids), kind):
        return _back_to(request, monitor.get_absolute_url(), refusal)
    what = stored("export.scores", "the scores of the monitor “%(name)s”", name=str(monitor))
    _audit(request, monitor.flow, what, len(ids), kind)
    rows = score_rows(monitor, ids, _site(request))
    return streamed_spreadsheet(request, rows, _file_name(str(monitor), "scores"), kind)


def _listed_ids(request: WebRequest, monitor: Monitor, form: SliceForm) -> list[int]:
    shown = matching(monitor, form.result)
    period = period_of(whole_number(request.GET.get("days")))
    # As on the page, a filtered list covers only the period of the charts.
    if form.is_narrowed and (span := charted_days(daily_totals(monitor), period)):
        shown &= Q(day__gte=span[0])
    results = listed_results(monitor, shown, chosen_day(request.GET.get("day", "")), request.GET.get("show", ""))
    return list(results.values_list("pk", flat=True))


@require_GET
def topics(request: WebRequest, pk: int, kind: str) -> HttpResponseBase:
    flow = get_or_404(Flow, request.user, pk)
    form = TableForm(request.GET, flow)
    if refusal := _refusal(form.is_valid(), 0, kind):
        return _back_to(request, reverse("topics", args=[pk]), refusal)
    table, _group, level, shown = shown_table(request, form, most_values=spreadsheet_export.MOST_ROWS)
    if level != "field" and table.unplaced.figures.conversations:
        shown.append(table.unplaced)
    heading = {"topics": _("Topic"), "groups": _("Group of topics")}.get(level) or str(form.grouping_label())
    _audit(request, flow, stored("export.topics", "the topics of “%(name)s”", name=flow.name), len(shown), kind)
    rows = topic_rows(table, shown, heading, _site(request))
    return streamed_spreadsheet(request, rows, _file_name(flow.name, "topics"), kind)


def _refusal(has_valid_filters: bool, count: int, kind: str) -> str | None:
    if not has_valid_filters:
        return _("Nothing was exported, because a filter is not valid.")
    if kind == "xlsx" and count > (limit := spreadsheet_export.MOST_ROWS):
        reason = _("A workbook holds %(limit)s rows, and there are %(count)s. Export as CSV, or narrow the filters.")
        return reason % {"limit": numeral(limit), "count": numeral(count)}
    return None


def _back_to(request: WebRequest, page: str, refusal: str) -> HttpResponseBase:
    return action_done(request, refusal, f"{page}?{request.GET.urlencode()}", messages.ERROR)


def _audit(request: WebRequest, flow: Flow, what: StoredMessage, count: int, kind: str) -> None:
    # Without the filters: a search may be for a customer's name, and no erasure reaches the log.
    values: dict[str, str | StoredMessage] = {"what": what, "kind": kind.upper(), "count": numeral(count)}
    text = stored("audit.exported", "Exported %(what)s as %(kind)s. Rows: %(count)s.", **values)
    audit(request.user, flow.workspace, Kind.EXPORT, text)


def _site(request: WebRequest) -> str:
    return request.build_absolute_uri("/").removesuffix("/")


def _file_name(name: str, content: str) -> str:
    return "-".join(filter(None, [slugify(name)[:80], content]))
