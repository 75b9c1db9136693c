"""What an import asks, and what it says that it left out: on the page, the command line and the API."""

import json

import pytest
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError, connection
from django.urls import reverse

from evalsite.core.errors import UserError
from evalsite.inbox import actions, tasks, uploads
from evalsite.inbox.importers.types import ImportAnswers
from evalsite.inbox.models import Upload, UploadChunk
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.support.running import command

TABLE = "ticket,role,text,Internal,Mood\n1,user,Hi,N,calm\n1,bot,Hello,N,warm\n1,bot,Careful,Team,wary\n"


@pytest.fixture
def upload(browser, flow):
    address = reverse("import", args=[flow.pk])
    return lambda text: browser.post(address, {"file": SimpleUploadedFile("a.csv", text.encode())})


def kinds(flow):
    return [part.kind for part in flow.conversations.get().recorded.parts]


@pytest.mark.parametrize("rows_previewed", [5000, 2])
def test_the_page_asks_about_an_unknown_value_wherever_it_is(upload, flow, monkeypatch, rows_previewed):
    monkeypatch.setattr("evalsite.inbox.importers.files.PREVIEW_ROWS", rows_previewed)
    page = upload(TABLE).press("Import")
    assert page.texts("#upload .banner") == ["Does “Team” under “Internal” mark an internal note?"]
    assert not flow.conversations.exists()
    page = page.press("Import", {"visibility": "note"})
    assert (kinds(flow), "These columns are ignored: Mood." in page.text) == (["customer", "agent", "note"], True)


def test_the_page_names_ignored_keys_and_takes_roles_for_json(upload, flow):
    messages = [{"role": "system", "content": "Rules"}, {"role": "Ana", "content": "Hi", "mood": "calm"}]
    page = upload(json.dumps({"messages": messages}))
    assert page.texts("#ignored p") == ["Not imported: system prompts.", "These keys are ignored: messages.mood."]
    page.press("Import", {"speaker": "customer"})
    assert kinds(flow) == ["customer"]


def test_the_command_names_the_option_and_what_it_left_out(flow, tmp_path):
    (path := tmp_path / "a.csv").write_text(TABLE)
    assert "Answer with --visibility VALUE=note|public." in command("ingest", flow.name, str(path)).err
    answered = ("ingest", flow.name, str(path), "--visibility", "team=note")
    assert "These columns are ignored: Mood." in command(*answered).err
    assert json.loads(command(*answered, "--json").out)["left_out"] == {"columns": ["Mood"]}
    assert kinds(flow) == ["customer", "agent", "note"]


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("fault", [OperationalError("database or disk is full"), SystemExit()], ids=["full", "killed"])
def test_an_upload_that_stops_part_way_cannot_be_imported(flow, monkeypatch, fault):
    def fail_at_the_second_piece(execute, sql, *rest):
        if sql.startswith('INSERT INTO "inbox_uploadchunk"') and UploadChunk.objects.exists():
            raise fault
        return execute(sql, *rest)

    monkeypatch.setattr("evalsite.inbox.actions.CHUNK", 50)
    with connection.execute_wrapper(fail_at_the_second_piece), pytest.raises((UserError, SystemExit)):
        actions.create_upload(SYSTEM_ACTOR, flow, ContentFile(TABLE.encode(), "a.csv"))
    kept = Upload.objects.get()
    assert (kept.status, kept.message) == ("refused", uploads.PARTLY_STORED)
    Upload.objects.update(created_at=kept.created_at - 2 * tasks.ABANDONED_AFTER)
    tasks.delete_abandoned_uploads()
    assert not UploadChunk.objects.exists()


@pytest.mark.parametrize("step", [uploads.preview_upload, lambda *given: actions.start_import(SYSTEM_ACTOR, *given)])
def test_a_waiting_upload_that_lacks_a_piece_is_refused(flow, monkeypatch, step):
    monkeypatch.setattr("evalsite.inbox.actions.CHUNK", 50)
    kept = actions.create_upload(SYSTEM_ACTOR, flow, ContentFile(TABLE.encode(), "a.csv"))
    kept.chunks.order_by("pk").last().delete()
    step(kept, ImportAnswers())
    kept.refresh_from_db()
    assert (kept.status, kept.message, flow.conversations.count()) == ("refused", uploads.PARTLY_STORED, 0)
