"""Which periods the web hosts' heartbeats vouch for, and the keys that hosts must share."""

import asyncio
import itertools
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from evalsite.core.errors import ConfigurationError, UserError
from evalsite.flows.open_cases.models import WebProcess
from evalsite.flows.open_cases.web_hosts import HOST_FAILED, SITE_STOPPED, WebHosts
from evalsite.jobs.models import KeyFingerprint
from evalsite.processes.heartbeat import Heartbeat, WebHeartbeat
from evalsite.processes.shared_keys import require_shared_keys
from evaluations.runner import web_hosts
from tests.support.model_server import RawResponse
from tests.support.web_server import WebServer

NOW, ids = 200, itertools.count()


def at(second):
    return None if second is None else datetime(2020, 1, 1, tzinfo=UTC) + timedelta(seconds=second)


def host(started=0, seen=NOW, lost=None, closed=None, is_drained=False):
    times = {"started_at": at(started), "seen_at": at(seen), "lost_at": at(lost), "closed_at": at(closed)}
    return WebProcess(pk=next(ids), is_drained=is_drained, **times)


def stopped(second):
    return host(seen=second, closed=second, is_drained=True)


@pytest.mark.parametrize(
    ("hosts", "loss"),
    [
        ([host(), host()], None),
        ([host(), host(seen=110)], HOST_FAILED),
        ([host(), host(seen=90)], HOST_FAILED),
        ([host(), host(seen=80)], None),
        ([host(), host(seen=121)], None),
        ([host(), host(started=105, seen=110)], HOST_FAILED),
        ([host(), host(lost=110)], HOST_FAILED),
        ([host(), host(lost=99)], None),
        ([host(), stopped(110)], None),
        ([host(), host(seen=115, closed=105)], HOST_FAILED),
        ([stopped(105), stopped(115), host(started=110)], None),
        ([stopped(105), host(started=106)], SITE_STOPPED),
    ],
)
def test_only_a_failure_that_overlaps_a_case_counts(hosts, loss):
    assert WebHosts(hosts, at(NOW)).loss_between(at(100), at(120)) == loss


def test_a_case_waits_while_a_host_is_overdue_or_the_only_one_restarts():
    waiting = [[host(), host(seen=NOW - 5)], [stopped(NOW - 5)]]
    starting = [[host(), stopped(NOW - 5)], [host(), host(seen=NOW - 16)], [stopped(NOW - 16)], []]
    assert [WebHosts(hosts, at(NOW)).is_changing for hosts in waiting + starting] == [True] * 2 + [False] * 4


def test_no_case_starts_while_the_balancer_uses_a_stopped_host(settings, monkeypatch):
    async def read(_query):
        return WebHosts([host(), gone], at(NOW))

    monkeypatch.setattr(web_hosts, "silent_after", timedelta)
    gone, statuses = stopped(100), itertools.cycle([200, 502])
    with WebServer(lambda _request: RawResponse(next(statuses), "")) as balancer:
        settings.PUBLIC_URL, steady = balancer.url, web_hosts.SteadyHosts(SimpleNamespace(read=read))
        with pytest.raises(ConfigurationError, match="Have the load balancer"):
            asyncio.run(steady.wait())
        statuses = itertools.repeat(200)
        assert len(asyncio.run(steady.wait()).running) == 1


def test_a_host_that_wakes_from_a_long_pause_says_so(db):
    (heartbeat := WebHeartbeat("http://127.0.0.1:8000")).beat()
    heartbeat.row.update(seen_at=at(0))
    heartbeat.beat()
    assert heartbeat.row.get().lost_at


@pytest.mark.parametrize("name", ["SECRET_KEY", "ENCRYPTION_KEY"])
def test_a_key_can_change_only_while_no_other_host_runs(db, settings, name):
    def assert_refused():
        with pytest.raises(UserError, match=f"with a different EVALSITE_{name}\\. Give"):
            require_shared_keys()

    require_shared_keys()
    setattr(settings, name, "another")
    assert_refused()
    KeyFingerprint.objects.update(used_at=at(0))
    (worker := Heartbeat()).beat()
    assert_refused()
    worker.stop()
    require_shared_keys()
    worker.beat()
    require_shared_keys()
