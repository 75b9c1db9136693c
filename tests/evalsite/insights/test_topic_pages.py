"""Coverage, the edit pages and the command, on topics that were really found."""
# ruff: noqa: F811

import json
from urllib.parse import urlencode

from evalsite.flows.actions import edit_draft
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Draft, Flow
from evalsite.insights.coverage import pin_simulations, simulation_counts, update_after_edits
from evalsite.insights.models import Topic, TopicSet
from evalsite.insights.naming import Namer
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.evalsite.insights.test_update import ASKED, arrive, during, flow, ids, members, topic_of, update  # noqa: F401
from tests.support.conversations import import_conversations, real_conversation
from tests.support.factories import EvaluationFactory, scenario
from tests.support.running import command


def add_tests(flow, *subjects):
    scenarios = [scenario(title=subject, says=["Hi!", ASKED[subject]]) for subject in subjects]
    return list(EvaluationFactory(flow=flow, scenarios=scenarios).simulations.all())


def test_the_command_finds_topics_and_prints_them_with_the_worst_first(flow):
    said = (real_conversation(ASKED["lid"], "Sorry.", id=f"old{n}", hours_ago=9000, ending="handoff") for n in (0, 1))
    import_conversations(flow, *said, real_conversation("Hello!", "Hi.", id="silent"))
    add_tests(flow, "lid", "lid", "double")
    printed = json.loads(command("topics", "Shop", "--json").out)
    worst = topic_of("lid0")
    assert printed["topics"][0] == {
        "id": worst.pk,
        "name": worst.name,
        "group": worst.group.name,
        "conversations": [*ids("lid"), "old0", "old1"],
        "rising": False,
        "failed": 2,
        "handed_off": 2,
        "simulations": 2,
        "article": None,
    }
    assert ([it["simulations"] for it in printed["topics"]], printed["unplaced"]) == ([2, 0, 0], ["silent"])
    assert command("topics", "Shop").out.startswith("2 of 15 conversations failed.")


def test_without_an_embedding_model_the_command_and_the_page_say_so(browser, flow, settings):
    settings.EMBEDDING_MODEL = "none"
    refused = command("topics", "Shop", "--json")
    assert (refused.status, refused.out, "Topics need an embedding model" in refused.err) == (2, "", True)
    assert "Topics need an embedding model" in browser.open("topics", flow.pk).texts("#stopped")[0]


def test_an_external_agents_coverage_lists_the_largest_gaps_first(browser, flow, model):
    external = FlowConfig.model_validate({"external": {"protocol": "openai", "url": "https://bot.example/v1"}})
    draft = Draft.objects.get(flow=flow)
    draft.config = external
    draft.save()
    arrive(flow, "voucher", numbers=range(4, 8))
    add_tests(flow, "returns")
    update(flow)
    asked = len(model.requests)
    page = browser.open("coverage", flow.pk)
    assert page.texts("#coverage h2") == ["Your tests cover 25% of last month's conversations."]
    assert page.texts("#coverage li") == [f"{topic_of('voucher0')} 8 · 50%", f"{topic_of('lid0')} 4 · 25%"]
    assert browser.open("topics", flow.pk).texts("td.article") == ["– not searched"] * 3
    assert len(model.requests) == asked


def test_a_simulation_covers_the_topic_that_it_was_made_from_whatever_it_says(flow):
    update(flow)
    pinned, replay = add_tests(flow, "returns", "returns")
    pin_simulations(topic_of("lid0"), [pinned])
    replay.conversation = flow.conversations.get(source_id="voucher0")
    replay.save()
    update(flow)
    assert simulation_counts(flow) == {topic_of("lid0").pk: 1, topic_of("voucher0").pk: 1}


def test_simulations_are_matched_again_only_when_they_or_the_topics_change(browser, flow, model):
    edited, waiting = add_tests(flow, "returns", "double")
    update(flow)
    asked = len(model.requests)
    update_after_edits()
    assert not TopicSet.of(flow).is_updating
    update(flow)
    assert len(model.requests) == asked

    edited.scenario = scenario(says=[], follow_up=ASKED["lid"])
    edited.save()
    assert "1 new or edited simulation waits" in browser.open("coverage", flow.pk).text
    update_after_edits()
    assert TopicSet.of(flow).is_updating
    update(flow)
    assert simulation_counts(flow) == {topic_of("lid0").pk: 1, None: 1}
    arrive(flow, "double", numbers=range(8))
    update(flow)
    assert waiting.topic_match.topic == topic_of("double0")


def test_topics_are_renamed_merged_split_and_added_from_their_pages(browser, flow):
    add_tests(flow, "voucher")
    update(flow)
    lid, voucher = topic_of("lid0"), topic_of("voucher0")
    editing = browser.open("topic", lid.pk).follow("Rename or regroup")
    assert "is in use" in editing.press("Save", {"name": voucher.name}).text
    page = editing.press("Save", {"name": "Faults", "group": "Products"})
    assert page.texts(".trail") == ["Topics / Products / Faults"]

    page = page.follow("Merge topics").press("Merge", {"others": voucher.pk})
    assert (members(lid), page.texts("#tests li a")) == (ids("lid", "voucher"), ["voucher"])
    page = page.follow("Split the topic").press("Split")
    assert members(topic_of("lid0")) == ids("lid")

    page.follow("Rename the group").press("Save", {"name": "Goods"})
    page.follow("Add a topic").press("Add", {"name": "Charges", "examples": f"{ASKED['double']}\n\n", "group": "goods"})
    added = Topic.objects.get(name="Charges")
    assert (added.examples, added.group.name) == ([ASKED["double"]], "Goods")


def test_ticked_conversations_are_moved_to_another_topic(browser, flow):
    update(flow)
    lid, voucher = topic_of("lid0"), topic_of("voucher0")
    ticked = list(flow.conversations.filter(source_id__in=["lid0", "lid1"]).values_list("pk", flat=True))
    assert "Tick the conversations" in browser.open("move_conversations", flow.pk).text
    query = urlencode({"from": lid.pk, "conversations": ticked}, doseq=True)
    picker = browser.get(f"/flows/{flow.pk}/topics/move/?{query}")
    assert "This field is required" in picker.press("Move").text
    page = picker.press("Move", {"to": voucher.pk})
    assert (page.path, members(lid)) == (lid.get_absolute_url(), ["lid2", "lid3"])
    assert members(voucher) == ["lid0", "lid1", *ids("voucher")]


def test_moving_all_of_a_topics_conversations_leads_to_where_they_went(browser, flow):
    update(flow)
    lid, voucher = topic_of("lid0"), topic_of("voucher0")
    query = urlencode({"from": lid.pk, "conversations": list(lid.placements.values_list("pk", flat=True))}, doseq=True)
    page = browser.get(f"/flows/{flow.pk}/topics/move/?{query}").press("Move", {"to": voucher.pk})
    assert (page.path, members(voucher)) == (voucher.get_absolute_url(), ids("lid", "voucher"))


def test_an_article_that_is_deleted_during_an_update_answers_no_topic(flow, monkeypatch):
    def delete_articles():
        edit_draft(SYSTEM_ACTOR, Flow.objects.get(), lambda config: config.changed(articles=[]))

    during(monkeypatch, Namer, "_name_from_key_words", delete_articles)
    update(flow)
    assert topic_of("returns0").article == ""
