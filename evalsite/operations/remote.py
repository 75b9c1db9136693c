"""The backend for `--server`: an HTTP client of the API, which does all the validating and wording."""

import json
import time
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from http.client import HTTPException
from ssl import SSLCertVerificationError
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

from django.utils.translation import gettext as _
from pydantic import BaseModel, ValidationError

from evalsite.config import environment
from evalsite.core.errors import UserError
from evalsite.core.files.documents import refuse_if_too_large
from evalsite.core.http.addresses import secure_url
from evalsite.core.text import printable, storable
from evalsite.operations.schemas import (
    RETRIEVER_KEY_HEADER,
    ArticleUpload,
    CommandReport,
    LoadedSuite,
    PublishedSnapshot,
    PublishRequest,
    ReportFormat,
    RetrieverOptions,
    RunRequest,
    RunState,
    SearchTestReport,
    StartedRuns,
    no_such_run,
)

LOOPBACK = ["localhost", "127.0.0.1", "::1"]
TIMEOUT = 120
# Seconds between retries. A wrong address fails soon, but a server that has answered gets time to restart.
FIRST_PAUSES, LATER_PAUSES = (0.5, 1.5), (0.5, 1.5, 3, 5, 10, 10, 15, 15)
RETRIED_STATUSES = {429, 502, 503, 504}
FIRST_POLL, SLOWEST_POLL = 0.1, 2

M = TypeVar("M", bound=BaseModel)
Work = TypeVar("Work", ArticleUpload, SearchTestReport)


class NoRedirects(HTTPRedirectHandler):
    """Refuses redirects, since urllib would send the token to the new address."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


class NoResponse(UserError):
    """The server gave no usable response, so the request may or may not have been carried out."""


class RemoteBackend:
    def __init__(self, server: str, workspace: str | None, warn: Callable[[str], object]) -> None:
        try:
            address = urlsplit(secure_url(storable(server), [*LOOPBACK, *environment.items("EVALSITE_PRIVATE_HOSTS")]))
        except UserError as error:
            raise UserError(_("--server: %(cause)s") % {"cause": error.reason}) from None
        self.server = f"{address.scheme}://{address.netloc}{address.path.rstrip('/').removesuffix('/api/v1')}"
        self.token = environment.text("EVALSITE_TOKEN")
        if not self.token:
            raise UserError(_("--server needs a token in EVALSITE_TOKEN. Make one on your Account page."))
        if not self.token.isascii() or not self.token.isprintable():
            raise UserError(_("EVALSITE_TOKEN holds a character that no token has. Paste it again."))
        self.scope = {"workspace": storable(workspace)} if workspace else {}
        self.warn, self.has_answered = warn, False
        # Over plain HTTP a proxy would read the token.
        self.opener = build_opener(NoRedirects, ProxyHandler({} if address.scheme == "http" else None))

    def load(self, content: bytes) -> LoadedSuite:
        refuse_if_too_large(content)
        return self._read(LoadedSuite, self._send("suites", {}, content, {"Content-Type": "application/yaml"}))

    def dump(self, flow: str) -> str:
        body = self._send("suites", {"flow": storable(flow)})
        if body.startswith(b"format:"):
            with suppress(UnicodeDecodeError):
                return body.decode()
        raise UserError(self._not_evalsite())

    def add_articles(
        self, flow: str, files: Sequence[tuple[str, bytes]], on_progress: Callable[[int], object]
    ) -> ArticleUpload:
        body, headers = _as_form(files)
        upload = self._read(ArticleUpload, self._send("article-uploads", {"flow": storable(flow)}, body, headers))
        return self._once_ended(upload, "article-uploads", on_progress)

    def test_search(
        self,
        flow: str,
        file: tuple[str, bytes],
        retriever: RetrieverOptions,
        key: str,
        on_progress: Callable[[int], object],
    ) -> SearchTestReport:
        query = {"flow": storable(flow), "filename": file[0], **retriever.model_dump(exclude_none=True)}
        headers = {"Content-Type": "application/octet-stream", **({RETRIEVER_KEY_HEADER: key} if key else {})}
        report = self._read(SearchTestReport, self._send("search-tests", query, file[1], headers))
        return self._once_ended(report, "search-tests", on_progress)

    def _once_ended(self, work: Work, path: str, on_progress: Callable[[int], object]) -> Work:
        """Polls background work until it has ended."""
        pause = FIRST_POLL
        while work.is_running:
            on_progress(work.percent)
            time.sleep(pause)
            pause, work = min(pause * 1.3, SLOWEST_POLL), self._get(type(work), f"{path}/{work.id}")
        return work

    def publish(self, release: PublishRequest) -> PublishedSnapshot:
        body, headers = json.dumps(release.model_dump()).encode(), {"Content-Type": "application/json"}
        return self._read(PublishedSnapshot, self._send("publications", {}, body, headers))

    def start(self, run_request: RunRequest, suite: bytes | None = None) -> StartedRuns:
        # The idempotency key makes it safe to retry after a lost response.
        headers = {"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())}
        if suite is not None:
            refuse_if_too_large(suite)
            headers["Content-Type"] = "application/yaml"
            return self._read(StartedRuns, self._send("candidate-runs", run_request.brief(), suite, headers))
        return self._read(StartedRuns, self._send("runs", {}, json.dumps(run_request.brief()).encode(), headers))

    def state(self, run: str) -> RunState:
        return self._get(RunState, f"runs/{_in_path(run)}/state")

    def wait(self, run: int, on_progress: Callable[[int, int], object]) -> None:
        pause, has_warned = FIRST_POLL, False
        while (state := self.state(str(run))).is_evaluating:
            on_progress(state.done, state.total)
            if state.is_unattended and not has_warned:
                has_warned = True
                self.warn(_("No worker has taken run id %(id)s. It goes on when the server has one.") % {"id": run})
            time.sleep(pause)
            pause = min(pause * 1.3, SLOWEST_POLL)

    def cancel(self, run: str) -> RunState:
        # Resolve `last` to an id first, so that a retry cannot cancel a newer run.
        return self._post(RunState, f"runs/{self.state(run).id}/cancel")

    def check_state(self, check: int) -> StartedRuns:
        return self._get(StartedRuns, f"checks/{check}/state")

    def comparison_state(self, old: str, new: str) -> StartedRuns:
        return self._get(StartedRuns, f"comparisons/{_in_path(old)}/{_in_path(new)}/state")

    def confirm_comparison(self, old: str, new: str) -> StartedRuns:
        return self._post(StartedRuns, f"comparisons/{_in_path(old)}/{_in_path(new)}/confirm")

    def report_run(self, run: str, formats: Collection[ReportFormat]) -> CommandReport:
        return self._get(CommandReport, f"runs/{_in_path(run)}/report", form=formats)

    def report_runs(self, runs: Sequence[int], formats: Collection[ReportFormat]) -> CommandReport:
        return self._get(CommandReport, "report", run=runs, form=formats)

    def report_check(self, check: int, formats: Collection[ReportFormat]) -> CommandReport:
        return self._get(CommandReport, f"checks/{check}/report", form=formats)

    def report_comparison(self, old: str, new: str, formats: Collection[ReportFormat]) -> CommandReport:
        return self._get(CommandReport, f"comparisons/{_in_path(old)}/{_in_path(new)}/report", form=formats)

    def _get(self, kind: type[M], path: str, **query: Any) -> M:
        return self._read(kind, self._send(path, query))

    def _post(self, kind: type[M], path: str) -> M:
        return self._read(kind, self._send(path, {}, b""))

    def _read(self, kind: type[M], body: bytes) -> M:
        try:
            return kind.model_validate_json(body)
        except ValidationError:
            raise UserError(self._not_evalsite()) from None

    def _send(
        self, path: str, query: Mapping[str, Any], body: bytes | None = None, headers: Mapping[str, str] = {}
    ) -> bytes:
        url = f"{self.server}/api/v1/{path}?{urlencode({**self.scope, **query}, doseq=True)}"
        sender = {"Authorization": f"Bearer {self.token}", "User-Agent": "Evalsite"}
        request = Request(url, body, {**sender, **headers})
        for pause in LATER_PAUSES if self.has_answered else FIRST_PAUSES:
            try:
                return self._exchange(request)
            except NoResponse:
                time.sleep(pause)
        return self._exchange(request)

    def _exchange(self, request: Request) -> bytes:
        try:
            try:
                with self.opener.open(request, timeout=TIMEOUT) as answer:
                    self.has_answered = True
                    return bytes(answer.read())
            except HTTPError as error:
                with error:
                    fault = self._error_for(error.code, error.headers.get("Location", ""), error.read())
        except (OSError, HTTPException, UnicodeError) as error:
            cause = getattr(error, "reason", error)
            kind = UserError if isinstance(cause, SSLCertVerificationError) else NoResponse
            reason = _("%(server)s did not answer: %(cause)s") % {"server": self.server, "cause": printable(str(cause))}
            fault = kind(reason)
        raise fault

    def _error_for(self, status: int, location: str, body: bytes) -> UserError:
        if 300 <= status < 400:
            reason = _(
                "%(server)s redirects to %(location)s, and the token is not sent on. Give --server the final address."
            )
            return UserError(reason % {"server": self.server, "location": printable(location.partition("?")[0])})
        kind = NoResponse if status in RETRIED_STATUSES else UserError
        try:
            lines = str(json.loads(body)["cause"]).split("\n")
        except (ValueError, LookupError, TypeError):
            reason = _("%(server)s answered with status %(status)s.") % {"server": self.server, "status": status}
            return kind(self._not_evalsite() if status == 404 else reason)
        return kind("\n".join(line if line.isprintable() else printable(line) for line in lines))

    def _not_evalsite(self) -> str:
        return _("%(server)s did not answer as Evalsite's API does. Check the address.") % {"server": self.server}


def _as_form(files: Sequence[tuple[str, bytes]]) -> tuple[bytes, dict[str, str]]:
    """The body and headers of a multipart form that holds these files."""
    boundary = uuid.uuid4().hex
    head = f"--{boundary}\r\nContent-Disposition: form-data; name=files; filename*=UTF-8''"
    parts = (f"{head}{quote(name, safe='')}\r\n\r\n".encode() + data + b"\r\n" for name, data in files)
    return b"".join([*parts, f"--{boundary}--".encode()]), {"Content-Type": f"multipart/form-data; boundary={boundary}"}


def _in_path(run: str) -> str:
    if run != "last" and not (run.isdecimal() and len(run) < 19):
        raise UserError(no_such_run(run))
    return run if run == "last" else str(int(run))
