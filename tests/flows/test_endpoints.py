"""Connectors that call a real HTTP endpoint."""

import json
import threading

import pytest

from flows.config import FlowConfig
from gateway.errors import SetupFault
from tests.support.model_server import Raw, call
from tests.support.running import simulate
from tests.support.web_server import WebServer


@pytest.fixture
def shop(settings):
    with WebServer(Raw(200, {"status": "real"})) as server:
        settings.PRIVATE_HOSTS = [server.host]
        yield server


@pytest.fixture
def look_up(shop, model):
    def look_up(order="A1", overrides=None, **http):
        model.agent = [call("get_order", order_id=order, account="theirs", note="é"), "Done."]
        connector = {
            "name": "get_order",
            "parameters": {"properties": {name: {"type": "string"} for name in ("order_id", "account", "note")}},
            "responses": [{"return": "canned"}],
            "http": {"url": f"{shop.url}/orders/{{order_id}}?account=test", "enabled": True} | http,
        }
        config = FlowConfig.model_validate({"instructions": "Help.", "connectors": [connector]})
        return simulate(config, key="shop-secret", connectors=overrides or {})

    return look_up


def test_arguments_stay_values_in_the_address(look_up, shop):
    assert look_up("../a?b#c").events[-1].result == {"status": "real"}
    (request,) = shop.received
    assert request.path == "/orders/..%2Fa%3Fb%23c?account=test&note=%C3%A9"
    assert request.headers["Authorization"] == "Bearer shop-secret"


def test_a_post_sends_json_and_the_key_in_the_chosen_header(look_up, shop):
    look_up(method="POST", key_header="X-Key")
    (request,) = shop.received
    assert json.loads(request.body) == {"account": "theirs", "note": "é"}
    assert (request.headers["X-Key"], request.headers["Authorization"]) == ("shop-secret", None)


def test_nothing_is_called_while_it_is_off_overridden_or_lacks_a_value(look_up, shop):
    assert look_up(enabled=False).events[-1].result == "canned"
    assert look_up(overrides={"get_order": [{"return": "mine"}]}).events[-1].result == "mine"
    assert look_up("..").events[-1].error == "Give a value for order_id."
    assert shop.received == []


@pytest.mark.parametrize("status", [302, 404, 500])
def test_the_agent_is_told_of_another_status_without_the_key(look_up, shop, model, status):
    shop.answer = Raw(status, {"echo": "shop-secret"}, {"Location": f"{shop.url}/elsewhere"})
    assert look_up().events[-1].error == f'HTTP {status} {{"echo": "•••"}}'
    assert (len(shop.received), "shop-secret" in json.dumps(model.requests)) == (1, False)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Raw(200, "x" * (1024 * 1024 + 1)), "larger than 1 MB"),
        (None, "broke before"),
        (lambda request: threading.Event().wait(3), "within 1 s"),
    ],
    ids=["large", "dropped", "slow"],
)
def test_a_failed_call_is_an_error_and_is_not_repeated(look_up, shop, answer, cause):
    shop.answer = answer
    outcome = look_up(method="DELETE", timeout=1)
    assert (outcome.ending, cause in str(outcome.failure), len(shop.received)) == ("error", True, 1)


def test_a_private_address_needs_the_servers_leave(look_up, shop, settings):
    settings.PRIVATE_HOSTS = []
    with pytest.raises(SetupFault, match="EVALSITE_PRIVATE_HOSTS"):
        look_up()
    assert shop.received == []
