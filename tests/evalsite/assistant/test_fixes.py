import pytest

from evalsite.assistant.actions import apply_fix, approval_token
from evalsite.assistant.flow_parts import FlowEdit, flow_parts_of
from evalsite.assistant.models import ThreadMessage
from evalsite.core.errors import UserError
from evalsite.flows.actions import edit_draft
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Draft
from evalsite.releases.actions.confirm import confirm
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.edit_evaluation import add_simulations, change_simulation, delete_simulation
from evaluations.actions.end_run import cancel_run
from evaluations.actions.retry_or_regrade import retry_errors
from evaluations.models import Run
from tests.evalsite.assistant.chat import edit, failed_run, finish_runs, mannerly_agent
from tests.support.conversations import live_evaluation, store_conversation
from tests.support.factories import SHOP, EvaluationFactory, GeneratedFactory, ScorecardFactory, card, scenario
from tests.support.model_server import (
    RawResponse,
    call,
    failure,
    fenced_rows,
    last_user_message,
    rates,
    requested_fields,
)
from tests.support.quota import cases_used, use_quota
from tests.support.running import run_now
from tests.support.web_server import WebServer
from usage.ledger import allowance_of

with_runs = pytest.mark.django_db(transaction=True)
REFUND = next(piece for piece in flow_parts_of(SHOP) if piece.label == "procedure Refund")


def draft():
    return Draft.objects.get().config


def verified(chat):
    chat.press("Verify it")
    finish_runs()
    return chat.page


@pytest.mark.parametrize(
    ("old", "new", "when", "steps"),
    [
        ("Look  it\nup.", r"Ask \1.", "Money back", r"Ask \1. Refund it."),
        ("Money", "Cash", "Cash back", "Look it up. Refund it."),
        ("", "Say so.", "Money back", "Look it up. Refund it.\nSay so."),
    ],
)
def test_an_edit_touches_only_the_words_that_it_names(old, new, when, steps):
    refund, exchange = SHOP.procedures
    expected = SHOP.changed(procedures=[refund.changed(when=when, steps=steps), exchange])
    assert FlowEdit.to(REFUND, old, new).applied_to(SHOP) == expected


@pytest.mark.parametrize(("old", "new"), [("it", "that"), ("Absent", "x"), ("Refund it", "Refund  it"), ("", "")])
def test_an_edit_that_is_ambiguous_or_empty_is_refused(old, new):
    with pytest.raises(UserError):
        FlowEdit.to(REFUND, old, new)


@with_runs
def test_a_fix_is_verified_on_a_copy_and_only_apply_touches_the_draft(chat, model, flow):
    run = failed_run(flow, model)
    model.operator = [call("propose_fix"), edit(old="Not in it"), edit()]
    page = chat.ask("Fix it.", run=run.pk)
    assert "exactly once" in last_user_message(model.requests[-1])
    assert (page.texts("ins"), "Apply" in page.texts("button")) == ([", and say please"], False)

    page = verified(chat)
    assert (page.texts(".fix-card h4"), page.texts(".fix-card li")) == (["Fixes 1, breaks 0."], ["Fixes: Polite"])
    assert (draft(), cases_used(flow.workspace), chat.user.notifications.count()) == (SHOP, 4, 0)
    assert "1 of 2" in chat.browser.open("evaluations", flow.pk).text

    edit_draft(SYSTEM_ACTOR, flow, lambda config: config.changed(teams=["Sales"]))
    assert "Other parts of the draft have changed" in chat.page.text
    chat.press("Verify it again")
    finish_runs()
    chat.press("Apply")
    assert (draft().guidance[0].text, draft().teams) == ("Be brief, and say please.", ["Sales"])
    assert chat.kinds[-1] == "run"


def give_a_scorecard(evaluation, settings):
    evaluation.scorecard = ScorecardFactory(workspace=evaluation.workspace)
    evaluation.save()


CHANGES_SINCE_THE_PROOF = {
    "added": lambda it, settings: add_simulations(SYSTEM_ACTOR, it, [scenario(title=f"New {n}") for n in range(4)]),
    "edited": lambda it, settings: change_simulation(SYSTEM_ACTOR, it.simulations.first(), scenario(title="Polite")),
    "removed": lambda it, settings: delete_simulation(SYSTEM_ACTOR, it.simulations.last()),
    "draft": lambda it, settings: edit_draft(SYSTEM_ACTOR, it.flow, lambda config: config.changed(teams=["Sales"])),
    "criteria": give_a_scorecard,
    "model": lambda it, settings: setattr(settings, "AGENT_MODEL", "other"),
}


@with_runs
@pytest.mark.parametrize("change", CHANGES_SINCE_THE_PROOF)
def test_a_proof_holds_only_for_what_it_played(chat, model, flow, settings, change):
    run = failed_run(flow, model, scenario(title="Third", checks=[{"contains": "yes"}]))
    model.operator = edit()
    chat.button("fix", run=run.pk)
    assert "It played all 3" in verified(chat).text

    CHANGES_SINCE_THE_PROOF[change](run.evaluation, settings)
    page = chat.page
    assert ("It played all" in page.text, "since the verification" in page.text) == (False, True)
    assert [text for text in page.texts("button") if "Apply" in text or "Verify" in text] == ["Verify it again"]
    with pytest.raises(UserError, match="Verify it again"):
        apply_fix(chat.user, post := ThreadMessage.objects.last(), approval_token(post))
    assert draft().guidance == SHOP.guidance


@with_runs
def test_a_fix_is_verified_on_every_evaluation_of_the_flow(chat, model, flow):
    run, model.operator = failed_run(flow, model), edit()
    blunt = scenario(title="Blunt", checks=[{"contains": "please", "never": True}])
    EvaluationFactory(flow=flow, name="Style", scenarios=[blunt])
    unplayable = live_evaluation(flow)
    assert "Cases that this verification uses: 4" in chat.button("fix", run=run.pk).text
    page = verified(chat)
    found = ["Fixes 1, breaks 1.", "Breaks: Blunt · Style", "Fixes: Polite · Manners"]
    assert page.texts(".fix-card h4, .fix-card li") == found
    assert f"no simulations to play: {unplayable.name}" in page.text

    EvaluationFactory(flow=flow, name="Later", scenarios=[scenario()])
    with pytest.raises(UserError, match="Verify it again"):
        apply_fix(chat.user, post := ThreadMessage.objects.last(), approval_token(post))


@with_runs
def test_a_proof_confirms_its_suspects(chat, model, flow):
    run = failed_run(flow, model, scenario(title="Unsteady", says=["Unsteady?"], checks=[{"contains": "yes"}]))
    model.operator, replies = edit(), iter(["No."])
    model.agent = lambda it: next(replies, "Yes.") if last_user_message(it) == "Unsteady?" else mannerly_agent(it)
    assert "at most 96 more in all" in chat.button("fix", run=run.pk).text
    assert verified(chat).texts(".fix-card h4, .fix-card li") == [
        "Fixes 1, breaks 0.",
        "Fixes: Polite",
        "Flaky: Unsteady",
    ]


@with_runs
def test_a_verification_whose_suspects_the_quota_cannot_confirm_proves_nothing(chat, model, flow):
    run = failed_run(flow, model, scenario(title="Blunt", checks=[{"contains": "please", "never": True}]))
    model.operator = edit()
    chat.button("fix", run=run.pk)
    use_quota(flow.workspace, allowance_of(flow.workspace).remaining - 3)
    page = verified(chat)
    assert all(text in page.text for text in ("proves nothing", "quota is too low", "Newly failing: Blunt"))
    assert "Apply" not in " ".join(page.texts("button"))


@with_runs
def test_apply_refuses_a_part_that_has_changed_meanwhile(chat, model, flow):
    model.operator = edit("procedure Refund", "", "Say please.")
    chat.button("fix", run=failed_run(flow, model).pk)
    page, theirs = verified(chat), SHOP.changed(procedures=[SHOP.procedures[0].changed(audience="Premium")])
    assert page.texts(".fix-card h4, .fix-card li") == ["Fixes 0, breaks 0.", "Still fails: Polite"]
    edit_draft(SYSTEM_ACTOR, flow, lambda _config: theirs)
    page.press("Apply anyway")
    assert "The procedure “Refund” has changed since this fix was written." in chat.page.text
    assert draft() == theirs


@with_runs
def test_a_break_is_reported_and_the_next_attempt_is_told_of_it(chat, model, flow):
    run = failed_run(flow, model, scenario(title="Blunt", checks=[{"contains": "please", "never": True}]))
    model.operator = edit("new guidance", "", "Always say please.")
    chat.button("fix", run=run.pk)
    page = verified(chat)
    assert page.texts(".fix-card h4, .fix-card li") == ["Fixes 1, breaks 1.", "Breaks: Blunt", "Fixes: Polite"]
    chat.press("Propose another")
    assert [row["broke"] for row in fenced_rows(model.requests[-1], "tried")] == [["Blunt"]]


@with_runs
def test_a_fix_gets_no_credit_for_another_edit(chat, model, flow):
    run = failed_run(flow, model)
    edit_draft(SYSTEM_ACTOR, flow, lambda config: config.changed(instructions="Always say please."))
    model.operator = edit()
    assert "Cases that this verification uses: 4" in chat.button("fix", run=run.pk).text
    assert verified(chat).texts(".fix-card h4") == ["Fixes 0, breaks 0."]


@with_runs
def test_quality_that_now_passes_counts_as_fixed(chat, model, flow):
    model.agent = mannerly_agent
    model.judge = lambda it: rates(
        **dict.fromkeys(requested_fields(it), "Good" if "please" in last_user_message(it) else "Poor")
    )
    scorecard = ScorecardFactory(workspace=flow.workspace, card=card(pass_mark=60))
    run = run_now(GeneratedFactory(flow=flow, conversations=2, scorecard=scorecard))
    model.operator = edit()
    chat.button("fix", run=run.pk)
    assert verified(chat).texts(".fix-card h4") == ["Fixes 2, breaks 0."]


@with_runs
def test_a_verification_that_is_cancelled_or_hides_a_result_proves_nothing(chat, model, flow):
    model.operator = edit()
    chat.button("fix", run=failed_run(flow, model).pk)
    chat.press("Verify it")
    cancel_run(SYSTEM_ACTOR, Run.objects.first())
    assert "proves nothing" in chat.page.text
    model.agent = failure(400)
    page = verified(chat)
    assert ("proves nothing" in page.text, "Apply" in " ".join(page.texts("button"))) == (True, False)


@with_runs
def test_no_verification_calls_a_real_connector_even_when_it_is_retried_or_confirmed(chat, model, flow, settings):
    def agent(request):
        return mannerly_agent(request) if request["messages"][-1]["role"] == "tool" else call("cancel_order")

    with WebServer(RawResponse(200, {})) as shop:
        settings.PRIVATE_HOSTS = [shop.host]
        real = SHOP.connectors[1].changed(http={"url": shop.url, "enabled": True})
        edit_draft(SYSTEM_ACTOR, flow, lambda config: config.changed(connectors=[real]))
        evaluation, model.agent, model.operator = failed_run(flow, model).evaluation, agent, edit()
        chat.button("fix", run=run_now(evaluation).pk)
        assert len(shop.received) == 2

        model.agent = lambda it: failure(400) if "say please" in it["messages"][0]["content"] else agent(it)
        verified(chat)
        after, before = Run.objects.filter(purpose=Run.Purpose.VERIFICATION)
        model.agent = agent
        retried = retry_errors(SYSTEM_ACTOR, after)
        finish_runs()
        retried.refresh_from_db()
        confirm(SYSTEM_ACTOR, before, retried)
        finish_runs()
        assert (chat.page.texts(".fix-card h4"), len(shop.received)) == (["Fixes 1, breaks 0."], 2)


@with_runs
def test_what_cannot_be_played_again_gets_no_fix(chat, model, flow):
    store_conversation(flow)
    run, played = run_now(live_evaluation(flow)), failed_run(flow, model)
    assert "Real conversations cannot be played again" in chat.button("fix", run=run.pk).text
    edit_draft(
        SYSTEM_ACTOR, flow, lambda _old: FlowConfig(external={"protocol": "openai", "url": "https://bot.example/v1"})
    )
    assert "This agent runs elsewhere" in chat.button("fix", run=played.pk).text
    assert model.asked("operator") == []
