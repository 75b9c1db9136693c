import json
from dataclasses import replace

import pytest
from django.core.exceptions import PermissionDenied

from evalsite.assistant.masked_conversations import MaskedConversation
from evalsite.flows.transcript import ConnectorCall, Message, Retrieval
from evalsite.llm.calls.models import ModelCall
from evalsite.topic_fixes.actions import start_diagnosis
from evalsite.topic_fixes.causes import checked_diagnoses, evidence_in
from evalsite.topic_fixes.failures import TopicFailures
from evalsite.topic_fixes.models import ConversationDiagnosis, DiagnosisJob
from evalsite.topic_fixes.tasks import diagnose_failures
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.sharing import share
from evaluations.actions.erase_conversation import erase_conversation
from tests.evalsite.topic_fixes.traffic import RULE, add_to, diagnoses, double_charge
from tests.support.conversations import import_conversations, part, real_conversation
from tests.support.factories import UserFactory
from tests.support.model_server import failure, fenced_rows
from tests.support.pages import Browser

CHAT = [Message(role="customer", text="Where is my money?"), Message(role="agent", text="It takes 15 working days.")]


def read(topic):
    diagnose_failures(start_diagnosis(SYSTEM_ACTOR, TopicFailures(topic)).pk)


@pytest.mark.parametrize(
    ("cause", "quote", "kept"),
    [
        ("wrong_content", "agent: It takes  15 working days.", ("wrong_content", "It takes 15 working days.")),
        ("wrong_content", "5 working days", ("other", "")),
        ("wrong_content", "my money? It takes", ("other", "")),
        ("wrong_content", "The customer is a fraud.", ("other", "")),
        ("connector", "Where is my money?", ("other", "")),
        ("needless_handoff", "Where is my money?", ("other", "")),
    ],
)
def test_a_quote_or_cause_that_the_conversation_does_not_bear_out_is_dropped(cause, quote, kept):
    conversation = MaskedConversation(7, "abandoned", [*CHAT, Message(role="note", text="The customer is a fraud.")])
    rows = [{"conversation": number, "cause": cause, "quote": quote} for number in (1, 2, 0, "1", [1])]
    found = checked_diagnoses({"diagnoses": rows}, [conversation])
    assert {pk: (it.cause, it.quote) for pk, it in found.items()} == {7: kept}


def test_evidence_names_empty_searches_and_the_calls_that_failed_for_good():
    calls = [ConnectorCall(name=name, error="Down") for name in ("look", "pay")] + [
        ConnectorCall(name="look", result=1)
    ]
    found = evidence_in(MaskedConversation(1, "handoff", [*CHAT, *calls, Retrieval(query="money", articles=[])]))
    assert list(map(str, found)) == ["A call to pay failed", "The agent's search found nothing"]


def test_failures_are_read_masked_and_once_and_a_sample_says_so(browser, model, topic, monkeypatch):
    add_to(topic, double_charge(), double_charge(), real_conversation("All good", "Great.", ending="resolved"))
    model.operator, page = diagnoses(), lambda: browser.get(topic.get_absolute_url())
    page().press("Find out why")
    diagnose_failures(DiagnosisJob.objects.get().pk)
    assert page().texts("#causes h3, #causes q") == ["Missing content 2 of 2 read", RULE]
    assert "A teammate answered: 2 of 2" in page().text
    assert not any(secret in json.dumps(model.requests) for secret in ("Marta", "Figueira", "secret shopper"))
    assert list(ModelCall.objects.values_list("role", "flow_id")) == [("causes", topic.flow_id)]

    add_to(topic, double_charge())
    assert "Only 2 of the 3 failed conversations have been read" in page().text
    read(topic)
    read(topic)
    assert [len(fenced_rows(request, "failures")) for request in model.requests] == [2, 1]
    monkeypatch.setattr("evalsite.topic_fixes.failures.SAMPLE_SIZE", 2)
    assert "An estimate, from a random sample of 2 of the 3 failed" in page().text


@pytest.mark.parametrize(("answer", "shown"), [("Hello.", "no usable answer"), (failure(401), "key")])
def test_a_model_that_fails_leaves_the_failures_unread(browser, model, topic, answer, shown):
    add_to(topic, double_charge())
    model.operator = answer
    read(topic)
    page = browser.get(topic.get_absolute_url())
    assert shown in page.texts("#causes .banner")[0]
    assert page.texts("#causes button, #causes h3") == ["Find out why"]


def test_erasing_or_changing_a_conversation_removes_its_quote(model, topic):
    erased, changed, kept = add_to(topic, double_charge(), double_charge(id="grows"), double_charge())
    model.operator = diagnoses()
    read(topic)
    erase_conversation(SYSTEM_ACTOR, erased)
    longer = double_charge(id="grows")
    parts = [*changed.recorded.parts, part("customer", "Hello?", at=changed.last_at)]
    import_conversations(topic.flow, replace(longer, recorded=longer.recorded.changed(parts=parts)))
    assert list(ConversationDiagnosis.objects.values_list("pk", flat=True)) == [kept.pk]


def test_a_conversation_that_is_erased_while_the_model_reads_it_gets_no_quote(model, topic, monkeypatch):
    erased, kept = add_to(topic, double_charge(), double_charge())

    def erase_then_check(written, conversations):
        erase_conversation(SYSTEM_ACTOR, erased)
        return checked_diagnoses(written, conversations)

    monkeypatch.setattr("evalsite.topic_fixes.tasks.checked_diagnoses", erase_then_check)
    model.operator = diagnoses()
    read(topic)
    assert list(ConversationDiagnosis.objects.values_list("pk", flat=True)) == [kept.pk]


def test_a_reader_sees_the_causes_and_can_do_nothing(model, topic):
    add_to(topic, double_charge())
    model.operator = diagnoses()
    read(topic)
    add_to(topic, double_charge())
    share(SYSTEM_ACTOR, topic.flow, reader := UserFactory(workspace=topic.flow.workspace), Level.READ)
    page = Browser(reader).get(topic.get_absolute_url())
    assert page.texts("#causes q") == [RULE]
    assert not {"Read 1 more", "Make tests", "Fix", "Compare before and after"} & set(page.texts("button"))
    with pytest.raises(PermissionDenied):
        start_diagnosis(reader, TopicFailures(topic))


def test_the_causes_follow_the_pages_filters(browser, model, topic):
    by_mail, _other = add_to(topic, double_charge(), double_charge())
    topic.flow.conversations.filter(pk=by_mail.pk).update(channel="email")
    page = browser.open("topic", topic.pk, channel="email")
    assert "would read 1 of the 1 failed" in page.text
    page.press("Find out why")
    assert DiagnosisJob.objects.get().conversation_ids == [by_mail.pk]
