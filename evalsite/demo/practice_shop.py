"""A made-up shop's backend, served on this machine: an order API with its OpenAPI document, a sandbox and bots."""

import json
from copy import deepcopy
from importlib.resources import files

import yaml

from evalsite.demo.help_site import help_page
from evalsite.demo.loopback import LoopbackHandler, LoopbackServer
from evalsite.demo.practice_bot import as_stream, reply_to
from evalsite.demo.responses_bot import response_to
from evalsite.demo.traced_bot import traced_reply_to
from evalsite.flows.open_cases.link import TOOLS_HEADER
from evalsite.flows.turns import CASE_HEADER
from evalsite.llm.chat import Json

OPENAPI = yaml.safe_load((files(__package__) / "practice_shop_openapi.yaml").read_text("utf-8"))
ORDERS = {
    "B-2001": {"id": "B-2001", "item": "colander", "total": 19, "status": "packing"},
    "B-2002": {"id": "B-2002", "item": "roasting tin", "total": 41, "status": "in transit"},
}


class PracticeShop(LoopbackServer):
    """Keeps a copy of the orders for each case, from its setup to its teardown."""

    def __init__(self, port: int = 0) -> None:
        self.orders_by_case: dict[str, dict[str, Json]] = {}
        super().__init__(_Handler, port)

    def answer(self, method: str, path: list[str], case: str, body: Json) -> tuple[int, Json]:
        match method, path:
            case "GET", ["openapi.json"]:
                return 200, OPENAPI
            case "POST", ["v1", "responses"]:
                return 200, response_to(body)
            case "POST", ["sandbox", "setup"]:
                orders = self.orders_by_case[case] = deepcopy(ORDERS)
                for row in body["records"].get("orders", []):
                    orders[row["id"]] = orders.get(row["id"], {}) | row
                return 200, {}
            case "POST", ["sandbox", "teardown"]:
                self.orders_by_case.pop(case, None)
                return 200, {}
            case _ if path[0] != "orders" and path != ["sandbox", "state"]:
                return 404, {"error": "The shop has no such address."}
            case _ if case not in self.orders_by_case:
                return 404, {"error": "This case has not been set up. The flow needs the shop's sandbox."}
            case "POST", ["sandbox", "state"]:
                return 200, {"orders": self.orders_by_case[case]}
            case _, ["orders", number, *action] if order := self.orders_by_case[case].get(number):
                return _answer_about(order, method, action)
        return 404, {"error": "No such order."}


def _answer_about(order: Json, method: str, action: list[str]) -> tuple[int, Json]:
    match method, action:
        case "GET", []:
            return 200, order
        case "POST", ["cancel" | "gift-wrap"] if order["status"] != "packing":
            return 409, {"error": "The order has left the warehouse."}
        case "POST", ["cancel"]:
            order["status"] = "cancelled"
        case "POST", ["gift-wrap"]:
            order["gift_wrapped"] = True
        case _:
            return 404, {"error": "No such operation."}
    return 200, order


class _Handler(LoopbackHandler):
    server: PracticeShop

    def do_POST(self) -> None:
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        path, case = self.path.strip("/").split("/"), self.headers.get(CASE_HEADER, "")
        if path == ["bot"]:
            reply = reply_to(sent["message"], self.headers.get(TOOLS_HEADER, ""))
            self.send(200, "text/event-stream", as_stream(reply))
        elif path == ["traced-bot"]:
            reply = traced_reply_to(sent["message"], self.headers["traceparent"])
            self.send(200, "application/json", json.dumps({"reply": reply}))
        else:
            status, answer = self.server.answer(self.command, path, case, sent)
            self.send(status, "application/json", json.dumps(answer))

    def do_GET(self) -> None:
        if page := help_page(self.path, self.server.host):
            self.send(200, *page)
        else:
            self.do_POST()
