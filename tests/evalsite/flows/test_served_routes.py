"""The served tools' routes, as they answer one request, and the editor's pages for them."""

import json
import logging
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.urls import reverse
from guardian.shortcuts import assign_perm

from evalsite.core.logs import JsonLines, TextLines
from evalsite.flows.config import FlowConfig
from evalsite.flows.credentials import connector_keys, keys_for, save_key
from evalsite.flows.open_cases.actions import end_case, open_case
from evalsite.flows.open_cases.fixed_address import fixed_tools_path
from evalsite.flows.open_cases.models import OpenCase
from evalsite.flows.open_cases.setup import ToolSetup
from evalsite.flows.open_cases.site import running_processes
from evalsite.flows.open_cases.tasks import delete_ended_cases
from evalsite.flows.tools.served_calls import CallReport
from evalsite.flows.turns import new_case_id
from evalsite.processes.heartbeat import WebHeartbeat
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.evalsite.test_docs import examples
from tests.support.factories import FlowFactory, UserFactory
from tests.support.pages import Browser
from tests.support.retail import RETAIL_FIELDS

AGENT = {"protocol": "rasa", "url": "https://shop.example/webhooks/rest/webhook"}
HOUR = timedelta(hours=1)


@pytest.fixture
def flow(db):
    return FlowFactory(config=FlowConfig.model_validate(RETAIL_FIELDS | {"external": AGENT}))


@pytest.fixture
def case(flow):
    return open_case(new_case_id(), HOUR, flow_id=flow.pk)


def call(client, case, name, body, **headers):
    return client.post(reverse("case_tool", args=[case.case_id, name]), body, "application/json", headers=headers)


def rpc(client, case, method, version="", **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return call(client, case, "mcp", message, **{"MCP-Protocol-Version": version})


def problems(case):
    reports = (CallReport.model_validate_json(item.body) for item in case.items.order_by("position"))
    return [str(report.problem) for report in reports if report.problem]


@pytest.mark.parametrize("asked", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2019-01-01"])
def test_an_older_mcp_client_gets_its_own_version_and_no_newer_field(client, case, asked):
    version = rpc(client, case, "initialize", protocolVersion=asked).json()["result"]["protocolVersion"]
    assert version == asked.replace("2019-01-01", "2025-11-25")
    assert call(client, case, "mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"}).status_code == 202
    assert rpc(client, case, "ping", version).json()["result"] == {}
    assert list(rpc(client, case, "tools/list", version).json()["result"]) == ["tools"]
    sent = rpc(client, case, "tools/call", version, name="send_voucher").json()["result"]
    assert sent == {"content": [{"type": "text", "text": '{"sent": true}'}], "isError": False}
    assert rpc(client, case, "prompts/list", version).json()["error"]["code"] == -32601


@pytest.mark.parametrize("name", ["mcp", "get_order", "open_ticket"])
def test_a_body_that_cannot_be_used_gets_an_error(client, case, name):
    odd_params = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": [], "_meta": 3}}
    for body in (
        b"{",
        b"\xff",
        b"[]",
        b"null",
        b'{"a": NaN}',
        b"[" * 5000,
        json.dumps(odd_params),
        b" " * 2**20 + b"{}",
    ):
        assert call(client, case, name, body).json()["error"]


def test_any_text_can_be_an_argument(client, case):
    answer = call(client, case, "open_ticket", json.dumps({"subject": "a\0b\ud800 ç\r\n" + "x" * 300_000}))
    assert (answer.status_code, problems(case)) == (200, [])


def test_a_case_that_could_not_be_served_whole_is_told_why(client, case, monkeypatch):
    monkeypatch.setattr("evalsite.core.web_threads.MOST_WAITING", 0)
    open_case(case.case_id, HOUR, setup=ToolSetup(overrides={"send_voucher": [{"delay_seconds": 300}]}))
    assert call(client, case, "send_voucher", {}).status_code == 502
    open_case(case.case_id, -HOUR)
    assert call(client, case, "send_voucher", {}).status_code == 410
    open_case(case.case_id, HOUR, call_count=400)
    assert [call(client, case, "send_voucher", {}).status_code for _again in range(2)] == [429, 429]
    slow, stalled, too_many = problems(case)
    assert ("slow tool calls" in slow, "had stalled" in stalled, "over 400 times" in too_many) == (True, True, True)


def test_a_call_that_the_database_could_not_take_is_told_to_the_open_cases(client, case):
    def outage(*_query):
        raise OperationalError

    (heartbeat := WebHeartbeat("http://127.0.0.1:8000/")).beat()
    heartbeat.beat()
    assert running_processes().get().lost_at is None
    with connection.execute_wrapper(outage):
        assert call(client, case, "send_voucher", {}).status_code == 503
    heartbeat.beat()
    assert running_processes().get().lost_at


def test_a_call_that_a_limit_refuses_unread_is_told_to_each_case_that_may_have_made_it(client, flow, case):
    other, huge = open_case(new_case_id(), HOUR, flow_id=flow.pk), " " * 2**20 + "{}"
    fixed = f"{fixed_tools_path(SYSTEM_ACTOR, flow)}/mcp"
    assert call(client, case, "send_voucher", huge).status_code == 413
    client.post(fixed, huge, "application/json", headers={"X-Evalsite-Case": case.case_id})
    assert (len(problems(case)), problems(other)) == (2, [])
    client.post(fixed, huge, "application/json")
    assert ["too large" in problem for problem in problems(other)] == [True]


def test_an_ended_case_lists_nothing_and_is_deleted_later(client, flow, case):
    end_case(case.case_id)
    assert rpc(client, case, "tools/list").json()["error"]["message"] == "This case has ended."
    call(client, old := open_case(new_case_id(), -2 * HOUR, flow_id=flow.pk), "get_order", {})
    assert old.items.count() == 1
    delete_ended_cases()
    assert list(OpenCase.objects.all()) == [case]


def test_only_editors_see_the_fixed_address_and_replacing_it_ends_the_old_one(client, flow, case, browser):
    old = fixed_tools_path(SYSTEM_ACTOR, flow)

    def status(path):
        return client.post(
            f"{path}/send_voucher", {}, "application/json", headers={"X-Evalsite-Case": case.case_id}
        ).status_code

    assert old in str(browser.open("flow_section", flow.pk, "connectors").html)
    assert status(old) == 200
    browser.post(reverse("replace_tools_address", args=[flow.pk]))
    assert (status(old), status(fixed_tools_path(SYSTEM_ACTOR, flow))) == (404, 200)
    assign_perm("view_flow", reader := UserFactory(workspace=flow.workspace), flow)
    page = Browser(reader).open("flow_section", flow.pk, "connectors")
    assert ("has not called them yet" in page.text, "/agent/flows/" in str(page.html)) == (True, False)


def test_the_manuals_suite_loads_and_a_served_connector_cannot_be_called_mcp(db, load):
    suite = examples("served-tools.md", "yaml")[0]
    assert "connectors[0].name: The tools' MCP server has this name" in load(suite.replace("get_order", "mcp")).err
    assert (load(suite).status, load(suite).err) == (0, "")


def test_a_connector_at_the_agents_own_host_keeps_a_key_of_its_own(flow, browser):
    save_key(SYSTEM_ACTOR, flow, AGENT["url"], "agent-key")
    typed = {
        "name": "refund",
        "enabled": "on",
        "protocol": "http",
        "method": "POST",
        "url": "https://shop.example/refund",
    }
    browser.open("new_part", flow.pk, "connectors").press("Save", typed | {"key": "backend-key"})
    flow.draft.refresh_from_db()
    keys = keys_for(flow.pk, flow.draft.config), connector_keys(flow.pk, flow.draft.config)
    assert [list(it.values()) for it in keys] == [["agent-key"], ["backend-key"]]


def test_a_call_that_names_no_case_is_held_against_those_that_could_have_made_it(client, flow, case):
    idle, other = open_case(new_case_id(), HOUR, flow_id=flow.pk, is_idle=True), FlowFactory(config=flow.draft.config)
    elsewhere = open_case(new_case_id(), HOUR, flow_id=other.pk)

    def errors_after(name, case_id):
        path = f"{fixed_tools_path(SYSTEM_ACTOR, flow)}/{name}"
        assert client.post(path, {}, "application/json", headers={"X-Evalsite-Case": case_id}).status_code == 404
        return [len(problems(it)) for it in (case, idle, elsewhere)]

    assert errors_after("no_such_tool", "") == errors_after("cancel_order", elsewhere.case_id) == [0, 0, 0]
    assert errors_after("cancel_order", "") == [1, 0, 0]
    assert errors_after("cancel_order", "{{case}}") == [2, 0, 0]


@pytest.mark.parametrize("formatter", [TextLines, JsonLines])
def test_no_secret_address_is_logged(formatter):
    secret = new_case_id()
    record = logging.makeLogRecord({"msg": "Bad Gateway: /agent/%s/tools /agent/flows/%s", "args": (secret, secret)})
    line = formatter().format(record)
    assert ("Bad Gateway: /agent/" in line, secret in line) == (True, False)
