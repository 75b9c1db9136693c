"""A deleted monitor's results count nowhere, even before a worker has purged them."""

from evalsite.assistant.real_conversations import masked_conversations
from evalsite.monitors.actions import delete_monitor
from tests.support.conversations import store_conversation


def test_the_operator_is_not_told_of_its_failures(flow, lead, watch, no_purge):
    conversation = store_conversation(flow, "Where is it?", "Poor")
    monitor = watch()
    assert masked_conversations(flow, [conversation.pk])[0].faults
    delete_monitor(lead, monitor)
    assert not masked_conversations(flow, [conversation.pk])[0].faults
