"""Copies real conversations from the inbox into cases, for live evaluations and monitors."""

from collections.abc import Sequence
from uuid import UUID

from evalsite.core.batches import in_batches
from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.flows.actions import freeze_draft
from evalsite.flows.models import Flow, Snapshot
from evalsite.flows.transcript import Activity, Message, Transcript
from evalsite.inbox.models import Conversation, Inbox
from evalsite.inbox.rules import InboxRules
from evalsite.workspaces.access import Actor
from evaluations.models import Case, Run
from evaluations.models.frozen import ConversationFacts

BATCH = 100


def production_snapshot(actor: Actor, flow: Flow) -> Snapshot:
    """The snapshot that real replies are judged against: the published one, or else the draft."""
    return Flow.objects.get(pk=flow.pk).published or freeze_draft(actor, flow)


def lock_for_copying(flow: Flow) -> Inbox:
    """Lock the inbox, so that no conversation is changed or erased until the transaction ends."""
    inbox = Inbox.lock(flow)
    if inbox.resorted_until is not None:
        raise UserError(
            stored("start.inbox_busy", "The inbox is being sorted under its new settings. Try again in a minute.")
        )
    return inbox


def copy_conversations(run: Run, inbox: Inbox, ids: Sequence[int]) -> None:
    rules = inbox.rules()
    for start in range(0, len(ids), BATCH):
        batch = ids[start : start + BATCH]
        rows = Conversation.objects.defer("search_words").in_bulk(batch)
        Case.objects.bulk_create(_case(run, place, rows[pk], rules) for place, pk in enumerate(batch, start + 1))


def changed_since_copied(case_ids: Sequence[int]) -> set[int]:
    """Return the ids of the cases whose conversation's messages have changed since they were graded."""
    changed, rules = set(), dict[int, InboxRules]()
    for batch in in_batches(case_ids, BATCH):
        cases = Case.objects.filter(pk__in=batch, is_erased=False)
        for case in cases.select_related("conversation").defer("conversation__search_words"):
            if (conversation := case.conversation) is None:
                continue
            if conversation.flow_id not in rules:
                rules[conversation.flow_id] = Inbox.of(conversation.flow).rules()
            if _messages(_transcript(conversation, rules[conversation.flow_id])) != _messages(case.transcript or []):
                changed.add(case.pk)
    return changed


def _messages(transcript: Transcript) -> list[tuple[str, str]]:
    return [(entry.role, entry.text) for entry in transcript if isinstance(entry, Message)]


def _transcript(conversation: Conversation, rules: InboxRules) -> Transcript:
    """The transcript without internal notes and activity, since results go to the judge and can be shared."""
    entries = conversation.transcript(rules)
    return [entry for entry in entries if entry.role != "note" and not isinstance(entry, Activity)]


def _case(run: Run, position: int, conversation: Conversation, rules: InboxRules) -> Case:
    assert conversation.recorded
    return Case(
        run=run,
        position=position,
        title=str(conversation),
        simulation_key=UUID(conversation.id_hash[:32]),
        conversation=conversation,
        facts=ConversationFacts(customer=conversation.recorded.customer, has_events=conversation.has_events),
        transcript=_transcript(conversation, rules),
        ending=conversation.ending,
    )
