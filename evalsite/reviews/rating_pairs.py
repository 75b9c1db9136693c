"""Pair the judge's ratings with reviewers' answers to them. Accuracy is computed from these pairs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import Prefetch, Q, QuerySet

from evalsite.core.batches import in_batches
from evalsite.flows.models import Flow
from evalsite.reviews.answers import AnswerRow, answer_precedence
from evalsite.reviews.cases import conversation_key_from, review_url
from evalsite.reviews.models import Answer, CaseNote
from evalsite.reviews.scales import JUDGED_GRADES, Agreement, RatingScale, choice_from
from evaluations.models import Case, Grade, Run

# All reply checks are measured together under this key. It cannot clash, as criterion keys have no hyphen.
REPLY_CHECKS = "reply-checks"
# SQLite takes 32,766 parameters in a query.
IDS_A_QUERY = 30_000
CASE_COLUMNS = ("pk", "original", "run", "status", "conversation", "is_carried_over", "is_erased")
# The scale of a reply check.
PASS_OR_FAIL = RatingScale(None)


class ReviewedRun(NamedTuple):
    evaluation_id: int
    judge_model: str
    # By criterion key.
    scales: dict[str, RatingScale]


class ReviewedCase(NamedTuple):
    """What accuracy needs of a case. A year's reviews load much faster as these than as model instances."""

    pk: int
    run: ReviewedRun
    transcript_id: int
    conversation_key: Hashable
    is_carried_over: bool
    is_erased: bool


@dataclass(slots=True)
class RatingPair:
    case: ReviewedCase
    grade_id: int
    key: str
    scale: RatingScale
    judge_model: str
    judge: str
    answer: AnswerRow
    agreement: Agreement = field(init=False)

    def __post_init__(self) -> None:
        self.agreement = self.scale.compare(self.judge, self.answer.choice, self.answer.shown_choice)

    @property
    def person(self) -> str:
        return self.answer.choice

    @property
    def labels(self) -> dict[str, object]:
        return {"person": self.scale.label(self.person), "judge": self.scale.label(self.judge)}

    @property
    def classes(self) -> tuple[str, str]:
        return self.agreement.classes

    @property
    def agrees(self) -> bool:
        return self.agreement.agrees

    @property
    def is_missed_failure(self) -> bool:
        return self.agreement.is_missed_failure


def grade_key(key: str) -> str:
    return "reply" if key == REPLY_CHECKS else key


def rating_pairs_in(flow: Flow, key: str = "") -> list[RatingPair]:
    """Pair each of the judge's grades with each answer to it, newest case first."""
    of_key = Q(key=grade_key(key)) if key else Q()
    of_cases = Answer.objects.filter(of_key).values("case")
    answered = Case.objects.filter(pk__in=of_cases, run__evaluation__flow=flow).order_by().values_list(*CASE_COLUMNS)
    transcripts = {pk: original or pk for pk, original, *_others in answered}
    answers = defaultdict(list)
    for row in _rows(Answer.objects.filter(of_key).order_by(), "case", transcripts, *AnswerRow._fields):
        answer = AnswerRow._make(row)
        answers[transcripts[answer.case_id], answer.definition_hash].append(answer)
    cases, pairs = _finished_cases([*answered, *_copies(transcripts, of_cases)]), []
    judged = Grade.objects.filter(JUDGED_GRADES & of_key).exclude(status=Grade.Status.NOT_EVALUATED)
    earlier_judges = _judges_of_copied(judged, [case.pk for case in cases.values() if case.is_carried_over])
    columns = ("pk", "case", "kind", "key", "definition_hash", "rating", "value")
    for pk, case_id, kind, name, definition, rating, value in _rows(
        judged.order_by("-case_id", "position"), "case", cases, *columns
    ):
        case = cases[case_id]
        if given := answers.get((case.transcript_id, definition)):
            scale = case.run.scales.get(name, PASS_OR_FAIL) if kind == Grade.Kind.CRITERION else PASS_OR_FAIL
            judge_model = earlier_judges.get(pk, case.run.judge_model)
            judgement = (
                case,
                pk,
                name if scale.criterion else REPLY_CHECKS,
                scale,
                judge_model,
                choice_from(rating, value),
            )
            pairs += [RatingPair(*judgement, answer) for answer in sorted(given)]
    return [pair for pair in pairs if key in ("", pair.key)]


def _rows(rows: QuerySet[Any], relation: str, ids: Iterable[int], *columns: str) -> Iterator[Any]:
    """These columns of the rows that refer to any of the ids. Higher ids are asked for first."""
    for batch in in_batches(sorted(ids, reverse=True), IDS_A_QUERY):
        yield from rows.filter(Q((f"{relation}__in", batch))).values_list(*columns)


def _copies(transcripts: dict[int, int], answered: QuerySet[Any]) -> Iterator[Any]:
    """The rows of the other cases that hold these transcripts, which are given by the id of an answered case."""
    cases = Case.objects.order_by()
    yield from (it for it in cases.filter(original__in=answered).values_list(*CASE_COLUMNS) if it[1] in transcripts)
    # These were answered only in a copy.
    originals = set(transcripts.values()) - transcripts.keys()
    for relation in ("pk", "original"):
        yield from _rows(cases, relation, originals, *CASE_COLUMNS)


def _finished_cases(rows: list[Any]) -> dict[int, ReviewedCase]:
    """By id, from rows of `CASE_COLUMNS`."""
    runs, scorecards, scales = {}, {}, {}
    frozen = ("pk", "evaluation", "settings", "scorecard_snapshot")
    for pk, evaluation, settings, scorecard in _rows(Run.objects.order_by(), "pk", {row[2] for row in rows}, *frozen):
        # Runs with equal criteria share one object, which `scorecards` keeps alive.
        if id(scorecard) not in scales:
            scales[id(scorecard)] = {it.key: RatingScale(it) for it in scorecard.criteria} if scorecard else {}
        runs[pk], scorecards[pk] = ReviewedRun(evaluation, settings.judge_model, scales[id(scorecard)]), scorecard
    return {
        pk: ReviewedCase(
            pk, runs[run], original or pk, conversation_key_from(original or pk, conversation, scorecards[run]), *flags
        )
        for pk, original, run, status, conversation, *flags in rows
        # A run may have been deleted since its cases were read.
        if status == Case.Status.DONE and run in runs
    }


def _judges_of_copied(grades: QuerySet[Grade], case_ids: list[int]) -> dict[int, str]:
    """By grade id, the model that gave each grade of these cases, which a retry or a regrade copied."""
    cases = Case.objects.only("run", "position", "is_carried_over").prefetch_related("run__parent")
    found = grades.only("case", "kind", "definition_hash").prefetch_related(Prefetch("case", cases))
    return {it.pk: _judge_of(it) for batch in in_batches(case_ids, IDS_A_QUERY) for it in found.filter(case__in=batch)}


def _judge_of(grade: Grade) -> str:
    """Return the model that gave this grade. If it was copied from a parent run, that run's judge did."""
    case = grade.case
    while case.is_carried_over and _had_another_judge(case.run):
        # A regrade rates every criterion anew.
        if case.run.is_regrade and grade.kind == Grade.Kind.CRITERION:
            break
        source = Case.objects.defer(*Case.BULKY).filter(run=case.run.parent_id, position=case.position).first()
        same_question = Grade.objects.filter(definition_hash=grade.definition_hash)
        if not (source and same_question.filter(case=source).exclude(status=Grade.Status.NOT_EVALUATED).exists()):
            break
        case = source
    return str(case.run.settings.judge_model)


def _had_another_judge(run: Run) -> bool:
    if run.parent is None:
        return False
    return run.parent.settings.judge_model != run.settings.judge_model or _had_another_judge(run.parent)


def counted_pairs(pairs: Iterable[RatingPair]) -> list[RatingPair]:
    """Keep one pair for each conversation and question: the answer that counts, with its newest grade."""
    once: dict[object, RatingPair] = {}
    for pair in pairs:
        question = pair.case.conversation_key, pair.answer.definition_hash
        if question not in once or answer_precedence(pair.answer) > answer_precedence(once[question].answer):
            once[question] = pair
    return list(once.values())


def pair_rows(pairs: Iterable[RatingPair]) -> list[dict[str, Any]]:
    """Load the reasons and notes that a list of pairs shows. Accuracy is computed without them."""
    pairs = list(pairs)
    with_cases = Grade.objects.select_related("case__run", "case__monitor_result")
    grades = with_cases.defer(*(f"case__{name}" for name in Case.BULKY)).in_bulk([pair.grade_id for pair in pairs])
    answers = Answer.objects.select_related("author").in_bulk([pair.answer.pk for pair in pairs])
    case_notes = CaseNote.objects.filter(case__in=[pair.answer.case_id for pair in pairs])
    notes = {(note.case_id, note.author_id): note.text for note in case_notes}
    return [
        {
            "pair": pair,
            "url": review_url(grade.case),
            "grade": grade,
            "author": answer.author,
            "note": answer.note or notes.get((answer.case_id, answer.author_id)),
        }
        for pair in pairs
        # An answer may have been withdrawn since the pairs were read.
        if (answer := answers.get(pair.answer.pk)) and (grade := grades.get(pair.grade_id))
    ]
