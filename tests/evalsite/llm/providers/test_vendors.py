"""Whole runs and Operator turns against each vendor's stand-in, with no setting changed."""

from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from evalsite.llm.config import ProviderConfig
from evalsite.llm.providers.models import ModelQuirks
from evaluations.result_json import result_json
from scorecards.evaluation_criteria import EvaluationCriteria
from tests.evalsite.assistant.chat import OperatorChat
from tests.support import model_vendors as vendors
from tests.support.factories import SHOP, EvaluationFactory, scenario
from tests.support.model_server import RawResponse, completion
from tests.support.model_vendors import KEY, gemini_error, refusal
from tests.support.running import outcomes, run_now

pytestmark = pytest.mark.django_db(transaction=True)

CHECKS = [{"connector": "get_order"}, {"reply": "Says where the order is"}]
ORDER = scenario(says=["Where is order A1?", "And now?"], follow_up="Ask until you know.", checks=CHECKS)
SCALE = {"name": "Warmth", "description": "How warm is it?", "type": "numeric"}


def evaluation_of(flow, *scenarios, **config):
    flow.draft.config = SHOP.changed(**config)
    flow.draft.save()
    return EvaluationFactory(flow=flow, name="Orders", scenarios=scenarios or [ORDER])


def twenty(flow):
    return evaluation_of(flow, *(scenario(title=f"Case {number}") for number in range(20)))


@pytest.mark.parametrize(
    "kind",
    [
        *(vendors.OpenAI, vendors.OpenAIWithoutResponses, vendors.Azure, vendors.Anthropic, vendors.Gemini),
        *(vendors.OpenRouter, vendors.Mistral, vendors.DeepSeek, vendors.Groq, vendors.Ollama),
    ],
)
def test_a_run_and_the_operator_work_and_the_next_run_is_refused_nothing(kind, connect, flow, lead):
    vendor, evaluation = connect(kind), evaluation_of(flow, max_tokens=500, temperature=0.2)
    evaluation.own_criteria = EvaluationCriteria.model_validate({"criteria": [SCALE]})
    evaluation.save()
    case = run_now(evaluation).cases.get()
    assert (case.error, case.outcome, case.score, case.ending) == (None, "passed", 90, "resolved")

    chat = OperatorChat(lead, flow)
    for question in ("What is the returns policy?", "Run Orders.", "And for shipping?"):
        chat.ask(question)
    assert chat.kinds == ["question", "notice", "answer", "question", "run", "question", "notice", "answer"]

    vendor.refused.clear()
    assert (outcomes(run_now(evaluation)), vendor.refused) == (["passed"], [])


@pytest.mark.parametrize(
    ("kind", "sent_with"),
    [
        (vendors.OpenAI, "Responses API"),
        (vendors.OpenAIWithoutResponses, "reasoning effort “none”"),
        (vendors.Azure, "Responses API"),
        (vendors.Anthropic, "schema also in the prompt"),
        (vendors.DeepSeek, "JSON mode"),
    ],
)
def test_the_connection_test_and_the_run_say_how_requests_are_sent(kind, sent_with, connect, flow, browser):
    tested = connect(kind).page.press("Test connection")
    assert [text.split()[1] for text in tested.texts(".findings li")] == ["Works"] * 3
    assert sent_with in tested.text
    assert sent_with in browser.get(run_now(evaluation_of(flow)).get_absolute_url()).text


def test_the_connection_test_plays_a_second_turn_and_shows_why_it_was_refused(connect):
    class FailsLater(vendors.Vendor):
        def refuse(self, body):
            return refusal("Roles must alternate.") if len(body["messages"]) > 3 else None

    findings = connect(FailsLater).page.press("Test connection").texts(".findings li")
    assert ["Roles must alternate." in text for text in findings] == [False, False, True]


def test_responses_serves_every_role_stores_nothing_and_gets_its_reasoning_back(connect, flow):
    vendor = connect(vendors.OpenAI)
    flow.workspace.providers.update(base_url=f"{vendor.base_url}/responses")
    run = run_now(evaluation_of(flow, reasoning_effort="high"))
    used = result_json(run)["request_options"]
    assert sorted((role, it["api"]) for role in used for it in used[role]) == [
        (role, "responses") for role in ("agent", "customer", "judge")
    ]
    bodies = vendor.bodies()
    assert (outcomes(run), vendor.refused, {body["store"] for body in bodies}) == (["passed"], [], {False})
    assert (bodies[0]["reasoning"], bodies[1]["input"][-3]["encrypted_content"]) == ({"effort": "high"}, "sealed-1")
    assert {tool["strict"] for tool in bodies[0]["tools"]} == {False}


def test_an_effort_that_the_flow_chose_is_never_replaced(connect, flow):
    vendor = connect(vendors.OpenAIWithoutResponses)
    run = run_now(evaluation_of(flow, reasoning_effort="high"))
    assert run.status == "error"
    assert "Check the flow's model settings" in str(run.message)
    assert "set reasoning_effort to 'none'" in str(run.message)
    assert {body["reasoning_effort"] for body in vendor.bodies("/chat/completions")} == {"high"}


def test_deepseek_gets_its_own_reasoning_back_in_a_run_and_in_the_operator(connect, flow, lead):
    def sent_back():
        return [it["reasoning_content"] for it in vendor.bodies()[-1]["messages"] if it["role"] == "assistant"]

    vendor = connect(vendors.DeepSeek)
    run_now(evaluation_of(flow, scenario(says=["Where is A1?", "Thank you."], checks=CHECKS[:1])))
    assert sent_back() == ["Thought 2.", "Thought 3."]
    chat = OperatorChat(lead, flow)
    for question in ("Thank you.", "Run Orders.", "Thank you."):
        page = chat.ask(question)
    # The third is the filler that stands between a card and the next question.
    assert sent_back() == ["Thought 5.", "Thought 7.", " "]
    assert "Thought" not in page.text


def test_json_mode_falls_back_to_the_prompt_alone_where_it_is_refused(connect, flow):
    vendor = connect(vendors.Anthropic, json_mode="on")
    run = run_now(evaluation_of(flow))
    assert (outcomes(run), "response_format" in vendor.bodies()[-1]) == (["passed"], False)
    assert [it["structured_output"] for it in result_json(run)["request_options"]["judge"]] == ["prompt"]


@pytest.mark.parametrize("address", ["/openai/responses?api-version=2025-04-01-preview", "/openai/v1/"])
def test_each_of_azures_addresses_works(address, connect, flow):
    vendor = connect(vendors.Azure)
    flow.workspace.providers.update(base_url=vendor.url + address)
    assert outcomes(run_now(evaluation_of(flow, max_tokens=500))) == ["passed"]


def test_on_azure_the_default_model_is_the_addresss_deployment_and_another_is_not(connect, flow):
    connect(vendors.Azure, model="gpt-6-luna")
    evaluation = evaluation_of(flow)
    assert outcomes(run_now(evaluation)) == ["passed"]
    flow.workspace.assignments.filter(role="agent").update(model="support-next")
    assert "does not know the model “support-next”" in str(run_now(evaluation).message)


def test_what_the_servers_own_model_accepts_is_remembered_for_a_week(flow, settings):
    evaluation = evaluation_of(flow)
    with vendors.Groq() as vendor:
        settings.MODEL_PROVIDER, settings.CUSTOMER_MODEL = ProviderConfig(vendor.base_url, KEY), "judge"
        refusals = []
        for days in (0, 6, 8):
            ModelQuirks.objects.update(found_at=timezone.now() - timedelta(days=days))
            run_now(evaluation)
            refusals.append(len(vendor.refused))
    assert refusals == [1, 1, 2]


def test_the_connection_test_forgets_a_limit_that_the_vendor_has_lifted(connect, flow):
    vendor = connect(vendors.Groq)
    vendor.page.press("Test connection")
    assert ModelQuirks.objects.get().quirks == ["no_json_schema"]
    vendor.refuse = lambda body: None
    vendor.page.press("Test connection")
    assert not ModelQuirks.objects.exists()


@pytest.mark.parametrize("sentences", [400, 1500])
def test_a_verdict_on_a_prompt_that_was_cut_does_not_count(sentences, connect, flow):
    """The shorter prompt is only a little over the context, where the count alone looks plausible."""
    reply = " ".join(f"Parcel number {number} left us this morning." for number in range(sentences))
    connect(vendors.Ollama).faults = [completion(content=reply)]
    case = run_now(evaluation_of(flow, scenario(checks=[{"reply": "Swears", "never": True}]))).cases.get()
    assert (case.outcome, case.error_origin) == ("error", "judge")
    assert "too long" in str(case.error)
    assert "4,096 tokens" in str(case.error)


def test_a_reply_that_filled_mistrals_context_passes_no_never_check(connect, flow):
    """Source: ChatCompletionChoiceFinishReason in the mistralai package."""
    connect(vendors.Mistral).faults = [completion("model_length", content="I can offer you a")]
    case = run_now(evaluation_of(flow, scenario(checks=[{"contains": "voucher", "never": True}]))).cases.get()
    assert (case.outcome, "cut off" in str(case.error)) == ("error", True)


def test_a_bad_gemini_key_stops_the_run(connect, flow):
    connect(vendors.Gemini, key="AIza-mistyped")
    run = run_now(twenty(flow))
    assert (run.status, run.cases.filter(verdict="error").count()) == ("error", 0)
    assert "refused the key" in str(run.message)
    assert "API key not valid" in str(run.message)


GEMINI_QUOTA = "You exceeded your current quota, please check your plan and billing details."
PER_DAY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}
GROQ_DAILY = "Rate limit reached for model `m` on tokens per day (TPD): Limit 200000, Used 199383. Try again in 6m."


@pytest.mark.parametrize(
    ("answer", "advice", "own_words"),
    [
        # Anthropic's and Groq's wordings are from their users' logs.
        (refusal("Your credit balance is too low to access the Anthropic API."), "no credit", "balance is too low"),
        (refusal(GROQ_DAILY, 429, "rate_limit_exceeded", {"Retry-After": 360}), "quota", "(TPD)"),
        # continuedev/continue#9570
        (
            gemini_error(429, f"{GEMINI_QUOTA} * Quota exceeded, limit: 0, model: m", "RESOURCE_EXHAUSTED"),
            "quota",
            "limit: 0",
        ),
        # langgenius/dify#19838
        (gemini_error(429, GEMINI_QUOTA, "RESOURCE_EXHAUSTED", PER_DAY), "quota", "check your plan"),
        # openrouter.ai/docs/api_reference/errors
        (
            RawResponse(200, {"error": {"code": 402, "message": "Insufficient credits."}}),
            "no credit",
            "Insufficient credits",
        ),
    ],
)
def test_an_account_that_cannot_serve_stops_the_run_at_once_in_the_vendors_words(
    answer, advice, own_words, connect, flow
):
    vendor = connect(vendors.Vendor)
    vendor.faults = [completion(content="Hello."), *[answer] * 100]
    run = run_now(twenty(flow))
    assert (run.status, run.cases.filter(verdict="error").count()) == ("error", 0)
    assert len(vendor.bodies()) <= 20
    assert advice in str(run.message)
    assert own_words in str(run.message)


LISTED = [
    {"id": "gpt-4.1-mini", "shutdown_date": "2027-01-14"},
    {"id": "gpt-4o-mini", "shutdown_date": "2027-01-14"},
    *({"id": name, "shutdown_date": None} for name in ("gpt-5.4-mini", "gpt-6-luna", "text-embedding-3-small")),
]


def test_a_retired_model_gets_a_message_that_offers_current_ones(connect, flow):
    """Sources: the 404 in OpenAI users' logs, and Model.shutdown_date in the openai package."""
    vendor = connect(vendors.Vendor, model="gpt-4.1-mini")
    vendor.listed = LISTED
    assert "shuts this model down on 14 January 2027" in vendor.page.press("Test connection").text
    vendor.faults = [refusal("The model `gpt-4.1-mini` has been deprecated, learn more here", 404, "model_not_found")]
    message = str(run_now(evaluation_of(flow)).message)
    assert "has retired the model “gpt-4.1-mini”" in message
    assert "Current models include: gpt-6-luna, gpt-5.4-mini." in message


def listed(browser, address, **typed):
    return browser.post(f"{address}?list_models", typed, **{"HX-Request": "true"})


@pytest.mark.parametrize("kind", [vendors.OpenAI, vendors.Anthropic, vendors.Gemini])
def test_the_form_lists_a_providers_chat_models_before_it_is_saved(kind, browser, flow, settings):
    with kind() as vendor:
        settings.PRIVATE_HOSTS, address = [vendor.host], reverse("new_provider", args=[flow.workspace_id])
        assert listed(browser, address, base_url=vendor.base_url, key=KEY).texts("option[data-fills]") == [vendor.model]
        refused = listed(browser, address, base_url=vendor.base_url, key="sk-wrong-key-4321").text
    assert "The provider answered 40" in refused
    assert ("sk-wrong" in refused, "4321" in refused, flow.workspace.providers.count()) == (False, False, 0)


def test_listing_models_sends_a_saved_key_to_its_own_address_only(connect, browser, flow, settings):
    vendor = connect(vendors.Vendor)
    address = flow.workspace.providers.get().get_absolute_url()
    assert vendor.model in listed(browser, address, base_url=vendor.base_url, key="").text
    with vendors.Vendor() as other:
        assert "private or loopback" in listed(browser, address, base_url=other.base_url, key="typed").text
        settings.PRIVATE_HOSTS.append(other.host)
        assert "belongs to the old address" in listed(browser, address, base_url=other.base_url, key="").text
    assert other.received == []
