"""Starting, cancelling, deleting and using experiments, by page, API and command. Nothing is played."""

import pytest
from django.urls import reverse

from evalsite.core.errors import UserError
from evalsite.experiments.actions.use import use_variant
from evalsite.experiments.models import Experiment
from evalsite.flows.actions import delete_flow, edit_draft, publish
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Draft
from evalsite.llm.providers.actions import assign_models
from evaluations.models import Run
from tests.support.api_client import ApiClient, status_and_cause
from tests.support.factories import SHOP, EvaluationFactory, FlowFactory, scenario
from tests.support.pages import as_rows
from tests.support.running import command
from usage.ledger import allowance_of


def draft_of(flow):
    return Draft.objects.get(flow=flow).config


def edit(lead, flow, **changes):
    edit_draft(lead, flow, lambda config: config.changed(**changes))


def test_the_form_shows_the_cases_and_starts_what_it_showed(model, flow, evaluation, browser):
    page = browser.open("new_experiment", flow.pk)
    rows = [{"instructions": "Not ticked."}, {"model": "mini", "changes_instructions": "on", "instructions": "Hi.\r\n"}]
    values = page.values("Start the experiment") | as_rows("variants", rows)
    forecast = browser.post(reverse("experiment_forecast", args=[flow.pk]), values).text
    assert "Cases: 48 (simulations 8 × trials 3 × variants 2)" in forecast
    assert "The likely cost is unknown" in forecast

    running = page.press("Start the experiment", values)
    assert running.texts("#progress .bar") == [
        "A agent, the draft 0 of 24 cases",
        "B mini, other instructions 0 of 24 cases",
    ]
    assert [run.snapshot.config.instructions for run in Run.objects.order_by("pk")] == [SHOP.instructions, "Hi.\n"]
    assert allowance_of(flow.workspace).used == 48

    cancelled = running.press("Cancel")
    assert "There is nothing to compare" in cancelled.text
    assert allowance_of(flow.workspace).used == 0
    cancelled.follow("Run again").press("Start the experiment")
    again, first = ([variant.spec for variant in it.variants.all()] for it in Experiment.objects.all())
    assert again == first


def test_deleting_a_running_experiment_gives_its_quota_back_and_a_flow_takes_the_rest_along(start, flow, lead, browser):
    browser.post(reverse("delete_experiment", args=[start("a", "b").pk]))
    assert (Experiment.objects.count(), Run.objects.count(), allowance_of(flow.workspace).used) == (0, 0, 0)
    browser.post(reverse("cancel_experiment", args=[start("a", "b").pk]))
    delete_flow(lead, flow)
    assert not Experiment.objects.exists()


def test_quota_is_reserved_for_all_variants_or_none(start, flow):
    repeats = allowance_of(flow.workspace).remaining // 64 + 1
    with pytest.raises(UserError, match=f"Cases needed: {repeats * 64}"):
        start(*"abcdefgh", repeats=repeats)
    assert (Run.objects.count(), flow.snapshots.count(), allowance_of(flow.workspace).used) == (0, 0, 0)


@pytest.mark.parametrize(
    ("variants", "cause"),
    [
        (["draft"], "from 2 to 8 variants"),
        (["draft"] * 9, "from 2 to 8 variants"),
        (["draft", "gpt"], "“gpt”: give `draft`, or changes"),
        (["draft", "model=a,colour=red"], "They are: name, model"),
        (["draft", "model="], "“model=”"),
        (["draft", "model=a,model=b"], "each once"),
        (["draft", "effort=huge"], "effort: "),
        (["draft", "instructions=absent.txt"], "absent.txt: The file cannot be read"),
        (["draft", "instructions=/dev/null"], "/dev/null: This cannot be empty."),
        (["draft", "snapshot=9"], "Variant B: This flow has no snapshot 9."),
        (["snapshot=published", "draft"], "Variant A: This flow has no baseline."),
        (["draft", "provider=Nobody"], "no provider “Nobody”. It has: server."),
        (["draft", "endpoint=staging"], "Only an external flow has endpoints"),
    ],
)
def test_the_command_says_what_is_wrong_with_a_variant(model, evaluation, variants, cause):
    result = command("experiment", "Shop", "Greetings", *[f"--variant={it}" for it in variants])
    assert (result.status, Run.objects.count()) == (2, 0)
    assert cause in result.err


def test_a_provider_or_a_snapshot_changes_only_the_agent(model, start, flow, lead):
    usual, other = (flow.workspace.providers.create(name=it, base_url=model.base_url, model=it) for it in "uo")
    assign_models(lead, flow.workspace, dict.fromkeys(["agent", "customer", "judge"], (usual, "")))
    edit(lead, flow, model="old")
    publish(lead, flow)
    edit(lead, flow, model="new")
    flow.refresh_from_db()
    judged = EvaluationFactory(flow=flow, scenarios=[improvised()])
    experiment = start({}, {"provider": "O"}, {"provider": "server"}, {"snapshot": "published"}, on=judged)
    used = [run.settings for run in experiment.runs]
    expected = [("new", usual.pk), ("o", other.pk), ("agent", None), ("old", usual.pk)]
    assert [(it.agent_model, it.providers.get("agent")) for it in used] == expected
    testers = {(it.customer_model, it.judge_model, it.providers["customer"], it.providers["judge"]) for it in used}
    assert testers == {("u", "u", usual.pk, usual.pk)}
    with pytest.raises(UserError, match="another provider"):
        use_variant(lead, experiment.variants.all()[1])
    assert draft_of(flow).model == "new"


def improvised():
    return scenario(follow_up="Leave.", checks=[{"reply": "Is polite"}])


def test_an_external_agents_variants_are_its_endpoints(start, flow, browser):
    external = {
        "protocol": "openai",
        "url": "https://bot.example/v1",
        "model": "m",
        "endpoints": [{"name": "beta", "url": "https://beta.example/v1"}],
    }
    bot = FlowFactory(workspace=flow.workspace, name="Bot", config=FlowConfig.model_validate({"external": external}))
    evaluation = EvaluationFactory(flow=bot)
    browser.open("new_experiment", bot.pk).press("Start the experiment")
    assert [run.settings.endpoint for run in Experiment.objects.get().runs] == ["main", "beta"]
    with pytest.raises(UserError, match="Variant B: This agent runs elsewhere"):
        start({}, "mini", on=evaluation)


def test_using_a_variant_keeps_a_colleagues_other_edits(start, flow, lead):
    variant = start({}, {"model": "mini", "effort": "low"}).variants.last()
    edit(lead, flow, instructions="Theirs.", teams=["Sales"])
    use_variant(lead, variant)
    expected = SHOP.changed(instructions="Theirs.", teams=["Sales"], model="mini", reasoning_effort="low")
    assert draft_of(flow).fingerprint() == expected.fingerprint()


def test_using_one_variant_after_another_leaves_what_was_played_or_says_that_it_did_not(start, flow, lead, browser):
    first, mini, terse = start({}, "mini", {"instructions": "Be terse."}).variants.all()

    def use(variant):
        return browser.post(reverse("use_variant", args=[variant.pk]))

    assert "not been tested" not in use(mini).text
    use(terse).press("Replace those edits")
    assert draft_of(flow).fingerprint() == SHOP.changed(instructions="Be terse.").fingerprint()
    use(first).press("Replace those edits")
    assert draft_of(flow).fingerprint() == SHOP.fingerprint()

    edit(lead, flow, teams=["Sales"])
    assert "They have not been tested together" in use(mini).text


def test_the_form_says_when_two_variants_are_the_same(model, flow, evaluation, browser):
    def forecast(*rows):
        values = {"evaluation": evaluation.pk, "repeats": 1} | as_rows("variants", list(rows))
        return browser.post(reverse("experiment_forecast", args=[flow.pk]), values).text

    assert "Variants B and C are the same" in forecast({"name": "x"}, {"model": "mini"}, {"model": "mini", "name": "y"})
    assert "are the same" not in forecast({"name": "x"}, {"model": "mini"})


@pytest.mark.parametrize("changes", [{"instructions": "Old."}, {"snapshot": 1}])
def test_using_a_variant_asks_before_it_replaces_a_later_edit(start, flow, lead, browser, changes):
    edit(lead, flow, instructions="Old.")
    publish(lead, flow)
    edit(lead, flow, instructions="Current.")
    variant = start({}, changes).variants.last()
    edit(lead, flow, instructions="Theirs.")
    asked = browser.post(reverse("use_variant", args=[variant.pk]))
    assert (asked.texts("del"), asked.texts("ins")) in ((["Theirs"], ["Old"]), (["Theirs."], ["Old."]))

    edit(lead, flow, instructions="Newer still.")
    asked_again = asked.press("Replace those edits")
    assert draft_of(flow).instructions == "Newer still."
    asked_again.press("Replace those edits")
    assert draft_of(flow).instructions == "Old."
    assert flow.snapshots.filter(is_listed=True).first().config.instructions == "Newer still."


def test_the_api_starts_once_for_a_key_lists_reads_and_cancels(model, evaluation, lead):
    api, body = ApiClient(lead), {"flow": "Shop", "evaluation": "Greetings", "variants": [{}, {"model": "mini"}]}
    first, repeat = (api.post("start_experiment", body=body, headers={"Idempotency-Key": "1"}) for _ in range(2))
    assert (first.status_code, repeat.status_code, first.json()) == (201, 200, repeat.json())
    [listed] = api.get("list_experiments", flow="Shop").json()["items"]
    assert (listed["id"], listed["is_running"], listed["summary"]) == (first.json()["id"], True, None)
    assert api.post("cancel_experiment", listed["id"]).json()["status"] == "cancelled"
    assert [it["status"] for it in api.get("read_experiment", listed["id"]).json()["variants"]] == ["cancelled"] * 2
    assert status_and_cause(api.post("cancel_experiment", listed["id"])) == (422, "This experiment has already ended.")
    assert api.post("start_experiment", body=body | {"variants": [{}, {"modle": "x"}]}).status_code == 422
