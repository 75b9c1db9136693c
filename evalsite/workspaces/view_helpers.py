"""Helpers for views: the type of a signed-in request, and common responses."""

from collections.abc import Iterator
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone, translation
from django.utils.http import content_disposition_header
from django_htmx.http import trigger_client_event
from django_htmx.middleware import HtmxDetails

from evalsite.core.files.spreadsheet_export import Rows, stream_csv, stream_xlsx
from evalsite.core.regions import decimal_mark
from evalsite.workspaces.models import User, Workspace

SPREADSHEETS = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class WebRequest(HttpRequest):
    user: User
    htmx: HtmxDetails
    # The workspace that the page belongs to, or else the one that the user last visited.
    workspace: Workspace | None


def page_or_partial(request: WebRequest, template: str, part: str, context: dict[str, Any]) -> HttpResponse:
    """Renders the whole template, or only its named partial for an htmx request."""
    return render(request, f"{template}#{part}" if request.htmx else template, context)


def action_done(request: WebRequest, notice: str, destination: Any, level: int = messages.SUCCESS) -> HttpResponse:
    """Adds a message and redirects. For htmx it sends a `refresh` event instead, on which parts of the page reload."""
    messages.add_message(request, level, notice)
    if not request.htmx:
        return redirect(destination)
    # The event targets the body, since polling may have replaced the button by now.
    return trigger_client_event(HttpResponse(status=204), "refresh", {"target": "body"})


def spreadsheet_response(request: HttpRequest, rows: Rows, name: str, kind: str) -> HttpResponse:
    return HttpResponse(_spreadsheet(request, rows, kind), headers=_download_headers(name, kind))


def streamed_spreadsheet(request: HttpRequest, rows: Rows, name: str, kind: str) -> StreamingHttpResponse:
    """Sends the rows while they are read, for a table that may not fit in memory."""
    pieces = _spreadsheet(request, rows, kind)
    language, zone = translation.get_language(), timezone.get_current_timezone()

    def next_piece() -> bytes | None:
        # By now the middleware has reset the language and the time zone.
        with translation.override(language), timezone.override(zone):
            return next(pieces, None)

    return StreamingHttpResponse(iter(next_piece, None), headers=_download_headers(name, kind))


def _spreadsheet(request: HttpRequest, rows: Rows, kind: str) -> Iterator[bytes]:
    return stream_csv(rows, decimal_mark(request)) if kind == "csv" else stream_xlsx(rows)


def _download_headers(name: str, kind: str) -> dict[str, Any]:
    disposition = content_disposition_header(as_attachment=True, filename=f"{name}.{kind}")
    return {"Content-Type": SPREADSHEETS[kind], "Content-Disposition": disposition}


def whole_number(text: str | None) -> int:
    """Parses an id from a query string or form. Invalid text gives 0, which matches no row."""
    return int(text) if text and text.isdecimal() and len(text) < 19 else 0
