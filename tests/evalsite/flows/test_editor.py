import pytest
from hypothesis import given, settings

from evalsite.flows.actions import freeze
from evalsite.flows.config import FlowConfig
from evalsite.flows.credentials import keys_for
from evalsite.flows.models import Draft, Flow
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.support import strategies
from tests.support.factories import SHOP, FlowFactory, UserFactory
from tests.support.model_server import call, failure
from tests.support.pages import Browser


def draft(flow):
    return Draft.objects.get(flow=flow).config


def test_a_member_makes_a_flow_and_is_its_editor(flow):
    member = Browser(UserFactory(workspace=flow.workspace))
    assert "already in use" in member.open("new_flow").press("Create", {"name": "SHOP"}).text
    editor = member.open("new_flow").press("Create", {"name": "Loja"})
    editor.press("Save", {"instructions": "Olá\r\nTchau"})
    assert draft(Flow.objects.get(name="Loja")) == FlowConfig(instructions="Olá\nTchau")


def test_saving_every_form_untouched_changes_nothing(browser, flow):
    for section in ("instructions", "handoffs", "model"):
        assert "Saved to the draft." in browser.open("flow_section", flow.pk, section).press("Save").text
    for section in ("guidance", "articles", "procedures", "connectors", "audiences"):
        links = browser.open("flow_section", flow.pk, section).html.select(".list a")
        assert {"Saved to the draft." in browser.get(link["href"]).press("Save").text for link in links} == {True}
    assert draft(flow).fingerprint() == SHOP.fingerprint()


@settings(max_examples=15)
@given(connector=strategies.connectors)
def test_a_connectors_form_gives_back_whatever_it_was_given(browser, flow, connector):
    config = FlowConfig(connectors=[connector])
    Draft.objects.update(config=config)
    assert "Saved" in browser.open("flow_section", flow.pk, "connectors").follow("get_order").press("Save").text
    assert draft(flow).fingerprint() == config.fingerprint()


def test_a_connector_is_built_from_rows_without_json(browser, flow):
    rows = {"parameters": "p", "p-name": "sku", "p-type": "string", "p-required": "on"}
    rows |= {"responses": "r", "r-kind": "fields", "r-when-name": "sku", "r-when-value": "007"}
    rows |= {"r-result-name": ["left", "price"], "r-result-value": ["3", "19.90"]}
    refused = browser.open("new_part", flow.pk, "connectors").press("Save", rows | {"name": "get stock"})
    assert "such as get_order" in refused.texts(".errorlist")[0]
    refused.press("Save", {"name": "get_stock"})
    assert draft(flow).connectors[-1].brief() == {
        "name": "get_stock",
        "parameters": {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]},
        "responses": [{"when": {"sku": "007"}, "return": {"left": 3, "price": "19.90"}}],
    }


def test_a_colleagues_edit_is_not_overwritten_unawares(browser, flow):
    mine, theirs = (browser.open("flow_section", flow.pk, "articles").follow("Returns") for _ in "12")
    theirs.press("Save", {"body": "Theirs"})
    refused = mine.press("Save", {"body": "Mine"})
    assert "Someone changed" in refused.text
    assert draft(flow).articles[0].body == "Theirs"
    refused.press("Save")
    assert draft(flow).articles[0].body == "Mine"


def test_an_audience_in_use_can_be_renamed_but_not_deleted(browser, flow):
    listing = browser.open("flow_section", flow.pk, "audiences").follow("Premium").press("Save", {"name": "Gold"})
    assert draft(flow).guidance[1].audience == "Gold"
    assert "still limited to “Gold”" in listing.follow("Gold").press("Delete").text
    assert list(draft(flow).audiences) == ["Gold"]


def test_publish_and_restore(browser, flow):
    assert (
        "Snapshot 1 Baseline Same as the draft"
        in browser.open("flow", flow.pk).follow("Set as baseline").press("Set as baseline").text
    )
    assert (
        "differs from the baseline, snapshot 1"
        in browser.open("flow", flow.pk).press("Save", {"instructions": "New"}).text
    )
    snapshot = browser.open("snapshots", flow.pk).follow("Snapshot 1")
    assert "You answer for a shop." in snapshot.text
    snapshot.press("Restore to the draft")
    assert (draft(flow), flow.snapshots.get(number=2).config.instructions) == (SHOP, "New")


def test_a_key_is_never_shown_and_a_changed_address_asks_for_it_again(browser, flow):
    config = FlowConfig(external={"protocol": "openai", "url": "https://bot.example/v1"})
    bot = FlowFactory(workspace=flow.workspace, name="Bot", config=config)
    page = browser.open("flow", bot.pk).press("Save", {"key": "sk-bot"})
    assert b"sk-bot" not in page.response.content
    assert all(text in page.text for text in ("staging address", "freeze only this connection"))
    assert "Enter the key again" in page.press("Save", {"url": "https://other.example/v1"}).text
    assert list(keys_for(bot.pk, draft(bot)).values()) == ["sk-bot"]


def test_try_it_talks_to_the_draft_and_can_be_saved_as_a_simulation(model, browser, flow):
    model.agent = [call("get_order", order_id="A1"), "It was delivered."]
    chat = browser.open("try_it", flow.pk).press(
        "Start a new chat", {"attributes-name": "plan", "attributes-value": "premium"}
    )
    chat = chat.press("Send", {"text": "Where is A1?"})
    assert chat.texts(".bubble p") == ["Where is A1?", "It was delivered."]
    assert "free postage" in model.requests[0]["messages"][0]["content"]
    chat.follow("Save as a simulation").press("Save", {"destination-name": "From chats"})
    assert flow.evaluations.get().simulations.get().scenario.brief() == {
        "says": ["Where is A1?"],
        "attributes": {"plan": "premium"},
        "handoff": "none",
        "checks": [{"connector": "get_order"}],
    }


@pytest.mark.parametrize(("answer", "message"), [(failure(401), "OPENAI_API_KEY"), ("", "reply was empty")])
def test_a_failed_turn_says_why_and_keeps_the_message(model, browser, flow, answer, message):
    model.agent = answer
    chat = browser.open("try_it", flow.pk).press("Send", {"text": "Hi there"})
    assert message in chat.texts(".refused")[0]
    assert (chat.texts("textarea"), chat.texts(".bubble")) == (["Hi there"], [])


def test_a_snapshot_words_its_settings_in_the_readers_language(browser, flow):
    snapshot = freeze(SYSTEM_ACTOR, flow, FlowConfig(temperature=0.5, reasoning_effort="low"))
    assert browser.get(snapshot.get_absolute_url(), **{"Accept-Language": "es"}).texts(".facts dd")[-2:] == [
        "0,5",
        "Bajo",
    ]
