"""The Backend interface with its requests and responses. `--server` uses them without a database or Django."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import Any, Literal, Protocol, Self

from pydantic import BaseModel, Field, model_validator

from evalsite.core.errors import UserError
from evalsite.core.frozen_models import FrozenModel, Whole
from evalsite.core.text import storable
from evalsite.core.translation import gettext as _

# Options that cannot be combined.
EXCLUSIVE_OPTIONS = [
    ("evaluation", "all"),
    ("new_scenarios", "all"),
    ("new_scenarios", "against"),
    ("endpoint", "against"),
]

ReportFormat = Literal["text", "json", "junit", "markdown"]


class RunRequest(FrozenModel):
    """What to run."""

    flow: str | None = Field(None, description="Its name. It may be left out where the evaluation's name is unique.")
    evaluation: str | None = Field(None, description="Its name.")
    all: bool = Field(False, description="Run every stored evaluation of the flow, on one snapshot.")
    against: Literal["published"] | None = Field(None, description="Make it a release check.")
    confirm: bool = Field(True, description="In a release check, play what newly fails again until it is decided.")
    repeats: Whole = Field(1, description="Trials of each simulation.")
    endpoint: str = Field("", description="Of an external flow, if not its main one.")
    new_scenarios: bool = Field(False, description="Write fresh ones, in a generated evaluation.")

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        for first, second in EXCLUSIVE_OPTIONS:
            if getattr(self, first) and getattr(self, second):
                raise UserError(_("%(first)s cannot be given with %(second)s.") % {"first": first, "second": second})
        if not (self.confirm or self.against):
            raise UserError(_("Only a release check confirms by itself, so only there can that be turned off."))
        if (self.flow if self.all else self.evaluation) is None:
            raise UserError(_("Name an evaluation, or name a flow and set all to true."))
        return self


class RunState(BaseModel):
    id: int
    evaluation: str
    purpose: str
    status: str = Field(description="evaluating, completed, error or cancelled.")
    headline: str
    done: int
    total: int
    started_at: datetime
    is_unattended: bool = Field(description="It is waiting, and no worker is running.")
    articles_to_index: int = Field(0, description="The run starts once this many articles have been indexed.")

    @property
    def is_evaluating(self) -> bool:
        return self.status == "evaluating"


class StartedRuns(BaseModel):
    runs: list[RunState] = Field(description="Every run that the result rests on, including those that have ended.")
    check: int | None = Field(None, description="The release check's id, if it is one.")
    is_running: bool = Field(False, description="A check or a confirmation starts more runs until this is false.")
    notes: list[str] = []


class LoadedSuite(BaseModel):
    flow: str
    evaluations: int
    simulations: int
    summary: str
    warnings: list[str]


class PublishRequest(BaseModel):
    flow: str = Field(description="Its name.")
    reason: str = Field("", description="Needed where the flow requires a release check, and none is clear.")


class PublishedSnapshot(BaseModel):
    version: int
    summary: str


class CommandReport(BaseModel):
    """What a command prints, writes and exits with. A format that was not requested is null."""

    exit_status: int
    notes: list[str] = Field([], description="For standard error.")
    text: str | None = None
    data: dict[str, Any] | None = Field(None, description="The form `json`.")
    junit: str | None = None
    markdown: str | None = None


class LeftOutArticle(BaseModel):
    where: str
    why: str


class ArticleUpload(BaseModel):
    id: int
    is_running: bool
    percent: int
    added: int
    changed: int
    unchanged: int
    left_out: list[LeftOutArticle]
    error: str | None = Field(description="Why nothing was added.")
    summary: str


RETRIEVER_KEY_HEADER = "X-Retriever-Key"


class RetrieverOptions(BaseModel):
    retriever: str | None = Field(None, description="The address of your own retriever, or `saved` for the flow's.")
    method: Literal["POST", "GET"] | None = None
    question_field: str | None = Field(None, description="By default `query`.")
    results_path: str | None = Field(None, description="Where the titles are in its answer. By default `results`.")
    key_header: str | None = Field(None, description="By default `Authorization`, with `Bearer`.")


class SearchMiss(BaseModel):
    row: int
    question: str
    article: str
    found: list[str] = Field(description="The articles of the first three results.")
    rank: int | None = Field(description="The article's place, if it was among the first ten.")
    note: str | None


class UntestedRow(BaseModel):
    row: int
    question: str
    article: str
    why: str


class SearchTestReport(BaseModel):
    questions: int = Field(description="Those that were tested: `top_three` and the misses.")
    first: int
    top_three: int
    misses: list[SearchMiss]
    unknown_articles: list[UntestedRow] = Field(description="Rows that expect an article which the flow lacks.")
    errors: list[UntestedRow] = Field(description="Rows that are unusable, or whose search failed.")
    error: str | None = Field(description="Why the test stopped early.")
    search: str | None = Field(description="`meaning`, `keyword` or `retriever`.")
    summary: str
    id: int
    is_running: bool
    percent: int


class Backend(Protocol):
    """What a command can do, whether in the local database or on a server."""

    def load(self, content: bytes) -> LoadedSuite: ...
    def dump(self, flow: str) -> str: ...
    def add_articles(
        self, flow: str, files: Sequence[tuple[str, bytes]], on_progress: Callable[[int], object]
    ) -> ArticleUpload: ...
    def test_search(
        self,
        flow: str,
        file: tuple[str, bytes],
        retriever: RetrieverOptions,
        key: str,
        on_progress: Callable[[int], object],
    ) -> SearchTestReport: ...
    def publish(self, release: PublishRequest) -> PublishedSnapshot: ...
    def start(self, run_request: RunRequest, suite: bytes | None = None) -> StartedRuns: ...
    def state(self, run: str) -> RunState: ...
    def wait(self, run: int, on_progress: Callable[[int, int], object]) -> None: ...
    def cancel(self, run: str) -> RunState: ...
    def check_state(self, check: int) -> StartedRuns: ...
    def comparison_state(self, old: str, new: str) -> StartedRuns: ...
    def confirm_comparison(self, old: str, new: str) -> StartedRuns: ...
    def report_run(self, run: str, formats: Collection[ReportFormat]) -> CommandReport: ...
    def report_runs(self, runs: Sequence[int], formats: Collection[ReportFormat]) -> CommandReport: ...
    def report_check(self, check: int, formats: Collection[ReportFormat]) -> CommandReport: ...
    def report_comparison(self, old: str, new: str, formats: Collection[ReportFormat]) -> CommandReport: ...


def no_such_run(run: str) -> str:
    return _("There is no run “%(run)s”. Give a run's id, or `last`.") % {"run": storable(run)}
