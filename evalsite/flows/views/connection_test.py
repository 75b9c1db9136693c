"""A connection's test message: sending it, and reading its answer again after a click or as its spans arrive."""

import json
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.core import signing
from django.http import HttpResponse, QueryDict
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseStopPolling, reswap

from evalsite.core.errors import ConfigurationError, UserError
from evalsite.core.frozen_models import fingerprint
from evalsite.flows.connecting.answer_tree import AnswerTree, roles_for
from evalsite.flows.connecting.checklist import Checklist
from evalsite.flows.connecting.kept_paste import kept_paste
from evalsite.flows.connecting.recorded_answer import RecordedAnswer
from evalsite.flows.connecting.send_test import read_answer, send_test_message
from evalsite.flows.connection import ExternalConnection
from evalsite.flows.forms.connection import ConnectionForm, ConnectionTestForm, EndpointForm, connection_labels
from evalsite.flows.models import Flow
from evalsite.flows.open_cases.site import site_url
from evalsite.flows.parts import find_part
from evalsite.flows.views.connection import external_flow_or_404
from evalsite.traces.so_far import with_spans_so_far
from evalsite.traces.waiting import GIVE_UP_AFTER
from evalsite.workspaces.view_helpers import WebRequest, page_or_partial

TEMPLATE = "flows/connection_test.html"
WATCH_FOR = timedelta(minutes=2)


@require_POST
@sensitive_post_parameters()
def test_message(request: WebRequest, pk: int) -> HttpResponse:
    """Sends a message with the connection's or endpoint's form as it stands, without saving the form."""
    flow = external_flow_or_404(request, pk)
    form, message = _form(request, flow, request.POST), ConnectionTestForm(request.POST)
    context: dict[str, Any] = {"flow": flow, "nav": "flow", "problems": [*form.all_problems(), *message.all_problems()]}
    try:
        key = "" if context["problems"] else form.key_to_send
    except ConfigurationError as fault:
        context["problems"] = [fault.reason]
    if not context["problems"]:
        sandbox, is_main = flow.draft.config.sandbox, isinstance(form, ConnectionForm)
        sandbox = sandbox if is_main or (sandbox and sandbox.all_endpoints) else None
        text = message.result["test_message"]
        answer, exchange = send_test_message(request.user, flow, form.connection, key, text, sandbox)
        context |= _understood(request, flow, form.connection, answer) | {
            "exchange": exchange,
            "signed_answer": signing.dumps(answer.model_dump_json(), salt=_salt(flow), compress=True),
            # An endpoint is read by the connection's paths, which its own form does not have.
            "tree": AnswerTree(answer.parts(), text) if is_main else None,
            "roles": roles_for(form.connection.adapter.settings),
            "awaits_spans": answer.trace_id and flow.trace_tokens.exists(),
        }
    return page_or_partial(request, TEMPLATE, "probe", context)


@require_POST
@sensitive_post_parameters()
def read_test_answer(request: WebRequest, pk: int) -> HttpResponse:
    """Shows what the form now makes of the last answer, and the checklist. It never calls the agent."""
    flow, data = external_flow_or_404(request, pk), request.POST.copy()
    answer, is_click = _posted_answer(request, flow), "picked" in data
    context: dict[str, Any] = {"flow": flow, "nav": "flow"}
    try:
        picked = _picked(answer, data) if is_click else {}
    except UserError as refusal:
        picked, context["refusals"] = {}, [refusal.reason]
    data.update(picked)
    if not (form := _form(request, flow, data)).is_valid():
        picked, context["refusals"] = {}, list(form.all_problems())
        form = _form(request, flow, request.POST)
    if form.is_valid():
        answer = answer if answer and answer.is_from(form.connection) else None
        context |= _understood(request, flow, form.connection, answer)
    if not is_click and context.get("state") in (None, data.get("shown_state")):
        is_over = "poll" in request.GET and not (answer and _may_get_spans(answer))
        return reswap(HttpResponseStopPolling(), "none") if is_over else HttpResponse(status=204)
    labels = connection_labels()
    shown = [(labels[name], value) for name, value in picked.items() if value and name != "stream_events"]
    context |= {"picked": picked and json.dumps(picked), "picked_settings": shown}
    return page_or_partial(request, TEMPLATE, "read_again", context)


def site_address(request: WebRequest) -> str:
    return (site_url() or request.build_absolute_uri("/")).rstrip("/")


def _form(request: WebRequest, flow: Flow, data: QueryDict) -> ConnectionForm | EndpointForm:
    form: ConnectionForm | EndpointForm
    if "endpoint" in data:
        stored: Any = find_part(flow.draft.config, "endpoints", str(data["endpoint"]))
        form = EndpointForm(data, stored, flow)
    else:
        form = ConnectionForm(data, flow, kept_paste(request, flow))
    form.is_preview = True
    return form


def _salt(flow: Flow) -> str:
    """The page holds the answer. It is signed, since reading it again records evidence."""
    return f"evalsite.test_answer.{flow.pk}"


def _posted_answer(request: WebRequest, flow: Flow) -> RecordedAnswer | None:
    with suppress(signing.BadSignature):
        signed = request.POST.get("test_answer", "")
        return RecordedAnswer.model_validate_json(signing.loads(signed, salt=_salt(flow), max_age=timedelta(days=1)))
    return None


def _picked(answer: RecordedAnswer | None, data: QueryDict) -> dict[str, str]:
    role = data.get("picked_role")
    tree = AnswerTree(answer.parts(), answer.message) if answer else AnswerTree([], "")
    number = next((node.number for node in tree.nodes if str(node.number) == data["picked"]), None)
    if answer is None or number is None or role not in roles_for(answer.connection.adapter.settings):
        raise UserError(_("This answer is no longer kept. Send another test message."))
    return tree.settings_for(str(role), number)


def _may_get_spans(answer: RecordedAnswer) -> bool:
    return timezone.now() - answer.at < max(WATCH_FOR, timedelta(seconds=GIVE_UP_AFTER * answer.connection.trace_delay))


def _understood(
    request: WebRequest, flow: Flow, connection: ExternalConnection, answer: RecordedAnswer | None
) -> dict[str, Any]:
    result, span_count = None, 0
    is_clickable = "reply_path" in connection.adapter.settings and "endpoint" not in request.POST
    if answer:
        reading = answer.read_by(connection)
        config = flow.draft.config.model_copy(update={"external": connection})
        joined, span_count = with_spans_so_far(flow.pk, config, reading.entries, answer.trace_id)
        reading = reading.model_copy(update={"entries": joined.transcript, "proven": reading.proven | joined.proven})
        result = read_answer(request.user, flow, connection, reading, joined.has_late_handoff)
    checklist = Checklist(request.user, flow, connection, site_address(request), span_count)
    state = [answer and connection.brief(), span_count, [(item.status, item.advice) for item in checklist.items]]
    return {
        "connection": connection,
        "result": result,
        "entries": [(None, entry) for entry in result.entries] if result else [],
        "can_click": answer
        and answer.bodies
        and answer.bodies.first.strip() + "".join(answer.bodies.later)
        and is_clickable,
        "checklist": checklist,
        "state": fingerprint(state),
    }
