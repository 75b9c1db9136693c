"""Reads what customers wrote in stored conversations, masked where it will leave the server."""

from collections.abc import Collection, Iterable
from itertools import groupby, islice

from evalsite.core.batches import in_batches
from evalsite.flows.models import Flow
from evalsite.flows.transcript import visible_messages
from evalsite.inbox.masking import Masker
from evalsite.inbox.models import Inbox
from evalsite.inbox.recorded import RecordedConversation
from evalsite.inbox.rules import InboxRules
from evalsite.insights.grouping.questions import TURNS_READ, question_in
from evalsite.insights.models import Topic

READ_TOGETHER = 100


def customers_turns(flow: Flow, ids: Iterable[int], *, masked: bool) -> dict[int, list[str]]:
    """Each conversation's first turns, by its id. An erased one is left out."""
    rules, found = Inbox.of(flow).rules(), {}
    for batch in in_batches(ids, READ_TOGETHER):
        for pk, recorded in flow.conversations.filter(pk__in=batch).values_list("pk", "recorded"):
            if recorded:
                found[pk] = _turns(flow, recorded, rules, masked)
    return found


def sample_questions(topic: Topic, flow: Flow, count: int, boilerplate: Collection[str], *, masked: bool) -> list[str]:
    """The questions of some of the topic's conversations, from the most typical to middling ones."""
    ids = list(topic.placements.order_by("-similarity", "pk").values_list("pk", flat=True))
    chosen = ids[:: max(len(ids) * 2 // 3 // count, 1)][:count]
    turns = customers_turns(flow, chosen, masked=masked)
    return [question for pk in chosen if (question := question_in(turns.get(pk, []), boilerplate))]


def _turns(flow: Flow, recorded: RecordedConversation, rules: InboxRules, masked: bool) -> list[str]:
    transcript = rules.transcript(recorded)
    runs = groupby(visible_messages(transcript), lambda message: message.role == "customer")
    turns = list(islice(([it.text for it in messages] for is_customers, messages in runs if is_customers), TURNS_READ))
    # An e-mail may have only a subject.
    turns += [[recorded.subject]] if recorded.subject else []
    if masked and turns:
        masker = Masker(transcript, recorded.customer, flow.draft.config)
        turns = [list(map(masker.text, texts)) for texts in turns]
    return ["\n".join(texts) for texts in turns]
