"""Schemathesis calls every route with what the OpenAPI document allows, and with what it does not."""

import os
from collections import defaultdict

import pytest

from evalsite.monitors.actions import create_monitor
from evalsite.monitors.models import MonitorRule
from evalsite.releases.models import ReleaseCheck
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.models import Run
from tests.evalsite.api.conftest import SUITE
from tests.evalsite.mutation_tests.access import add_result
from tests.support.conversations import store_conversation
from tests.support.factories import ScorecardFactory
from tests.support.running import command

pytestmark = pytest.mark.django_db(transaction=True)

EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", 20))
TABLE = "conversation_id,role,text\n1,customer,Hi\n"
UPLOADS, CANDIDATES = "/api/v1/article-uploads", "/api/v1/candidate-runs"
SEARCH_TESTS, QUESTIONS = "/api/v1/search-tests", "question,article\nWhy?,a"


@pytest.mark.exhaustive
@pytest.mark.slow
def test_no_request_ends_in_a_server_error_or_an_answer_that_is_not_documented(api, shop, break_returns, live_server):
    # Imported here, since it takes a second that the other tests should not pay.
    import hypothesis
    import schemathesis
    from hypothesis import strategies
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

    break_returns()
    command("run", "Shop", "Basics", "--against", "published", "--no-confirm")
    new, old = Run.objects.values_list("pk", flat=True)
    real = {"workspace": shop.workspace.name, "flow": "Shop", "evaluation": "Basics", "run": new}
    real |= {"old": old, "new": new, "check": ReleaseCheck.objects.get().pk}
    real["upload"] = api.post("add_articles", body="Text", flow="Shop", filename="a.txt").json()["id"]
    real["test"] = api.post("test_search", body=QUESTIONS, flow="Shop").json()["id"]
    chat = store_conversation(shop)
    monitor = create_monitor(SYSTEM_ACTOR, shop, "Watch", ScorecardFactory(workspace=shop.workspace), MonitorRule())
    real |= {"conversation": chat.pk, "monitor": monitor.pk}
    experiment = {"flow": "Shop", "evaluation": "Basics", "variants": [{"model": "a"}, {"model": "b"}]}
    real["experiment"] = api.post("start_experiment", body=experiment).json()["id"]
    mutation_test = add_result(shop, Run.objects.get(pk=new), "Be kind")
    bodies = {"POST /api/v1/runs": {"flow": "Shop", "evaluation": "Basics"}, "POST /api/v1/experiments": experiment}
    statuses, mostly = defaultdict(set), strategies.sampled_from([True, True, False])

    def send(case, names_real_things, sends_a_real_body):
        """Made-up names alone would never get past a 404."""
        if names_real_things:
            for values in (case.path_parameters, case.query, case.body):
                if isinstance(values, dict):
                    values.update({name: real[name] for name in values.keys() & real.keys()})
            if "mutation-tests/{test}" in case.path:
                case.path_parameters["test"] = mutation_test.pk
        # The body of these is a file, which is sent as it is and not encoded as one value.
        files = {"/api/v1/suites": SUITE, "/api/v1/conversations": TABLE, UPLOADS: "Text", SEARCH_TESTS: QUESTIONS}
        file = (files | {CANDIDATES: SUITE}).get(case.path)
        if file and case.method == "POST":
            text = file if sends_a_real_body else str(case.body)
            case.body, case.media_type = text.encode(errors="replace"), "application/octet-stream"
        if case.path in (UPLOADS, SEARCH_TESTS) and names_real_things:
            case.query = {"flow": "Shop", "filename": "b.txt"}
        if case.path == CANDIDATES and names_real_things and sends_a_real_body:
            case.query = {"flow": "Shop", "evaluation": "Basics"}
        if case.operation.label in bodies and names_real_things and sends_a_real_body:
            case.body, case.media_type = bodies[case.operation.label], "application/json"
        response = case.call(headers={"Authorization": f"Bearer {api.token}"})
        case.validate_response(
            response, checks=[not_a_server_error, status_code_conformance, response_schema_conformance]
        )
        statuses[case.operation.label].add(response.status_code)

    for result in schemathesis.openapi.from_url(f"{live_server.url}/api/v1/openapi.json").get_all_operations():
        cases = strategies.one_of(result.ok().as_strategy(mode) for mode in schemathesis.GenerationMode)
        hypothesis.settings(max_examples=EXAMPLES)(hypothesis.given(cases, mostly, strategies.booleans())(send))()
    assert len(statuses) == 44
    # What these name has ended.
    del statuses["POST /api/v1/runs/{run}/cancel"], statuses["POST /api/v1/mutation-tests/{test}/cancel"]
    assert {label: seen for label, seen in statuses.items() if min(seen) >= 300} == {}
