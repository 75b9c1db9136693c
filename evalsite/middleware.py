from collections.abc import Callable
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpResponse
from django.urls import reverse
from django.utils.cache import patch_cache_control, patch_vary_headers
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django_htmx.http import HttpResponseClientRedirect

from records.phrases import Refusal
from workspaces.requests import Request, done


class PageMiddleware:
    def __init__(self, get_response: Callable[[Request], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Request) -> HttpResponse:
        # PostgreSQL refuses NUL, which admin's search and filters would pass on.
        if "%00" in request.get_full_path():
            raise BadRequest
        response = self.get_response(request)
        # htmx would follow the redirect, and put the sign-in page inside a table.
        if request.htmx and response.status_code == 302 and not request.user.is_authenticated:
            page = urlsplit(request.htmx.current_url_abs_path or "/").path
            response = HttpResponseClientRedirect(f"{reverse('login')}?{urlencode({'next': page})}")
        response.headers.setdefault("Content-Security-Policy", settings.CONTENT_POLICY)
        patch_vary_headers(response, ["HX-Request", "HX-Target"])
        patch_cache_control(response, private=True, no_cache=True)
        return response

    def process_exception(self, request: Request, exception: Exception) -> HttpResponse | None:
        """A button that was refused leads back to its page, with the reason."""
        if not isinstance(exception, Refusal) or request.method != "POST":
            return None
        origin = request.headers.get("Referer", "")
        is_ours = url_has_allowed_host_and_scheme(origin, {request.get_host()})
        return done(request, str(exception), origin if is_ours and "/" in origin else "home", messages.ERROR)
