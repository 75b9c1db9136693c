"""Reads inbox conversations for a prompt."""

from collections.abc import Sequence

from django.db.models import Q

from evalsite.assistant.case_summaries import chat_lines, fault_lines
from evalsite.assistant.masked_conversations import MaskedConversation
from evalsite.assistant.turn import PROMPT_BUDGETS, OperatorTurn
from evalsite.flows.models import Flow
from evalsite.inbox.masking import Masker
from evalsite.inbox.models import Conversation, Inbox
from evalsite.jobs.deleted_rows import not_deleted
from evalsite.llm.chat import Json
from evaluations.models import Case
from scorecards.score_formula import Quality


def masked_conversations(flow: Flow, ids: Sequence[int]) -> list[MaskedConversation]:
    """The flow's conversations with these ids, in that order. Erased ones are left out."""
    rows = flow.conversations.filter(erased_at=None).defer("search_words").in_bulk(ids)
    rules, read = Inbox.of(flow).rules(), []
    for row in (rows[pk] for pk in ids if pk in rows):
        assert row.recorded
        said = row.transcript(rules)
        masker = Masker(said, row.recorded.customer, flow.draft.config)
        transcript = masker.transcript(said)
        graded = _failed_grading(row)
        faults = fault_lines(graded, graded.run, masker.text) if graded else []
        private = frozenset(masker.replaced.values()), frozenset(masker.other_numbers)
        read.append(MaskedConversation(row.pk, row.ending, transcript, faults, *private))
    return read


def _failed_grading(conversation: Conversation) -> Case | None:
    """The latest case that failed the AI agent, unless a reviewer overruled it or a monitor graded it again."""
    overruled = Q(monitor_result__has_answers=True) & ~Q(monitor_result__reviewed_quality=Quality.FAILED)
    failed = conversation.cases.filter(not_deleted(Case), quality=Quality.FAILED)
    failed = failed.exclude(overruled | Q(monitor_result__is_replaced=True))
    for case in failed.defer(*Case.BULKY).order_by("-pk"):
        if not (scorecard := case.run.scorecard_snapshot) or scorecard.subject == "agent":
            return case
    return None


def read_conversations(turn: OperatorTurn, ids: Sequence[int]) -> list[MaskedConversation]:
    """Also records them in the thread, so that erasing one erases what the Operator made from it."""
    with turn.reading_real_text() as read:
        read += turn.flow.conversations.filter(pk__in=ids, erased_at=None).values_list("pk", flat=True)
    return masked_conversations(turn.flow, [pk for pk in ids if pk in read])


def conversation_row(conversation: MaskedConversation, budget: int = PROMPT_BUDGETS[0] // 2) -> Json:
    why = {"failed": list(conversation.faults)} if conversation.faults else {}
    return {"ending": conversation.ending, **why, "chat": chat_lines(conversation.transcript, budget)}
