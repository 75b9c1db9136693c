import json

import pytest
from django.db import connection

from evalsite.inbox.actions import change_rules
from evalsite.inbox.models import Inbox
from evalsite.inbox.search import mentioning
from evalsite.jobs.leases import MAX_ATTEMPTS
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.support.conversations import import_conversations, part, real_conversation, store_conversation, tool_call
from tests.support.jobs import run_pending
from tests.support.running import command

pytestmark = pytest.mark.sqlite

TABLE = "conversation_id,role,text\n1,customer,Olá\n1,agent,Oi!\n2,customer,Hi\n"


@pytest.fixture
def ingest(flow, tmp_path):
    def ingest(content, *options):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return command("ingest", "Shop", tmp_path / "file", "--json", *options)

    return ingest


def listed():
    return [json.loads(line) for line in command("conversations", "Shop").out.splitlines()]


def said(conversation):
    return [(entry["role"], entry.get("text")) for entry in conversation["transcript"]]


def counts(outcome):
    return outcome.created, outcome.updated, outcome.unchanged, outcome.skipped


def test_importing_twice_changes_nothing_and_a_longer_version_updates(ingest):
    assert json.loads(ingest(TABLE).out) == {"created": 2, "updated": 0, "unchanged": 0, "skipped": []}
    assert json.loads(ingest(TABLE).out) == {"created": 0, "updated": 0, "unchanged": 2, "skipped": []}
    assert json.loads(ingest(TABLE + "2,agent,Yes?\n").out) == {
        "created": 0,
        "updated": 1,
        "unchanged": 1,
        "skipped": [],
    }
    assert json.loads(ingest(TABLE).out)["unchanged"] == 2
    assert [(item["id"], item["closed"], item["ending"], said(item)) for item in listed()] == [
        ("1", True, "unknown", [("customer", "Olá"), ("agent", "Oi!")]),
        ("2", True, "unknown", [("customer", "Hi"), ("agent", "Yes?")]),
    ]


def test_a_spreadsheets_csv_is_the_same_file_as_a_clean_one(ingest):
    ingest(TABLE)
    saved = "\ufeffConversa;Papel;Mensagem\r\n1;cliente;Olá\r\n1;bot;Oi!\r\n;;\r\n2;cliente;Hi\r\n"
    assert json.loads(ingest(saved).out) == {"created": 0, "updated": 0, "unchanged": 2, "skipped": []}


def test_a_bad_record_is_named_and_the_rest_arrive(ingest):
    good = json.dumps({"id": "a", "messages": [{"role": "user", "content": "Hi"}]})
    printed = ingest(f"{good}\n{{broken\n{json.dumps(json.loads(good) | {'id': 'b'})}\n")
    result = json.loads(printed.out)
    assert (printed.status, result["created"], [skip["where"] for skip in result["skipped"]]) == (0, 2, ["line 2"])


def test_a_date_that_could_be_read_two_ways_is_asked_about(ingest, flow):
    table = "conversation_id,role,text,time\n1,customer,Hi,03/04/2025 10:00\n"
    refused = ingest(table)
    assert (refused.status, refused.out, flow.conversations.count()) == (2, "", 0)
    assert "--date-order" in refused.err
    ingest(table, "--date-order", "dmy")
    assert flow.conversations.get().last_at.month == 4


def test_columns_and_roles_can_be_named(ingest):
    ingest(
        "a,b,c\n1,X,Hi\n1,Y,Yes?\n",
        *(f"--column={it}" for it in ("conversation_id=a", "role=b", "text=c")),
        "--role=X=customer",
        "--role=Y=agent",
    )
    assert said(listed()[0]) == [("customer", "Hi"), ("agent", "Yes?")]


@pytest.mark.parametrize("options", [["--column", "colour=a"], ["--role", "X=robot"]])
def test_an_unknown_option_value_is_refused(ingest, options):
    assert "takes one of" in ingest(TABLE, *options).err


def test_a_missing_file_is_refused(flow):
    printed = command("ingest", "Shop", "/nowhere/file.csv")
    assert (printed.status, "cannot be read" in printed.err) == (2, True)


def test_the_ai_author_is_picked_once_and_covers_old_and_new_conversations(ingest):
    table = "conversation_id,role,text\n{0},customer,Hi\n{0},Tina,Yes?\n{0},Bob,Here.\n"
    assert "Tina" in ingest(table.format(1)).err
    assert [role for role, _text in said(listed()[0])] == ["customer", "teammate", "teammate"]
    assert ingest(table.format(2), "--ai-author", "tina").err == ingest(table.format(3)).err == ""
    assert {(item["ending"], *(role for role, _text in said(item))) for item in listed()} == {
        ("handoff", "customer", "agent", "teammate")
    }


def test_the_flows_handoff_tools_decide_the_ending(flow):
    default, own = (
        store_conversation(flow, "Hi", tool_call("transfer_to_human")),
        store_conversation(flow, "Hi", tool_call("escalate")),
    )
    failed = store_conversation(flow, "Hi", tool_call("transfer_to_human").changed(error="Nobody is there"))
    assert [row.ending for row in (default, own, failed)] == ["handoff", "unknown", "unknown"]
    change_rules(SYSTEM_ACTOR, flow, ["escalate"], [])
    assert [row.ending for row in flow.conversations.order_by("pk")] == ["unknown", "handoff", "unknown"]
    assert Inbox.of(flow).resorted_until is None


@pytest.mark.parametrize(("stops", "handoffs", "notices"), [(MAX_ATTEMPTS - 1, 3, 0), (MAX_ATTEMPTS, 1, 1)])
def test_a_worker_applies_rules_to_a_large_inbox_or_says_that_it_could_not(
    flow, lead, monkeypatch, stops, handoffs, notices
):
    monkeypatch.setattr("evalsite.inbox.actions.RECLASSIFY_BATCH", 1)
    for _conversation in range(3):
        store_conversation(flow, "Hi", tool_call("escalate"))
    change_rules(SYSTEM_ACTOR, flow, ["escalate"], [])
    Inbox.objects.update(lease_attempts=stops)
    run_pending(Inbox)
    assert (flow.conversations.filter(ending="handoff").count(), lead.notifications.count()) == (handoffs, notices)


@pytest.mark.parametrize(
    ("fields", "is_closed"),
    [
        ({"hours_ago": 23}, False),
        ({"hours_ago": 25}, True),
        ({"hours_ago": None}, True),
        ({"hours_ago": 1, "state": "closed"}, True),
        ({"hours_ago": 999, "state": "open"}, False),
    ],
)
def test_when_a_conversation_is_closed(flow, fields, is_closed):
    assert store_conversation(flow, **fields).is_closed is is_closed


def test_another_conversation_under_a_known_id_overwrites_nothing(flow):
    import_conversations(flow, real_conversation("Refund", "No.", id="1"))
    outcome = import_conversations(flow, real_conversation("Track", "Sure.", "Thanks", id="1"))
    assert (counts(outcome), flow.conversations.get().title) == ((0, 0, 0, 1), "Refund")


def test_payloads_that_each_hold_one_message_are_merged_in_any_order(flow):
    question, answer = (
        real_conversation(part("customer", "Hi", id="1"), id="x"),
        real_conversation(part("agent", "Yes?", id="2"), id="x", hours_ago=47),
    )
    assert counts(import_conversations(flow, answer, question, answer)) == (1, 0, 0, 0)
    recorded = flow.conversations.get().recorded
    assert [item.text for item in recorded.parts] == ["Hi", "Yes?"]


def test_what_is_older_than_the_retention_is_not_imported(flow):
    flow.workspace.retention_days = 1
    assert counts(import_conversations(flow, real_conversation(hours_ago=30), real_conversation(hours_ago=3))) == (
        1,
        0,
        0,
        1,
    )


@pytest.mark.parametrize(
    ("query", "is_found"),
    [
        ("devolucao", True),
        ("PEDIDO devol", True),
        ("A-17", True),
        ("volução", False),
        ("pedido troca", False),
        ("%_", False),
        ("???", False),
        (" ", True),
    ],
)
def test_search_matches_the_starts_of_words_whatever_their_case_or_accents(flow, query, is_found):
    store_conversation(flow, "Quero a devolução do pedido A-17")
    assert flow.conversations.filter(mentioning(query)).exists() is is_found


def test_a_missing_column_is_named_with_the_option_that_gives_it(ingest):
    assert "--column role=HEADING --column text=HEADING" in ingest("id,b,c\n1,X,Hi\n").err


def test_times_are_read_in_the_workspaces_zone(ingest, flow):
    flow.workspace.time_zone = "America/Sao_Paulo"
    flow.workspace.save()
    ingest("id,role,text,time\n1,customer,Hi,2025-03-18 12:00\n")
    assert flow.conversations.get().last_at.isoformat() == "2025-03-18T15:00:00+00:00"


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite maps its file.")
def test_sqlite_mmap_is_restored_after_an_import(flow):
    import_conversations(flow, real_conversation())
    assert connection.cursor().execute("PRAGMA mmap_size").fetchone() == (2**30,)
