"""The API's routes. Each router is a section of the reference page."""

import tempfile
from pathlib import Path
from typing import Annotated, Any, get_args

from django.http import HttpResponse
from django.utils.translation import gettext as _
from ninja import Query, Router, Schema, Status
from pydantic import BaseModel, Field

from evalsite.api.article_routes import articles_api
from evalsite.api.candidate_routes import candidates_api
from evalsite.api.conversation_routes import conversations_api, monitors_api
from evalsite.api.errors import with_errors
from evalsite.api.experiment_routes import experiments_api
from evalsite.api.idempotency import start_once
from evalsite.api.mutation_test_routes import mutation_tests_api
from evalsite.api.parameters import KEY, ApiRequest, ListPage, Paging, Scope, body_file, file_body_schema
from evalsite.api.search_routes import search_api
from evalsite.api.topic_routes import topics_api
from evalsite.core.dates import DateOrder
from evalsite.core.errors import UserError
from evalsite.inbox.importers.files import read_file
from evalsite.inbox.importers.ratings import Scale
from evalsite.inbox.importers.types import Column, ImportAnswers, ImportQuestion, RoleMeaning, Visibility
from evalsite.inbox.ingest import ingest
from evalsite.operations.reports import states_of
from evalsite.operations.schemas import (
    CommandReport,
    LoadedSuite,
    PublishedSnapshot,
    PublishRequest,
    ReportFormat,
    RunRequest,
    RunState,
    StartedRuns,
)
from evalsite.workspaces.access import Level, accessible, require_access
from evalsite.workspaces.models import Workspace
from evaluations.models import Run
from usage.ledger import allowance_of
from usage.quota_table import QuotaLevel

suites_api = Router(tags=["Suites"])
runs_api = Router(tags=["Runs"])
releases_api = Router(tags=["Comparisons and release checks"])
# These return what a command prints and writes, and its exit status.
reports_api = Router(tags=["Reports"])
workspaces_api = Router(tags=["Workspaces"])
ROUTERS = (
    suites_api,
    articles_api,
    search_api,
    runs_api,
    candidates_api,
    experiments_api,
    releases_api,
    mutation_tests_api,
    reports_api,
    conversations_api,
    monitors_api,
    topics_api,
    workspaces_api,
)

REPORT = with_errors({200: CommandReport})
YAML = "application/yaml"
GIVES_YAML = {"responses": {200: {"content": {YAML: {"schema": {"type": "object"}}}}}}


@suites_api.post("/suites", response=with_errors({200: LoadedSuite}), openapi_extra=file_body_schema(YAML))
def load_suite(request: ApiRequest, scope: Query[Scope]) -> LoadedSuite:
    """Creates or updates, by name, what the suite file holds: all of it or nothing. The body is YAML or JSON."""
    return scope.backend(request).load(body_file(request))


@suites_api.get("/suites", response=with_errors({200: None}), openapi_extra=GIVES_YAML)
def dump_suite(request: ApiRequest, flow: str, scope: Query[Scope]) -> HttpResponse:
    """A flow and its evaluations, as a suite file."""
    return HttpResponse(scope.backend(request).dump(flow), content_type=f"{YAML}; charset=utf-8")


RunId = Annotated[str, Field(description="A run's id, or `last`.")]


@runs_api.post("/runs", response=with_errors({201: StartedRuns, 200: StartedRuns}))
def start_runs(request: ApiRequest, run_request: RunRequest, scope: Query[Scope], key: str | None = KEY) -> Any:
    """Starts runs against the draft, and returns at once. The server's workers play them."""
    if not key:
        return Status(201, scope.backend(request).start(run_request))
    started, is_new = start_once(request.auth, scope.workspace, run_request, key)
    return Status(201 if is_new else 200, started)


@runs_api.get("/runs", response=with_errors({200: ListPage[RunState]}))
def list_runs(
    request: ApiRequest,
    scope: Query[Scope],
    paging: Query[Paging],
    flow: str | None = None,
    evaluation: str | None = None,
    status: Run.Status | None = None,
) -> Any:
    find = scope.backend(request).find
    chosen = find.evaluations(flow) if evaluation is None else [find.evaluation(flow, evaluation)]
    runs = find.runs().filter(evaluation__in=chosen).select_related("evaluation")
    return paging.page(runs.filter(status=status) if status else runs, states_of)


@runs_api.get("/runs/{run}", response=with_errors({200: dict[str, Any]}))
def read_run(request: ApiRequest, run: RunId, scope: Query[Scope]) -> Any:
    """The result with every case, as `evalsite show --json` prints it."""
    return scope.backend(request).report_run(run, ["json"]).data


@runs_api.get("/runs/{run}/state", response=with_errors({200: RunState}))
def read_state(request: ApiRequest, run: RunId, scope: Query[Scope]) -> RunState:
    """The run's status and progress. It reads no transcript, so it is the route to poll."""
    return scope.backend(request).state(run)


@runs_api.post("/runs/{run}/cancel", response=with_errors({200: RunState}))
def cancel_run(request: ApiRequest, run: RunId, scope: Query[Scope]) -> RunState:
    """Cancels the run. Its finished cases are kept."""
    return scope.backend(request).cancel(run)


@releases_api.get("/comparisons/{old}/{new}", response=with_errors({200: dict[str, Any]}))
def compare_runs(request: ApiRequest, old: RunId, new: RunId, scope: Query[Scope]) -> Any:
    """Two runs that have ended, as `evalsite compare --json` prints them."""
    return scope.backend(request).report_comparison(old, new, ["json"]).data


@releases_api.get("/comparisons/{old}/{new}/state", response=with_errors({200: StartedRuns}))
def read_comparison_state(request: ApiRequest, old: RunId, new: RunId, scope: Query[Scope]) -> StartedRuns:
    """The runs that confirm the comparison's changes. Poll it until `is_running` is false."""
    return scope.backend(request).comparison_state(old, new)


@releases_api.post("/comparisons/{old}/{new}/confirm", response=with_errors({200: StartedRuns}))
def confirm_comparison(request: ApiRequest, old: RunId, new: RunId, scope: Query[Scope]) -> StartedRuns:
    """Plays unconfirmed changes again, unless there are none or that is under way."""
    return scope.backend(request).confirm_comparison(old, new)


@releases_api.get("/checks/{check}", response=with_errors({200: dict[str, Any]}))
def read_check(request: ApiRequest, check: int, scope: Query[Scope]) -> Any:
    """A release check, as `evalsite run --against published --json` prints it."""
    return scope.backend(request).report_check(check, ["json"]).data


@releases_api.get("/checks/{check}/state", response=with_errors({200: StartedRuns}))
def read_check_state(request: ApiRequest, check: int, scope: Query[Scope]) -> StartedRuns:
    """The check's runs so far. Confirming adds more, so poll it until `is_running` is false."""
    return scope.backend(request).check_state(check)


@releases_api.post("/checks/{check}/confirm", response=with_errors({200: StartedRuns}))
def confirm_check(request: ApiRequest, check: int, scope: Query[Scope]) -> StartedRuns:
    """Plays unconfirmed changes again. Where that cannot be done, `notes` says why, and the changes stand."""
    return scope.backend(request).confirm_check(check)


@releases_api.post("/publications", response=with_errors({200: PublishedSnapshot}))
def publish_draft(request: ApiRequest, release: PublishRequest, scope: Query[Scope]) -> PublishedSnapshot:
    """Sets the flow's draft as the baseline, which later checks are compared with. Nothing is deployed."""
    return scope.backend(request).publish(release)


class ReportOptions(Scope):
    form: list[ReportFormat] = Field(["text"], description="Repeat it for several.")


class RunsReportOptions(ReportOptions):
    run: list[int] = Field(min_length=1, max_length=900, description="Repeat it for each run's id.")


@reports_api.get("/runs/{run}/report", response=REPORT)
def report_on_a_run(request: ApiRequest, run: RunId, options: Query[ReportOptions]) -> CommandReport:
    """A run's report, with the exit status of `evalsite run`."""
    return options.backend(request).report_run(run, options.form)


@reports_api.get("/report", response=REPORT)
def report_on_several_runs(request: ApiRequest, options: Query[RunsReportOptions]) -> CommandReport:
    """One report on several runs, with the exit status of `evalsite run --all`."""
    return options.backend(request).report_runs(options.run, options.form)


@reports_api.get("/comparisons/{old}/{new}/report", response=REPORT)
def report_on_a_comparison(request: ApiRequest, old: RunId, new: RunId, options: Query[ReportOptions]) -> CommandReport:
    """A comparison's report, with the exit status of `evalsite compare`. It has no JUnit form."""
    return options.backend(request).report_comparison(old, new, options.form)


@reports_api.get("/checks/{check}/report", response=REPORT)
def report_on_a_check(request: ApiRequest, check: int, options: Query[ReportOptions]) -> CommandReport:
    """A release check's report, with the exit status of `evalsite run --against published`."""
    return options.backend(request).report_check(check, options.form)


ANSWERED_BY = {
    "columns": "column=WHAT:HEADING",
    "date_order": "date_order=dmy|mdy",
    "roles": "role=WORD:agent|activity",
    "visibility": "visibility=VALUE:note|public",
}
FILE = file_body_schema("application/x-ndjson", "text/csv", "application/octet-stream")

ColumnChoice = Annotated[str, Field(pattern=f"^({'|'.join(get_args(Column))}):")]
RoleChoice = Annotated[str, Field(pattern=f":({'|'.join(get_args(RoleMeaning))})$")]
VisibilityChoice = Annotated[str, Field(pattern=f":({'|'.join(get_args(Visibility))})$")]


class ImportOptions(Scope):
    flow: str
    replace: bool = Field(False, description="Conversations that are already there become what the file says.")
    date_order: DateOrder | None = Field(None, description="For dates that could be read two ways.")
    rating_scale: Scale | None = Field(None, description="For ratings that are bare numbers.")
    ignore_column: list[str] = Field([], description="A table's column that is not to be kept as a field.")
    column: list[ColumnChoice] = Field([], description="Which column holds what, such as `role:Lado`.")
    role: list[RoleChoice] = Field([], description="What a role word means, such as `agent:teammate`.")
    visibility: list[VisibilityChoice] = Field(
        [], description="Whether a value marks an internal note, such as `Team:note`."
    )

    def answers(self) -> ImportAnswers:
        answers = {
            "columns": dict(given.partition(":")[::2] for given in self.column),
            "roles": dict(given.rpartition(":")[::2] for given in self.role),
            "visibility": dict(given.rpartition(":")[::2] for given in self.visibility),
        }
        chosen = self.model_dump(include={"date_order", "rating_scale", "replace"})
        return ImportAnswers.model_validate({**answers, **chosen, "ignored_columns": self.ignore_column})


class SkippedEntry(BaseModel):
    where: str
    why: str


class Ingested(BaseModel):
    created: int
    updated: int
    unchanged: int
    skipped: list[SkippedEntry]
    left_out: dict[str, list[str]] = Field(
        {}, description="The sheets, columns, keys, values and content that were not read, if any."
    )


@conversations_api.post("/conversations", response=with_errors({200: Ingested}), openapi_extra=FILE, exclude_unset=True)
def ingest_conversations(request: ApiRequest, options: Query[ImportOptions]) -> Any:
    """The body is a file in any format that `evalsite ingest` reads. Sending it twice changes nothing."""
    flow = options.backend(request).find.flow(options.flow)
    require_access(request.auth, Level.EDIT, flow)
    workspace = flow.workspace
    with tempfile.NamedTemporaryFile(prefix="evalsite-upload-") as file:
        file.write(body_file(request))
        file.flush()
        found = read_file(Path(file.name), options.answers(), zone=workspace.zone, language=workspace.language)
        try:
            return ingest(request.auth, flow, found, replace=options.replace).as_json()
        except ImportQuestion as question:
            option = "&".join(f"column={it}:HEADING" for it in question.missing) or ANSWERED_BY[question.about]
            reason = _("%(question)s Answer with %(option)s.") % {"question": question.reason, "option": option}
            raise UserError(reason) from None


class Named(Schema):
    id: int
    name: str


class ListedEvaluation(Named):
    source: str


class Usage(BaseModel):
    used: int
    limit: int
    level: QuotaLevel
    resets_on: str
    remaining: int


@workspaces_api.get("/workspaces", response=with_errors({200: ListPage[Named]}))
def list_workspaces(request: ApiRequest, paging: Query[Paging]) -> Any:
    return paging.page(accessible(Workspace, request.auth))


@workspaces_api.get("/flows", response=with_errors({200: ListPage[Named]}))
def list_flows(request: ApiRequest, scope: Query[Scope], paging: Query[Paging]) -> Any:
    return paging.page(scope.backend(request).find.flows())


@workspaces_api.get("/evaluations", response=with_errors({200: ListPage[ListedEvaluation]}))
def list_evaluations(request: ApiRequest, scope: Query[Scope], paging: Query[Paging], flow: str | None = None) -> Any:
    return paging.page(scope.backend(request).find.evaluations(flow))


@workspaces_api.get("/usage", response=with_errors({200: Usage}))
def read_usage(request: ApiRequest, scope: Query[Scope]) -> Any:
    """This month's quota of simulated cases."""
    return allowance_of(scope.backend(request).find.workspace()).as_json()
