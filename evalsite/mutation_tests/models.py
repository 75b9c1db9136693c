"""A test of the tests, its broken variants and their runs, and the simulations suggested for its misses."""

from uuid import UUID

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.models import PydanticField
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.models import Flow, PartOfFlow, Snapshot
from evalsite.jobs.models import LeasedModel
from evalsite.mutation_tests.caught_or_missed import MISSES
from evalsite.mutation_tests.mutations import Mutation, Section
from evalsite.mutation_tests.plan import LeftOut
from evalsite.workspaces.access import Level, accessible
from evalsite.workspaces.models import User
from evaluations.models import Case, Run, Simulation
from simulations.scenario import Scenario


class MutationTest(PartOfFlow, LeasedModel):
    class Status(models.TextChoices):
        RUNNING = "running", _("Running")
        COMPLETED = "completed", _("Completed")
        ERROR = "error", _("Error")
        CANCELLED = "cancelled", _("Cancelled")

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="mutation_tests", verbose_name=_("flow"))
    # The unbroken agent.
    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="+", verbose_name=_("snapshot"))
    sections = PydanticField[list[Section]](list[Section], editable=False)
    # Empty if it played every evaluation.
    evaluation_names = PydanticField[list[str]](list[str], editable=False)
    # Null until the unbroken agent has played, and the variants are chosen.
    left_out = PydanticField[list[LeftOut] | None](list[LeftOut], null=True, editable=False)
    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.RUNNING)
    problem = PydanticField[StoredMessage | None](StoredMessage, null=True, verbose_name=_("error"))
    next_step_at = models.DateTimeField(db_default=Now(), editable=False)
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name=_("started by"))
    started_at = models.DateTimeField(_("started"), auto_now_add=True)

    # A step only starts runs, so it is as short as the scheduled tasks on this queue.
    queue, task = "evalsite", "evalsite.mutation_tests.tasks.advance_test"

    class Meta:
        verbose_name = _("test of the tests")
        verbose_name_plural = _("tests of the tests")
        ordering = ["-pk"]

    def __str__(self) -> str:
        return gettext("Test of the tests on %(snapshot)s") % {"snapshot": self.snapshot}

    def get_absolute_url(self) -> str:
        return reverse("mutation_test", args=[self.pk])

    @classmethod
    def pending(cls) -> Q:
        return Q(status=cls.Status.RUNNING, next_step_at__lte=Now())

    @property
    def is_running(self) -> bool:
        return self.status == self.Status.RUNNING

    @property
    def runs(self) -> models.QuerySet[Run]:
        return Run.objects.filter(pk__in=self.played.values("run")).order_by("pk")


class BrokenVariant(models.Model):
    test = models.ForeignKey(MutationTest, models.CASCADE, related_name="variants")
    mutation = PydanticField[Mutation](Mutation)
    # Those that use the broken part, likeliest to catch it first.
    simulation_keys = PydanticField[list[UUID]](list[UUID])
    # A `caught_or_missed.Outcome`. Empty until it is decided.
    outcome = models.CharField(max_length=20, blank=True)
    # The case that shows the outcome.
    case = models.ForeignKey(Case, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return str(self.mutation.title)

    def get_absolute_url(self) -> str:
        return reverse("broken_variant", args=[self.pk])

    @property
    def is_missed(self) -> bool:
        return self.outcome in MISSES

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(test__flow__in=accessible(Flow, user, level))


class PlayedRun(models.Model):
    test = models.ForeignKey(MutationTest, models.CASCADE, related_name="played")
    # Null for the unbroken agent.
    variant = models.ForeignKey(BrokenVariant, models.CASCADE, null=True, related_name="+")
    run = models.OneToOneField(Run, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return str(self.run)


class Suggestion(LeasedModel):
    """A simulation that a model drafts for a miss. It is played on both agents, and saved only once it is approved."""

    variant = models.OneToOneField(BrokenVariant, models.CASCADE, related_name="suggestion")
    is_drafting = models.BooleanField(default=True)
    # While another is being drafted, these three are still the earlier attempt's.
    scenario = PydanticField[Scenario | None](Scenario, null=True)
    unbroken_run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    broken_run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    problem = PydanticField[StoredMessage | None](StoredMessage, null=True)
    asked_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    saved_as = models.ForeignKey(Simulation, models.SET_NULL, null=True, related_name="+")

    queue, task = "operator", "evalsite.mutation_tests.tasks.draft_suggestion"

    def __str__(self) -> str:
        return str(self.variant)

    @classmethod
    def pending(cls) -> Q:
        return Q(is_drafting=True)
