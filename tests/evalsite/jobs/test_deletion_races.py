"""On PostgreSQL, a deletion that comes between any two locks of other work neither deadlocks nor leaves a row."""

import re
import threading
from contextlib import suppress
from itertools import count

import pytest
from django.core.files.base import ContentFile
from django.db import connection
from django.http import Http404

from evalsite.core.errors import UserError
from evalsite.experiments.actions.start import start_experiment
from evalsite.experiments.spec import VariantSpec
from evalsite.flows.actions import delete_flow
from evalsite.flows.models import Flow
from evalsite.inbox.actions import create_upload, start_import
from evalsite.inbox.importers.types import ImportAnswers
from evalsite.monitors.actions import check_now, create_monitor
from evalsite.monitors.models import MonitorRule
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.models import Run
from tests.support.conversations import store_conversation
from tests.support.factories import EvaluationFactory, FlowFactory, ScorecardFactory
from tests.support.running import eventually, in_background

pytestmark = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one lock")
TAKES_A_LOCK = re.compile(r"FOR (NO KEY )?UPDATE|^UPDATE ")


def a_monitors_check(flow):
    store_conversation(flow)
    monitor = create_monitor(SYSTEM_ACTOR, flow, "Watch", ScorecardFactory(workspace=flow.workspace), MonitorRule())
    return lambda: check_now(SYSTEM_ACTOR, monitor)


def an_import(flow):
    store_conversation(flow)
    upload = create_upload(SYSTEM_ACTOR, flow, ContentFile(b"id,role,text\n1,user,Hi\n1,assistant,Hello", name="a.csv"))
    return lambda: start_import(SYSTEM_ACTOR, upload, ImportAnswers())


def an_experiment(flow):
    evaluation = EvaluationFactory(flow=flow)
    return lambda: start_experiment(SYSTEM_ACTOR, evaluation, [VariantSpec(), VariantSpec(instructions="Be brief.")])


def is_any_waiting():
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
        return cursor.fetchone()


def delete_after_lock(number, flow, work):
    """Returns False if the work takes fewer locks, inside transactions, than this number."""
    locks, paused, resumed, deleted, ended = count(1), *(threading.Event() for _ in range(4))

    def pause(execute, sql, *arguments):
        result = execute(sql, *arguments)
        if connection.in_atomic_block and TAKES_A_LOCK.search(sql) and next(locks) == number:
            paused.set()
            resumed.wait(30)
        return result

    def do_the_work():
        try:
            with connection.execute_wrapper(pause), suppress(UserError, Http404):
                work()
        finally:
            ended.set()

    def delete():
        try:
            with suppress(UserError):
                delete_flow(SYSTEM_ACTOR, Flow.objects.get(pk=flow.pk))
        finally:
            deleted.set()

    with in_background(do_the_work):
        eventually(lambda: paused.is_set() or ended.is_set())
        with in_background(*[delete] if paused.is_set() else []):
            eventually(lambda: ended.is_set() or deleted.is_set() or is_any_waiting())
            resumed.set()
    return paused.is_set()


@pytest.mark.parametrize(
    "prepare", [a_monitors_check, an_import, pytest.param(an_experiment, marks=pytest.mark.exhaustive)]
)
def test_deleting_a_flow_during_other_work(transactional_db, model, prepare):
    for number in count(1):
        flow = FlowFactory()
        if not delete_after_lock(number, flow, prepare(flow)):
            break
        # Either the run started and the deletion was refused, or nothing is left.
        assert Flow._base_manager.filter(pk=flow.pk).exists() == Run.objects.filter(evaluation__flow=flow.pk).exists()
    assert number > 2
