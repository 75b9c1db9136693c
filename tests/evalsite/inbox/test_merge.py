import json
from itertools import permutations

import pytest

from evalsite.inbox import ingest as ingesting
from evalsite.inbox.importers.files import read_file
from evalsite.inbox.importers.types import ImportAnswers
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.erase_conversation import erase_conversation
from tests.support.conversations import real_conversation, tool_call
from tests.support.running import command

HEAD = "conversation_id,role,text,time,status,customer name\n"
MONDAY = ["customer,Oi,2025-03-17 10:00", "bot,Olá,2025-03-17 10:01"]
TUESDAY = ["customer,Não chegou,2025-03-18 09:00", "bot,Olá,2025-03-18 09:01"]
WEDNESDAY = ["customer,Chegou,2025-03-19 09:00"]


@pytest.fixture
def bring(flow, tmp_path):
    """Imports a table's rows or JSON payloads as one file, and gives what was updated and skipped."""

    def bring(*items, replace=False):
        is_table = isinstance(items[0], str)
        (tmp_path / "file").write_text(HEAD + "".join(f"1,{row}\n" for row in items) if is_table else json.dumps(items))
        outcome = ingesting.ingest(SYSTEM_ACTOR, flow, read_file(tmp_path / "file", ImportAnswers()), replace=replace)
        return outcome.updated, outcome.skipped

    return bring


@pytest.fixture(params=["apart", "together"])
def in_any_order(request, bring, flow):
    """What the inbox holds after each order of these payloads, in one file or in a file each."""

    def results(*payloads):
        for ordered in permutations(payloads):
            flow.conversations.all().delete()
            files = [ordered] if request.param == "together" else [[payload] for payload in ordered]
            assert not any(bring(*file)[1] for file in files)
            assert all(bring(*file) == (0, 0) for file in files)
            yield flow.conversations.get()

    return results


def said(row):
    return [(part.kind, part.text) for part in row.recorded.parts if part.kind != "activity"]


def texts(flow):
    return [text for _kind, text in said(flow.conversations.get())]


def ticket(*comments, **fields):
    return {"ticket": {"id": 1, "requester_id": 5, **fields}, "comments": list(comments)}


def comment(body, number=1, public=True):
    return {"id": number, "author_id": 5, "body": body, "public": public, "created_at": f"2025-03-1{number}"}


PRIVACY_CHANGE = {"id": 9, "type": "CommentPrivacyChange", "comment_id": 1, "public": False}
MADE_PRIVATE = {"type": "zen:event-type:ticket.comment_made_private", "detail": {"id": "1"}}


@pytest.mark.parametrize(
    "word",
    [
        ticket(comment("Secret", public=False), updated_at="2025-03-11"),
        ticket(comment("Secret", public=False)),
        {"ticket_id": 1, "created_at": "2025-03-12", "events": [PRIVACY_CHANGE]},
        MADE_PRIVATE | {"event": {"comment": {"id": "1", "is_public": False}}},
    ],
)
def test_a_comment_that_was_made_private_is_a_note(in_any_order, word):
    for row in in_any_order(ticket(comment("Secret"), description="Secret", updated_at="2025-03-12"), word):
        assert said(row) == [("note", "Secret")]
        assert "Secret" not in row.title


def intercom(body, **fields):
    return {"type": "conversation", "id": "1", "source": {"body": body, "author": {"type": "user"}, **fields}}


def chatwoot(content, **attributes):
    return {"id": 1, "conversation_id": 1, "message_type": 0, "content": content, "content_attributes": attributes}


@pytest.mark.parametrize(
    ("whole", "redacted"),
    [
        (ticket(comment("Card 41111111 it is")), ticket(comment("Card ▇▇▇ it is"))),
        (ticket(description="Card 41111111"), ticket(comment("Card ▇▇▇▇▇▇▇▇"))),
        (ticket(comment("Card 41111111"), updated_at="2025-03-12"), ticket(comment("Card"), updated_at="2025-03-13")),
        (intercom("Card 41111111, as you asked"), intercom(None, redacted=True)),
        (chatwoot("Card 41111111, as you asked"), chatwoot("Deleted", deleted=True)),
    ],
)
def test_redacted_text_does_not_come_back(in_any_order, whole, redacted):
    for row in in_any_order(whole, redacted):
        assert "4111" not in row.recorded.model_dump_json() + row.title + row.search_words


@pytest.mark.parametrize("dated", [{}, {"updated_at": "2025-03-11"}, {"updated_at": "2025-03-12"}])
def test_an_older_payload_does_not_reopen(in_any_order, dated):
    closed = ticket(comment("Hi"), status="solved", updated_at="2025-03-12")
    assert all(row.is_closed for row in in_any_order(ticket(comment("Hi"), status="open", **dated), closed))


@pytest.mark.parametrize(
    "reopened",
    [ticket(status="open", updated_at="2025-03-13"), ticket(comment("Again", 3), status="open")],
)
def test_a_newer_payload_or_a_further_message_reopens(bring, flow, reopened):
    bring(ticket(comment("Hi"), status="solved", updated_at="2025-03-12"))
    bring(reopened)
    assert not flow.conversations.get().is_closed


def test_a_table_keeps_its_notes_its_redactions_and_its_end(bring, flow):
    bring("customer,CPF [redacted]", "note,Careful", "note,Rude", "bot,Done,,closed")
    assert bring("customer,CPF 52998224725", "bot,Careful", "bot,Done,,open") == (0, 0)
    assert flow.conversations.get().is_closed
    bring("customer,CPF 52998224725", "bot,Careful", "bot,Done", "customer,Thanks")
    assert said(flow.conversations.get()) == [
        ("customer", "CPF [redacted]"),
        ("note", "Careful"),
        ("note", "Rude"),
        ("agent", "Done"),
        ("customer", "Thanks"),
    ]


def test_a_shorter_version_may_still_mark_a_note(bring, flow):
    bring("customer,Hi", "bot,Careful", "bot,Done")
    bring("customer,Hi", "note,Careful")
    assert [kind for kind, _text in said(flow.conversations.get())] == ["customer", "note", "agent"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["customer,Oi", "bot,Um"], ["customer,Oi", "bot,Dois"]),
        (["customer,Oi", "bot,Um"], ["customer,Oi", "bot,Dois", "bot,Três"]),
        (["customer,Oi", "bot,Um", "customer,Ok"], ["customer,Ok"]),
        (MONDAY, [MONDAY[0], "bot,Outro,2025-03-17 10:02"]),
        (MONDAY, ["customer,Outro,2025-04-17 10:00"]),
        ([f"{MONDAY[0]},,Ana"], [f"{TUESDAY[0]},,Rui"]),
        ([f"{MONDAY[0]},closed"], TUESDAY),
    ],
)
def test_a_different_conversation_with_the_same_id_is_skipped(bring, flow, first, second):
    bring(*first)
    before = flow.conversations.get().recorded
    assert (bring(*second), flow.conversations.get().recorded) == ((0, 1), before)


@pytest.mark.parametrize("days", [*permutations([MONDAY, TUESDAY, WEDNESDAY]), (MONDAY + TUESDAY, TUESDAY + WEDNESDAY)])
def test_daily_exports_of_one_conversation_are_merged(bring, flow, days):
    assert [bring(*day) for day in days][1:] == [(1, 0)] * (len(days) - 1)
    assert all(bring(*day) == (0, 0) for day in days)
    assert texts(flow) == ["Oi", "Olá", "Não chegou", "Olá", "Chegou"]


def test_the_same_customer_may_continue_an_ended_conversation(bring, flow):
    bring(f"{MONDAY[0]},closed,Ana")
    bring(f"{TUESDAY[0]},open,Ana")
    assert (texts(flow), flow.conversations.get().is_closed) == (["Oi", "Não chegou"], False)


def test_a_note_imported_later_is_inserted_in_time_order(bring, flow):
    bring(*MONDAY)
    bring("note,Ligar,2025-03-18 09:00")
    assert texts(flow) == ["Oi", "Olá", "Ligar"]


def test_a_missing_row_is_inserted_in_order(bring, flow):
    bring("customer,Oi", "customer,Obrigado")
    bring("customer,Oi", "bot,Olá", "customer,Obrigado")
    assert texts(flow) == ["Oi", "Olá", "Obrigado"]


def test_replacing_corrects_a_wrong_import_but_not_an_erasure(bring, flow, tmp_path):
    bring("note,Wrong", "bot,Also wrong")
    (tmp_path / "right").write_text(f"{HEAD}1,customer,Right\n")
    assert json.loads(command("ingest", "Shop", tmp_path / "right", "--replace", "--json").out)["updated"] == 1
    assert said(flow.conversations.get()) == [("customer", "Right")]
    erase_conversation(SYSTEM_ACTOR, flow.conversations.get())
    assert (bring("customer,Right", replace=True), flow.conversations.get().recorded) == ((0, 1), None)


def test_payloads_in_a_replacing_file_still_are_merged(bring, flow):
    bring(ticket(comment("Wrong", 3)))
    file = (ticket(comment("One")), ticket(comment("Other"), id=2), ticket(comment("Two", 2)))
    assert [bring(*file, replace=True) for _again in range(2)] == [(1, 0), (0, 0)]
    assert said(flow.conversations.get(source_id="1")) == [("customer", "One"), ("customer", "Two")]


def test_a_call_in_the_last_batch_marks_every_earlier_batch(flow, monkeypatch):
    monkeypatch.setattr(ingesting, "BATCH", 2)
    earlier = [real_conversation() for _ in range(6)]
    ingesting.ingest(SYSTEM_ACTOR, flow, [*earlier, real_conversation("Hi", tool_call("get"))])
    assert list(flow.conversations.values_list("has_events", flat=True)) == [True] * 7


def test_an_interrupted_import_has_marked_that_its_file_records_calls(flow, monkeypatch):
    def interrupted():
        yield from (real_conversation(), real_conversation("Hi", tool_call("get")), real_conversation())
        raise KeyboardInterrupt

    monkeypatch.setattr(ingesting, "BATCH", 1)
    with pytest.raises(KeyboardInterrupt):
        ingesting.ingest(SYSTEM_ACTOR, flow, interrupted())
    assert list(flow.conversations.values_list("has_events", flat=True)) == [True] * 3
