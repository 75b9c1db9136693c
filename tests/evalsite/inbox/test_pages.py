import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models.functions import Now
from django.urls import reverse

from evalsite.inbox.models import Upload, UploadChunk
from evalsite.jobs.leases import claim
from tests.support.conversations import import_conversations, part, real_conversation, store_conversation
from tests.support.factories import EvaluationFactory
from tests.support.jobs import run_pending
from tests.support.running import eventually

pytestmark = pytest.mark.sqlite

TABLE = """Ticket;Lado;Corpo;Data
1;Cliente;Olá;03/04/2025 10:00
1;Tina;Oi!;03/04/2025 10:01
2;Cliente;A;03/04/2025 10:01;B
"""
LARGE = "conversation_id,role,text\n" + "".join(f"{number},customer,{'word ' * 200}\n" for number in range(600))


@pytest.fixture
def upload(browser, flow):
    return lambda text: browser.post(
        reverse("import", args=[flow.pk]), {"file": SimpleUploadedFile("a.csv", text.encode())}
    )


def test_a_table_is_previewed_mapped_and_imported(upload, flow):
    page = upload(TABLE).press("Import", {"conversation_id": "Ticket", "role": "Lado", "text": "Corpo"})
    assert "could be day/month or month/day" in page.texts("#upload .banner")[0]
    assert not flow.conversations.exists()

    page = page.press("Import", {"date_order": "dmy", "speaker": ["customer", "agent"]})
    assert "New: 1. Updated: 0. Unchanged: 0. Skipped: 1." in page.text
    assert page.texts("tbody td")[0] in ("line 4", "row 4")
    row = flow.conversations.get()
    assert (row.last_at.month, row.agent_spoke, UploadChunk.objects.count()) == (4, True, 0)


def test_a_file_that_cannot_be_read_says_why_and_is_not_kept(upload):
    assert "not in a known format" in upload("Dear all\nHello").texts(".refused")[0]
    assert (Upload.objects.get().status, UploadChunk.objects.count()) == ("refused", 0)


def test_a_file_past_the_limit_is_refused(upload, monkeypatch):
    monkeypatch.setattr("evalsite.inbox.actions.MAX_BYTES", 10)
    assert ("larger than 200 MB" in upload(TABLE).text, Upload.objects.count()) == (True, 0)


def test_a_worker_imports_a_large_file_and_notifies(upload, flow, lead, spawn):
    page = upload(LARGE).press("Import")
    assert ("Importing: 0%" in page.text, flow.conversations.count()) == (True, 0)
    spawn("worker")
    assert str(eventually(lead.notifications.first)).startswith("a.csv: New: 600.")
    assert not page.browser.poll(page.path).html.select("[hx-trigger]")


def test_an_import_whose_worker_died_is_taken_up_again(upload, flow):
    upload(LARGE).press("Import")
    assert claim(Upload, Upload.objects.get().pk)
    run_pending(Upload)
    assert not flow.conversations.exists()
    Upload.objects.update(lease_until=Now())
    run_pending(Upload)
    assert (flow.conversations.count(), Upload.objects.get().status) == (600, "done")


def test_search_and_filters_narrow_the_list(browser, flow):
    import_conversations(
        flow,
        real_conversation("Refund me", "No.", part("teammate", "Yes.")),
        real_conversation("Refund?", "No.", hours_ago=1),
        real_conversation("Track"),
    )

    def titles(**query):
        return browser.open("inbox", flow.pk, **query).texts(".pane-list .cover")

    assert titles(words="refund") == ["Refund?", "Refund me"]
    assert (
        titles(ending="handoff") == titles(spoke="teammate") == titles(words="refund", state="closed") == ["Refund me"]
    )
    assert titles(state="open") == titles(spoke="agent_alone") == ["Refund?"]
    assert titles(to_date="2001-01-01") == titles(from_date="soon") == titles(page="9" * 18) == []


def test_the_list_is_paged_and_keeps_its_search(browser, flow):
    import_conversations(
        flow,
        *(real_conversation(f"Refund {number}", hours_ago=number) for number in range(52)),
        real_conversation("Other", hours_ago=99),
    )
    assert browser.open("inbox", flow.pk, words="refund").follow("Older").texts(".cover") == ["Refund 50", "Refund 51"]


def test_only_the_ai_agents_answers_to_a_customer_have_the_menu(browser, flow):
    greeting, note, teammate = part("agent", "Welcome"), part("note", "Rude"), part("teammate", "Me")
    row = store_conversation(flow, greeting, "<b>Hi</b>", note, "Yes?", teammate, part("agent", "Bye"))
    page = browser.open("conversation", row.pk)
    assert page.texts(".bubble:has(.menu) .text") == ["Yes?"]
    assert (page.texts(".bubble.note .text"), page.texts(".bubble.customer .text")) == (["Rude"], ["<b>Hi</b>"])


def test_the_ai_agent_is_picked_in_the_settings(browser, flow):
    store_conversation(flow, "Hi", part("unknown", "Yes?", author="zendesk:7", author_name="Tina"))
    form = browser.open("inbox", flow.pk).follow("Say who the AI agent is")
    store_conversation(flow, "Hi", part("unknown", "Yes?", author="zendesk:8", author_name="Later"))
    form.press("Save", {"ai_authors": [flow.authors.get(name="Tina").pk]})
    assert list(flow.authors.order_by("pk").values_list("is_ai", flat=True)) == [True, None]
    assert list(flow.conversations.order_by("pk").values_list("agent_spoke", flat=True)) == [True, False]


def test_the_preview_offers_to_replace_what_is_there(upload, flow):
    store_conversation(flow, "Wrong", id="1")
    table = "id,role,text\n1,customer,Right\n"
    assert "a different conversation with this id" in upload(table).press("Import").text
    assert "Updated: 1." in upload(table).press("Import", {"replace": "on"}).text
    assert flow.conversations.get().title == "Right"


def test_the_preview_says_what_it_needs_what_it_ignores_and_which_zone_it_uses(upload, flow):
    flow.workspace.time_zone = "America/Sao_Paulo"
    flow.workspace.save()
    page = upload("Ticket;Lado;Corpo;Data;<b>Tipo\n1;bot;Olá;2025-03-18 12:00;Interna\n")
    assert "Say which column holds: “Who wrote it”." in page.texts("#upload .banner")[0]
    assert page.texts("#ignored p")[0].startswith("These columns are ignored: <b>Tipo.")
    assert "America/Sao_Paulo" in page.texts("#zone")[0]
    page.press("Import", {"role": "Lado", "private": "<b>Tipo"})
    (note,) = flow.conversations.get().recorded.parts
    assert (note.kind, note.at.hour) == ("note", 15)


def test_each_author_is_shown_with_a_count_and_a_message(browser, flow):
    rare, busy = part("unknown", "Let me see", author="zendesk:7"), part("unknown", "I am a bot", author="zendesk:8")
    store_conversation(flow, "Hi", rare, busy, busy)
    assert browser.open("inbox_settings", flow.pk).texts("fieldset label") == [
        "zendesk:8, 2 recent messages, such as “I am a bot”",
        "zendesk:7, 1 recent message: “Let me see”",
    ]


def test_a_replay_is_suggested_only_an_evaluation_that_has_replays(browser, flow):
    row = store_conversation(flow, "Hi", "Yes?")
    EvaluationFactory(flow=flow)
    form = browser.open("new_replay", row.pk, 1)
    assert form.texts("form.stack option[selected]") == ["A new evaluation"]
    form.press("Save")
    EvaluationFactory(flow=flow)
    assert browser.open("new_replay", row.pk, 1).texts("form.stack option[selected]") == ["Replays"]
