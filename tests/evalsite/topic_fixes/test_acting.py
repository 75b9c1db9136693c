import json

import pytest
from django.core.exceptions import PermissionDenied

from evalsite.assistant.article_drafts import checked_article
from evalsite.assistant.models import ThreadMessage
from evalsite.assistant.real_conversations import masked_conversations
from evalsite.core.errors import UserError
from evalsite.flows.actions import edit_draft, freeze_draft, publish
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Draft
from evalsite.insights.coverage import simulations_covering
from evalsite.topic_fixes.actions import ask_operator
from evalsite.topic_fixes.examples import most_varied
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.sharing import share
from evaluations.actions.erase_conversation import erase_conversation
from tests.evalsite.assistant.chat import OperatorChat, drafts, edit, everything, finish_runs, simulation, work
from tests.evalsite.topic_fixes.traffic import RULE, add_to, article, double_charge, paragraph
from tests.support.conversations import part, real_conversation
from tests.support.factories import EvaluationFactory, UserFactory, scenario
from tests.support.model_server import fenced_rows, rates

GOOD = simulation("You charged me twice!", reply_must="is a hold", conversation=1)


@pytest.fixture
def chat(lead, topic, model):
    add_to(topic, double_charge(), double_charge())
    model.judge = literal_judge
    return OperatorChat(lead, topic.flow)


def literal_judge(request):
    said = " ".join(row["text"] for row in fenced_rows(request, "conversation") if row.get("from") == "agent")
    return rates(**{it["id"]: "pass" if it["statement"] in said else "fail" for it in fenced_rows(request, "items")})


def press(chat, topic, label):
    chat.browser.get(topic.get_absolute_url()).press(label)
    work()
    return chat.page


def titles_in_draft():
    return [entry.title for entry in Draft.objects.get().config.articles.entries]


def test_examples_differ_from_each_other():
    texts = {1: "Charged twice for 1", 2: "Charged twice for 2", 3: "Cobrado em dobro", 4: "Charged again"}
    assert most_varied(texts, 3) == [1, 3, 4]


def test_checks_are_tried_on_the_real_conversation_and_saved_tests_cover_the_topic(chat, model, topic):
    model.operator = drafts(
        GOOD,
        simulation("Help?", reply_must="cannot help", conversation=2),
        simulation("One too many"),
    )
    before = everything()["evaluations.Simulation"]
    page = press(chat, topic, "Make tests")
    assert page.texts(".drafted .passed-text, .drafted .error-text") == [
        "✓ Its checks fail on what the agent really did, and pass on the teammate's answer.",
        "▲ Its checks pass on what the agent really did, so it may not show a problem.",
    ]
    assert not any(secret in json.dumps(model.requests) for secret in ("Marta", "Figueira", "secret shopper"))
    assert everything()["evaluations.Simulation"] == before
    chat.press("Approve and save")
    assert (list(map(str, simulations_covering(topic))), chat.kinds[-1]) == (["You charged me twice!"], "run")

    model.operator = drafts(simulation("Twice?", reply_must="gives a voucher", conversation=1))
    assert "fail on the teammate's answer too" in press(chat, topic, "Make tests").text
    chat.press("Approve and save")
    assert topic.flow.evaluations.get().simulations.count() == 2


def test_an_article_keeps_only_what_teammates_said_and_no_personal_detail(topic):
    conversations = masked_conversations(topic.flow, [it.pk for it in add_to(topic, double_charge())])
    unbacked = [
        paragraph("It ends in 5 days."),
        paragraph(quote="The charge is refunded."),
        paragraph(quote="I cannot help with that."),
        paragraph(conversation=2),
        paragraph(f"{RULE} Claim it [here](https://refunds.example/claim)."),
        paragraph(f"{RULE} Or write to refunds@shop.example."),
    ]
    kept = checked_article(article(*unbacked, paragraph("1. Wait 3 days.")), conversations)
    assert (kept.body, kept.left_out, [it.quote for it in kept.citations]) == ("1. Wait 3 days.", 6, [RULE])
    with pytest.raises(UserError, match="teammates' answers"):
        checked_article(article(*unbacked), conversations)
    stand_in = conversations[0].teammate_answer.split()[1]
    for written in (article(paragraph(f"Sorry, {stand_in} {RULE}")), article() | {"title": "Order 884213"}):
        with pytest.raises(UserError, match="name, number or address"):
            checked_article(written, conversations)
    assert checked_article(article() | {"title": "Code 884213"}, conversations * 3).title == "Code 884213"


def test_an_article_keeps_a_link_that_the_teammate_gave(topic):
    [stored] = add_to(topic, real_conversation("Twice?", "Sorry.", part("teammate", f"{RULE} See shop.example/holds")))
    text = f"{RULE} See [holds](https://shop.example/holds), e.g. on a phone."
    assert checked_article(article(paragraph(text)), masked_conversations(topic.flow, [stored.pk])).body == text


def test_an_article_is_added_as_edited_and_only_on_approval(chat, model, topic):
    model.operator, before = json.dumps(article()), titles_in_draft()
    assert press(chat, topic, "Draft an article").texts(".sources blockquote") == [RULE]
    assert titles_in_draft() == before
    assert (
        "is in the draft already"
        in chat.press("Add to the draft untested", {f"draft{chat.last.pk}-title": before[0]}).text
    )
    chat.press("Add to the draft untested", {f"draft{chat.last.pk}-title": "Two charges"})
    assert titles_in_draft() == [*before, "Two charges"]
    waits = "A fix was applied to the draft"
    assert waits in chat.browser.get(topic.get_absolute_url()).text
    edit_draft(SYSTEM_ACTOR, topic.flow, lambda config: config.changed(articles=[]))
    assert waits not in chat.browser.get(topic.get_absolute_url()).text


def test_an_external_agent_gets_tests_and_a_text_to_download_but_no_fix(chat, model, topic):
    external = FlowConfig(external={"protocol": "openai", "url": "https://bot.example/v1"})
    edit_draft(SYSTEM_ACTOR, topic.flow, lambda _old: external)
    model.operator = [drafts(GOOD), json.dumps(article())]
    press(chat, topic, "Make tests")
    chat.press("Approve and save")
    page = press(chat, topic, "Draft an article")
    assert page.texts(".article-card .actions button") == ["Copy", "Keep my edits", "Download", "Set aside"]
    file = page.press("Download", {f"draft{chat.last.pk}-body": "Wait."}).response
    assert (file.content, simulations_covering(topic).count()) == (b"# Charged twice\n\nWait.\n", 1)
    assert "Fix" not in chat.browser.get(topic.get_absolute_url()).texts("button")


def test_no_article_is_written_when_no_teammate_answered(lead, model, topic):
    add_to(topic, real_conversation(ending="abandoned"))
    page = press(OperatorChat(lead, topic.flow), topic, "Draft an article")
    assert ("No teammate answered" in page.text, model.requests) == (True, [])


@pytest.mark.django_db(transaction=True)
def test_fix_goes_from_tests_to_a_proof_on_every_evaluation_to_before_and_after(chat, model, topic, flow):
    EvaluationFactory(flow=flow, name="Other", scenarios=[scenario(checks=[{"contains": "yes"}])])
    model.agent = lambda it: f"Yes. {RULE}" if RULE in it["messages"][0]["content"] else "Yes."
    model.operator = [drafts(GOOD), edit("new article", "Invented", "Anything."), json.dumps(article())]
    unfixed = freeze_draft(SYSTEM_ACTOR, flow)
    assert "Save these, and the fix will follow" in press(chat, topic, "Fix").text
    chat.press("Approve and save")
    assert chat.page.texts(".fix-card ins, .fix-card blockquote") == [RULE, RULE]
    chat.press("Verify it")
    finish_runs()
    assert "Fixes 1, breaks 0." in chat.page.text
    assert "It played all 2 simulations" in chat.page.text
    assert "Charged twice" not in titles_in_draft()
    chat.press("Apply")

    def shown():
        return chat.browser.get(topic.get_absolute_url()).texts("#before-after")[0]

    publish(SYSTEM_ACTOR, flow, unfixed)
    assert "The comparison starts when you set it as the baseline" in shown()
    publish(SYSTEM_ACTOR, flow)
    assert all(text in shown() for text in ("too early to tell", "2 of 2", "No conversations yet"))


def test_an_edited_article_becomes_the_fix_and_erasure_reaches_all_of_it(chat, model, topic):
    model.operator = [json.dumps(article()), drafts(GOOD)]
    press(chat, topic, "Draft an article")
    chat.press("Try it as a fix", {f"draft{chat.last.pk}-body": "My own words."})
    chat.press("Approve and save")
    assert (chat.page.texts(".fix-card ins"), len(model.asked("operator"))) == (["My own words."], 2)
    erase_conversation(SYSTEM_ACTOR, topic.flow.conversations.first())
    assert [message.content.kind for message in ThreadMessage.objects.all()] == ["question", "notice"]


def test_only_an_editor_who_may_use_the_operator_can_ask_it(topic):
    share(SYSTEM_ACTOR, topic.flow, editor := UserFactory(workspace=topic.flow.workspace), Level.EDIT)
    with pytest.raises(PermissionDenied):
        ask_operator(editor, topic, "test_topic")


def test_the_topics_page_leads_back_to_its_thread_without_asking_again(chat, lead, topic):
    assert "Continue with the Operator" not in chat.browser.get(topic.get_absolute_url()).text
    ask_operator(lead, topic, "test_topic")
    asked = ThreadMessage.objects.count()
    assert "Make tests for" in chat.browser.get(topic.get_absolute_url()).follow("Continue with the Operator").text
    assert ThreadMessage.objects.count() == asked
