import json
from datetime import timedelta
from functools import partial
from threading import Barrier
from unittest.mock import Mock

import pytest
from django.db import OperationalError
from django.test import Client
from django.utils import timezone

from evalsite.api.models import IdempotencyKey
from evalsite.flows.config import FlowConfig
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.sharing import share
from evaluations.models import Run
from tests.support.api_client import ApiClient, status_and_cause
from tests.support.factories import EvaluationFactory, FlowFactory, ScorecardFactory, UserFactory
from tests.support.quota import cases_used, use_quota
from tests.support.running import command, in_background, run_now

BASICS = {"flow": "Shop", "evaluation": "Basics"}


def start(api, key=None, **order):
    return api.post("start_runs", body=BASICS | order, headers={"Idempotency-Key": key} if key else {})


def test_a_run_is_started_read_and_cancelled_as_the_tokens_owner(api, shop, lead):
    answer, run = start(api, repeats=3), Run.objects.get()
    assert (answer.status_code, run.started_by, cases_used(shop.workspace)) == (201, lead, 6)
    assert answer.json()["runs"] == [api.get("read_state", "last").json()]
    assert api.get("read_run", run.pk).json() == json.loads(command("show", run.pk, "--json").out)
    usage = json.loads(command("usage", "--json").out)
    # Every member may read the quota, but only admins see what was spent.
    assert api.get("read_usage").json() == {key: usage[key] for key in usage.keys() - {"spent", "spending_cap"}}
    assert api.post("cancel_run", run.pk).json()["status"] == "cancelled"
    assert status_and_cause(api.post("cancel_run", run.pk)) == (422, "This run has already ended.")


@pytest.mark.django_db(transaction=True)
def test_a_results_names_are_the_same_in_any_callers_language(api, shop):
    run = run_now(shop.evaluations.get(name="Manners"))
    result = api.get("read_run", run.pk, headers={"Accept-Language": "pt-BR"}).json()
    assert result["cases"][0]["grades"]
    assert result == json.loads(command("show", run.pk, "--json").out)


def test_a_run_calls_the_endpoint_that_it_names(api, model, flow):
    agent = {"protocol": "rasa", "url": "https://a.example/", "endpoints": [{"name": "B", "url": "https://b.example/"}]}
    EvaluationFactory(
        name="Basics", flow=FlowFactory(workspace=flow.workspace, name="X", config=FlowConfig(external=agent))
    )
    start(api, flow="X", endpoint="B")
    assert api.get("read_run", "last").json()["settings"]["endpoint"] == "B"


def test_an_idempotency_key_starts_runs_once_per_user_for_a_day(api, shop):
    order = {"evaluation": None, "all": True, "against": "published"}
    first, again = start(api, "k", **order), start(api, "k", **order, repeats=1)
    assert (first.status_code, again.status_code, Run.objects.count()) == (201, 200, 2)
    assert first.json() == again.json()
    assert start(api, "k").json()["error"] == "key_reused"
    assert start(ApiClient(UserFactory(workspace=shop.workspace, is_admin=True)), "k").status_code == 201
    IdempotencyKey.objects.update(created_at=timezone.now() - timedelta(hours=25))
    assert start(api, "k").status_code == 201


@pytest.mark.django_db(transaction=True)
def test_repeats_that_arrive_together_start_one_run(api, shop):
    together, answers = Barrier(6), []

    def ask(caller):
        together.wait()
        answers.append(start(caller, "k"))

    with in_background(*(partial(ask, ApiClient(token=api.token)) for _ in range(6))):
        pass
    assert sorted(answer.status_code for answer in answers) == [200] * 5 + [201]
    assert {answer.json()["runs"][0]["id"] for answer in answers} == {Run.objects.get().pk}
    assert cases_used(shop.workspace) == 2


def test_the_quota_holds_and_a_refused_request_frees_its_idempotency_key(api, shop):
    use_quota(shop.workspace, 247)
    status, cause = status_and_cause(start(api, "k", repeats=2))
    assert (status, Run.objects.count()) == (422, 0)
    assert "Cases needed: 4. Remaining: 3 of 250." in cause
    assert start(api, "k").status_code == 201


def test_bad_run_requests_are_refused_with_their_cause(api, shop):
    for order, expected in [
        ({"repeats": 21}, (422, "Repeats must be a whole number from 1 to 20.")),
        ({"repeats": "many"}, (422, "repeats: This must be a whole number.")),
        ({"repeets": 2}, (422, "repeets: Unknown key.")),
        ({"all": True}, (422, "evaluation cannot be given with all.")),
        ({"evaluation": None}, (422, "Name an evaluation, or name a flow and set all to true.")),
        ({"flow": "Shp\x00"}, (404, "There is no flow “Shp\ufffd”. There are: “Shop”.")),
    ]:
        assert status_and_cause(start(api, **order)) == expected
    assert not Run.objects.exists()


def test_every_error_is_json(api, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 200
    answers = [
        Client().get("/api/v1/nothing"),
        api.send("DELETE", "read_usage"),
        api.post("start_runs", body="{"),
        api.get("dump_suite", flow="\x00"),
        api.post("start_runs", body=" " * 201),
        api.post("load_suite", body=" " * 201),
        api.get("list_runs", limit=201),
    ]
    assert [(answer.status_code, answer.json()["error"]) for answer in answers] == [
        (404, "not_found"),
        (405, "wrong_method"),
        *[(400, "malformed")] * 2,
        *[(413, "too_large")] * 2,
        (422, "refused"),
    ]
    assert answers[-1].json()["cause"] == "limit: This must be 200 or less."
    assert api.get("report_on_several_runs", run=[1] * 901).json()["cause"] == "run: This may have at most 900 items."


def test_a_database_that_is_restarting_gives_a_503(api, monkeypatch):
    monkeypatch.setattr("evalsite.api.parameters.owner_of", Mock(side_effect=OperationalError))
    answer = api.get("read_usage")
    assert (answer.status_code, answer.json()["error"]) == (503, "unavailable")


def test_pages_neither_repeat_nor_skip_when_a_run_starts_between_them(api, shop):
    ids = [start(api).json()["runs"][0]["id"] for _ in range(4)]
    first = api.get("list_runs", limit=2).json()
    start(api, evaluation="Manners")
    second = api.get("list_runs", limit=2, cursor=first["next"]).json()
    assert ([run["id"] for run in first["items"] + second["items"]], second["next"]) == (ids[::-1], None)
    filters = [{"evaluation": "manners"}, {"flow": "Shop"}, {"status": "completed"}]
    assert [len(api.get("list_runs", **chosen).json()["items"]) for chosen in filters] == [1, 5, 0]


def test_an_evaluation_shared_alone_can_be_run_and_never_names_its_flow(shop):
    member = UserFactory(workspace=shop.workspace)
    share(SYSTEM_ACTOR, shop.evaluations.get(name="Basics"), member, Level.EDIT)
    api = ApiClient(member)
    answers = [
        start(api, flow=None),
        api.get("report_on_a_run", "last", form=["text", "json", "junit", "markdown"]),
        api.get("list_flows"),
        api.get("list_evaluations"),
        api.get("dump_suite", flow="Other"),
        start(api, flow=None, evaluation="Other"),
        start(api, flow=None, against="published"),
    ]
    assert [answer.status_code for answer in answers] == [201, 200, 200, 200, 404, 404, 404]
    assert [word for word in (b"Shop", b"Manners") for answer in answers if word in answer.content] == []


def test_a_dump_loads_again_but_cannot_change_a_scorecard_that_is_only_read(flow):
    member, scorecard = UserFactory(workspace=flow.workspace), ScorecardFactory(workspace=flow.workspace)
    EvaluationFactory(flow=flow, scorecard=scorecard)
    share(SYSTEM_ACTOR, flow, member, Level.EDIT)
    share(SYSTEM_ACTOR, scorecard, member, Level.READ)
    api = ApiClient(member)
    dumped = api.get("dump_suite", flow="Shop").content.decode()
    assert api.post("load_suite", body=dumped).json().items() >= {"flow": "Shop", "simulations": 1}.items()
    changed = api.post("load_suite", body=dumped.replace("Clarity", "Speed").replace("30 days", "60 days"))
    assert status_and_cause(changed) == (403, "The workspace has a scorecard “Quality”, which you may not edit.")
    assert command("dump", "Shop").out == dumped


def test_an_unknown_visibility_value_is_asked_about_and_only_ignored_columns_stay_out(api, flow):
    table = "conversation_id,role,text,Internal,Canal,Plan\n1,bot,Careful,Team,web,pro\n"
    status, cause = status_and_cause(api.post("ingest_conversations", flow="Shop", body=table))
    assert (status, cause.endswith("Answer with visibility=VALUE:note|public.")) == (422, True)
    answers = {"visibility": "Team:note", "ignore_column": "Canal"}
    api.post("ingest_conversations", flow="Shop", body=table, **answers)
    conversation = flow.conversations.get()
    assert (conversation.channel, conversation.recorded.parts[0].kind) == ("", "note")
    assert [*conversation.fields.values_list("name", "value")] == [("Plan", "pro")]


def test_conversations_are_ingested_once_and_a_question_says_how_to_answer(api, flow):
    table = "conversation_id,role,zzz,yyy\n1,customer,Hi,a\n1,bot,Hello.,b\n,customer,Lost,c\n"
    status, cause = status_and_cause(api.post("ingest_conversations", flow="Shop", body=table))
    assert (status, cause.endswith("Answer with column=text:HEADING.")) == (422, True)
    first, again = (api.post("ingest_conversations", flow="Shop", column="text:zzz", body=table).json() for _ in "12")
    assert (first["created"], again["created"], again["unchanged"]) == (1, 0, 1)
    assert flow.conversations.get().title == "Hi"
    as_a_form = api.client.post("/api/v1/conversations?flow=Shop", {"a": "b"}, HTTP_AUTHORIZATION=f"Bearer {api.token}")
    assert "--data-binary" in status_and_cause(as_a_form)[1]
