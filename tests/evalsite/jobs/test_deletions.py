"""What is deleted is hidden at once, and then purged to the same end as Django's own cascade."""

import sqlite3
import time
from contextlib import closing
from copy import copy
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.db import connection, transaction
from django.urls import reverse

from evalsite.core.errors import UserError
from evalsite.experiments.actions.end import delete_experiment
from evalsite.flows.actions import delete_flow
from evalsite.flows.open_cases.actions import find_case, open_case
from evalsite.flows.open_cases.fixed_address import fixed_tools_path
from evalsite.flows.open_cases.routes import Refused
from evalsite.inbox.actions import create_upload, discard_upload
from evalsite.inbox.ingest import ingest
from evalsite.inbox.models import Conversation, Inbox, UploadChunk
from evalsite.jobs import cascade, deletions
from evalsite.jobs.leases import claim
from evalsite.jobs.models import Deletion
from evalsite.knowledge.models import ArticleVersion
from evalsite.monitors.actions import create_monitor, delete_monitor
from evalsite.monitors.models import Monitor, MonitorRule
from evalsite.monitors.tasks import check_monitors
from evalsite.traces.actions import make_token
from evalsite.workspaces.access import SYSTEM_ACTOR, accessible
from evalsite.workspaces.models import Workspace
from evaluations.actions.edit_evaluation import delete_evaluation
from evaluations.actions.erase_conversation import erase_conversation
from evaluations.models import Run
from tests.support.conversations import import_conversations, real_conversation, store_conversation
from tests.support.factories import EvaluationFactory, FlowFactory, ScorecardFactory, UserFactory
from tests.support.full_workspace import fill_a_workspace
from tests.support.jobs import run_pending
from tests.support.pages import Browser
from tests.support.running import eventually, in_background

# Deleting adds to these.
LOGS = ("workspaces.AuditEntry", "admin.LogEntry", "django_q.OrmQ", "sessions.Session")


def stored():
    """Each row, as its model's label and its id."""
    tables = [model._meta for model in apps.get_models(include_auto_created=True) if model._meta.label not in LOGS]
    selects = (f"""SELECT '{it.label}', CAST("{it.pk.column}" AS TEXT) FROM "{it.db_table}" """ for it in tables)
    with connection.cursor() as cursor:
        cursor.execute("UNION ALL ".join(selects))
        return set(cursor.fetchall())


def seen_by(user, rows):
    models = [apps.get_model(label) for label in {label for label, _pk in rows}]
    return rows & {
        (model._meta.label, str(pk))
        for model in models
        if hasattr(model, "permission_filter")
        for pk in accessible(model, user).values_list("pk", flat=True)
    }


@pytest.mark.exhaustive
def test_each_deletion_hides_and_then_purges_what_a_cascade_would_delete(load, model, transactional_db, no_purge):
    superuser = fill_a_workspace(load, model, "A return after the deadline")
    workspace = Workspace.objects.get()
    flow, admin = workspace.flows.get(), UserFactory(workspace=workspace, is_admin=True)
    experiment, monitor, upload = flow.experiments.get(), Monitor.objects.get(), flow.uploads.get()
    evaluation = flow.evaluations.get(name="A return after the deadline")
    assert ArticleVersion.objects.exists()

    def delete_workspace(actor, row):
        Browser(superuser).post(reverse("admin:workspaces_workspace_delete", args=[row.pk]), {"post": "yes"})

    before = stored()
    for action, row, cascading in [
        (delete_experiment, experiment, [experiment.runs.all(), experiment]),
        (delete_evaluation, evaluation, [evaluation]),
        (delete_monitor, monitor, [monitor.evaluation]),
        (discard_upload, upload, [upload]),
        (delete_flow, flow, [flow]),
        (delete_workspace, workspace, [workspace]),
    ]:
        with transaction.atomic():
            with transaction.atomic():
                for it in cascading:
                    (it if hasattr(it, "model") else type(it)._base_manager.filter(pk=it.pk)).delete()
                expected = stored()
                transaction.set_rollback(True)
            action(admin, copy(row))
            hidden = (before - expected) & stored()
            assert hidden
            assert (row, seen_by(superuser, hidden), seen_by(admin, hidden)) == (row, set(), set())
            run_pending(Deletion)
            assert (row, stored() ^ expected) == (row, set())
            transaction.set_rollback(True)


def test_a_large_deletion_goes_on_in_small_batches_after_each_interruption(flow, lead, monkeypatch):
    monkeypatch.setattr(deletions, "ROWS_WITHOUT_WORKER", 10)
    monkeypatch.setattr(deletions, "TURN_SECONDS", 0)
    monkeypatch.setattr(cascade, "LARGEST_BATCH", 8)
    kept = FlowFactory(workspace=flow.workspace, name="Kept")
    import_conversations(kept, real_conversation())
    import_conversations(flow, *(real_conversation(id=str(number)) for number in range(50)))
    delete_flow(lead, flow)
    left = [Conversation.objects.count()]
    while deletion := Deletion.claimable().first():
        deletions.purge(deletion.pk)
        left.append(Conversation.objects.count())
    assert left[0] > 30
    assert max(before - after for before, after in pairwise(left)) == 8
    assert (left[-1], list(Workspace._base_manager.all())) == (1, [flow.workspace])


def test_a_small_deletion_needs_no_worker(flow, lead):
    before = stored()
    delete_evaluation(lead, EvaluationFactory(flow=flow))
    assert stored() == before


def test_a_hidden_rows_name_is_free_and_its_pages_are_gone(browser, flow, lead, no_purge):
    evaluation, superuser = EvaluationFactory(flow=flow), Browser(UserFactory(is_superuser=True))
    delete_evaluation(lead, evaluation)
    assert evaluation.name not in browser.open("evaluations", flow.pk).text
    EvaluationFactory(flow=flow, name=evaluation.name)
    delete_flow(lead, flow)
    FlowFactory(workspace=flow.workspace, name=flow.name)
    for client in (browser.client, superuser.client):
        assert [client.get(row.get_absolute_url()).status_code for row in (flow, evaluation)] == [404, 404]
    superuser.post(reverse("admin:workspaces_workspace_delete", args=[flow.workspace_id]), {"post": "yes"})
    assert list(Workspace.objects.filter(name=flow.workspace.name)) == []
    Workspace.objects.create(name=flow.workspace.name)


def test_no_work_starts_or_goes_on_in_a_hidden_flow(client, model, flow, lead, no_purge):
    import_conversations(flow, real_conversation())
    monitor = create_monitor(lead, flow, "Watch", ScorecardFactory(workspace=flow.workspace), MonitorRule())
    Inbox.objects.update(resorted_until=0)
    lease, tools = claim(Inbox, Inbox.objects.get().pk), fixed_tools_path(lead, flow)
    token = {"Authorization": f"Bearer {make_token(lead, flow, 'Agent')}"}

    def statuses():
        traces = client.post("/v1/traces", {}, "application/json", headers=token)
        listed = client.post(f"{tools}/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"}, "application/json")
        return traces.status_code, listed.status_code

    def deleted_meanwhile():
        delete_flow(lead, flow)
        yield real_conversation(id="late")

    assert statuses() == (200, 200)
    with pytest.raises(UserError, match="The flow has been deleted"):
        ingest(SYSTEM_ACTOR, flow, deleted_meanwhile())
    assert statuses() == (401, 404)
    assert not lease.renew()
    Inbox.objects.update(lease_holder=None, lease_until=monitor.next_check_at)
    assert not Inbox.claimable().exists()
    Inbox.objects.update(resorted_until=None)
    check_monitors()
    assert not Run.objects.exists()


def test_the_tools_of_a_hidden_flows_chat_are_not_served(flow, lead, no_purge):
    case = open_case("a" * 32, timedelta(hours=1), flow=flow)
    assert find_case(case.case_id).is_open
    delete_flow(lead, flow)
    with pytest.raises(Refused):
        find_case(case.case_id, lock=True)


def test_erasing_leaves_no_discarded_upload_to_a_worker(flow, lead, no_purge):
    discarded, _waiting = (create_upload(lead, flow, ContentFile(b"Marta", name=name)) for name in ("a.csv", "b.csv"))
    kept = create_upload(SYSTEM_ACTOR, FlowFactory(name="Other"), ContentFile(b"Ana", name="c.csv"))
    discard_upload(lead, discarded)
    erase_conversation(lead, store_conversation(flow))
    assert [chunk.upload for chunk in UploadChunk.objects.all()] == [kept]


@pytest.mark.sqlite
@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite has this log")
def test_a_save_goes_through_while_an_erasure_waits_for_a_reader(transactional_db, flow):
    conversation, name = store_conversation(flow), connection.settings_dict["NAME"]
    with closing(sqlite3.connect(name, isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT * FROM inbox_conversation")
        with in_background(lambda: erase_conversation(SYSTEM_ACTOR, conversation)):
            eventually(Conversation.objects.exclude(erased_at=None).exists)
            with closing(sqlite3.connect(name, timeout=10, isolation_level=None)) as writer:
                for number in range(100):
                    writer.execute("UPDATE flows_flow SET name = ?", [number])
                    time.sleep(0.003)
            reader.execute("COMMIT")
    assert Path(f"{name}-wal").stat().st_size == 0


def test_the_admins_confirmation_counts_the_children(browser, flow):
    EvaluationFactory.create_batch(2, flow=flow)
    assert "Evaluations: 2" in browser.get(reverse("admin:flows_flow_delete", args=[flow.pk])).texts("#content li")


def test_every_foreign_key_that_a_purge_follows_starts_an_index(db):
    """Without one, each batch would read the child's whole table, and PostgreSQL would read it for each row."""
    unindexed = []
    with connection.cursor() as cursor:
        for model in apps.get_models():
            keys = [key for key in model._meta.concrete_fields if key.is_relation and not (key.db_index or key.unique)]
            indexes = connection.introspection.get_constraints(cursor, model._meta.db_table) if keys else {}
            partial = {it.name for it in (*model._meta.indexes, *model._meta.constraints) if it.condition}
            first = {
                it["columns"][0]
                for name, it in indexes.items()
                if name not in partial and (it["index"] or it["unique"])
            }
            unindexed += [str(key) for key in keys if key.column not in first]
    assert unindexed == []
