"""The routes at which an external agent calls its served tools, and the button that replaces their fixed address."""

from contextlib import suppress

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from evalsite.core.json_values import parse_json
from evalsite.flows.connectors import MCP_PATH
from evalsite.flows.models import Flow
from evalsite.flows.open_cases.addresses import CaseTools, FlowTools
from evalsite.flows.open_cases.fixed_address import replace_fixed_address
from evalsite.flows.open_cases.routes import Refused, agent_route
from evalsite.flows.open_cases.serving import report_unread_call
from evalsite.workspaces.access import Level, get_or_404
from evalsite.workspaces.view_helpers import WebRequest, action_done


def _report_unread(refusal: Refused, request: HttpRequest, name: str, case_id: str = "", token: str = "") -> None:
    if refusal.code in ("rate_limited", "too_large"):
        with suppress(Refused):
            report_unread_call((FlowTools.at(token, request.headers) if token else CaseTools.at(case_id)).callers())


@agent_route(megabytes=1, per_second=100, on_refusal=_report_unread)
def case_tool(request: HttpRequest, case_id: str, name: str) -> HttpResponse:
    return _answer(request, CaseTools.at(case_id), name)


@agent_route(megabytes=1, per_second=1000, on_refusal=_report_unread)
def flow_tool(request: HttpRequest, token: str, name: str) -> HttpResponse:
    return _answer(request, FlowTools.at(token, request.headers), name)


def _answer(request: HttpRequest, tools: CaseTools | FlowTools, name: str) -> HttpResponse:
    if name == MCP_PATH:
        # The SDK's types are slow to import, and most web processes never need them.
        from evalsite.flows.open_cases.mcp_server import McpServer

        status, data = McpServer(tools, request.headers.get("MCP-Protocol-Version", "")).answer(request.body)
        return HttpResponse(status=status) if data is None else JsonResponse(data, status=status)
    try:
        arguments = parse_json(request.body) if request.body.strip() else {}
    except ValueError:
        arguments = request.body.decode(errors="replace")
    call = tools.call(name, arguments, {})
    # Not a 5xx, which HTTP clients and proxies may repeat by themselves.
    body, status = ({"error": call.error}, 422) if call.error else (call.result, 200)
    return JsonResponse(body, status=status, safe=False, json_dumps_params={"ensure_ascii": False})


@require_POST
def replace_address(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    replace_fixed_address(request.user, flow)
    done = _("The old address no longer works. Give the agent the new one.")
    return action_done(request, done, reverse("flow_section", args=[flow.pk, "connectors"]))
