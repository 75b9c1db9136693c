"""The “Try it” page, and the panel that tests a sandbox's form."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from evalsite.core.errors import ConfigurationError, UserError
from evalsite.core.forms.pydantic_forms import posted
from evalsite.flows.forms.sandbox import SandboxForm
from evalsite.flows.forms.settings import real_effects_warning
from evalsite.flows.forms.try_it import MessageForm, NewChatForm
from evalsite.flows.models import Flow
from evalsite.flows.parts import links_by_name
from evalsite.flows.sandbox.by_hand import try_sandbox
from evalsite.flows.transcript import awaited_traces, handoff_in, visible_messages, with_turn_numbers
from evalsite.flows.try_it import chat_of, restart_chat, send_message
from evalsite.traces.waiting import add_spans_to_chat
from evalsite.workspaces.access import Level, get_or_404
from evalsite.workspaces.view_helpers import WebRequest, page_or_partial
from simulations.effects import effects_of


def try_it(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    form = MessageForm(posted(request))
    if form.is_valid():
        with form.reporting():
            send_message(request.user, flow, form.result)
            return redirect("try_it", flow.pk)
    return _chat_page(request, flow, form, None)


@require_POST
def restart(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    form = NewChatForm(request.POST)
    if form.is_valid():
        restart_chat(request.user, flow, form.result)
        return redirect("try_it", flow.pk)
    return _chat_page(request, flow, MessageForm(), form)


def _chat_page(request: WebRequest, flow: Flow, form: MessageForm, new_chat_form: NewChatForm | None) -> HttpResponse:
    chat = chat_of(request.user, flow)
    add_spans_to_chat(chat, flow.draft.config)
    awaits_spans = bool(awaited_traces(chat.transcript))
    if awaits_spans and "spans" in request.GET:
        return HttpResponse(status=204)
    effects = effects_of(flow.draft.config, chat.transcript, chat.tool_state.changes if chat.tool_state else [])
    context = {
        "flow": flow,
        "nav": "flow",
        "chat": chat,
        "entries": list(with_turn_numbers(chat.transcript)),
        "effects": effects if effects.actions or effects.changes else None,
        "awaits_spans": awaits_spans,
        "is_unanswered": not awaits_spans
        and [it.role for it in visible_messages(chat.transcript)[-1:]] == ["customer"],
        "is_over": handoff_in(chat.transcript),
        "real_agent_warning": real_effects_warning(flow.draft.config),
        "part_links": links_by_name(flow.draft.config),
        "attribute_names": flow.draft.config.attribute_names,
        "form": form,
        "new_chat_form": new_chat_form or NewChatForm(initial={"attributes": chat.attributes}),
    }
    return page_or_partial(request, "flows/try_it.html", "chat", context)


@require_POST
def test_sandbox(request: WebRequest, pk: int) -> HttpResponse:
    """Calls the sandbox with its form as it stands, without saving the form."""
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    form = SandboxForm(request.POST, flow)
    form.is_preview = True
    context: dict[str, Any] = {"flow": flow, "nav": "flow", "problems": list(form.all_problems())}
    try:
        if not context["problems"]:
            result = try_sandbox(request.user, flow, form.result["sandbox"], form.key_to_send)
            context |= {"result": result, "tables": list(result.tables.items())[:50]}
    except ConfigurationError as fault:
        context["problems"] = [fault.reason]
    except UserError as error:
        context["problems"] = [error.reason]
    return page_or_partial(request, "flows/sandbox_test.html", "probe", context)
