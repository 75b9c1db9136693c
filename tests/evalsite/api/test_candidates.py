"""`run --suite`. Two run at once here, which must work on PostgreSQL too."""

import json
import threading
from xml.etree import ElementTree

import pytest

from evalsite.flows.actions import publish
from evalsite.flows.credentials import save_key
from evalsite.flows.models import Flow
from evalsite.releases.actions.publish import PublishGate
from evalsite.releases.models import ReleaseCheck
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.sharing import share
from evaluations.models import Evaluation, Run
from scorecards.models import Scorecard
from tests.evalsite.api.conftest import SUITE
from tests.support.api_client import ApiClient
from tests.support.factories import BEHAVIOUR, UserFactory, criterion
from tests.support.model_server import RawResponse, rates, requested_fields, using
from tests.support.pages import Browser
from tests.support.running import command, eventually, in_background
from tests.support.web_server import WebServer
from usage.models import Price

BROKEN = SUITE.replace("within 30", "within 60")
AGAINST = ("--all", "--against", "published")


@pytest.fixture
def run_file(tmp_path):
    def run(content, *options, flow="Shop"):
        path = tmp_path / f"{threading.get_ident()}.yaml"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return command("run", flow, *options, "--suite", path)

    return run


def verdicts(printed):
    return {case["title"]: case["verdict"] for run in json.loads(printed.out)["runs"] for case in run["cases"]}


@pytest.mark.django_db(transaction=True)
def test_the_files_own_flow_tests_and_scorecard_are_used_and_nothing_stored_changes(shop, model, run_file, browser):
    command("run", "Shop", "Basics")
    latest, dumped = Run.objects.get(), command("dump", "Shop").out
    model.judge = lambda request: rates(**dict.fromkeys(requested_fields(request), "Poor"))
    simulations = [
        {"title": "Renamed", "says": ["How long do I have?"], "checks": [{"contains": "30 days"}]},
        {"title": "New", "says": ["Hi there"], "checks": [{"contains": "Hello"}]},
    ]
    suite = {
        "format": 1,
        "flow": {"name": "shop", "instructions": "No returns.", "articles": [{"title": "Tea", "body": "We have it."}]},
        "scorecards": [{"name": "Strict", "pass_mark": 50, "criteria": [criterion()]}],
        "evaluations": [{"name": "Other name", "scorecard": "Strict", "simulations": simulations}],
    }
    printed = run_file(suite, "--all", "--json")
    assert (printed.status, verdicts(printed)) == (1, {"Renamed": "failed", "New": "passed"})
    assert "are not run: 2 (“Tea”, “Greeting”)" in printed.err
    (run,) = json.loads(printed.out)["runs"]
    assert (run["purpose"], run["evaluation"], run["quality"]["failed"]) == ("candidate", "Other name", 2)
    assert command("dump", "Shop").out == dumped
    assert not Scorecard.objects.exists()
    assert json.loads(command("show", "last", "--json").out)["id"] == latest.pk
    assert "Other name" not in browser.open("evaluations", shop.pk).text
    reader = UserFactory(workspace=shop.workspace)
    assert Browser(reader).open("run", run["id"]).status == 404
    share(SYSTEM_ACTOR, shop, reader, Level.READ)
    for page in (Browser(reader).open("run", run["id"]), browser.open("case", run["id"], 1)):
        assert page.texts("#candidate .tag") == ["Candidate"]
        assert "Run again" not in page.text


def test_a_break_is_confirmed_and_explained_and_a_clear_check_does_not_count_for_the_draft(
    transactional_db, shop, run_file, tmp_path, browser
):
    files = ("--junit", tmp_path / "junit", "--markdown", tmp_path / "md")
    printed = run_file(BROKEN.replace("Basics", "Renamed"), *AGAINST, "--json", *files)
    result = json.loads(printed.out)
    assert (printed.status, result["broke"], result["unconfirmed"]) == (1, ["Devolução"], [])
    assert ElementTree.parse(tmp_path / "junit").find(".//testcase[failure]").get("name") == "Devolução"
    assert "- `Devolução`: `The agent never wrote “30 days”.`" in (tmp_path / "md").read_text()
    assert "per conversation: unknown. `No price is known for agent.`" in (tmp_path / "md").read_text()
    assert browser.open("release_check", result["id"]).texts("#candidate .tag") == ["Candidate"]

    added = SUITE + "      - {title: New, says: [Hey], checks: [contains: Hello]}\n"
    for suite in (added.replace("Items", "All items"), added.replace("Items", "Any")):
        assert run_file(suite, "Manners", *AGAINST[1:]).status == 0
    assert Run.objects.filter(purpose="baseline", evaluation__name="Manners").count() == 2
    assert run_file(SUITE, *AGAINST).status == 0
    shop.refresh_from_db()
    assert PublishGate.of(shop, shop.draft.config.fingerprint()).state == "not_checked"
    assert not Run.objects.filter(evaluation__in=Evaluation.objects.all()).exists()


@pytest.mark.django_db(transaction=True)
def test_the_markdown_gives_reasons_as_text_and_the_change_in_cost(shop, model, run_file, tmp_path):
    model.agent = lambda request: using("Hi", 1500 if "within 60" in str(request) else 1000, 0)
    Price.objects.create(workspace=shop.workspace, model="agent", input=10, output=10, currency="USD")
    command("run", "Shop", "Basics")
    run_file(BROKEN.replace("coffee", '"`@all` <b>\\n# x"'), "Basics", "--markdown", tmp_path / "md")
    summary = (tmp_path / "md").read_text()
    assert "USD 0.01 → USD 0.015 (+50%)" in summary
    assert "\n- `Tea`: `The agent never wrote “'@all' <b> # x”.`\n" in summary
    run_file(BROKEN, "Basics", *AGAINST[1:], "--markdown", tmp_path / "md")
    assert "USD 0.01 → USD 0.015 (+50%)" in (tmp_path / "md").read_text()

    Price.objects.create(workspace=shop.workspace, model="paid", input=10, output=10, currency="USD")
    Price.objects.filter(model="agent").update(input=0, output=0)
    model.paid = using("Hi", 500, 0)
    run_file(SUITE.replace("name: Shop", "name: Shop, model: paid"), "Basics", "--markdown", tmp_path / "md")
    assert "on the same simulations: 0 → USD 0.005." in (tmp_path / "md").read_text()


def test_a_flow_that_does_not_exist_yet_is_tested_and_can_be_loaded_later(transactional_db, model, run_file, load):
    generated = f"  - {{name: Written, source: generated, behaviour: {BEHAVIOUR}, conversations: 5}}\n"
    assert run_file(SUITE, "Manners").status == 0
    assert json.loads(run_file(SUITE + generated, "Written", "--json").out)["counts"]["scored"] == 5
    assert (Flow.objects.get().draft.config.brief(), Evaluation.objects.count()) == ({}, 0)
    assert load(SUITE).status == 0
    assert Evaluation.objects.count() == 2


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (SUITE.replace("Shop", "Loja"), ["Basics"], "The file's flow is “Loja”, not “Shop”."),
        (SUITE, ["Gone"], "The file has no evaluation “Gone”. There are: “Basics”, “Manners”."),
        (SUITE, AGAINST, "no baseline"),
        (SUITE + "    scorecard: Gone\n", ["Basics"], "evaluations[1].scorecard: Neither the file nor"),
        (SUITE + "  - {name: Real, source: live}\n", ["Real"], "A live evaluation plays nothing"),
        ("", ["Basics"], "The file is empty."),
    ],
)
def test_a_refused_candidate_leaves_nothing_behind(db, model, run_file, content, options, cause):
    printed = run_file(content, *options)
    assert (printed.status, Flow.objects.count()) == (2, 0)
    assert cause in printed.err


def test_a_file_cannot_send_a_saved_key_to_a_new_address(transactional_db, flow, load, run_file, settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]

    def suite(url):
        external = {"protocol": "openai", "url": url, "model": "bot"}
        simulations = [{"says": ["Hi"], "checks": [{"contains": "Hello"}]}]
        return {
            "format": 1,
            "flow": {"name": "Shop", "external": external},
            "evaluations": [{"name": "Basics", "simulations": simulations}],
        }

    def reply(text):
        return RawResponse(200, {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]})

    with WebServer(reply("Hello")) as own, WebServer(reply("Bye")) as preview:
        load(suite(f"{own.url}/v1"))
        save_key(SYSTEM_ACTOR, flow, own.url, "saved-secret")
        assert command("run", "Shop", "Basics").status == 0
        publish(SYSTEM_ACTOR, Flow.objects.get())
        assert run_file(suite(f"{own.url}/v1"), "Basics").status == 0
        assert f"would send a saved key to {own.url}/other" in run_file(suite(f"{own.url}/other"), "Basics").err
        result = json.loads(run_file(suite(f"{preview.url}/v1"), *AGAINST, "--json").out)
    assert (result["broke"], result["unconfirmed"]) == (["Hi"], [])
    assert ["saved-secret" in str(it.headers) for it in own.received] == [True, True]
    assert {"saved-secret" in str(it.headers) for it in preview.received} == {False}


def test_a_file_cannot_send_a_saved_key_to_a_new_address_to_poll(flow, load, run_file):
    def suite(poll_url):
        external = {"protocol": "json", "url": "https://agents.example/ours/chat", "reply_path": "text"}
        external |= {"request": {"text": "{{message}}", "user": "{{user}}"}, "replies": "polling", "poll_url": poll_url}
        external["message_id_path"] = "id"
        evaluations = [{"name": "Basics", "simulations": [{"says": ["Hi"], "checks": [{"contains": "Hello"}]}]}]
        return {"format": 1, "flow": {"name": "Shop", "external": external}, "evaluations": evaluations}

    assert load(suite("/ours/{{user}}")).status == 0
    save_key(SYSTEM_ACTOR, flow, "https://agents.example", "saved-secret")
    printed = run_file(suite("/theirs/{{user}}"), "Basics", "--no-wait")
    assert "would send a saved key to https://agents.example/theirs/" in printed.err
    assert run_file(suite("/ours/{{user}}"), "Basics", "--no-wait").status == 0


def test_the_api_starts_a_candidate_once_and_only_for_an_editor(shop, api):
    def start(client, body):
        return client.post("start_candidate_runs", body=body, headers={"Idempotency-Key": "a"}, evaluation="Basics")

    assert [start(api, body).status_code for body in (BROKEN, BROKEN, SUITE)] == [201, 200, 409]
    reader = UserFactory(workspace=shop.workspace)
    share(SYSTEM_ACTOR, shop, reader, Level.READ)
    assert start(ApiClient(reader), BROKEN).status_code == 403
    assert Run.objects.count() == 1


def test_two_candidates_at_once_each_get_their_own_result(shop, model, worker, run_file):
    playing, usual, checks = {"60": threading.Event(), "All": threading.Event()}, model.agent, {}

    def agent(request):
        """Holds each candidate's replies until the other is playing too."""
        if own := [event for word, event in playing.items() if word in request["messages"][0]["content"]]:
            own[0].set()
            assert all(event.wait(30) for event in playing.values())
        return usual(request)

    def job(name, suite):
        return lambda: checks.update({name: json.loads(run_file(suite, *AGAINST, "--json", "--no-wait").out)["id"]})

    model.agent = agent
    with in_background(job("bad", BROKEN), job("good", SUITE.replace("Items", "All items").replace("Tea", "Chá"))):
        pass
    eventually(lambda: not ReleaseCheck.objects.filter(result=None).exists())
    bad, good = (ReleaseCheck.objects.get(pk=checks[name]).result for name in ("bad", "good"))
    assert (bad.state, [row.title for row in bad.rows_with("regression")]) == ("broke", ["Devolução"])
    assert (good.state, {row.title for row in good.rows}) == ("clear", {"Devolução", "Chá", "Greeting"})
