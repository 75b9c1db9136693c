"""What the routes that agents call have in common: no sign-in, limits on size and rate, and errors as JSON."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.views.decorators.csrf import csrf_exempt

View = Callable[..., HttpResponseBase]
WINDOW_SECONDS = 10
# Set when an agent's request could not even be recorded. The heartbeat then tells the cases that are open.
request_was_lost = threading.Event()


class Refused(Exception):
    """A request that is not carried out. Programs and their logs read the cause, so it is not translated."""

    def __init__(self, status: int, code: str, cause: str, retry_after: int = 0) -> None:
        super().__init__(cause)
        self.status, self.code, self.cause, self.retry_after = status, code, cause, retry_after

    def response(self) -> HttpResponse:
        headers = {"Retry-After": str(self.retry_after)} if self.retry_after else {}
        return JsonResponse({"error": self.code, "cause": self.cause}, status=self.status, headers=headers)


class RateLimit:
    """Counts requests by key in this web process, and starts again every WINDOW_SECONDS."""

    def __init__(self, per_second: float) -> None:
        self.most = per_second * WINDOW_SECONDS
        self.counts: Counter[str] = Counter()
        self.ends_at, self.lock = 0.0, threading.Lock()

    def count(self, key: str, amount: int = 1) -> None:
        """Raises Refused if the key is over the limit."""
        with self.lock:
            if (now := time.monotonic()) >= self.ends_at:
                self.counts, self.ends_at = Counter(), now + WINDOW_SECONDS
            self.counts[key] += amount
            if self.counts[key] > self.most:
                raise Refused(429, "rate_limited", "Too many requests.", retry_after=int(self.ends_at - now) + 1)


def agent_route(*, megabytes: int, per_second: float, on_refusal: Callable[..., None]) -> Callable[[View], View]:
    """Makes a view take POSTs without a sign-in, and answers a Refused that it raises.

    The rate is counted for each `case_id` in the URL, or else for each sender's address.
    `on_refusal` is given the refusal, the request and the URL's arguments.
    """

    def decorate(view: View) -> View:
        limit = RateLimit(per_second)

        @wraps(view)
        def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            if request.method != "POST":
                response = Refused(405, "wrong_method", "This address takes only POST.").response()
                response["Allow"] = "POST"
                return response
            try:
                limit.count(arguments.get("case_id") or request.META.get("REMOTE_ADDR", ""))
                length = request.META.get("CONTENT_LENGTH") or ""
                if length.isdecimal() and int(length) > megabytes * 1024 * 1024:
                    raise Refused(413, "too_large", f"The request is larger than {megabytes} MB.")
                return view(request, **arguments)
            except Refused as refusal:
                try:
                    on_refusal(refusal, request, **arguments)
                except OperationalError:
                    request_was_lost.set()
                return refusal.response()
            except OperationalError:
                request_was_lost.set()
                return Refused(503, "unavailable", "The database does not answer.", retry_after=1).response()

        return login_not_required(csrf_exempt(guarded))

    return decorate
