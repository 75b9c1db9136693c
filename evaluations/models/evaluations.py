"""Evaluations, their grants and their stored simulations."""

import uuid

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from evalsite.core.frozen_models import fingerprint
from evalsite.core.models import PydanticField
from evalsite.flows.models import Flow
from evalsite.inbox.sampling import Sampling
from evalsite.jobs.deleted_rows import NotDeleted
from evalsite.workspaces.access import Level, accessible, with_compiled_subqueries
from evalsite.workspaces.grants import GroupGrant, UserGrant, grant_filter
from evalsite.workspaces.models import User, Workspace, workspaces_of
from evalsite.workspaces.unique_names import NamedModel
from evaluations.models.frozen import PlannedSimulation
from scorecards.criteria import ScorecardSnapshot
from scorecards.evaluation_criteria import EvaluationCriteria
from scorecards.models import Scorecard
from simulations.generation.spec import GenerationSpec
from simulations.scenario import Scenario

MAX_FOLDER = 100


class WithoutHidden(NotDeleted["Evaluation"]):
    def get_queryset(self) -> models.QuerySet["Evaluation"]:
        return super().get_queryset().filter(hidden_for="")


class WithoutMonitors(WithoutHidden):
    def get_queryset(self) -> models.QuerySet["Evaluation"]:
        return super().get_queryset().exclude(source=Evaluation.Source.MONITOR)


class Evaluation(NamedModel):
    class Source(models.TextChoices):
        STORED = "stored", _("Simulations")
        GENERATED = "generated", _("AI-generated")
        LIVE = "live", _("Live")
        # A hidden evaluation that holds a monitor's name, scorecard and runs.
        MONITOR = "monitor", _("Monitor")

    class HiddenFor(models.TextChoices):
        CANDIDATES = "candidates", _("Candidate")
        MUTATION_TESTS = "mutation_tests", _("Test the tests")

    name_scope = "flow"
    shortest_name = 3

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="evaluations", verbose_name=_("flow"))
    folder = models.CharField(_("folder"), max_length=MAX_FOLDER, blank=True, default="")
    source = models.CharField(_("source"), max_length=20, choices=Source, default=Source.STORED, editable=False)
    generation = PydanticField[GenerationSpec | None](GenerationSpec, null=True, verbose_name=_("what to generate"))
    sampling = PydanticField[Sampling | None](Sampling, null=True, verbose_name=_("what to sample"))
    scorecard = models.ForeignKey(
        Scorecard, models.SET_NULL, null=True, blank=True, related_name="evaluations", verbose_name=_("scorecard")
    )
    # Used when there is no scorecard.
    own_criteria = PydanticField[EvaluationCriteria | None](
        EvaluationCriteria, null=True, blank=True, verbose_name=_("own criteria")
    )
    scores_handoffs = models.BooleanField(_("score conversations that end in a handoff"), default=False)
    # Set if it has no simulations or page, and only holds runs that must stay out of a real evaluation's results.
    hidden_for = models.CharField(max_length=20, choices=HiddenFor, default="", db_default="", editable=False)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    objects = WithoutMonitors()
    with_monitors = WithoutHidden()
    with_hidden = NotDeleted["Evaluation"]()

    class Meta:
        verbose_name = _("evaluation")
        verbose_name_plural = _("evaluations")
        constraints = [models.UniqueConstraint(fields=["flow", "name_hash"], name="evaluation_name")]

    def get_absolute_url(self) -> str:
        if self.hidden_for:
            return reverse("evaluations", args=[self.flow_id])
        return reverse("monitor" if self.source == self.Source.MONITOR else "evaluation", args=[self.pk])

    def hash_of_name(self) -> str:
        """Hash a monitor's or a hidden evaluation's name differently, so that an evaluation can share it."""
        plain = super().hash_of_name()
        if self.hidden_for:
            return fingerprint([self.hidden_for, self.source, plain])
        return fingerprint([self.source, plain]) if self.source == self.Source.MONITOR else plain

    @property
    def size(self) -> int | None:
        """The number of conversations that a generated or live evaluation asks for."""
        plan = self.generation or self.sampling
        return plan.conversations if plan else None

    @property
    def workspace(self) -> Workspace:
        return self.flow.workspace

    @property
    def is_stored(self) -> bool:
        return self.source == self.Source.STORED

    def scorecard_snapshot(self) -> ScorecardSnapshot | None:
        """The criteria that a run started now would be graded with."""
        card = self.scorecard.card if self.scorecard else self.own_criteria and self.own_criteria.card()
        if card is None:
            return None
        name = self.scorecard.name if self.scorecard else ""
        return ScorecardSnapshot(**dict(card), name=name, scores_handoffs=self.is_stored or self.scores_handoffs)

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        shared_alone = Q(flow__workspace__in=workspaces_of(user)) & grant_filter(Evaluation, user, level)
        return Q(flow__in=accessible(Flow, user, level)) | shared_alone


def evaluations_with_runs(user: User, level: Level) -> models.QuerySet[Evaluation]:
    """The evaluations whose runs the user may read or edit. A hidden one follows its flow."""
    rows = Evaluation.with_hidden.exclude(source=Evaluation.Source.MONITOR)
    return rows.filter(with_compiled_subqueries(Evaluation.permission_filter(user, level)))


class EvaluationUserGrant(UserGrant):
    content_object = models.ForeignKey(Evaluation, models.CASCADE, verbose_name=_("evaluation"))

    class Meta(UserGrant.Meta):
        verbose_name = _("evaluation shared with a member")
        verbose_name_plural = _("evaluations shared with members")


class EvaluationGroupGrant(GroupGrant):
    content_object = models.ForeignKey(Evaluation, models.CASCADE, verbose_name=_("evaluation"))

    class Meta(GroupGrant.Meta):
        verbose_name = _("evaluation shared with a group")
        verbose_name_plural = _("evaluations shared with groups")


class Simulation(models.Model):
    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="simulations", verbose_name=_("evaluation"))
    # Cases store this instead of a foreign key, so that they outlive the simulation.
    key = models.UUIDField(_("key"), default=uuid.uuid4, unique=True, editable=False)
    position = models.PositiveIntegerField(editable=False)
    scenario = PydanticField[Scenario](Scenario, often_read=True, verbose_name=_("scenario"))
    # The real conversation that a replay was made from.
    conversation = models.ForeignKey(
        "inbox.Conversation", models.SET_NULL, null=True, editable=False, related_name="replays"
    )
    updated_at = models.DateTimeField(_("changed"), auto_now=True)

    class Meta:
        verbose_name = _("simulation")
        verbose_name_plural = _("simulations")
        ordering = ["position", "pk"]

    def __str__(self) -> str:
        return str(self.scenario.display_title)

    def get_absolute_url(self) -> str:
        return reverse("simulation", args=[self.pk])

    @property
    def planned(self) -> PlannedSimulation:
        return PlannedSimulation(self.key, self.scenario)

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(evaluation__in=accessible(Evaluation, user, level))
