"""The address at which an external agent posts the replies that it gives later."""

import re

from django.http import HttpRequest, HttpResponse, JsonResponse

from evalsite.flows.open_cases.callbacks import receive_reply, report_refusal
from evalsite.flows.open_cases.routes import Refused, agent_route


def _report(_refusal: Refused, _request: HttpRequest, case_id: str) -> None:
    report_refusal(case_id)


@agent_route(megabytes=1, per_second=20, on_refusal=_report)
def case_reply(request: HttpRequest, case_id: str) -> HttpResponse:
    turn_id = request.GET.get("turn", "")
    if not re.fullmatch(r"[0-9a-f]{0,32}", turn_id):
        raise Refused(400, "bad_turn", "Post to the address exactly as it came with the turn.")
    try:
        body = request.body.decode(request.encoding or "utf-8").removeprefix("\ufeff")
    except (LookupError, ValueError):
        raise Refused(400, "bad_encoding", "The body is not UTF-8. Name its charset in Content-Type.") from None
    receive_reply(case_id, turn_id, body)
    return JsonResponse({"received": True})
