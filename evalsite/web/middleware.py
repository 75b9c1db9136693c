"""Middleware for every page: security headers, errors, expired sign-ins, and the current workspace."""

from collections.abc import Callable
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.cache import patch_cache_control, patch_vary_headers
from django.utils.html import format_html
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRedirect

from evalsite.core.errors import LimitReached, UserError
from evalsite.web import unsaved_forms
from evalsite.workspaces.access import Level, accessible, has_access
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.view_helpers import WebRequest, action_done, whole_number


class PageMiddleware:
    def __init__(self, get_response: Callable[[WebRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: WebRequest) -> HttpResponse:
        # PostgreSQL refuses NUL, which admin's search and filters would pass on.
        if "%00" in request.get_full_path():
            raise BadRequest
        response = self.get_response(request)
        if request.user.is_authenticated:
            unsaved_forms.forget_once_sent(request, response)
        elif response.status_code == 302 and (request.htmx or needs_sign_in(request)):
            response = to_sign_in(request) or response
        response.headers.setdefault("Content-Security-Policy", settings.CONTENT_POLICY)
        patch_vary_headers(response, ["HX-Request", "HX-Target"])
        patch_cache_control(response, private=True, no_cache=True)
        return response

    def process_exception(self, request: WebRequest, exception: Exception) -> HttpResponse | None:
        """Shows a UserError from a POST on the page it came from. After a 403 or 404, gives back what was typed."""
        if isinstance(exception, Http404 | PermissionDenied) and request.user.is_authenticated:
            cause, status = ("gone", 404) if isinstance(exception, Http404) else ("forbidden", 403)
            return unsaved_forms.show_again(request, cause, status)
        if not isinstance(exception, UserError) or request.method != "POST":
            return None
        origin = request.headers.get("Referer", "")
        is_ours = url_has_allowed_host_and_scheme(origin, {request.get_host()})
        notice = _refusal(request, exception)
        return action_done(request, notice, origin if is_ours and "/" in origin else "home", messages.ERROR)


def _refusal(request: WebRequest, error: UserError) -> str:
    """The error's text. An admin also gets a link to the page that raises a limit."""
    if (
        isinstance(error, LimitReached)
        and request.workspace
        and has_access(request.user, Level.EDIT, request.workspace)
    ):
        return format_html('{} <a href="{}">{}</a>', error, error.page, _("Change it now"))
    return str(error)


def needs_sign_in(request: WebRequest) -> bool:
    return bool(request.resolver_match and getattr(request.resolver_match.func, "login_required", True))


def to_sign_in(request: WebRequest) -> HttpResponse | None:
    """Redirects a signed-out user to the sign-in page. Returns None if Django's own redirect will do."""
    if not request.htmx:
        return unsaved_forms.keep_until_sign_in(request)
    # htmx would follow a redirect, and put the sign-in page inside a table.
    page = urlsplit(request.htmx.current_url_abs_path or "/").path
    return HttpResponseClientRedirect(f"{reverse('login')}?{urlencode({'next': page})}", headers={"X-Signed-Out": "1"})


# For a URL that starts /THINGS/ID/: the lookup from Workspace to that object.
WORKSPACE_LOOKUPS = {
    "workspaces": "pk",
    "groups": "groups",
    "providers": "providers",
    "destinations": "destinations",
    "scorecards": "scorecards",
    "flows": "flows",
    "experiments": "flows__experiments",
    "variants": "flows__experiments__variants",
    "mutation-tests": "flows__mutation_tests",
    "broken-variants": "flows__mutation_tests__variants",
    "snapshots": "flows__snapshots",
    "conversations": "flows__conversations",
    "topics": "flows__topics",
    "topic-groups": "flows__topic_groups",
    "topic-fixes": "flows__topics__fixes",
    "article-sources": "flows__article_sources",
    "article-syncs": "flows__article_syncs",
    "search-tests": "flows__search_tests",
    "release-checks": "flows__release_checks",
    "uploads": "flows__uploads",
    "evaluations": "flows__evaluations",
    "simulations": "flows__evaluations__simulations",
    "threads": "flows__threads",
    "cards": "flows__threads__messages",
    "runs": "flows__evaluations__runs",
    "monitors": "flows__evaluations",
    "blind": "flows__evaluations__runs__cases__blind_draw",
    "judge-tests": "flows__judge_tests",
    "reviews": "flows__evaluations__monitor__results",
}


class CurrentWorkspaceMiddleware:
    def __init__(self, get_response: Callable[[WebRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: WebRequest) -> HttpResponse:
        request.workspace = workspace = _workspace_of(request) if request.user.is_authenticated else None
        # A poll from a tab that was left open must not change the current workspace of other tabs.
        if workspace and not request.htmx and request.session.get("workspace") != workspace.pk:
            request.session["workspace"] = workspace.pk
        with timezone.override(workspace.zone if workspace else None):
            return self.get_response(request)


def _workspace_of(request: WebRequest) -> Workspace | None:
    readable = accessible(Workspace, request.user)
    things, pk, *_rest = [*request.path_info.split("/")[1:], ""]
    lookup = WORKSPACE_LOOKUPS.get(things)
    named = readable.filter(**{lookup: whole_number(pk)}).first() if lookup else None
    last = readable.filter(pk=request.session.get("workspace", 0))
    return named or last.first() or readable.filter(memberships__user=request.user).first() or readable.first()


class LanguageMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        language = getattr(request.user, "language", "") or translation.get_language_from_request(request)
        with translation.override(language):
            return self.get_response(request)
