"""Quota segments, months, the ledger, grants of extra cases, prices and spending caps."""

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator
from django.db import models
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.models import AppendOnly, PydanticField
from evalsite.core.stored_messages import numeral
from evalsite.workspaces.access import Level, accessible
from evalsite.workspaces.models import User, Workspace, for_workspace_admins
from usage.quota_table import QuotaBasis
from usage.report import Labels, ModelUsage, UsageReport

MOST_CASES = 100_000_000


class Segment(models.Model):
    least = models.PositiveIntegerField(_("from this many conversations last month"), unique=True)
    cases = models.PositiveIntegerField(_("cases a month"), validators=[MaxValueValidator(MOST_CASES)])

    class Meta:
        verbose_name = _("volume segment")
        verbose_name_plural = _("volume segments")
        ordering = ["least"]

    def __str__(self) -> str:
        return gettext("From %(least)s conversations") % {"least": numeral(self.least)}

    def clean(self) -> None:
        if self.least and not Segment.objects.filter(least=0).exclude(pk=self.pk).exists():
            raise ValidationError({"least": _("The first segment starts at 0, so that every workspace has one.")})

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(pk__isnull=level is not Level.READ)


class Month(models.Model):
    """A workspace's quota for a month. `used` caches its ledger's sum, so that one UPDATE can check and reserve."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="months", verbose_name=_("workspace"))
    first_day = models.DateField(_("month"))
    used = models.PositiveIntegerField(_("cases used"), default=0)
    extra = models.PositiveIntegerField(_("extra cases"), default=0)
    # Recalculated from the inbox and the reported volume until the month is over.
    basis = PydanticField[QuotaBasis](QuotaBasis, verbose_name=_("segment"))
    # The alert level that was last worked out: 0, 80 or 100. Admins are notified when it rises.
    notified_percent = models.PositiveSmallIntegerField(default=0, editable=False)
    closed_at = models.DateTimeField(_("closed"), null=True)
    final_report = PydanticField[UsageReport | None](UsageReport, null=True, editable=False)

    class Meta:
        verbose_name = _("monthly quota")
        verbose_name_plural = _("monthly quotas")
        ordering = ["-first_day", "-used"]
        constraints = [models.UniqueConstraint(fields=["workspace", "first_day"], name="one_month")]

    def __str__(self) -> str:
        return f"{self.workspace} · {self.first_day:%Y-%m}"

    def get_absolute_url(self) -> str:
        return reverse("usage", args=[self.workspace_id], query={"month": f"{self.first_day:%Y-%m}"})

    @property
    def limit(self) -> int:
        return int(self.basis.cases) + self.extra

    def open_reservations(self) -> QuerySet["LedgerEntry"]:
        """The ledger entries of its runs that have not ended."""
        settled = LedgerEntry.objects.filter(run_id=OuterRef("run_id"), kind=LedgerEntry.Kind.SETTLED)
        return self.entries.filter(~Exists(settled))

    permission_filter = staticmethod(for_workspace_admins)


class MonthRecord(AppendOnly):
    class Meta:
        abstract = True

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(month__in=accessible(Month, user))


class LedgerEntry(MonthRecord):
    """A run's reservation at its start, or its settlement at its end. Entries are kept when the run is deleted."""

    class Kind(models.TextChoices):
        RESERVED = "reserved", _("Reserved")
        SETTLED = "settled", _("Settled")

    month = models.ForeignKey(Month, models.CASCADE, related_name="entries", verbose_name=_("month"))
    run_id = models.BigIntegerField(_("run"))
    kind = models.CharField(_("kind"), max_length=20, choices=Kind)
    # Negative when a run returns unused cases.
    cases = models.IntegerField(_("cases"))
    day = models.DateField(_("day on which the run started"))
    labels = PydanticField[Labels](Labels, default=dict, recurring=True, editable=False)
    # Only tokens that are not in the table of model calls, because they were used before it existed.
    spent = PydanticField[list[ModelUsage]](list[ModelUsage], default=list, editable=False)
    at = models.DateTimeField(_("time"), default=timezone.now)

    class Meta:
        verbose_name = _("ledger entry")
        verbose_name_plural = _("ledger")
        constraints = [models.UniqueConstraint(fields=["run_id", "kind"], name="one_charge_for_a_run")]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.cases:+}"


class QuotaGrant(MonthRecord):
    month = models.ForeignKey(Month, models.CASCADE, related_name="grants", verbose_name=_("month"))
    cases = models.PositiveIntegerField(_("extra cases"))
    reason = models.CharField(_("reason"), max_length=MAX_NAME)
    granted_by = models.TextField(_("granted by"), blank=True)
    at = models.DateTimeField(_("time"), default=timezone.now)

    class Meta:
        verbose_name = _("grant of extra cases")
        verbose_name_plural = _("grants of extra cases")
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"+{self.cases}"


class Price(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="prices", verbose_name=_("workspace"))
    model = models.CharField(_("model"), max_length=MAX_NAME)
    input = models.DecimalField(_("a million input tokens"), max_digits=12, decimal_places=4)
    cached_input = models.DecimalField(
        _("a million cached input tokens"), max_digits=12, decimal_places=4, null=True, blank=True
    )
    output = models.DecimalField(_("a million output tokens"), max_digits=12, decimal_places=4)
    currency = models.CharField(_("currency"), max_length=10)

    class Meta:
        verbose_name = _("price")
        verbose_name_plural = _("prices")
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["workspace", "model"], name="one_price")]

    def __str__(self) -> str:
        return self.model

    permission_filter = staticmethod(for_workspace_admins)


class SpendingCap(models.Model):
    workspace = models.OneToOneField(Workspace, models.CASCADE, related_name="+", verbose_name=_("workspace"))
    amount = models.DecimalField(max_digits=12, decimal_places=4)
    currency = models.CharField(_("currency"), max_length=10)
    # The alert level that was last worked out, and for which month.
    notified_month = models.DateField(null=True, editable=False)
    notified_percent = models.PositiveSmallIntegerField(default=0, editable=False)

    def __str__(self) -> str:
        return f"{self.currency} {self.amount}"

    permission_filter = staticmethod(for_workspace_admins)
