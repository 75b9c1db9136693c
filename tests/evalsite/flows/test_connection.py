"""Connecting an external agent in the pages, and picking one of its endpoints."""

import json
import re
from pathlib import Path
from textwrap import indent

import pytest
import yaml

from evalsite.core.errors import UserError
from evalsite.flows.actions import edit_draft, publish
from evalsite.flows.credentials import keys_for, save_key
from evalsite.flows.models import Credential, Flow
from evalsite.releases.actions.check import check_release
from evalsite.releases.comparison import previous_full_run
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.retry_or_regrade import retry_errors
from evaluations.history import history_of
from tests.evalsite.flows.vendors import KEY, Dify, Homemade, N8n, Rasa
from tests.support.chromium import chromium_page
from tests.support.conversations import store_conversation
from tests.support.factories import EvaluationFactory, scenario
from tests.support.model_server import RawResponse
from tests.support.running import command, finish, run_now

GREETS = {"title": "Greets", "says": ["Hi"], "checks": [{"contains": "Heard"}, {"contains": "voucher", "never": True}]}


def connect(flow, server, **settings):
    edit_draft(SYSTEM_ACTOR, flow, lambda _old: server.config(**settings))
    save_key(SYSTEM_ACTOR, flow, server.url, server.key)


def draft(flow):
    return Flow.objects.get(pk=flow.pk).draft.config


def test_a_new_flow_is_connected_in_its_form_and_keeps_a_session_in_try_it(serve, browser):
    server = serve(Homemade)
    values = {"name": "Bot", "kind": "external", "protocol": "json", "url": server.url + server.path}
    page = browser.open("new_flow").press("Create", values)
    assert '"message": "{{message}}"' in page.texts("#id_request")[0]
    typed = server.settings | {"request": json.dumps(server.settings["request"]), "key": KEY}
    page.press("Save", typed | {"agent_app": "on"})
    flow = Flow.objects.get(name="Bot")
    assert draft(flow) == server.config()
    chat = browser.open("try_it", flow.pk).press("Send", {"text": "One"}).press("Send", {"text": "Two"})
    assert chat.texts(".agent p") == ["Heard: One", "Heard: One + Two"]
    assert chat.press("Start a new chat").press("Send", {"text": "Three"}).texts(".agent p") == ["Heard: Three"]
    connect(flow, serve(Rasa))
    assert "does not know this chat" in browser.open("try_it", flow.pk).press("Send", {"text": "Four"}).text


def test_a_test_message_shows_the_exchange_but_never_the_key_and_saves_nothing(serve, browser, flow):
    server, elsewhere = serve(N8n), serve(N8n)
    connect(flow, server)
    form = browser.open("flow", flow.pk)
    server.instead = RawResponse(200, {"output": "<b>Olá</b>", "up": True, "echo": server.key})
    page = form.press("Send a test message", {"test_message": "Oi", "handoff_path": "up"})
    assert page.texts(".bubble p") == ["<b>Olá</b>"]
    assert "Handoff Yes" in page.text
    assert all(text in page.texts("#sent")[0] for text in ('"chatInput": "Oi"', "Authorization: Basic •••"))
    assert '"echo": "•••"' in page.texts("#received")[0]
    server.instead = RawResponse(500, server.received[0].headers["Authorization"])
    assert form.press("Send a test message").texts("#received") == ["HTTP 500 Basic •••"]

    server.key, server.instead = "a:pw", RawResponse(200, {"output": "You sent a:pw"})
    assert "a:pw" not in form.press("Send a test message", {"key": "a:pw"}).text

    moved = {"url": elsewhere.url + elsewhere.path}
    assert "Enter the key again" in form.press("Send a test message", moved).text
    assert elsewhere.received == []
    page = form.press("Send a test message", moved | {"key": elsewhere.key})
    assert (page.texts(".bubble p"), "hush" in str(page.html)) == (["Heard: Hello"], False)
    assert (draft(flow), Credential.objects.count()) == (server.config(), 1)


def test_endpoints_at_one_origin_each_have_their_own_key(serve, browser, flow):
    server = serve(Dify)
    connect(flow, server)

    def key_of(endpoint):
        return list(keys_for(flow.pk, draft(flow), endpoint).values())

    form = browser.open("new_part", flow.pk, "endpoints")
    values = {"name": "Production", "url": server.url + server.path}
    assert "refused the key" in form.press("Send a test message", values).text
    assert server.received[0].headers["Authorization"] is None
    assert "used twice" in form.press("Save", values | {"name": "Main"}).text
    listing = form.press("Save", values | {"key": "live-key"})
    listing.follow("Production").press("Save", {"name": "Live"})
    edit_draft(SYSTEM_ACTOR, flow, lambda old: old.changed(external=old.external.changed(name="Named in a file")))
    assert (key_of(""), key_of("live")) == ([KEY], ["live-key"])
    browser.open("flow", flow.pk).press("Save", {"endpoint_name": "Staging"})
    assert (key_of("staging"), key_of("live")) == ([KEY], ["live-key"])
    browser.open("flow_section", flow.pk, "endpoints").follow("Live").press("Delete")
    assert [credential.endpoint for credential in Credential.objects.all()] == ["staging"]


@pytest.fixture
def two_places(serve, flow, transactional_db):
    staging, production = serve(Rasa), serve(Rasa)
    production.key = "live-key"
    others = [{"name": "production", "url": production.url + production.path, "version": "1.9"}]
    connect(flow, staging, name="staging", version="2.0", endpoints=others)
    save_key(SYSTEM_ACTOR, flow, production.url, production.key, "production")
    return staging, production, EvaluationFactory(flow=flow, name="Basics", scenarios=[scenario(**GREETS)])


def test_a_run_picks_an_endpoint_and_the_two_are_compared(two_places, flow, browser):
    staging, production, evaluation = two_places
    staging.parts = ["Take a voucher."]
    printed = command("run", flow.name, "Basics", "--endpoint", "Production", "--json")
    assert (printed.status, json.loads(printed.out)["settings"]["endpoint"]) == (0, "production")
    browser.get(evaluation.get_absolute_url()).press("Run")
    new, old = evaluation.runs.all()
    finish(new)
    assert (len(staging.received), len(production.received)) == (1, 1)
    page = browser.open("comparison", new.pk, old.pk)
    assert all(text in page.text for text in ("1 newly failing.", "Run 1 (production) → Run 2 (staging)", "1.9 2.0"))
    assert "Run 2 (staging) → Run 1 (production)" in page.follow("Swap the sides").text
    browser.get(old.get_absolute_url()).press("Run again")
    assert evaluation.runs.first().settings.endpoint == "production"


def test_retries_trends_and_release_checks_keep_endpoints_apart(two_places, flow):
    staging, production, evaluation = two_places
    on_staging = run_now(evaluation)
    production.instead = production.limited
    failed = run_now(evaluation, endpoint="production")
    production.instead = None
    retried = finish(retry_errors(SYSTEM_ACTOR, failed))
    assert (len(staging.received), len(production.received), retried.cases.get().verdict) == (1, 2, "passed")
    assert previous_full_run(retried) is None
    publish(SYSTEM_ACTOR, flow)
    pair = check_release(SYSTEM_ACTOR, flow).pairs.get()
    assert (pair.old, previous_full_run(finish(pair.new))) == (on_staging, on_staging)
    assert [point.run for point in history_of(evaluation).points] == [on_staging, pair.new]
    assert command("run", flow.name, "--all", "--endpoint", "production").status == 0
    assert len(production.received) == 3
    connect(flow, staging)
    with pytest.raises(UserError, match="old snapshots cannot be played"):
        retry_errors(SYSTEM_ACTOR, type(failed).objects.get(pk=failed.pk))


def test_an_endpoint_that_cannot_be_used_is_refused(flow):
    evaluation = EvaluationFactory(flow=flow, name="Basics")
    run = ("run", flow.name, "Basics", "--endpoint", "prod")
    assert "Only an external flow" in command(*run).err
    external = {
        "protocol": "rasa",
        "url": "https://a.example",
        "endpoints": [{"name": "live", "url": "https://b.example"}],
    }
    edit_draft(SYSTEM_ACTOR, flow, lambda old: type(old)(external=external))
    assert "no endpoint “prod”. It has: main, live." in command(*run).err
    assert "cannot be given with --against" in command(*run, "--against", "published").err
    assert not evaluation.runs.exists()


def test_a_real_reply_is_kept_as_a_replay_only_for_an_agent_that_can_be_brought_to_it(browser, flow):
    external = {"protocol": "json", "url": "https://a.example", "request": {"text": "{{message}}"}, "reply_path": "$"}
    edit_draft(SYSTEM_ACTOR, flow, lambda old: type(old)(external=external))
    conversation = store_conversation(flow).get_absolute_url()
    form = browser.get(conversation).follow("Add this reply to an evaluation")
    assert "cannot take a replay" in form.press("Save").texts(".refused")[0]
    assert not flow.evaluations.exists()
    edit_draft(SYSTEM_ACTOR, flow, lambda old: type(old)(external={"protocol": "rasa", "url": "https://a.example"}))
    form = browser.get(conversation).follow("Add this reply to an evaluation")
    assert "the history is not frozen" in form.text
    form.press("Save")
    assert flow.evaluations.exists()


def test_the_suite_files_in_the_docs_load_and_dump_back(db, load):
    docs = Path(__file__).parents[3] / "docs/reference"
    page = (docs / "external-agents.md").read_text() + (docs / "agent-replies.md").read_text()
    examples = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 5
    for example in examples:
        assert load(f"format: 1\nflow:\n  name: Bot\n{indent(example, '  ')}").status == 0
        loaded = draft(Flow.objects.get())
        assert loaded.external.brief() == yaml.safe_load(example)["external"]
        assert load(command("dump", "Bot").out).status == 0
        assert draft(Flow.objects.get()) == loaded


@pytest.mark.browser
def test_a_preset_is_tried_in_the_browser_before_it_is_saved(serve, live_server, flow, browser):
    server = serve(Homemade)
    edit_draft(
        SYSTEM_ACTOR, flow, lambda old: type(old)(external={"protocol": "openai", "url": server.url + server.path})
    )
    server.instead = RawResponse(200, {"reply": "Olá", "conversation_id": "c-9"})
    cookies = [{"name": name, "value": it.value, "url": live_server.url} for name, it in browser.client.cookies.items()]
    with chromium_page() as page:
        page.context.add_cookies(cookies)
        page.goto(live_server.url + flow.get_absolute_url())
        page.get_by_label("Other JSON API").check()
        page.get_by_role("button", name="The agent names the session").click()
        page.get_by_label("Key", exact=True).fill(KEY)
        page.get_by_text("Headers", exact=True).click()
        page.get_by_label("Header that carries the key").fill("X-Api-Key")
        page.get_by_role("button", name="Send a test message").click()
        page.get_by_text("Named by the agent: c-9").wait_for()
        page.get_by_role("button", name="Save", exact=True).click()
        page.get_by_text("A key is saved").wait_for()
    assert (draft(flow).external.session_path, len(server.received)) == ("conversation_id", 1)


def test_a_test_message_says_when_the_saved_key_cannot_be_read(serve, browser, flow):
    connect(flow, serve(N8n))
    Credential.objects.update(encrypted_key="written with another encryption key")
    assert "A saved key cannot be read" in browser.open("flow", flow.pk).press("Send a test message").text
