"""Guided connecting in the pages: pasting a command, clicking in the answer, and the checklist."""

import json
import shlex
from urllib.request import Request, urlopen

import pytest
from django.contrib.sessions.models import Session
from django.urls import reverse

from evalsite.flows.actions import edit_draft
from evalsite.flows.credentials import keys_for
from evalsite.flows.models import Flow
from evalsite.traces.actions import make_token
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.evalsite.flows.vendors import KEY, Homemade
from tests.support.external_agent import play_external
from tests.support.model_server import RawResponse
from tests.support.slow_agents import CallbackAgent, PolledAgent

HTMX = {"HX-Request": "true"}
SEND = "Send a test message"


class OpenAgent(Homemade):
    def admits(self, headers):
        return True


@pytest.fixture
def agent(serve, flow):
    server = serve(OpenAgent)
    connect(flow, server.config(reply_path="reply", session_path=""))
    return server


def connect(flow, config):
    edit_draft(SYSTEM_ACTOR, flow, lambda _old: config)


class Panel:
    """Posts the connection's form as the page's script does, and fills in what a click sets."""

    def __init__(self, browser, flow, page=None, **typed):
        self.browser, self.flow = browser, flow
        self.values = (page or browser.open("flow", flow.pk)).values("Save") | typed

    def post(self, name, query="", **values):
        page = self.browser.post(reverse(name, args=[self.flow.pk]) + query, self.values | values, **HTMX)
        for holder in page.html.select("[data-picked]"):
            self.values |= {name: it for name, it in json.loads(holder["data-picked"]).items() if name != "headers"}
        self.values |= {it["name"]: it["value"] for it in page.html.select("[name=test_answer], [name=shown_state]")}
        return page

    def send(self):
        self.tested = self.post("test_message")
        return self.tested

    def click(self, role, text):
        button = next(it for it in self.tested.html.select(".tree button") if text in " ".join(it.get_text().split()))
        return self.post("read_test_answer", picked=button["value"], picked_role=role)


def states(page):
    return {item["id"].removeprefix("seen-"): item["class"][0] for item in page.html.select(".checklist > li")}


def events(*frames):
    return RawResponse(200, "".join(f"{frame}\n\n" for frame in frames), {"Content-Type": "text/event-stream"})


def command_for(server):
    body = json.dumps({"note": "from the web shop", "thread": None, "input": {"text": "Hi"}})
    return shlex.join(["curl", server.url + server.path, "-H", f"X-Api-Key: {KEY}", "-H", "X-Shop: 7", "-d", body])


def test_a_pasted_command_becomes_a_saved_connection_and_its_key_is_never_shown(serve, browser):
    server = serve(Homemade)
    values = {"name": "Bot", "kind": "external", "curl": command_for(server)}
    refused = browser.open("new_flow").press("Create", values | {"name": ""})
    page = browser.open("new_flow").press("Create", values)
    flow = Flow.objects.get(name="Bot")
    assert ("Paste it again" in refused.text, "key is kept encrypted" in page.text) == (True, True)
    assert page.texts("#pasted label:has([checked])") == ["input.text Hi", "thread null"]
    panel = Panel(browser, flow, page, **{"headers-name": "X-Shop", "headers-value": "7"})
    assert "cannot be both" in panel.post("pick_request_fields", message_field="0", session_field="0").text
    panel.post("pick_request_fields", message_field="0", session_field="")
    assert json.loads(panel.values["request"]) == {"note": "{{message}}", "thread": None, "input": {"text": "Hi"}}
    panel.post("pick_request_fields")
    server.instead = RawResponse(200, {"data": {"thread": 5, "messages": [{"text": "<b>One</b>"}, {"text": KEY}]}})
    tested = panel.send()
    assert ("Click it in the answer" in tested.text, states(tested)["reply"]) == (True, "waiting")
    clicked = panel.click("reply", "<b>One</b>")
    assert (clicked.texts(".bubble p"), states(clicked)["reply"]) == (["<b>One</b>", "•••"], "seen")
    assert "Named by the agent: 5" in panel.click("session", "thread 5").text
    assert [request.headers["X-Shop"] for request in server.received] == ["7"]
    assert "belongs to the command's address" in panel.post("test_message", url="https://other.example").text
    kept = str([session.get_decoded() for session in Session.objects.all()])

    saved = browser.post(page.address, panel.values)
    config = Flow.objects.get(pk=flow.pk).draft.config
    request = server.settings["request"] | {"note": "from the web shop"}
    assert config.brief() == server.config(headers={"X-Shop": 7}, request=request).brief()
    assert (list(keys_for(flow.pk, config).values()), states(saved)["reply"]) == ([KEY], "seen")
    assert "hush" not in kept + "".join(str(it.html) for it in (refused, page, tested, clicked, saved))
    assert "no longer kept" in browser.post(page.address, panel.values).text


def test_a_secret_among_the_other_headers_becomes_the_key_and_is_never_stored_as_text(serve, browser, flow, load):
    server = serve(Homemade)
    connect(flow, server.config(key_header=""))

    def save(headers):
        typed = {"headers-name": list(headers), "headers-value": list(headers.values())}
        page = browser.post((form := browser.open("flow", flow.pk)).address, form.values("Save") | typed)
        config = Flow.objects.get(pk=flow.pk).draft.config
        assert "hush" not in config.model_dump_json()
        return page.text, config.external.key_header, config.external.headers, list(keys_for(flow.pk, config).values())

    plain = {"X-Shop": "north", "X-Session-Token": "{{session}}"}
    assert "look secret" in save({"X-Api-Key": KEY, "X-Client-Secret": "hush-2"})[0]
    Panel(browser, flow, **{"headers-name": "X-Api-Key", "headers-value": KEY}).send()
    assert server.received[0].headers["X-Api-Key"] == KEY
    assert save(plain | {"X-Api-Key": KEY})[1:] == ("X-Api-Key", plain, [KEY])
    refused, *kept = save({"Authorization": "Bearer hush-2"})
    assert ("plain text: Authorization." in refused, kept) == (True, ["X-Api-Key", plain, [KEY]])
    assert save({"x-api-key": "hush-3"})[1:] == ("x-api-key", {}, ["hush-3"])
    external = server.config().external.brief() | {"headers": {"X-Api-Key": KEY}}
    loaded = load({"format": 1, "flow": {"name": "From a file", "external": external}})
    assert (loaded.status, "looks secret" in loaded.err, KEY in loaded.err) == (2, True, False)


def test_a_command_is_not_kept_when_the_sign_in_has_expired(agent, browser, flow):
    page = browser.open("flow", flow.pk)
    assert "sends a form" in page.press("Read the command", {"curl": f"curl {agent.url} -F a=b"}, **HTMX).text
    browser.client.logout()
    page.press("Read the command", {"curl": command_for(agent), "field_labels": '{"curl": "curl command"}'})
    assert "hush" not in str([session.get_decoded() for session in Session.objects.all()])


def test_a_key_may_go_in_the_request_and_a_session_id_in_a_header(agent, browser, flow):
    settings = {"request": {"input": {"text": "{{message}}"}, "token": "{{key}}"}, "key_header": ""}
    play_external(agent, settings | {"headers": {"X-Thread": "{{session}}"}}, says=["A", "B"])
    assert [(it.headers["X-Thread"], it.headers["Authorization"]) for it in agent.received] == [
        (None, None),
        ("0", None),
    ]
    assert agent.bodies[0]["token"] == KEY
    connect(flow, agent.config(**settings, session_path="", url=f"{agent.url}/chat?k={{{{key}}}}"))
    panel = Panel(browser, flow, key=KEY)
    assert ("hush" in str(panel.send().html), agent.received[-1].path) == (False, "/chat?k=hush/key%2B0123")
    refused = panel.post("test_message", **{"headers-name": "Host", "headers-value": "x"})
    assert "enter that as the key" in refused.text


def test_calls_and_a_handoff_are_clicked_and_count_as_seen(agent, browser, flow):
    calls = [
        {"function": {"name": "refund", "arguments": {"items": [{"name": "lamp"}]}}},
        {"function": {"name": "log"}},
    ]
    agent.instead = RawResponse(200, {"reply": "Done", "steps": calls, "status": "escalated", "a.b": "c"})
    panel = Panel(browser, flow)
    assert states(panel.send()) == {"reply": "seen", "calls": "off", "served": "off", "handoff": "off", "traces": "off"}
    assert "Tool calls refund, log" in panel.click("calls", "lamp").text
    page = panel.click("handoff", "escalated")
    assert ("Handoff Yes" in page.text, states(page)["calls"], states(page)["handoff"]) == (True, "seen", "seen")
    for role, text, cause in [("reply", "steps", "Click the text"), ("reply", "a.b", "has a dot")]:
        assert cause in panel.click(role, text).text
    assert panel.post("read_test_answer").status == 204
    elsewhere = panel.post("read_test_answer", url="https://other.example")
    assert ("seen" in states(elsewhere).values(), len(agent.received)) == (False, 1)
    assert "no longer kept" in panel.post("read_test_answer", picked="1", picked_role="reply", test_answer="x").text


def said(role, text):
    return {"role": role, "content": text}


@pytest.mark.parametrize(
    ("answer", "read"),
    [
        (RawResponse(200, "One, plainly"), ["One, plainly"]),
        (RawResponse(200, [{"text": "One"}, {"text": "Two"}]), ["One", "Two"]),
        (
            RawResponse(200, {"all": [said("user", "A"), said("ai", "Old"), said("user", "Hello"), said("ai", "One")]}),
            ["One"],
        ),
        (RawResponse(200, {"all": [{"from": "user", "text": "Hello"}, {"from": "bot", "text": "One"}]}), []),
        (
            events(
                'data: {"type": "status", "t": "Busy"}',
                *(f'data: {{"type": "word", "t": "{it}"}}' for it in ("One", " two")),
            ),
            ["One two"],
        ),
        (events('data: {"t": "One"}', 'data: {"t": "One two"}', "data: [DONE]"), ["One two"]),
        (events("event: status\ndata: Busy", "event: word\ndata: One", "event: word\ndata:  two"), ["One two"]),
        (events("data: One", "data:  two"), ["One two"]),
        (events('data: {"role": "bot", "t": "One"}', 'data: {"t": " two"}'), ["One two"]),
    ],
    ids=range(9),
)
def test_a_click_on_one_piece_reads_the_whole_reply_and_nothing_else(agent, browser, flow, answer, read):
    agent.instead, panel = answer, Panel(browser, flow)
    panel.send()
    assert panel.click("reply", "One").texts(".bubble p") == read


def test_a_huge_answer_is_bounded_and_still_shows_its_reply_and_its_end(agent, browser, flow):
    agent.instead = RawResponse(200, {"debug": {f"k{n}": list(range(20)) for n in range(2000)}, "answer": "One"})
    panel = Panel(browser, flow)
    assert len(panel.send().html.select(".tree button")) <= 300
    assert panel.click("reply", "One").texts(".bubble p") == ["One"]
    agent.instead = events(*['data: {"answer": "a"}'] * 500, 'data: {"state": "over"}')
    assert len(panel.send().html.select(".tree button")) == 3
    assert "Value that ends the turn: over" in panel.click("done", "over").text


def test_a_posted_reply_is_clicked_too(serve, browser, flow, live_server, settings):
    server, settings.PUBLIC_URL, settings.TURN_TIMEOUT = serve(CallbackAgent), live_server.url, 1
    server.post = lambda url, body: urlopen(Request(url, json.dumps(body).encode())).close()
    server.script = lambda turn: [turn.say("Looking", type="status"), turn.say("One", type="message")]
    connect(flow, server.config(reply_path="reply"))
    panel = Panel(browser, flow)
    panel.send()
    assert (panel.click("reply", "One").texts(".bubble p"), len(server.turns)) == (["One"], 1)


def test_a_polled_message_is_clicked_too(serve, browser, flow):
    server = serve(PolledAgent)
    connect(flow, config := server.config())
    panel = Panel(browser, flow, messages_path="", reply_path="reply", reply_if_path="", reply_if_value="")
    server.script = lambda turn: turn.say("One")
    panel.send()
    assert panel.click("reply", "One").texts(".bubble p") == ["One"]
    assert panel.values["messages_path"] == config.external.messages_path


def test_a_poll_may_hold_the_key_only_at_the_endpoints_origin(serve, browser, flow):
    server = serve(PolledAgent)
    connect(flow, server.config(poll_url="/threads/{{session}}?k={{key}}"))
    panel = Panel(browser, flow, key="hush-0123")
    assert ("hush" in str(panel.send().html), server.received[-1].path.endswith("?k=hush-0123")) == (False, True)
    assert "Not sent" in panel.post("test_message", poll_url="//other.example/{{session}}?k={{key}}").text


def export(client, token, traceparent, *steps):
    _version, trace_id, parent, _flags = traceparent.split("-")
    spans = [
        {"traceId": trace_id, "spanId": f"{place:016x}", "parentSpanId": parent, "startTimeUnixNano": place}
        | {"attributes": [{"key": key, "value": {"stringValue": value}} for key, value in step.items()]}
        for place, step in enumerate(steps, 1)
    ]
    body, headers = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}, {"Authorization": f"Bearer {token}"}
    assert client.post("/v1/traces", body, "application/json", headers=headers).status_code == 200


TRANSFER = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "transfer", "gen_ai.tool.call.arguments": "{}"}


def test_late_spans_reach_the_checklist_and_the_test_message(agent, browser, flow, client, settings):
    settings.PUBLIC_URL, agent.instead = "https://evalsite.example", RawResponse(200, {"reply": ""})
    token, panel = make_token(SYSTEM_ACTOR, flow, "Bot"), Panel(browser, flow)
    assert "ENDPOINT=https://evalsite.example/v1/traces" in panel.send().texts("#seen-traces")[0]
    assert panel.post("read_test_answer", "?poll=1").status == 204
    export(client, token, agent.received[0].headers["traceparent"], TRANSFER)
    assert "Spans of the test message have arrived" in panel.post("read_test_answer", "?poll=1").text
    page = panel.post("read_test_answer", traces="on", handoff_tool="transfer")
    assert {key for key, state in states(page).items() if state == "seen"} == {"calls", "handoff", "traces"}
    assert ("Handoff Yes" in page.text, page.texts(".banner")) == (True, [])
    assert panel.post("read_test_answer", "?poll=1", test_answer="", shown_state="", url="").status == 286


def test_a_chat_waits_for_the_spans_of_a_silent_handoff(agent, browser, flow, client, settings):
    settings.PUBLIC_URL, agent.instead = "https://evalsite.example", RawResponse(200, {"reply": ""})
    connect(flow, agent.config(session_path="", traces=True, trace_delay=0.05, handoff_tool="transfer"))
    browser.open("try_it", flow.pk).press("Send", {"text": "A person, please"})
    export(client, make_token(SYSTEM_ACTOR, flow, "Bot"), agent.received[0].headers["traceparent"], TRANSFER)
    assert any("has handed off" in browser.open("try_it", flow.pk).text for _look in range(50))


def test_home_leads_to_the_test_message(agent, browser, flow):
    agent.instead = RawResponse(200, {"reply": "Hi"})
    browser.get("/").follow("Test the connection").press(SEND)
    assert "Test the connection This step is done." in browser.get("/").text
