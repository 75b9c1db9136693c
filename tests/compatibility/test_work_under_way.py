"""Work that the first release left unfinished carries on after an upgrade.

`format-1-busy` is that release's database after its worker was killed. The worker had finished two of a run's four
cases, and was answering an Operator question. Queued since then are a run, another question, an upload, a helpdesk
sync, a judge test and an e-mail. An evaluation's schedule is due, and all eight of django-q2's schedules are there.
"""

import re
from datetime import UTC, datetime, timedelta

import pytest
from django.apps import apps
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django_q.models import Schedule

from evalsite.assistant.models import Thread
from evalsite.inbox.models import Conversation
from evalsite.jobs.schedules import SCHEDULES
from evalsite.reviews.models import JudgeTest
from evalsite.workspaces.models import Notification, User, Workspace
from evaluations.models import Case, Run
from evaluations.models.case_queries import text_sort_key
from tests.compatibility.conftest import read_dump
from tests.support.helpdesk_servers import ChatwootServer
from tests.support.mail_server import MailServer
from tests.support.model_server import last_user_message
from tests.support.pages import Browser, crawl_site
from tests.support.running import eventually, outcomes

KEY = "the fixtures' own key"
WRITTEN_AT = datetime(2026, 12, 30, 23, 54, 31, tzinfo=UTC)


@pytest.fixture
def helpdesk():
    with ChatwootServer() as server:
        server.say(7, "Synced?", "Yes.")
        yield server


@pytest.fixture
def dump(helpdesk):
    """The release's database as if it was written three minutes ago, with its helpdesk at this test's address."""
    age = datetime.now(UTC) - WRITTEN_AT - timedelta(minutes=3)

    def moved(found):
        return f"'{datetime.fromisoformat(found[1]) + age:%Y-%m-%d %H:%M:%S}"

    text = re.sub(r"'(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)", moved, read_dump("format-1-busy/busy.sql.gz"))
    return text.replace('"http://127.0.0.1:9"', f'"{helpdesk.url}"')


def run_of(name):
    return Run.objects.filter(evaluation__name=name, status=Run.Status.COMPLETED).first()


@pytest.mark.upgrades
@pytest.mark.sqlite
def test_every_kind_of_work_is_finished_by_the_new_worker(released_database, helpdesk, model, spawn, settings):
    model.agent, model.operator = "Yes.", "Here I am."
    settings.ENCRYPTION_KEY = KEY
    masking = Workspace._base_manager.values_list("masks_real_text", flat=True)
    assert set(masking.all()) == {False}
    with MailServer() as mail:
        spawn(
            "worker",
            EVALSITE_SECRET_KEY=KEY,
            EVALSITE_ENCRYPTION_KEY=KEY,
            EVALSITE_OPERATOR_MODEL="operator",
            EVALSITE_PRIVATE_HOSTS=helpdesk.host,
            EVALSITE_EMAIL_URL=f"smtp://127.0.0.1:{mail.server_address[1]}",
            EVALSITE_EMAIL_FROM="evalsite@example.com",
            OPENAI_BASE_URL=model.base_url,
        )
        eventually(lambda: mail.received, seconds=120)
    assert [recipients for recipients, _message in mail.received] == [["team@example.com"]]
    executor = MigrationExecutor(connection)
    assert executor.migration_plan(executor.loader.graph.leaf_nodes()) == []
    assert set(masking.all()) == {True}

    assert outcomes(eventually(lambda: run_of("Under way"))) == ["passed"] * 4
    assert outcomes(eventually(lambda: run_of("Queued"))) == ["passed"]
    assert outcomes(eventually(lambda: run_of("Nightly"))) == ["passed"]
    # The two finished cases are not played again.
    assert sorted(map(last_user_message, model.asked("agent"))) == ["Quick 3", "Quick 4", "Slow 1", "Slow 2"]

    eventually(lambda: Conversation.objects.filter(source_id__in=["uploaded", "7"]).count() == 2)
    eventually(lambda: set(JudgeTest.objects.values_list("status", flat=True)) == {"completed"})
    eventually(lambda: not Thread.objects.filter(is_answering=True).exists())
    answers = {thread.title: thread.messages.last().content.text for thread in Thread.objects.all()}
    assert answers == {"Interrupted?": "Here I am.", "Queued?": "Here I am."}
    assert sorted(Schedule.objects.values_list("name", flat=True)) == sorted(SCHEDULES)

    title_keys = {title: bytes(key) for title, key in Case.objects.values_list("title", "title_key")}
    assert title_keys["Devolução fora do prazo"] == b"devolucao fora do prazo"
    assert title_keys == {title: text_sort_key(title) for title in title_keys}
    assert Notification.objects.filter(link=JudgeTest.objects.get(pk=1).get_absolute_url()).exists()
    rows = [row for table in apps.get_models() for row in table._base_manager.all()]
    pages = crawl_site(Browser(User.objects.get(is_superuser=True)), leaving_out="^/admin/")
    assert len(rows) > 300
    assert len(pages) > 70
    assert {page.status_code for page in pages.values()} <= {200, 302}
