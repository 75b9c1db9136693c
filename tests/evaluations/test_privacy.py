"""What of a real conversation reaches a model, and what is left of it after erasure."""

import json
from dataclasses import replace

import pytest
from django.apps import apps
from django.core import serializers

from evalsite.core.errors import UserError
from evalsite.inbox.recorded import Customer
from evalsite.inbox.sampling import Sampling
from evalsite.knowledge.search import ArticleIndex
from evalsite.monitors.actions import check_now, create_monitor
from evalsite.monitors.models import MonitorRule
from evalsite.reviews.actions.cases import answer_grade
from evalsite.reviews.actions.judge_tests import start_judge_test
from evalsite.reviews.judge_setups import judge_setups_in
from evalsite.reviews.models import JudgeTest
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.sharing import share
from evaluations.actions.edit_evaluation import EvaluationSettings, change_evaluation
from evaluations.actions.erase_conversation import erase_conversation
from evaluations.actions.retry_or_regrade import grade_again
from evaluations.actions.save_or_mask_replay import save_replay
from evaluations.actions.start_run import start_run
from evaluations.judge_inputs import JudgeInputBuilder, current_privacy
from evaluations.models import Case, Grade
from evaluations.tasks import apply_retention
from scorecards.preview import preview_criteria
from scorecards.views.preview import PreviewForm
from tests.evalsite.assistant.chat import OperatorChat, drafts
from tests.support.conversations import (
    import_conversations,
    live_evaluation,
    part,
    real_conversation,
    store_conversation,
    tool_call,
)
from tests.support.factories import EvaluationFactory, ScorecardFactory, UserFactory
from tests.support.jobs import run_pending
from tests.support.model_server import call, passes_everything, rates
from tests.support.reviews import first_grade
from tests.support.running import command, eventually, finish, in_background, run_now

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.sqlite]

DETAILS = ["Marta", "Quiroga", "mq@mail.example", "98765-4321", "529.982.247-25", "4111 1111 1111 1111", "01310-100"]
# The source knows nothing of these, and each stands in one place only.
PLANTED = {
    "message": "Thornbury",
    "address": "Itapeva",
    "attachment": "Twistleton",
    "author": "Okonkwo",
    "attribute": "17/08/1979",
    "argument": "GB82WEST12345698765432",
    "result": "177.43.210.9",
}
INTERNAL = ["Suspected fraud", "Assigned to Risk", "Serial complainer"]


def arrival():
    return real_conversation(
        "Zebra: " + ", ".join(DETAILS) + ". My wife Margaret Thornbury lives at Rua Itapeva, 286. Ask okonkwo.",
        part("note", INTERNAL[0]),
        part("activity", INTERNAL[1]),
        tool_call(
            "get_order",
            {"email": DETAILS[2], "holder": "Marta Quiroga", "ip": PLANTED["result"]},
            cpf=DETAILS[4],
            to=PLANTED["argument"],
        ),
        part("agent", "Thanks, Marta.", attachments=["Quiroga.pdf", "Oliver_Twistleton.png"]),
        part("teammate", "Done.", author_name="Ada Okonkwo"),
        ending="abandoned",
        id="ticket-1",
        customer=Customer(
            names=["Marta Quiroga"],
            attributes={"email": DETAILS[2], "dob": PLANTED["attribute"], "crm": {"internalNotes": INTERNAL[2]}},
        ),
    )


@pytest.fixture
def use_everywhere(model, flow, browser, lead):
    """Sends one conversation down every path that leads to a model."""

    def use():
        model.judge = lambda request: passes_everything(request).replace("About", "Zebra, about")
        import_conversations(flow, arrival())
        conversation, scorecard = flow.conversations.get(), ScorecardFactory(workspace=flow.workspace)
        run = run_now(live_evaluation(flow, ["Perceived error", "Hallucinations"]))
        finish(grade_again(SYSTEM_ACTOR, run))
        monitor = create_monitor(SYSTEM_ACTOR, flow, "Watch", scorecard, MonitorRule(question="Is it a refund?"))
        finish(check_now(SYSTEM_ACTOR, monitor))
        answer_grade(lead, first_grade(monitor.results.get().case), "Poor", "Zebra was ignored")
        preview_criteria(
            scorecard.card,
            PreviewForm(None, lead, Workspace.objects.all()).build({"case": run.cases.get()}),
            None,
            lead.pk,
        )
        replays = EvaluationFactory(flow=flow, scenarios=[])
        save_replay(SYSTEM_ACTOR, conversation, 4, replays, "Thanks Marta")
        run_now(replays)
        return conversation

    return use


def tables_that_hold(text):
    return {
        model._meta.label_lower
        for model in apps.get_models()
        if text.casefold() in serializers.serialize("json", model._base_manager.all()).casefold()
    }


@pytest.mark.parametrize("masks", [True, False])
def test_no_note_reaches_a_model_and_with_masking_no_personal_detail(model, use_everywhere, masks):
    Workspace.objects.update(masks_real_text=masks)
    use_everywhere()
    log = json.dumps(model.requests, ensure_ascii=False)
    assert all("Zebra" in json.dumps(request) for request in model.requests)
    details = [*DETAILS, *PLANTED.values()]
    assert [text for text in INTERNAL + details if text.lower() in log.lower()] == ([] if masks else details)


def test_no_personal_detail_reaches_a_model_in_a_judge_test_or_through_the_operator(model, flow, lead):
    import_conversations(flow, arrival())
    model.judge = rates(criterion_1=10)
    run = run_now(live_evaluation(flow))
    answer_grade(lead, first_grade(run.cases.get()), "100")
    model.requests.clear()
    version = judge_setups_in(flow)["perceived_error"][0]
    start_judge_test(SYSTEM_ACTOR, flow, version, version.criterion.description, "judge", None)
    run_pending(JudgeTest)
    model.operator = drafts()
    OperatorChat(lead, flow).button("learn")
    model.operator = [call("read_results", evaluation=run.evaluation.name, run=1, case=1), "It went badly."]
    OperatorChat(lead, flow).ask("What happened?")

    sent = [json.dumps(request, ensure_ascii=False).lower() for request in model.requests]
    assert sum("zebra" in request for request in sent) == 3
    assert [text for text in [*DETAILS, *PLANTED.values()] if text.lower() in "".join(sent)] == []


def test_masking_is_on_by_default_and_covers_reasoning(model, flow):
    conversation = store_conversation(flow, "Hi", "<think>Call Dmitri Volkov.</think>Done.")
    case = start_run(SYSTEM_ACTOR, live_evaluation(flow)).cases.get(conversation=conversation)
    config = flow.draft.config
    judge_input = JudgeInputBuilder(config, ArticleIndex([])).of(case, masked=current_privacy(case)[1])
    assert [entry.text for entry in judge_input.transcript] == ["Hi", "Call Alex Varela.", "Done."]


def test_after_erasure_the_text_survives_only_in_masked_replays(use_everywhere, flow, browser):
    conversation = use_everywhere()
    ratings = (
        list(Grade.objects.order_by("pk").values_list("value", "rating")),
        list(Case.objects.order_by("pk").values_list("score")),
    )
    assert "inbox.conversation" in tables_that_hold("Quiroga")
    browser.open("erase_conversation", conversation.pk).press("Erase", {"replays": []})

    assert [text for text in [*DETAILS, *INTERNAL, "ticket-1"] if tables_that_hold(text)] == []
    assert ratings == (
        list(Grade.objects.order_by("pk").values_list("value", "rating")),
        list(Case.objects.order_by("pk").values_list("score")),
    )
    for case in Case.objects.filter(conversation=conversation):
        link = case.monitor_result if hasattr(case, "monitor_result") else case
        assert "This conversation was erased" in browser.get(link.get_absolute_url()).text
    flow.evaluations.get(source="stored").delete()
    assert tables_that_hold("Zebra") == set()

    (skip,) = import_conversations(flow, arrival()).skips
    assert ("was erased" in str(skip.why), flow.conversations.count(), command("conversations", "Shop").out) == (
        True,
        1,
        "",
    )


def test_a_conversation_erased_while_the_judge_reads_it_leaves_no_reason(model, flow):
    conversation = store_conversation(flow, "Zebra", "Hello.")
    model.judge = lambda request: model.hang() and passes_everything(request).replace("About", "Zebra")
    run = start_run(SYSTEM_ACTOR, live_evaluation(flow))
    with in_background(lambda: finish(run)):
        eventually(lambda: model.requests)
        erase_conversation(SYSTEM_ACTOR, conversation)
        model.released.set()
    assert (run.cases.get().score, tables_that_hold("Zebra")) == (100, set())


def test_an_erased_conversation_is_not_graded_again_or_sampled(model, flow, browser):
    erased, _kept = store_conversation(flow), store_conversation(flow)
    run = run_now(evaluation := live_evaluation(flow))
    erase_conversation(SYSTEM_ACTOR, erased)
    case = finish(grade_again(SYSTEM_ACTOR, run)).cases.get(is_erased=True)
    assert (case.score, len(model.requests), run_now(evaluation).cases.count()) == (None, 3, 1)
    assert "the conversation was erased" in browser.get(case.get_absolute_url()).text


def test_retention_erases_what_is_older_than_its_days(model, flow):
    import_conversations(
        flow, real_conversation("Zebra", "A", hours_ago=49), real_conversation("Okapi", "A", hours_ago=47)
    )
    run_now(live_evaluation(flow))
    apply_retention()
    assert tables_that_hold("Zebra")
    Workspace.objects.update(retention_days=2)
    apply_retention()
    assert (tables_that_hold("Zebra"), tables_that_hold("Okapi")) == (set(), {"inbox.conversation", "evaluations.case"})


def test_erasing_and_masking_apply_to_cases_that_are_still_waiting(model, flow, settings):
    settings.CONCURRENCY = 1
    Workspace.objects.update(masks_real_text=False)
    import_conversations(
        flow, *(real_conversation(f"{word}, at ana@mail.example", "A") for word in ("Ant", "Bee", "Cat"))
    )
    run = start_run(SYSTEM_ACTOR, live_evaluation(flow))
    second = run.cases.get(position=2)
    model.judge = [lambda request: model.hang() and passes_everything(request), passes_everything]
    with in_background(lambda: finish(run)):
        eventually(lambda: model.requests)
        erase_conversation(SYSTEM_ACTOR, second.conversation)
        Workspace.objects.update(masks_real_text=True)
        model.released.set()
    (later,) = map(str, model.requests[1:])
    assert (second.title[:4] in later, "ana@" in later) == (False, False)


def test_erasure_forgets_an_author_who_wrote_nowhere_else(flow):
    tina, marta = (part("unknown", "Hi", author=f"table:{name}", author_name=name) for name in ("Tina", "Marta"))
    import_conversations(flow, real_conversation(tina))
    erase_conversation(SYSTEM_ACTOR, store_conversation(flow, marta, tina))
    assert [author.name for author in flow.authors.all()] == ["Tina"]


def test_a_live_evaluation_that_is_shared_alone_does_not_open_the_inbox(model, flow):
    import_conversations(flow, real_conversation())
    evaluation, guest = live_evaluation(flow), UserFactory(workspace=flow.workspace)
    share(SYSTEM_ACTOR, evaluation, guest, Level.EDIT)
    with pytest.raises(UserError, match="not shared with you"):
        start_run(guest, evaluation)
    with pytest.raises(UserError, match="what is sampled"):
        change_evaluation(
            guest, evaluation, replace(EvaluationSettings.of(evaluation), sampling=Sampling(window_days=30))
        )
