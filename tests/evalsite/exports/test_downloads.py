"""Downloads of the inbox, a monitor and the topics, as the people who may read those pages get them."""

import csv
import io
from datetime import datetime

import pytest
from django.urls import reverse
from openpyxl import load_workbook

from evalsite.core.files import spreadsheet_export
from evalsite.reviews.actions.cases import save_answers
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.erase_conversation import erase_conversation
from tests.evalsite.insights.traffic import traffic
from tests.support.api_client import ApiClient
from tests.support.conversations import import_conversations, real_conversation, store_conversation
from tests.support.factories import card, criterion
from tests.support.pages import Browser
from tests.support.topics import TopicFactory


def workbook_rows(content):
    headings, *rows = load_workbook(io.BytesIO(content)).active.values
    return [dict(zip(headings, row, strict=True)) for row in rows]


def exported(page):
    return workbook_rows(page.follow("Export as XLSX").response.getvalue())


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_a_reader_exports_what_the_inbox_shows_and_it_is_logged_without_the_search(flow, complaint, reader):
    store_conversation(flow, "Any tea?", "Yes.")
    [row] = exported(Browser(reader).open("inbox", flow.pk, words="Lima", channel="sms"))
    assert {name: value for name, value in row.items() if value is not None} == {
        "Id": "0042",
        "Title": "=1+1",
        "Started (America/Sao_Paulo)": datetime.fromisoformat("2026-03-01 22:30"),
        "Last message (America/Sao_Paulo)": datetime.fromisoformat("2026-03-01 22:30"),
        "State": "Closed",
        "Ending": "Handed off",
        "Number of messages": complaint.message_count,
        "Counts as failed": "Yes",
        "Topic": "Charged twice",
        "Group of topics": "Billing",
        "Customer's rating, 0 to 100": 25,
        "Rating as given": "2/5",
        "Rating's comment": "Slow & <rude>",
        "Channel": "sms",
        "Language": "pt",
        "Tags": "vip, billing",
        "plan": "007",
        "Customer": "Ana Lima",
        "Customer's attributes": "email = ana@example.com",
        "Conversation": "Customer: =1+1\nAgent: Olá!",
        "Internal notes": "Internal note (Bo): Check the card",
        "Link": f"http://testserver/conversations/{complaint.pk}/",
    }
    entry = flow.workspace.audit_log.get(kind="export")
    assert (entry.actor, str(entry)) == ("rita", "Exported the conversations of “Shop” as XLSX. Rows: 1.")


def test_a_csv_follows_the_readers_language_and_region_and_holds_no_formula(flow, complaint, reader):
    reader.language = "pt-br"
    reader.save()
    text = Browser(reader).download("conversations_csv", flow.pk).decode("utf-8-sig")
    [row] = csv.DictReader(io.StringIO(text), delimiter=";")
    assert (row["Título"], row["plan"], row["Início (America/Sao_Paulo)"]) == ("'=1+1", "'007", "2026-03-01 22:30:00")
    assert "25,0" in row.values()


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_rows_are_read_as_they_are_sent_so_an_erasure_reaches_a_download_under_way(flow, browser, monkeypatch, kind):
    monkeypatch.setattr("evalsite.exports.conversations.BATCH_SIZE", 2)
    monkeypatch.setattr(spreadsheet_export, "PIECE_SIZE", 1)
    import_conversations(flow, *(real_conversation(f"Hi {n}", id=f"n{n}", hours_ago=50 + n) for n in range(5)))
    erase_conversation(SYSTEM_ACTOR, flow.conversations.get(source_id="n1"), [])
    pieces = browser.client.get(reverse(f"conversations_{kind}", args=[flow.pk])).streaming_content
    start = next(pieces)
    erase_conversation(SYSTEM_ACTOR, flow.conversations.get(source_id="n3"), [])
    store_conversation(flow)
    content = start + b"".join(pieces)
    rows = workbook_rows(content) if kind == "xlsx" else csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert [row["Id"] for row in rows] == ["n0", "n2", "n4"]


def test_what_a_workbook_cannot_hold_is_refused_or_marked_and_a_csv_holds_it(flow, browser, monkeypatch):
    import_conversations(flow, real_conversation("word " * 7000 + "END"), real_conversation(hours_ago=99))
    page = browser.open("inbox", flow.pk)
    assert exported(page)[0]["Conversation"].endswith("(cut here: a cell holds no more)")
    monkeypatch.setattr(spreadsheet_export, "LARGEST_SHEET", 20_000)
    assert "a workbook holds no more" in exported(page)[1]["Id"]
    monkeypatch.setattr(spreadsheet_export, "MOST_ROWS", 1)
    assert "A workbook holds 1 rows, and there are 2." in page.follow("Export as XLSX").text
    assert b"word END" in browser.download("conversations_csv", flow.pk)


@pytest.mark.parametrize("name", ["conversations_csv", "topics_xlsx"])
def test_a_wrong_filter_exports_nothing(flow, complaint, browser, name):
    page = browser.open(name, flow.pk, from_date="soon")
    assert "Nothing was exported, because a filter is not valid." in page.text
    assert not flow.workspace.audit_log.filter(kind="export").exists()


def test_the_topics_table_is_exported_at_the_level_and_with_the_filters_shown(flow, reader):
    double = TopicFactory(flow=flow, name="=Twice", group__name="Billing")
    refund = TopicFactory(flow=flow, name="Refunds", group=double.group)
    traffic(double, 3, ending="handoff", channel="sms", score=40, rating=0)
    traffic(refund, 4, ending="resolved", channel="app", rating=100)
    traffic(refund, 9, days_ago=60)
    traffic(None, flow=flow, channel="sms")

    def rows(first, **query):
        found = exported(Browser(reader).open("topics", flow.pk, **query))
        return columns(found, first, "Conversations", "Known failures", "Mean score", "With a rating", "Satisfied")

    twice, unplaced = ("=Twice", 3, 3, 40, 3, 0), ("No topic", 1, 0, None, 0, 0)
    assert rows("Topic") == [twice, ("Refunds", 4, 0, None, 4, 4), unplaced]
    assert rows("Topic", channel="sms") == [twice, unplaced]
    assert rows("Group of topics", level="groups", days=90) == [("Billing", 16, 3, 40, 7, 4), unplaced]
    assert rows("Channel", group_by="channel") == [("sms", 4, 3, 40, 3, 0), ("app", 4, 0, None, 4, 4)]


def test_a_monitors_scores_count_reviews_and_keep_only_the_ratings_of_an_erased_conversation(
    flow, lead, reader, watch, scorecard
):
    store_conversation(flow, "kept", "Good", id="kept", hours_ago=2000)
    said = {"corrected": "Poor", "secret": "Poor"}
    import_conversations(flow, *(real_conversation(id, reply, id=id) for id, reply in said.items()))
    monitor = watch()
    case = monitor.results.get(conversation__source_id="corrected").case
    save_answers(lead, case, {grade.definition_hash: "Good" for grade in case.grades.all()}, "")
    erase_conversation(SYSTEM_ACTOR, flow.conversations.get(source_id="secret"), [])
    scorecard.card = card(criterion("Tone"), criterion("Accuracy"))
    scorecard.save()

    browser = Browser(reader)
    rows = exported(browser.open("monitor", monitor.pk))
    names = ("Id", "Score", "The judge's score", "Reviewed by", "Clarity", "Clarity: the judge's rating")
    assert columns(rows, *names) == [
        (None, 0, 0, None, 0, "Poor"),
        ("corrected", 100, 0, str(lead), 100, "Poor"),
        ("kept", 100, 100, None, 100, "Good"),
    ]
    assert [bool(row["Tone: the judge's reason"]) for row in rows] == [False, True, True]
    assert (rows[0]["Title"], "secret" in str(rows)) == ("Erased conversation", False)
    assert columns(exported(browser.open("monitor", monitor.pk, show="reviewed")), "Id") == [("corrected",)]
    # A filtered list has nothing that was erased, or that is older than the charts.
    assert columns(exported(browser.open("monitor", monitor.pk, ending="unknown")), "Id") == [("corrected",)]

    api = ApiClient(reader)
    [listed] = api.get("list_monitors", flow="Shop").json()["items"]
    first = api.get("list_scores", listed["id"], limit=2).json()
    items = first["items"] + api.get("list_scores", listed["id"], cursor=first["next"]).json()["items"]
    scores = {it["source_id"]: it for it in items}
    assert {id: (it["score"], it["judge_score"]) for id, it in scores.items()} == {
        None: (0, 0),
        "corrected": (100, 0),
        "kept": (100, 100),
    }
    rated = scores["corrected"]["criteria"][0]
    assert [rated[it] for it in ("name", "value", "rating", "judge_rating")] == ["Clarity", 100, "Good", "Poor"]
    assert api.get("list_scores", monitor.pk, words="kept").json()["items"] == [scores["kept"]]
    assert api.get("read_conversation", case.conversation_id).json()["scores"] == [scores["corrected"]]
