"""What views share: a request whose user is signed in, and the two ways to answer one."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django_htmx.http import trigger_client_event
from django_htmx.middleware import HtmxDetails

from workspaces.models import User


class Request(HttpRequest):
    user: User
    htmx: HtmxDetails


def page_or_part(request: Request, template: str, part: str, context: dict[str, Any]) -> HttpResponse:
    """One URL and one template serve the whole page, and to htmx the named partial."""
    return render(request, f"{template}#{part}" if request.htmx else template, context)


def done(request: Request, notice: str, destination: Any, level: int = messages.SUCCESS) -> HttpResponse:
    """Ends an action. An htmx caller stays where it is, and whatever listens for `refresh` reloads itself."""
    messages.add_message(request, level, notice)
    if not request.htmx:
        return redirect(destination)
    # Aimed at the body, since a poll may have replaced the button by now.
    return trigger_client_event(HttpResponse(status=204), "refresh", {"target": "body"})


def whole_number(text: str | None) -> int:
    """From a query string or a form. Anything that cannot be a row's id is 0, which matches no row."""
    return int(text) if text and text.isdecimal() and len(text) < 19 else 0
