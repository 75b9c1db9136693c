"""Runs, and the worker processes that play them."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.models import PydanticField
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.models import Snapshot
from evalsite.jobs.models import LeasedModel
from evalsite.llm.chat import RequestOptions
from evalsite.llm.config import Role
from evalsite.workspaces.access import Level
from evalsite.workspaces.models import User
from evaluations.models.evaluations import Evaluation, evaluations_with_runs
from evaluations.models.frozen import LiveSample, RunSettings
from scorecards.criteria import Criterion, ScorecardSnapshot
from simulations.generation.spec import GenerationSpec
from usage.tokens import TokensByRole


class Run(LeasedModel):
    class Status(models.TextChoices):
        EVALUATING = "evaluating", _("Evaluating")
        COMPLETED = "completed", _("Completed")
        ERROR = "error", _("Error")
        CANCELLED = "cancelled", _("Cancelled")

    class Purpose(models.TextChoices):
        FULL = "full", _("Full run")
        PARTIAL = "partial", _("Partial run")
        REGRADE = "regrade", _("Graded again")
        VERIFICATION = "trial", _("Fix verification")
        MONITOR = "monitor", _("Monitor")
        BASELINE = "baseline", _("For a release check")
        CONFIRM = "confirm", _("Confirmation")
        EXPERIMENT = "experiment", _("Experiment")
        CANDIDATE = "candidate", _("Candidate")
        BROKEN_VARIANT = "broken", _("Broken on purpose")

    # Runs of an agent that is not the draft. They never serve as a baseline.
    VARIANTS = (Purpose.EXPERIMENT, Purpose.CANDIDATE, Purpose.BROKEN_VARIANT)
    # Runs that come many at a time and have a page of their own, so an evaluation's lists leave them out.
    UNLISTED = (Purpose.EXPERIMENT, Purpose.BROKEN_VARIANT)
    # Runs made only for a comparison, which never count as an evaluation's latest result.
    COMPARISON_ONLY = (Purpose.VERIFICATION, Purpose.BASELINE, Purpose.CONFIRM, *VARIANTS)
    MAX_REPEATS = 20
    USUAL_REPEATS = (1, 2, 3, 5, 10, MAX_REPEATS)

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="runs", verbose_name=_("evaluation"))
    number = models.PositiveIntegerField(_("number"))
    # The number of the original run in a chain of retries and regrades.
    root_number = models.PositiveIntegerField(editable=False)
    snapshot = models.ForeignKey(Snapshot, models.RESTRICT, related_name="runs", verbose_name=_("snapshot"))
    purpose = models.CharField(_("purpose"), max_length=20, choices=Purpose, default=Purpose.FULL)
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children", verbose_name=_("parent"))
    # Runs with the same value are played by one process, interleaved, under one concurrency limit.
    group = models.UUIDField(null=True, db_index=True, editable=False)
    repeats = models.PositiveSmallIntegerField(_("repeats"), default=1)
    settings = PydanticField[RunSettings](RunSettings, recurring=True, verbose_name=_("settings"))
    scorecard_snapshot = PydanticField[ScorecardSnapshot | None](
        ScorecardSnapshot, recurring=True, null=True, verbose_name=_("criteria")
    )
    generation = PydanticField[GenerationSpec | None](GenerationSpec, null=True, verbose_name=_("what was generated"))
    sample = PydanticField[LiveSample | None](LiveSample, null=True, verbose_name=_("sample"))
    # Progress while a generated run's scenarios are being written and it has no cases. Null afterwards.
    scenarios_written = models.PositiveIntegerField(null=True, editable=False)
    tokens = PydanticField[TokensByRole](TokensByRole, default=dict, verbose_name=_("tokens for writing scenarios"))
    # For each role, the request options that were used, in order of first use.
    request_options = PydanticField[dict[Role, list[RequestOptions]]](
        dict[Role, list[RequestOptions]], default=dict, recurring=True, editable=False
    )
    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.EVALUATING)
    message = PydanticField[StoredMessage | None](StoredMessage, null=True, verbose_name=_("message"))
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name=_("started by"))
    # Hashes of the POST that started the run and of the page that sent it, to detect a double click.
    request_hash = models.CharField(max_length=64, blank=True, db_default="", editable=False)
    page_hash = models.CharField(max_length=64, blank=True, db_default="", editable=False)
    started_at = models.DateTimeField(_("started"), auto_now_add=True)
    finished_at = models.DateTimeField(_("finished"), null=True)

    queue, task = "runs", "evaluations.tasks.work_on_runs"

    class Meta:
        verbose_name = _("run")
        verbose_name_plural = _("runs")
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(fields=["evaluation", "number"], name="run_number")]
        indexes = [models.Index(fields=["status", "lease_until"], name="runs_to_work_on")]

    def __str__(self) -> str:
        name = gettext("Run %(number)s") % {"number": self.number}
        return f"{name} ({self.settings.endpoint})" if self.settings.endpoint else name

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @classmethod
    def pending(cls) -> models.Q:
        return models.Q(status=cls.Status.EVALUATING)

    @property
    def is_evaluating(self) -> bool:
        return self.status == self.Status.EVALUATING

    @property
    def is_planned(self) -> bool:
        return self.scenarios_written is None

    @property
    def is_regrade(self) -> bool:
        return self.purpose == self.Purpose.REGRADE

    @property
    def request_labels(self) -> dict[Role, str]:
        """For each role, how its requests differed from plain Chat Completions."""
        return {
            role: ", ".join(dict.fromkeys(str(label) for options in used for label in options.labels))
            for role, used in self.request_options.items()
        }

    @property
    def criteria(self) -> list[Criterion]:
        return self.scorecard_snapshot.criteria if self.scorecard_snapshot else []

    @property
    def pass_mark(self) -> float | None:
        return self.scorecard_snapshot.pass_mark if self.scorecard_snapshot else None

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(evaluation__in=evaluations_with_runs(user, level))


class WorkerProcess(models.Model):
    """An `evalsite worker` or `serve` process that is running, or that died without removing its row."""

    id = models.UUIDField(primary_key=True)
    host = models.CharField(max_length=255)
    process = models.PositiveIntegerField()
    started_at = models.DateTimeField(db_default=Now())
    seen_at = models.DateTimeField(db_default=Now())

    class Meta:
        ordering = ["host", "started_at"]

    def __str__(self) -> str:
        return f"{self.host}:{self.process}"
