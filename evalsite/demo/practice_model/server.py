"""Serves the practice model on this machine, over the same HTTP interface as a real one."""

import json
import time
from collections.abc import Callable

from evalsite.demo.loopback import LoopbackHandler, LoopbackServer
from evalsite.demo.practice_model import contradictions, customer, judge, operator, topics, writer
from evalsite.demo.practice_model.agent import PracticeAgent
from evalsite.demo.practice_model.embeddings import embeddings_answer
from evalsite.demo.practice_model.sizes import SIZES, Size, as_read, usage_of
from evalsite.llm.chat import Json
from simulations.generation.angles import AngleKind

# The role that answers a JSON request, by a field unique to its schema. The default is the judge.
ANSWERS: dict[str, Callable[[Json], Json]] = {
    "status": customer.customer_answer,
    "simulations": operator.draft_answer,
    "causes": operator.causes_answer,
    "old": operator.fix_answer,
    "topic_name": topics.name_answer,
    "diagnoses": topics.diagnoses_answer,
    "paragraphs": topics.article_answer,
    "quote_a": contradictions.contradiction_answer,
    "scenarios": writer.scenarios_answer,
    AngleKind.PLAIN_PATH: writer.plan_answer,
}


class PracticeServer(LoopbackServer):
    # Seconds that the customer and the judge take, so that a run can be watched. The agent takes none, or its
    # replies would seem slower than in the runs that the demo starts with.
    pause = 0.0

    def __init__(self) -> None:
        super().__init__(_Handler)
        self.base_url = f"{self.url}/v1"


class _Handler(LoopbackHandler):
    server: PracticeServer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        size = SIZES.get(request["model"], Size())
        time.sleep(self.server.pause if "response_format" in request else size.reasoning_seconds)
        status, answer = _answer(request)
        self.send(status, "application/json", json.dumps(answer))


def _answer(request: Json) -> tuple[int, Json]:
    if (size := SIZES.get(request["model"])) is None:
        return 404, {"error": {"code": "model_not_found", "message": f"The demo has only {', '.join(SIZES)}."}}
    if "input" in request:
        return 200, embeddings_answer(request)
    try:
        message = _message(as_read(request, size))
    except (LookupError, ValueError):
        return 400, {"error": {"message": "The practice model's rules cannot read this. A real model is needed."}}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return 200, {"model": request["model"], "choices": [choice], "usage": usage_of(request, message, size)}


def _message(request: Json) -> Json:
    if operator.is_operator_chat(request):
        return operator.operator_message(request)
    if "response_format" not in request:
        return PracticeAgent(request).message()
    asked_for = request["response_format"]["json_schema"]["schema"]["properties"]
    answer = next((answer for field, answer in ANSWERS.items() if field in asked_for), judge.judge_answer)
    return {"role": "assistant", "content": json.dumps(answer(request))}
