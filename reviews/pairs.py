"""Each reviewed grade of the judge with what a person said, from case panels, monitors' queues and blind samples."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Q

from evaluations.models import Case, Grade, Run
from flows.models import Flow
from reviews.blind import JUDGED
from reviews.cases import conversation_key, forerunners
from reviews.models import BlindDraw
from reviews.scales import Scale, choice_of

# Reply checks are too many to be measured one by one, so they share a page. No criterion's key has a hyphen.
REPLY_CHECKS = "reply-checks"


@dataclass(frozen=True)
class Pair:
    grade: Grade
    scale: Scale
    judge_model: str
    judge: str
    person: str
    # The row that `person` is from. None for a blind answer.
    answer: Grade | None

    @property
    def key(self) -> str:
        return self.grade.key if self.scale.criterion else REPLY_CHECKS

    @property
    def is_blind(self) -> bool:
        return self.answer is None

    @property
    def classes(self) -> tuple[str, str]:
        return self.scale.class_of(self.person), self.scale.class_of(self.judge)

    @property
    def agrees(self) -> bool:
        return len(set(self.classes)) == 1

    @property
    def is_missed_failure(self) -> bool:
        return self.scale.fails(self.person) and not self.scale.fails(self.judge)


def grade_key(key: str) -> str:
    return "reply" if key == REPLY_CHECKS else key


def pairs_in(flow: Flow, key: str = "") -> list[Pair]:
    """Newest case first. A grade has a pair for its latest answer, and another if it was answered blind."""
    in_flow = Q(case__run__evaluation__flow=flow)
    grades = Grade.objects.filter(JUDGED & (Q(key=grade_key(key)) if key else Q())).defer("name", "reason", "turns")
    answered, drawn = grades.filter(in_flow, rated_by__isnull=False), BlindDraw.objects.filter(in_flow)
    answers = {(answer.case_id, answer.definition_hash): answer for answer in answered.order_by("pk")}
    blind = dict(drawn.exclude(answers=None).values_list("case", "answers"))
    reviewed = Case.objects.filter(Q(pk__in=answered.values("case")) | Q(pk__in=drawn.values("case")))
    cases = reviewed.only("run", "position", "conversation", "is_carried_over", "title", "is_erased").in_bulk()
    runs = Run.objects.filter(pk__in=reviewed.values("run")).in_bulk()
    judged = grades.filter(case__in=reviewed, rated_by=None).exclude(status=Grade.Status.NOT_EVALUATED)
    pairs = []
    for grade in judged.order_by("-case_id", "position"):
        if (case := cases.get(grade.case_id)) is None or case.run_id not in runs:
            continue
        grade.case, case.run = case, runs[case.run_id]
        judgement = (grade, Scale.of(grade, case.run), _judge_of(grade), choice_of(grade))
        if answer := answers.get((case.pk, grade.definition_hash)):
            pairs.append(Pair(*judgement, choice_of(answer), answer))
        if choice := (blind.get(case.pk) or {}).get(grade.definition_hash):
            pairs.append(Pair(*judgement, choice, None))
    return [pair for pair in pairs if key in ("", pair.key)]


def _judge_of(grade: Grade) -> str:
    """A child run keeps some grades, which an earlier judge gave."""
    run = grade.case.run
    for earlier in forerunners(grade.case) if _had_another_judge(run) else ():
        kept = earlier.grades.filter(definition_hash=grade.definition_hash, rated_by=None)
        is_rated_anew = run.is_regrade and grade.kind == Grade.Kind.CRITERION
        if is_rated_anew or not kept.exclude(status=Grade.Status.NOT_EVALUATED).exists():
            break
        run = earlier.run
    return str(run.settings.judge_model)


def _had_another_judge(run: Run) -> bool:
    parent = run.parent
    return parent is not None and (
        parent.settings.judge_model != run.settings.judge_model or _had_another_judge(parent)
    )


def counted(pairs: Iterable[Pair]) -> list[Pair]:
    """Each conversation once: its newest copy, with the latest answer rather than the blind one."""
    once: dict[object, Pair] = {}
    for pair in pairs:
        once.setdefault((conversation_key(pair.grade.case), pair.grade.definition_hash), pair)
    return list(once.values())


def counted_blind(pairs: Iterable[Pair]) -> list[Pair]:
    return counted(pair for pair in pairs if pair.is_blind)
