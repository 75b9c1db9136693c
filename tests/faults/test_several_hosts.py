"""Fifty cases of an external agent at once, on two web and two worker hosts that share only the database."""

import json
import os
import signal
import threading
from contextlib import suppress
from urllib.parse import urljoin
from urllib.request import Request

import pytest
from django.db import connection

from evalsite.flows.open_cases.actions import open_cases
from evalsite.flows.open_cases.models import WebProcess
from evalsite.traces.actions import make_token
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.start_run import start_run
from tests.evalsite.traces.sending import export, span
from tests.faults.conftest import ended
from tests.support.balancer import Balancer
from tests.support.factories import EvaluationFactory, FlowFactory, scenario
from tests.support.model_server import RawResponse
from tests.support.retail import RETAIL, asking_for
from tests.support.running import eventually, outcomes
from tests.support.served_tools import OPENER, ToolUsingAgent, post
from tests.support.web_server import WebServer

pytestmark = [pytest.mark.faults, pytest.mark.django_db(transaction=True)]
CASES = 50


def cancelling_for(reason):
    """Every case cancels the same order, which works only once in one copy of the records."""
    return scenario(
        says=[asking_for(["cancel_order", {"order_id": "A1", "reason": reason}])],
        end_state={"orders": {"A1": {"status": "cancelled", "reason": reason}}},
        checks=[{"connector": "cancel_order", "times": 1}, {"connector": "note", "times": 1}],
    )


def send_spans(request, token, calls):
    trace = request.headers["traceparent"].split("-")[1]
    named = ({"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": json.dumps(given)} for name, given in calls)
    body = export(*(span(attributes, trace=trace) for attributes in named)).SerializeToString()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/x-protobuf"}
    OPENER.open(Request(urljoin(request.headers["X-Evalsite-Tools"], "/v1/traces"), body, headers), timeout=60).close()


def call_tool(request, name, arguments, *, over_mcp):
    """The status, and the answer as text."""
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    path, body = ("mcp", message) if over_mcp else (name, arguments)
    status, answer = post(f"{request.headers['X-Evalsite-Tools']}/{path}", body)
    return status, json.dumps(answer)


class Hosts:
    """Starts processes that each have their own data, cache and temporary folders."""

    def __init__(self, spawn, cluster, folder, balancer, **shared):
        self.spawn, self.cluster, self.folder, self.balancer = spawn, cluster, folder, balancer
        # The usual lease, since a shorter one lapses on a busy machine while fifty cases start.
        self.shared = {"EVALSITE_URL": balancer.url, "EVALSITE_LEASE_SECONDS": "10"} | shared

    def variables(self, name):
        (own := self.folder / name).mkdir()
        if connection.vendor == "sqlite":
            (own / "evalsite.sqlite3").symlink_to(connection.settings_dict["NAME"])
        return self.shared | dict.fromkeys(["EVALSITE_DATA_DIR", "TMPDIR", "XDG_CACHE_HOME", "HF_HOME"], str(own))

    def worker(self, name):
        return self.cluster(**self.variables(name))

    def web(self, name):
        process = self.spawn("serve", "--port", 0, "--no-worker", **self.variables(name))
        self.balancer.ports.append(int(process.stdout.readline().rpartition(":")[2].strip("/\n")))
        return process


class Agent(ToolUsingAgent):
    """It calls its tools over HTTP or MCP, sends spans, and replies by callback."""

    def __init__(self):
        super().__init__()
        self.act, self.token, self.is_first, self.first_attempts = self.in_fifty, "", True, []
        # The receiver turns away a ninth request at once, which a real exporter would send again.
        self.exporting = threading.Semaphore(4)

    def in_fifty(self, request, calls):
        is_first, over_mcp = self.is_first, int(calls[0][1]["reason"].split("-")[1]) % 2
        answers = [call_tool(request, *call, over_mcp=over_mcp) for call in [*calls, ["wait", {}]]]
        # Only a span shows the note. The served call has one too, and must still count once.
        with self.exporting:
            send_spans(request, self.token, [*calls, ["note", calls[0][1] | {"is_first": is_first}]])
        if is_first:
            self.first_attempts.append(request)
        else:
            self.reply(request, answers)

    @staticmethod
    def reply(request, answers):
        post(request.headers["X-Evalsite-Reply"], {"reply": json.dumps(answers), "done": True})


def test_fifty_cases_stay_apart_and_only_a_killed_web_host_costs_a_verdict(spawn, cluster, tmp_path, settings):
    all_waiting, may_answer = threading.Barrier(CASES, timeout=60), threading.Event()

    def backend_answer(request):
        # All fifty wait inside the site at once, which has fewer threads than that to begin with.
        if request.path == "/wait":
            all_waiting.wait()
            may_answer.wait(60)
        return RawResponse(200, {"ok": True})

    def waits():
        return [request.path for request in backend.received].count("/wait")

    with Agent() as agent, WebServer(backend_answer) as backend, Balancer() as balancer:
        shared = {"EVALSITE_PRIVATE_HOSTS": f"{agent.host},{backend.host}", "EVALSITE_ENCRYPTION_KEY": "shared"}
        hosts, settings.PUBLIC_URL = Hosts(spawn, cluster, tmp_path, balancer, **shared), balancer.url
        restarted, killed = hosts.web("web-1"), hosts.web("web-2")
        workers = [hosts.worker("worker-1"), hosts.worker("worker-2")]
        later = {"concurrency": CASES, "replies": "callback", "done_path": "done", "traces": True, "trace_delay": 0.2}
        wait = {"name": "wait", "http": {"url": f"{backend.url}/wait", "timeout": 30, "enabled": True}}
        # A sandbox with a setup lets an interrupted case be played again.
        config = agent.config(later, connectors=[*RETAIL.connectors, wait], sandbox={"setup": backend.url})
        flow = FlowFactory(config=config)
        agent.token = make_token(SYSTEM_ACTOR, flow, "Agent")
        reasons = [f"reason-{number}-" for number in range(CASES)]
        may_answer.set()
        run = start_run(SYSTEM_ACTOR, EvaluationFactory(flow=flow, scenarios=list(map(cancelling_for, reasons))))
        eventually(lambda: len(agent.first_attempts) == CASES)

        # The worker host that plays the run is lost, and the other takes over.
        agent.is_first = False
        may_answer.clear()
        (playing,) = (worker for worker in workers if worker.said("Took the run."))
        playing.process.kill()
        os.killpg(os.getpgid(playing.player), signal.SIGKILL)
        old = agent.first_attempts[0].headers
        eventually(lambda: not open_cases().filter(case_id=old["X-Evalsite-Case"]).exists())
        assert post(f"{old['X-Evalsite-Tools']}/delete_order", {"order_id": "A2"})[0] == 410
        assert post(old["X-Evalsite-Reply"], {"reply": "From the killed attempt."})[0] == 410

        # A web host is restarted while about half of the calls are waiting in it.
        eventually(lambda: waits() == 2 * CASES or run.cases.exclude(error=None).exists())
        assert {str(case.error) for case in run.cases.exclude(error=None)} == set()
        restarted.terminate()
        eventually(WebProcess.objects.filter(closed_at__isnull=False).exists)
        may_answer.set()
        hosts.web("web-1-again")
        assert (outcomes(ended(run)), restarted.wait(30)) == (["passed"] * CASES, 0)
        assert len({request.headers["X-Evalsite-Case"] for request in agent.received}) == 2 * CASES

        def lose_a_call(request, calls):
            if calls:
                killed.kill()
                killed.wait()
                balancer.tries_next, ports, balancer.ports = False, balancer.ports, [balancer.ports[1]]
                with suppress(OSError):
                    agent.one_by_one(request, calls)
                balancer.tries_next, balancer.ports = True, ports
            else:
                agent.one_by_one(request, [["get_order", {"order_id": "A1"}]])
            agent.reply(request, "Done.")

        # The other is killed, and takes a forbidden call with it. The cases before and after it keep their verdicts.
        agent.act = lose_a_call
        one_at_a_time = agent.config({"concurrency": 1, "replies": "callback", "done_path": "done"})
        asked = [asking_for(), asking_for(["delete_order", {"order_id": "A2"}]), asking_for()]
        unchanged = [scenario(says=[text], end_state={}, checks=[{"contains": "Done"}]) for text in asked]
        second = start_run(SYSTEM_ACTOR, EvaluationFactory(flow=FlowFactory(config=one_at_a_time), scenarios=unchanged))
        assert outcomes(ended(second)) == ["passed", "error", "passed"]
    assert "One of the site's web servers failed" in str(second.cases.get(position=2).error)
    assert balancer.used == set(balancer.ports)
    for reason, case in zip(reasons, run.cases.all(), strict=True):
        (reply,) = (entry.text for entry in case.transcript if entry.role == "agent")
        assert (reason in reply, [status for status, _body in json.loads(reply)]) == (True, [200, 200])
        (note,) = (entry.arguments for entry in case.transcript if getattr(entry, "name", "") == "note")
        assert (note["reason"], note["is_first"]) == (reason, False)
