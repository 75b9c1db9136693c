"""Cases and their grades. Each row copies what it needs, so that later edits do not change old results."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.models import PydanticField
from evalsite.core.stored_messages import DisplayText, StoredMessage
from evalsite.flows.records.changes import FinalRecords, RecordChange
from evalsite.flows.transcript import Transcript
from evalsite.flows.turns import ERROR_ORIGIN_LABELS, ErrorOrigin
from evalsite.inbox.models import Conversation
from evalsite.workspaces.access import Level
from evalsite.workspaces.models import User
from evaluations.models.case_queries import CaseQuerySet, text_sort_key
from evaluations.models.evaluations import evaluations_with_runs
from evaluations.models.frozen import ConversationFacts, PlannedSimulation
from evaluations.models.runs import Run
from scorecards.grade_result import GradeResult
from scorecards.score_formula import Quality
from simulations.endings import ENDING_LABELS, Ending
from simulations.generation.angles import ANGLE_LABELS, AngleKind
from simulations.personas import persona_label
from simulations.scenario import Scenario
from usage.tokens import TokensByRole


class Case(models.Model):
    class Status(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        RUNNING = "running", _("Running")
        DONE = "done", _("Done")
        CANCELLED = "cancelled", _("Cancelled")

    UNFINISHED = (Status.WAITING, Status.RUNNING)
    # The endings of a conversation that was not played to its end.
    CUT_SHORT = ("", Ending.ERROR)
    RESULTS = ("verdict", "failure", "error", "error_origin", "score", "quality", "quality_note", "unrated")
    # Large columns, which lists defer.
    BULKY = ("scenario", "facts", "transcript", "final_records")

    run = models.ForeignKey(Run, models.CASCADE, related_name="cases", verbose_name=_("run"))
    position = models.PositiveIntegerField(_("position"))
    title = models.CharField(_("title"), max_length=MAX_NAME)
    # What the title sorts by. `save` and `bulk_create` fill it in.
    title_key = models.BinaryField(null=True)
    simulation_key = models.UUIDField(_("simulation key"), db_index=True)
    # Null in a copy of a real conversation.
    scenario = PydanticField[Scenario | None](Scenario, null=True, verbose_name=_("scenario"))
    conversation = models.ForeignKey(
        Conversation, models.SET_NULL, null=True, related_name="cases", verbose_name=_("conversation")
    )
    facts = PydanticField[ConversationFacts | None](ConversationFacts, null=True, verbose_name=_("facts"))
    is_erased = models.BooleanField(_("its conversation was erased"), default=False)
    is_left_out = models.BooleanField(_("the judge answered a monitor's question with no"), default=False)
    scenario_hash = models.CharField(_("scenario hash"), max_length=64)
    # Copied out of the scenario, for lists that do not load it.
    persona = models.CharField(_("persona"), max_length=MAX_NAME, blank=True)
    angle = models.CharField(_("angle"), max_length=30, blank=True)
    repeat = models.PositiveSmallIntegerField(_("repeat"), default=1)
    is_carried_over = models.BooleanField(_("conversation copied from the parent run"), default=False)
    # In a copy made by a retry or regrade: the case that first held the transcript.
    original = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+", editable=False)
    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.WAITING)
    attempts = models.PositiveSmallIntegerField(_("attempts"), default=0)
    # The id that real services were sent, the last time that it was played. Empty if it called none.
    sent_id = models.CharField(_("case id"), max_length=32, blank=True, default="", db_default="")
    transcript = PydanticField[Transcript | None](Transcript, null=True, verbose_name=_("transcript"))
    # Null if the flow has no records that can be seen from here.
    final_records = PydanticField[FinalRecords | None](
        FinalRecords, null=True, verbose_name=_("changes to the records")
    )
    # Which of `connection_evidence.SET_UP_IN_AGENT` lacked evidence in the run that played it. Null if unknown.
    unproven = PydanticField[list[str] | None](list[str], null=True, editable=False)
    # How many tools' spans it was graded with. Null unless its traces seemed whole.
    tool_span_count = models.PositiveIntegerField(null=True, editable=False)
    ending = models.CharField(_("ending"), max_length=20, blank=True)
    verdict = models.CharField(_("verdict"), max_length=20, blank=True)
    failure = PydanticField[StoredMessage | None](StoredMessage, null=True, verbose_name=_("why it failed"))
    error = PydanticField[StoredMessage | None](StoredMessage, null=True, verbose_name=_("error"))
    error_origin = models.CharField(_("origin of the error"), max_length=20, blank=True)
    score = models.FloatField(_("score"), null=True)
    quality = models.CharField(_("quality"), max_length=20, blank=True)
    quality_note = PydanticField[StoredMessage | None](StoredMessage, null=True, verbose_name=_("note on the score"))
    unrated = models.PositiveSmallIntegerField(_("criteria that the judge failed to rate"), default=0)
    tokens = PydanticField[TokensByRole](TokensByRole, default=dict, verbose_name=_("tokens"))
    # New each time that it is played. The agent's model calls carry it, and a copy of the transcript keeps it.
    play_id = models.UUIDField(null=True, editable=False)
    # The milliseconds that the agent took for each turn, without waits for a rate limit.
    reply_times = models.JSONField(null=True, editable=False)
    started_at = models.DateTimeField(_("started"), null=True)
    finished_at = models.DateTimeField(_("finished"), null=True)

    objects = CaseQuerySet.as_manager()

    class Meta:
        verbose_name = _("case")
        verbose_name_plural = _("cases")
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["run", "position"], name="case_position")]

    def __str__(self) -> str:
        return gettext("Erased conversation") if self.is_erased else self.title

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.with_title_key()
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return reverse("case", args=[self.run_id, self.position])

    def with_title_key(self) -> Self:
        self.title_key = text_sort_key(self.title)
        return self

    @classmethod
    def planned(cls, run: Run, simulations: Iterable[PlannedSimulation]) -> Iterator["Case"]:
        """Build an unsaved case for each trial of each simulation."""
        for index, (key, scenario, angle, _snapshot_id) in enumerate(simulations):
            scenario_hash = scenario.fingerprint()
            for repeat in range(1, run.repeats + 1):
                yield cls(
                    run_id=run.pk,
                    position=index * run.repeats + repeat,
                    repeat=repeat,
                    title=scenario.display_title,
                    simulation_key=key,
                    scenario=scenario,
                    scenario_hash=scenario_hash,
                    persona=scenario.persona.name if scenario.persona else "",
                    angle=angle,
                )

    @property
    def transcript_id(self) -> int:
        """The id of the case that first held this transcript, before any retry or regrade copied it."""
        return self.original_id or self.pk

    @property
    def shown_id(self) -> str:
        """The id that real services were sent. It is secret while the case plays, since it can call the tools."""
        return "" if self.status == self.Status.RUNNING else self.sent_id

    @property
    def changes(self) -> list[RecordChange]:
        return self.final_records.changes if self.final_records else []

    @property
    def is_fully_played(self) -> bool:
        return self.ending not in self.CUT_SHORT

    @property
    def outcome(self) -> str:
        """The verdict, or `unchecked` if there is none. Until the case is done, its status."""
        return (self.verdict or "unchecked") if self.status == self.Status.DONE else self.status

    @property
    def display_status(self) -> str:
        """The outcome, combined with quality if the checks did not fail. `case_queries` has the same rule in SQL."""
        if self.outcome not in ("passed", "unchecked"):
            return self.outcome
        if self.quality in (Quality.FAILED, Quality.UNDECIDED):
            return "quality_failed" if self.quality == Quality.FAILED else "undecided"
        is_unscored_handoff = self.ending == Ending.HANDOFF and self.score is None
        if self.outcome == "passed" or (self.quality == Quality.PASSED and not is_unscored_handoff):
            return "passed"
        return "scored" if self.score is not None else "unscored" if self.quality_note else "unchecked"

    def finished_grades(self, kind: str) -> list["Grade"]:
        """The grades of one kind. Empty until the case is done, since a retry's case starts with only some."""
        grades = self.grades.all() if self.status == self.Status.DONE else []
        return [grade for grade in grades if grade.kind == kind]

    @property
    def persona_label(self) -> str:
        return str(persona_label(self.persona)) if self.persona else ""

    @property
    def angle_label(self) -> str:
        return str(ANGLE_LABELS[AngleKind(self.angle)]) if self.angle else ""

    @property
    def ending_label(self) -> DisplayText | None:
        return ENDING_LABELS[Ending(self.ending)] if self.ending else None

    @property
    def error_text(self) -> str | None:
        return f"{ERROR_ORIGIN_LABELS[ErrorOrigin(self.error_origin)]}: {self.error}" if self.error else None

    @property
    def why(self) -> str:
        """Why the case did not pass, in one line."""
        is_marked_down = self.quality in (Quality.FAILED, Quality.UNDECIDED) or self.unrated
        return str(self.failure or self.error_text or (is_marked_down and self.quality_note) or "")

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(run__evaluation__in=evaluations_with_runs(user, level))


class Grade(models.Model):
    """The result of one check or criterion in one case. People's corrections are in `reviews`."""

    class Kind(models.TextChoices):
        CHECK = "check", _("Check")
        CRITERION = "criterion", _("Criterion")

    class Status(models.TextChoices):
        GRADED = "graded", _("Graded")
        NOT_APPLICABLE = "not_applicable", _("Not applicable")
        NOT_EVALUATED = "not_evaluated", _("Not evaluated")

    MARKED = ("kind", "key", "definition_hash", "name", "status", "reason", "value", "rating", "turns")

    case = models.ForeignKey(Case, models.CASCADE, related_name="grades", verbose_name=_("case"))
    position = models.PositiveIntegerField(_("position"))
    kind = models.CharField(_("kind"), max_length=20, choices=Kind)
    # A criterion's stable key, or a check's kind.
    key = models.CharField(_("key"), max_length=64)
    definition_hash = models.CharField(_("definition hash"), max_length=64)
    name = PydanticField[StoredMessage](StoredMessage, verbose_name=_("name"))
    status = models.CharField(_("status"), max_length=20, choices=Status)
    value = models.FloatField(_("value"), null=True)
    rating = models.CharField(_("rating"), max_length=MAX_NAME, blank=True)
    reason = PydanticField[StoredMessage](StoredMessage, verbose_name=_("reason"))
    turns = PydanticField[list[int]](list[int], default=list, verbose_name=_("cited turns"))

    class Meta:
        verbose_name = _("grade")
        verbose_name_plural = _("grades")
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["case", "position"], name="grade_position")]

    def __str__(self) -> str:
        return str(self.name)

    @property
    def outcome(self) -> str:
        """A check's result: passed, failed or error."""
        return "error" if self.value is None else "passed" if self.value else "failed"

    @classmethod
    def of(cls, mark: GradeResult, case_id: int, position: int) -> "Grade":
        marked = {name: getattr(mark, name) for name in cls.MARKED}
        return cls(case_id=case_id, position=position, **marked)

    def hash_in(self, scenario: Scenario | None) -> str:
        """The definition's hash in the case's current scenario, whose checks may have been masked since grading."""
        if scenario and self.kind == self.Kind.CHECK and self.position <= len(scenario.checks):
            return scenario.checks[self.position - 1].fingerprint()
        return self.definition_hash

    def as_result(self) -> GradeResult:
        return GradeResult(**{name: getattr(self, name) for name in self.MARKED})

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(case__run__evaluation__in=evaluations_with_runs(user, level))
