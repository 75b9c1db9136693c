"""Reads a monitor's results with each criterion's rating, and writes them as a spreadsheet's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import F, Q
from django.utils.translation import gettext as _

from evalsite.core.batches import in_batches
from evalsite.core.files.spreadsheet_export import Value
from evalsite.exports.cells import BATCH_SIZE, Words, local_time, with_zone
from evalsite.inbox.filters import COLUMNS
from evalsite.inbox.models import Conversation
from evalsite.monitors.models import Monitor, MonitorResult, graded
from evalsite.reviews.answers import ReviewedGrade, answer_precedence, answers_by_transcript, reviewed_grades
from evalsite.reviews.models import Answer
from evalsite.reviews.scales import choice_of
from evalsite.workspaces.models import User
from evaluations.models import Case, Run
from scorecards.criteria import Criterion


@dataclass(frozen=True)
class ScoredConversation:
    # Annotated with `score` and `quality` after any review, and with `topic_name`.
    result: Any
    # By the criterion's key.
    ratings: dict[str, ReviewedGrade]

    @property
    def conversation(self) -> Conversation | None:
        """None if it was erased. Its ratings still count in the monitor's figures."""
        conversation: Conversation = self.result.conversation
        return None if conversation.erased_at or self.result.case.is_erased else conversation

    @property
    def reviewer(self) -> User | None:
        answers = [answer for item in self.ratings.values() for answer in item.answers]
        return max(answers, key=answer_precedence).author if answers else None

    def reason(self, item: ReviewedGrade) -> str:
        """The judge's reason, which may quote the conversation."""
        return str(item.grade.reason) if self.conversation else ""


def scored_conversations(ids: Sequence[int]) -> list[ScoredConversation]:
    """These results in this order, less those that no longer count."""
    bulky = [*(f"case__{name}" for name in Case.BULKY), *(f"conversation__{name}" for name in Conversation.BULKY)]
    results = graded(MonitorResult.objects.select_related("case", "conversation").defer(*bulky).order_by())
    results = results.annotate(topic_name=F("conversation__placement__topic__name"))
    found = results.prefetch_related("case__run", "case__grades").in_bulk(ids)
    transcripts = [result.case.transcript_id for result in found.values()]
    copies = Case.objects.filter(Q(pk__in=transcripts) | Q(original__in=transcripts))
    answers = answers_by_transcript(Answer.objects.filter(case__in=copies).select_related("author"))

    def scored(result: MonitorResult) -> ScoredConversation:
        items = reviewed_grades(result.case, answers[result.case.transcript_id])
        return ScoredConversation(result, {item.grade.key: item for item in items if item.scale.criterion})

    return [scored(found[pk]) for pk in ids if pk in found]


def score_rows(monitor: Monitor, ids: Sequence[int], site: str) -> Iterator[list[Value]]:
    """The headings, and a row for each of these results. Links start with `site`."""
    criteria, words = _criteria_ever_used(monitor), Words()
    headings: list[Value] = [_("Id"), _("Title"), with_zone(_("Last message")), _("Ending"), _("Topic")]
    headings += [_("Customer's rating, 0 to 100"), *map(str, COLUMNS.values())]
    headings += [_("Score"), _("Quality"), _("The judge's score"), _("Reviewed by")]
    for criterion in criteria:
        name = {"name": criterion.label}
        headings += [str(criterion.label), _("%(name)s: rating") % name]
        headings += [_("%(name)s: the judge's rating") % name, _("%(name)s: the judge's reason") % name]
    yield [*headings, _("Link")]

    for batch in in_batches(ids, BATCH_SIZE):
        for scored in scored_conversations(batch):
            result, reviewer = scored.result, scored.reviewer
            row = _conversation_cells(scored, words)
            row += [result.score, words.qualities[result.quality], result.case.score, str(reviewer or "")]
            for criterion in criteria:
                row += _rating_cells(scored, scored.ratings.get(criterion.key))
            yield [*row, site + result.get_absolute_url()]


def _criteria_ever_used(monitor: Monitor) -> list[Criterion]:
    """Each criterion in its latest wording. One that has left the scorecard still has its old ratings."""
    runs = Run.objects.filter(evaluation=monitor.pk)
    criteria: dict[str, Criterion] = {}
    for scorecard in runs.values_list("scorecard_snapshot", flat=True).iterator():
        for criterion in scorecard.criteria if scorecard else []:
            criteria.setdefault(criterion.key, criterion)
    return list(criteria.values())


def _conversation_cells(scored: ScoredConversation, words: Words) -> list[Value]:
    conversation, at = scored.conversation, local_time(scored.result.at)
    if conversation is None:
        return [None, _("Erased conversation"), at, None, None, None, *(None for _column in COLUMNS)]
    cells: list[Value] = [conversation.source_id, scored.result.case.title, at, words.endings[conversation.ending]]
    return [*cells, scored.result.topic_name, conversation.rating, *(getattr(conversation, it) for it in COLUMNS)]


def _rating_cells(scored: ScoredConversation, item: ReviewedGrade | None) -> list[Value]:
    if item is None:
        return [None] * 4
    return [item.result.value, _rating(item, item.choice), _rating(item, choice_of(item.grade)), scored.reason(item)]


def _rating(item: ReviewedGrade, choice: str) -> Value:
    return float(choice) if item.scale.is_numeric and choice[:1].isdigit() else str(item.scale.label(choice))
