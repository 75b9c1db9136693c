"""Release checks, confirmations, publications, budgets and schedules."""

from uuid import UUID

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.models import PydanticField
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.models import Flow, PartOfFlow, Snapshot
from evalsite.jobs.deleted_rows import not_deleted
from evalsite.releases.budgets import Budgets
from evalsite.releases.check_result import ReleaseCheckResult
from evalsite.workspaces.access import Level, accessible
from evalsite.workspaces.models import User
from evaluations.models import Evaluation, Run


class ConfirmationManager(models.Manager["Confirmation"]):
    def active(self) -> models.QuerySet["Confirmation"]:
        return self.filter(finished_at=None)


class Confirmation(models.Model):
    """Runs the simulations that changed between two runs again, in rounds, until each change is decided."""

    old = models.ForeignKey(Run, models.CASCADE, related_name="+", verbose_name=_("older run"))
    new = models.ForeignKey(Run, models.CASCADE, related_name="+", verbose_name=_("newer run"))
    # Started by a check, a schedule or the Operator. It waits for both runs and their retries, and skips fixes.
    is_automatic = models.BooleanField(_("started by itself"), default=False)
    # Null unless it is limited to these simulations.
    simulation_keys = PydanticField[list[UUID] | None](list[UUID], null=True, editable=False)
    # True if it predates the sequential test. See `old_rules`.
    follows_old_rules = models.BooleanField(default=False, editable=False)
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name=_("started by"))
    finished_at = models.DateTimeField(_("finished"), null=True)
    problem = PydanticField[StoredMessage | None](StoredMessage, null=True, verbose_name=_("why it could not finish"))

    objects = ConfirmationManager()

    class Meta:
        verbose_name = _("confirmation")
        verbose_name_plural = _("confirmations")
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["old", "new"], condition=Q(finished_at=None), name="one_active_confirmation"
            )
        ]

    def __str__(self) -> str:
        return f"{self.old} → {self.new}"

    def get_absolute_url(self) -> str:
        return reverse("comparison", args=[self.new_id, self.old_id])


class ConfirmationRound(models.Model):
    confirmation = models.ForeignKey(
        Confirmation, models.CASCADE, related_name="rounds", verbose_name=_("confirmation")
    )
    # Null if the old side cannot be run again.
    old_again = models.OneToOneField(
        Run, models.CASCADE, null=True, related_name="+", verbose_name=_("older run, played again")
    )
    new_again = models.OneToOneField(Run, models.CASCADE, related_name="+", verbose_name=_("newer run, played again"))

    class Meta:
        verbose_name = _("round of a confirmation")
        verbose_name_plural = _("rounds of confirmations")
        ordering = ["pk"]

    def __str__(self) -> str:
        return ", ".join(map(str, self.runs))

    @property
    def runs(self) -> list[Run]:
        return [self.old_again, self.new_again] if self.old_again else [self.new_again]


class ReleaseCheck(PartOfFlow):
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="release_checks", verbose_name=_("flow"))
    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="+", verbose_name=_("snapshot checked"))
    against = models.ForeignKey(
        Snapshot, models.CASCADE, null=True, related_name="+", verbose_name=_("baseline at the time")
    )
    suite_hash = models.CharField(_("hash of the simulations and criteria"), max_length=64)
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name=_("started by"))
    started_at = models.DateTimeField(_("started"), auto_now_add=True)
    # The total over its evaluations. It is 0 for a check that predates the sequential test.
    simulation_count = models.PositiveIntegerField(_("simulations"), default=0)
    # It tested a suite file, so it never counts for publishing.
    is_candidate = models.BooleanField(default=False, db_default=False, editable=False)
    # As they were when it started.
    budgets = PydanticField[Budgets | None](Budgets, null=True, editable=False)
    # Null until it has finished. Read it with `release_checks.result_of`.
    result = PydanticField[ReleaseCheckResult | None](ReleaseCheckResult, null=True, editable=False)

    class Meta:
        verbose_name = _("release check")
        verbose_name_plural = _("release checks")
        ordering = ["-pk"]

    def __str__(self) -> str:
        if self.is_candidate:
            return gettext("Check of a candidate")
        return gettext("Check of %(snapshot)s") % {"snapshot": self.snapshot}

    def get_absolute_url(self) -> str:
        return reverse("release_check", args=[self.pk])

    @property
    def follows_old_rules(self) -> bool:
        return not self.simulation_count

    def remaining_pairs(self) -> models.QuerySet["RunPair"]:
        """Without those of a deleted evaluation, whose runs may be partly purged."""
        return self.pairs.filter(not_deleted(RunPair))


class RunPair(models.Model):
    """One evaluation's part of a release check."""

    release_check = models.ForeignKey(
        ReleaseCheck, models.CASCADE, related_name="pairs", verbose_name=_("release check")
    )
    old = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+", verbose_name=_("older run"))
    new = models.OneToOneField(Run, models.CASCADE, related_name="+", verbose_name=_("newer run"))

    class Meta:
        verbose_name = _("pair of runs")
        verbose_name_plural = _("pairs of runs")
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.old or '–'} → {self.new}"


class Publication(PartOfFlow):
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="publications", verbose_name=_("flow"))
    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="+", verbose_name=_("snapshot"))
    release_check = models.ForeignKey(
        ReleaseCheck, models.SET_NULL, null=True, related_name="+", verbose_name=_("release check")
    )
    state = models.CharField(_("what the check said then"), max_length=20)
    reason = models.TextField(_("reason"), blank=True)
    published_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name=_("set by"))
    published_at = models.DateTimeField(_("set on"), auto_now_add=True)

    class Meta:
        verbose_name = _("change of baseline")
        verbose_name_plural = _("changes of baseline")
        ordering = ["-pk"]

    def __str__(self) -> str:
        return str(self.snapshot)


class FlowBudgets(PartOfFlow):
    flow = models.OneToOneField(Flow, models.CASCADE, related_name="+", verbose_name=_("flow"))
    budgets = PydanticField[Budgets](Budgets, editable=False)

    def __str__(self) -> str:
        return str(self.flow)

    @classmethod
    def of(cls, flow: Flow) -> Budgets:
        found: Budgets | None = cls.objects.filter(flow=flow).values_list("budgets", flat=True).first()
        return found or Budgets()


class Schedule(models.Model):
    class Days(models.TextChoices):
        DAILY = "0123456", _("Every day")
        WORKDAYS = "01234", _("Monday to Friday")
        MONDAY = "0", _("Every Monday")
        TUESDAY = "1", _("Every Tuesday")
        WEDNESDAY = "2", _("Every Wednesday")
        THURSDAY = "3", _("Every Thursday")
        FRIDAY = "4", _("Every Friday")
        SATURDAY = "5", _("Every Saturday")
        SUNDAY = "6", _("Every Sunday")

    class Target(models.TextChoices):
        PUBLISHED = "published", _("The baseline")
        DRAFT = "draft", _("The draft")

    evaluation = models.OneToOneField(Evaluation, models.CASCADE, related_name="+", verbose_name=_("evaluation"))
    days = models.CharField(_("days"), max_length=7, choices=Days, default=Days.DAILY)
    time = models.TimeField(_("time"))
    target = models.CharField(_("snapshot to test"), max_length=20, choices=Target, default=Target.PUBLISHED)
    repeats = models.PositiveSmallIntegerField(_("repeats"), default=3)
    next_at = models.DateTimeField(_("next run"), db_index=True)
    baselines = models.ManyToManyField(Run, related_name="+", verbose_name=_("runs that it compares with"))
    pending = models.ForeignKey(
        Run, models.SET_NULL, null=True, related_name="+", verbose_name=_("run that is not compared yet")
    )
    has_reported_fault = models.BooleanField(default=False, editable=False)

    class Meta:
        verbose_name = _("schedule")
        verbose_name_plural = _("schedules")

    def __str__(self) -> str:
        return f"{self.get_days_display()}, {self.time:%H:%M}"

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(evaluation__in=accessible(Evaluation, user, level))
