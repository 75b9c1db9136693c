"""Received spans fill the inbox. The lease's subquery and the upsert differ between SQLite and PostgreSQL."""

import random
from contextlib import suppress
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from evalsite.flows.open_cases.models import SentMessage
from evalsite.flows.open_cases.sent_messages import record_sent
from evalsite.flows.protocols.shared.client import AgentSession
from evalsite.flows.trace_context import new_trace_id
from evalsite.flows.turns import new_case_id
from evalsite.inbox.assembly.actions import receive_spans
from evalsite.inbox.assembly.models import Assembly
from evalsite.inbox.assembly.tasks import delete_unused_traces
from evalsite.inbox.importers.formats.otlp.outline import outline
from evalsite.inbox.masking.masker import Masker
from evalsite.inbox.models import Inbox
from evalsite.jobs.leases import MAX_ATTEMPTS
from evalsite.monitors.actions import conversations_to_grade
from evalsite.monitors.models import MonitorRule
from evalsite.traces.actions import make_token
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.erase_conversation import erase_conversation
from evaluations.actions.save_or_mask_replay import prepare_replay
from evaluations.tasks import apply_retention
from tests.evalsite.inbox.assembly.chats import Chat, deliver, inbox_of
from tests.evalsite.traces.sending import captured, captured_spans, read
from tests.support.conversations import part, store_conversation
from tests.support.factories import FlowFactory
from tests.support.jobs import run_pending

pytestmark = pytest.mark.django_db
HELLO = ["customer: Hi", "agent: Hello."]


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("evalsite.inbox.assembly.tasks.PAUSE_SECONDS", 0)


@pytest.fixture
def tab(client, lead, flow):
    client.force_login(lead)
    return lambda: client.get(reverse("traces", args=[flow.pk])).text


def test_an_export_becomes_a_conversation_that_the_tab_links_to(client, flow, tab):
    store_conversation(flow, "From a file")
    headers = {"Authorization": f"Bearer {make_token(SYSTEM_ACTOR, flow, 'production')}"}
    for name in ("langgraph-openinference", "langgraph-openinference"):
        client.post("/v1/traces", captured(name), "application/x-protobuf", headers=headers)
    assert "Spans that are waiting for a worker" in tab()
    run_pending(Assembly)
    link = f"{reverse('inbox', args=[flow.pk])}?source=traces"
    assert f'{link}">1 conversation in the inbox came from traces.' in tab()
    listed = client.get(link).text
    assert ("Where is order A1?" in listed, "From a file" in listed) == (True, False)
    row = flow.conversations.get(source_id="chat-7")
    assert (row.message_count, row.has_events, row.agent_spoke) == (4, True, True)
    assert "Cancelling an order" in client.get(row.get_absolute_url()).text


@pytest.mark.parametrize("seed", range(6))
def test_any_order_and_batching_gives_the_same_conversations(flow, seed):
    rng, chats, expected = random.Random(seed), [Chat("one"), Chat("two")], {}
    for chat in chats:
        for _ in range(rng.randint(2, 4)):
            question, reply, tool = rng.choice(["yes", "no"]), rng.choice(["Sure?", "Done."]), rng.choice(["", "pay"])
            history = rng.choice([chat.history, chat.history[-2:], []])
            chat.turn(question, reply, history=history, tool=tool, retried=rng.random() < 0.3, checked=seed % 2)
            turn = [f"customer: {question}", *([f"call: {tool}"] if tool else []), f"agent: {reply}"]
            expected.setdefault(chat.id, []).extend(turn)
    real = captured_spans(["pydantic-ai", "langgraph-openinference-double", "agents-openllmetry"][seed % 3])
    spans = [*read(*chats[0].spans, *chats[1].spans), *real]
    receive_spans((at_once := FlowFactory()).pk, spans)
    waiting = rng.sample(spans, len(spans)) + rng.sample(spans, 5)
    while waiting:
        size = rng.randint(1, 16)
        receive_spans(flow.pk, waiting[:size])
        waiting = waiting[size:]
        if rng.random() < 0.8 or not waiting:
            run_pending(Assembly)
            # As retention does, when days pass between two requests.
            flow.spans.all().delete()
    columns = ("source_id", "recorded", "title", "started_at", "last_at", "message_count", "has_events")
    found, whole = (list(it.conversations.order_by("source_id").values_list(*columns)) for it in (flow, at_once))
    assert found == whole
    assert {name: inbox_of(flow)[name] for name in expected} == expected


@pytest.mark.parametrize("session", [lambda: AgentSession().own_id, new_case_id, lambda: f"web:{new_case_id()}"])
def test_a_case_that_lost_its_trace_context_is_known_by_its_session_id(flow, tab, session):
    request, *inside = Chat(session()).turn("Hi", "Hello.")
    for spans in (inside[1:], [request], inside):
        deliver(flow, spans)
    assert not flow.conversations.exists()
    assert "not from a real customer" in tab()


def test_a_case_s_traces_are_not_traffic_and_other_ids_of_that_form_are(flow):
    chat = Chat("chosen-by-the-agent")
    deliver(flow, chat.turn("Hi", "Hello.", trace=new_trace_id()))
    assert not flow.stored_traces.exists()
    deliver(flow, chat.turn("And?", "That is all."))
    deliver(flow, Chat("ab" * 16).turn("Hi", "Hello."))
    assert inbox_of(flow) == {"ab" * 16: HELLO}


def test_a_case_with_neither_our_trace_nor_our_ids_is_known_by_what_was_sent_and_when(flow):
    make_token(SYSTEM_ACTOR, flow, "staging")
    for text in ("Hi", asked := "Where is my order B-2001?"):
        record_sent(flow.pk, text)
    SentMessage.objects.update(at=timezone.now() - timedelta(hours=1))
    case, real = Chat("41"), Chat("42").turn("Hi", "Hello.") + Chat("43", days_ago=1).turn(asked, "Here.")
    deliver(flow, case.turn("Hi", "Hello.") + real)
    request, *inside = case.turn(asked, "Here.")
    for spans in (inside, [request], case.turn("Bye", "Goodbye.")):
        deliver(flow, spans)
    assert sorted(inbox_of(flow)) == ["42", "43"]


def test_two_customers_who_share_a_conversation_id_are_not_merged(flow, tab):
    chat = Chat("default")
    for name in ("bob", "ana"):
        chat.model(chat.begin({"session.id": chat.id, "user.id": name}), [f"user: I am {name}."], "Hello.")
    deliver(flow, chat.spans[2:])
    deliver(flow, chat.spans[:2])
    assert inbox_of(flow) == {"default": ["customer: I am bob.", "agent: Hello."]}
    assert "began with another user id" in tab()


def test_a_conversation_that_is_too_long_keeps_what_it_has_and_stores_no_more(flow, tab, monkeypatch):
    monkeypatch.setattr("evalsite.inbox.importers.fields.MAX_PARTS", 2)
    chat = Chat()
    for _ in range(4):
        deliver(flow, chat.turn("Hi", "Hello."))
    assert (inbox_of(flow), flow.stored_traces.exclude(reading=None).count()) == ({"chat-1": HELLO}, 2)
    assert "The conversation has more than" in tab()


def test_a_trace_from_the_future_does_not_put_off_retention(flow, tab):
    deliver(flow, Chat().turn("Hi", "Hello.") + Chat(days_ago=-400).turn("And?", "No."))
    assert (inbox_of(flow), "dated in the future" in tab()) == ({"chat-1": HELLO}, True)


def test_erasing_reaches_the_copy_that_was_graded_before_its_id_came(flow, monkeypatch):
    # As for a conversation that has a case.
    monkeypatch.setattr("evalsite.inbox.assembly.stored_traces._delete_emptied", lambda *_: None)
    request, *inside = Chat().turn("Hi", "Hello.")
    deliver(flow, inside)
    deliver(flow, [request])
    assert len(inbox_of(flow)) == 2
    erase_conversation(SYSTEM_ACTOR, flow.conversations.get(source_id="chat-1"))
    assert inbox_of(flow) == {}


@pytest.mark.parametrize("id", ["chat-1", ""])
def test_an_erased_conversation_does_not_come_back(flow, tab, id):
    chat = Chat(id)
    first = chat.turn("Hi", "Hello.")
    deliver(flow, first)
    erase_conversation(SYSTEM_ACTOR, flow.conversations.get())
    deliver(flow, first[1:])
    deliver(flow, chat.turn("And?", "That is all.") if id else first)
    assert (inbox_of(flow), flow.spans.count()) == ({}, 0)
    assert all(kept == (None, []) for kept in flow.stored_traces.values_list("reading", "spans"))
    assert "was erased" in tab()


def test_retention_erases_a_conversation_s_traces_and_those_that_have_none(flow):
    deliver(flow, Chat(days_ago=10).turn("Hi", "Hello.") + Chat("").turn("Hi", "Hello.", tool="pay")[2:3])
    flow.workspace.retention_days = 5
    flow.workspace.save()
    flow.stored_traces.update(updated_at=timezone.now() - timedelta(days=6))
    assert flow.stored_traces.count() == 2
    apply_retention()
    delete_unused_traces()
    assert (inbox_of(flow), list(flow.stored_traces.values_list("reading", "spans"))) == ({}, [(None, [])])


def test_a_monitor_waits_until_spans_have_stopped_arriving(flow, monkeypatch):
    deliver(flow, Chat(days_ago=3).turn("Hi", "Hello.") + Chat("today").turn("Hi", "Hello."))
    assert not conversations_to_grade(flow, MonitorRule(), None)
    later = timezone.now() + timedelta(minutes=16)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert [row.source_id for row in conversations_to_grade(flow, MonitorRule(), None)] == ["chat-1"]


def test_a_replay_of_it_is_masked(flow):
    chat = Chat()
    chat.turn("I am at ana.lima@gmail.com", "Thanks.")
    chat.turn("Cancel it.", "Done.", tool="cancel_order")
    deliver(flow, chat.spans)
    row = flow.conversations.get()
    scenario = prepare_replay(row, len(row.transcript(Inbox.of(flow).rules())) - 1).scenario
    assert ([turn.role for turn in scenario.history], list(scenario.connectors)) == (
        ["customer", "agent", "customer"],
        ["cancel_order"],
    )
    assert "ana.lima" not in scenario.model_dump_json()


def test_what_the_agent_retrieved_is_masked(flow):
    chat = Chat()
    found = '[{"title": "Ticket of ana.lima@gmail.com", "content": "Refund it, and tell ana.lima@gmail.com."}]'
    retrieval = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": found}
    chat.begin(retrieval, chat.turn("Hi", "Hello.")[1])
    deliver(flow, chat.spans)
    row = flow.conversations.get()
    transcript = row.transcript(Inbox.of(flow).rules())
    masked = str(Masker(transcript, row.recorded.customer, flow.draft.config).transcript(transcript))
    assert ("Refund it" in masked, "ana.lima" in masked) == (True, False)


def test_the_tab_says_why_traces_were_left_out_or_not_joined(flow, tab):
    store_conversation(flow, "Another", id="taken")
    receive_spans(flow.pk, captured_spans("pydantic-ai-nocontent"))
    deliver(flow, [*Chat("").turn("Hi", "Hello."), *Chat("taken").turn("Hi", "Hello."), Chat().begin()])
    page = tab()
    for words in ("2 traces", "include_content=True", "a conversation of its own", "from a helpdesk or another file"):
        assert words in page
    assert "No span is from an agent" in page
    assert sorted(inbox_of(flow).values()) == [["customer: Another"], HELLO]


def test_a_file_s_copy_of_a_traced_conversation_keeps_what_it_added(flow):
    chat = Chat()
    deliver(flow, chat.turn("Hi", "Hello."))
    store_conversation(flow, "Hi", "Hello.", part("teammate", "Ana here."), id="chat-1", hours_ago=None)
    deliver(flow, chat.spans)
    assert inbox_of(flow) == {"chat-1": [*HELLO, "teammate: Ana here."]}


def test_a_trace_that_crashes_the_worker_costs_no_other_trace_of_its_request(flow, monkeypatch):
    spans = {id: read(*Chat(id).turn("Hi", "Hello.")) for id in ("first", "bad", "last")}
    receive_spans(flow.pk, [span for trace in spans.values() for span in trace])

    def crashing(span):
        if span.trace_id == spans["bad"][0].trace_id:
            raise MemoryError
        return outline(span)

    monkeypatch.setattr("evalsite.inbox.assembly.tasks.outline", crashing)
    for _attempt in range(2 * MAX_ATTEMPTS + 1):
        with suppress(MemoryError):
            run_pending(Assembly)
        Assembly.objects.update(lease_until=timezone.now() - timedelta(minutes=1))
    assert inbox_of(flow) == {"first": HELLO, "last": HELLO}
    assert (Assembly.objects.get().spans_given_up, flow.span_batches.count()) == (3, 0)


def test_only_the_batch_on_which_workers_kept_dying_is_given_up(flow, tab):
    for id in ("first", "second"):
        receive_spans(flow.pk, read(*Chat(id).turn("Hi", "Hello.")))
    Assembly.objects.update(lease_attempts=MAX_ATTEMPTS)
    run_pending(Assembly)
    assert inbox_of(flow) == {"second": HELLO}
    assert "kept failing on them: 3." in tab()
