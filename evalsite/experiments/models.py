"""An experiment and its variants. Each variant's results are those of an ordinary run."""

from string import ascii_uppercase

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.models import PydanticField
from evalsite.core.stored_messages import StoredMessage
from evalsite.experiments.spec import VariantSpec
from evalsite.flows.models import Flow, PartOfFlow, Snapshot
from evalsite.jobs.models import LeasedModel
from evalsite.workspaces.access import Level, accessible
from evalsite.workspaces.models import User
from evaluations.models import Evaluation, Run


class Experiment(PartOfFlow, LeasedModel):
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="experiments", verbose_name=_("flow"))
    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="experiments", verbose_name=_("evaluation"))
    number = models.PositiveIntegerField(_("number"))
    # The draft as it was at the start. It shows what a variant changed, and what colleagues have changed since.
    draft = models.ForeignKey(Snapshot, models.RESTRICT, related_name="+", verbose_name=_("draft"))
    repeats = models.PositiveSmallIntegerField(_("repeats"))
    # A copy of the page's first sentences, for lists. A worker saves it when every run has ended.
    answer = PydanticField[StoredMessage | None](StoredMessage, null=True, verbose_name=_("answer"))
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name=_("started by"))
    started_at = models.DateTimeField(_("started"), auto_now_add=True)

    queue, task = "evalsite", "evalsite.experiments.tasks.conclude"

    class Meta:
        verbose_name = _("experiment")
        verbose_name_plural = _("experiments")
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(fields=["flow", "number"], name="experiment_number")]

    def __str__(self) -> str:
        return gettext("Experiment %(number)s") % {"number": self.number}

    def get_absolute_url(self) -> str:
        return reverse("experiment", args=[self.pk])

    @classmethod
    def pending(cls) -> Q:
        running = Variant.objects.filter(run__status=Run.Status.EVALUATING).values("experiment")
        return Q(answer=None) & ~Q(pk__in=running)

    @property
    def runs(self) -> models.QuerySet[Run]:
        return Run.objects.filter(pk__in=self.variants.values("run")).order_by("pk")

    @property
    def status(self) -> Run.Status:
        """It is cancelled only if no variant ran to its end, since one may be cancelled alone."""
        statuses = {variant.run.status for variant in self.variants.all()}
        order = (Run.Status.EVALUATING, Run.Status.COMPLETED, Run.Status.CANCELLED)
        return next((status for status in order if status in statuses), Run.Status.ERROR)

    @property
    def is_running(self) -> bool:
        return self.status == Run.Status.EVALUATING


class VariantManager(models.Manager["Variant"]):
    def get_queryset(self) -> models.QuerySet["Variant"]:
        return super().get_queryset().select_related("run")


class Variant(models.Model):
    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="variants", verbose_name=_("experiment"))
    # From 0.
    position = models.PositiveSmallIntegerField(_("position"))
    name = PydanticField[StoredMessage](StoredMessage, verbose_name=_("name"))
    spec = PydanticField[VariantSpec](VariantSpec, verbose_name=_("what it changes"))
    run = models.OneToOneField(Run, models.CASCADE, related_name="variant", verbose_name=_("run"))

    objects = VariantManager()

    class Meta:
        verbose_name = _("variant")
        verbose_name_plural = _("variants")
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["experiment", "position"], name="variant_position")]

    def __str__(self) -> str:
        return f"{self.letter}: {self.name}"

    @property
    def letter(self) -> str:
        return ascii_uppercase[self.position]

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(experiment__in=accessible(Experiment, user, level))
