"""The inbox's list: its count, filters, groups and the actions on ticked conversations."""

from django.urls import reverse

from evalsite.inbox.labels import Labels, Rating
from evaluations.models import Simulation
from tests.support.conversations import part, store_conversation
from tests.support.topics import TopicFactory, place


def titles(page):
    return page.texts(".selection li a")


def ticked(browser, name, flow, *conversations):
    ids = "&".join(f"conversations={each.pk}" for each in conversations)
    return browser.get(f"{reverse(name, args=[flow.pk])}?{ids}")


def test_the_list_shows_scores_and_topics_and_a_group_opens_its_conversations(browser, flow):
    poor = Rating(value=0, original="bad")
    late = store_conversation(flow, "Late", "Sorry", labels=Labels(rating=poor, tags=["vip"], fields={"items": "007"}))
    store_conversation(flow, "Hours", "Nine", labels=Labels(tags=["vip"], fields={"items": "<b>2"}))
    store_conversation(flow, "Other")
    place(TopicFactory(flow=flow, name="Delivery"), late)
    flow.conversations.filter(pk=late.pk).update(score=35, quality="failed")
    page = browser.open("inbox", flow.pk, tags="vip", group_by="field:items")
    assert (page.texts("#match-count"), titles(page)) == (["2 conversations"], ["Hours", "Late"])
    assert all(word in page.texts(".selection li")[1] for word in ("Unsatisfied", "Delivery", "Failed, Score 35"))
    assert page.texts("#groups td.name") == ["007", "<b>2"]
    assert page.texts("#groups tbody tr:first-child small") == ["1 of 1", "1 of 1 scored", "0 of 1 rated"]
    assert page.texts(".for-ticked button") == ["Make replays", "Move to a topic", "Erase these"]
    narrowed = page.follow("007")
    assert titles(narrowed) == titles(browser.open("inbox", flow.pk, **narrowed.values("Apply"))) == ["Late"]
    assert narrowed.texts("#active-filters span") == ["Tag: vip", "items: 007"]
    assert "items: 007" in narrowed.follow("Late").texts("#case")[0]


def test_a_long_list_is_counted_and_a_searchs_count_comes_afterwards(browser, flow, monkeypatch):
    monkeypatch.setattr("evalsite.inbox.listing.PAGE_SIZE", 1)
    for text, channel in (("Refund A", "sms"), ("Refund B", "sms"), ("Refund C", "app"), ("Other", "app")):
        store_conversation(flow, text, labels=Labels(channel=channel))
    page = browser.open("inbox", flow.pk, channel="sms")
    assert page.texts("#match-count") == page.follow("Older").texts("#match-count") == ["2 conversations"]
    assert titles(page.follow("Older").follow("Newer")) == ["Refund B"]
    assert browser.open("inbox", flow.pk, words="refund").texts("#match-count") == ["Counting the matches…"]
    address = f"{reverse('inbox', args=[flow.pk])}?words=refund"
    assert browser.poll(address, "match-count").text == "3 conversations"


def test_a_filter_that_cannot_be_read_says_why_and_matches_nothing(browser, flow):
    store_conversation(flow, "What???")
    for query, error in [
        ({"words": "???"}, "Type a letter or a digit."),
        ({"from_date": "2025-02-01", "to_date": "2025-01-01"}, "The last day cannot be before the first."),
        ({"fields-name": "plan", "fields-value": ""}, "The field “plan” needs a value."),
        ({"topic": "9" * 30}, ""),
        ({"without": "recorded"}, ""),
        ({"tags": "a" * 251}, ""),
        ({"group_by": "search_words"}, ""),
    ]:
        page = browser.open("inbox", flow.pk, **query)
        assert (titles(page), any(error in text for text in page.texts(".errorlist"))) == ([], True), query


def test_ticked_conversations_become_masked_replays_once_and_are_erased_with_them(browser, flow):
    asked = store_conversation(flow, "Hi", "Hello.", "I am ana.lima@gmail.com", "Thanks.")
    unanswered, kept = store_conversation(flow, "Anyone?", part("teammate", "Yes")), store_conversation(flow, "Kept")
    page = ticked(browser, "make_replays", flow, asked, unanswered).press("Save", {"should": "Asks for the order."})
    assert "1 replay is saved." in page.text
    assert "with no reply of the AI agent or with this replay already: 1." in page.text
    scenario = Simulation.objects.get().scenario
    assert (scenario.original[0].text, scenario.checks[0].reply) == ("Thanks.", "Asks for the order.")
    assert "ana.lima" not in scenario.model_dump_json()
    assert "None of these has a reply" in ticked(browser, "make_replays", flow, asked).press("Save").text

    assert (
        "2 conversations are erased."
        in ticked(browser, "erase_conversations", flow, asked, unanswered).press("Erase").text
    )
    assert (list(flow.conversations.filter(erased_at=None)), Simulation.objects.count()) == ([kept], 0)
    assert "Tick from 1 to 50 conversations first." in ticked(browser, "erase_conversations", flow, asked).text
