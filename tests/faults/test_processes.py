"""Whatever is killed, a run ends with one result and one charge for each case, and replays no saved transcript."""

import asyncio
import json
import os
import signal
import threading
from contextlib import aclosing, suppress
from pathlib import Path

import pytest
from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models.functions import Now
from django.test import Client

from benchmarks.postgres import own_postgres
from benchmarks.processes import family_of
from evalsite.settings import Q_CLUSTER
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.start_run import start_run
from evaluations.models import Run
from evaluations.runner.leases import claim_oldest
from evaluations.runner.writer import RunWriter
from tests.faults.conftest import ended
from tests.support.databases import migrated_postgresql
from tests.support.factories import EvaluationFactory, UserFactory, scenario
from tests.support.model_server import last_user_message
from tests.support.pages import Browser
from tests.support.quota import cases_used
from tests.support.running import eventually, finish, in_background, outcomes

pytestmark = [pytest.mark.faults, pytest.mark.django_db(transaction=True)]
WORKERS = Q_CLUSTER["workers"]


def workers_of(cluster):
    """Below the supervisor, the cluster and the sentinel, which starts the workers first."""
    eventually(lambda: len(family_of(cluster.process.pid)) >= 5 + WORKERS)
    return sorted(family_of(cluster.process.pid)[3:])[:WORKERS]


def test_a_worker_is_killed_in_mid_run(flow, cluster, mid_run):
    workers = cluster()
    run = mid_run.start(flow)
    os.kill(workers.player, signal.SIGKILL)
    mid_run.assert_it_ends_whole()
    eventually(lambda: len(workers.said("The case ended: passed.")) == 6)
    assert {(line["run"], line["case"]) for line in workers.log if "case" in line} == {(run.pk, n) for n in range(1, 7)}


def test_idle_workers_are_killed_and_the_cluster_needs_no_restart(flow, cluster, mid_run):
    workers = cluster()
    for pid in workers_of(workers):
        os.kill(pid, signal.SIGKILL)
    mid_run.start(flow)
    mid_run.assert_it_ends_whole(plays=[1] * 6)
    assert workers.said("The workers stopped answering, and are being restarted.") == []


def test_a_second_cluster_takes_over_from_one_that_is_killed_whole(flow, cluster, mid_run):
    first = cluster()
    run = mid_run.start(flow)
    second = cluster()
    workers_of(second)
    for pid in family_of(first.process.pid):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    mid_run.assert_it_ends_whole()
    assert [line["run"] for line in second.said("Took the run.")] == [run.pk]


def test_a_worker_that_is_paused_past_its_lease_writes_nothing_when_it_wakes(flow, model, cluster, mid_run):
    workers = cluster()
    run = mid_run.start(flow)
    paused = workers.player
    # Only PostgreSQL can take a lock from a paused process. So on SQLite, pause it where it holds none.
    with transaction.atomic():
        os.kill(paused, signal.SIGSTOP)
    try:
        mid_run.assert_it_ends_whole()
        stored = list(run.cases.values())
    finally:
        os.kill(paused, signal.SIGCONT)
    eventually(lambda: paused in [line["process"] for line in workers.said("Let the run go.")])
    assert list(run.cases.values()) == stored
    mid_run.assert_it_ends_whole()


def test_a_lock_that_a_paused_worker_holds_does_not_keep_its_run_from_others(flow, mid_run, settings):
    settings.LEASE_SECONDS = 2
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has one lock, which nothing can take from its holder.")
    run, resume = start_run(SYSTEM_ACTOR, EvaluationFactory(flow=flow)), threading.Event()
    [lease], is_locked = claim_oldest(Run.claimable()), threading.Event()

    @transaction.atomic
    def stall():
        lease.renew()
        is_locked.set()
        resume.wait(40)
        lease.renew()

    async def work():
        async with aclosing(RunWriter()) as writer:
            with pytest.raises(DatabaseError):
                await writer.query(stall)

    with in_background(lambda: asyncio.run(work())):
        is_locked.wait(10)
        assert outcomes(finish(run)) == ["passed"]
        resume.set()


def test_sigterm_leaves_no_process_and_the_next_start_carries_on(flow, cluster, mid_run):
    workers = cluster()
    run = mid_run.start(flow)
    assert Client().get("/healthz/workers").status_code == 200
    family = family_of(workers.process.pid)
    workers.process.terminate()
    assert workers.process.wait(30) == 0
    eventually(lambda: not any(map(is_alive, family)), 5)
    assert (list(Run.claimable()), [case.attempts for case in run.cases.all()]) == ([run], [1, 1, 1, 1, 0, 0])
    assert "No worker is running." in Browser(UserFactory(is_superuser=True)).open("health").text
    mid_run.model.released.set()
    cluster()
    mid_run.assert_it_ends_whole()


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def test_a_case_that_kills_every_worker_is_an_error_and_the_others_get_their_verdicts(flow, model, cluster):
    workers, killed = cluster(), []

    def agent(request):
        if last_user_message(request) == "poison":
            eventually(lambda: workers.player not in killed)
            os.kill(workers.player, signal.SIGKILL)
            killed.append(workers.player)
        elif len(killed) < 2:
            # The neighbours are in flight when it strikes, twice.
            strikes = len(killed)
            eventually(lambda: len(killed) > strikes)
        return "Hello."

    model.agent = agent
    texts = {"one": "Hello", "poison": "Hello", "two": "Goodbye"}
    scenarios = [scenario(says=[said], checks=[{"contains": wanted}]) for said, wanted in texts.items()]
    run = start_run(SYSTEM_ACTOR, EvaluationFactory(flow=flow, scenarios=scenarios))
    for strike in (1, 2, 3):
        eventually(lambda strike=strike: len(killed) >= strike)
        # Saves waiting for the lease to run out.
        Run.objects.update(lease_until=Now())
    assert (outcomes(ended(run)), len(killed), cases_used(flow.workspace)) == (["passed", "error", "failed"], 3, 3)
    assert "stopped 3 times" in run.cases.get(position=2).why


def test_postgresql_crashes_and_restarts_in_mid_run(model, spawn, cluster, mid_run, tmp_path):
    with own_postgres() as postgres:

        def evalsite(*arguments):
            return spawn(*arguments, DATABASE_URL=postgres.url, OPENAI_BASE_URL=model.base_url).communicate()[0]

        migrated_postgresql(postgres.url)
        evalsite("load", mid_run.suite_file(tmp_path))
        workers = cluster(DATABASE_URL=postgres.url, EVALSITE_LEASE_SECONDS="10")
        evalsite("run", "Shop", "Six", "--no-wait")
        eventually(lambda: mid_run.is_reached and len(workers.said("The case ended: passed.")) == 2)
        postgres.crash()
        # These answers arrive while nothing can be saved.
        model.released.set()
        eventually(lambda: any("Could not save results" in line["message"] for line in workers.log))
        postgres.start()
        eventually(lambda: workers.said("Let the run go."))
        # The same cluster plays the next run too.
        assert mid_run.plays() == [1] * 6
        evalsite("run", "Shop", "Six", "--no-wait")
        eventually(lambda: len(workers.said("Let the run go.")) == 2)
        result, usage = json.loads(evalsite("show", 1, "--json")), json.loads(evalsite("usage", "--json"))
        workers.process.terminate()
        workers.process.wait(30)
    assert (result["status"], [case["verdict"] for case in result["cases"]]) == ("completed", ["passed"] * 6)
    assert (len(model.requests), usage["used"]) == (24, 12)
