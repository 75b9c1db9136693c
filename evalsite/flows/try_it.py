"""Talking to a flow's agent by hand, in the “Try it” chat."""

import asyncio
import time
from contextlib import aclosing, nullcontext
from datetime import timedelta
from typing import Any

from asgiref.sync import async_to_sync
from django.conf import settings
from django.utils.translation import gettext as _

from evalsite.core.errors import CallFailed, ConfigurationError, UserError
from evalsite.core.http.addresses import origin_of
from evalsite.flows.actions import record_tried_tools
from evalsite.flows.config import FlowConfig
from evalsite.flows.connection import ExternalConnection
from evalsite.flows.credentials import keys_for
from evalsite.flows.external_agent import ExternalAgent, finish_transcript, proven_by
from evalsite.flows.indexing.indexes import index_of_draft
from evalsite.flows.models import Chat, Flow
from evalsite.flows.open_cases.actions import end_case, tool_state_of
from evalsite.flows.open_cases.by_hand import case_by_hand
from evalsite.flows.open_cases.evidence import record_proven
from evalsite.flows.open_cases.link import CaseLink
from evalsite.flows.protocols.shared.base import REPLY_PATH
from evalsite.flows.protocols.shared.client import AgentSession
from evalsite.flows.protocols.shared.rate_limits import PAGE_PATIENCE_SECONDS
from evalsite.flows.sandbox.by_hand import prepare_chat
from evalsite.flows.sandbox.teardowns import reschedule_teardown
from evalsite.flows.transcript import (
    Message,
    Transcript,
    awaited_traces,
    handoff_in,
    has_agent_reply,
    timing_since,
    visible_messages,
)
from evalsite.flows.turns import TurnFailed, take_turn
from evalsite.knowledge.search import ArticleIndex
from evalsite.llm.calls.recording import recording
from evalsite.llm.config import ProviderConfig, Role
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.workspaces.access import Level, require_access
from evalsite.workspaces.models import User


def chat_of(user: User, flow: Flow) -> Chat:
    require_access(user, Level.EDIT, flow)
    return Chat.objects.filter(flow=flow, user=user).first() or Chat(flow=flow, user=user)


def restart_chat(user: User, flow: Flow, attributes: dict[str, Any]) -> None:
    case_id = chat_of(user, flow).case_id
    reschedule_teardown(case_id, timedelta())
    end_case(case_id)
    empty: dict[str, Any] = {"transcript": [], "session": None, "tool_state": None, "case_id": "", "sandbox": None}
    Chat.objects.update_or_create(flow=flow, user=user, defaults=empty | {"attributes": attributes})


def send_message(user: User, flow: Flow, text: str) -> None:
    """Adds the message and the agent's answer to the chat. If the turn fails, raises UserError and saves nothing."""
    chat, config = chat_of(user, flow), flow.draft.config
    if config.external:
        chat.session = _session_of(chat, config.external)
        _save_late_messages(chat, config, config.external)
    if handoff_in(chat.transcript):
        raise UserError(_("The agent has handed off, so this chat is over. Start a new one."))
    transcript = [*chat.transcript, Message(role="customer", text=text, **timing_since(time.monotonic()))]
    try:
        prepare_chat(chat, config.sandbox)
        model_roles = model_roles_of(flow.workspace_id)
        config = config if config.external else config.changed(model=config.model or model_roles.models["agent"])
        keys, providers = keys_for(flow.pk, config), model_roles.providers("agent")
        opening = case_by_hand(flow.pk, config, chat.case_id, keep=True, state=chat.tool_state)
        with opening if config.external else nullcontext() as link:
            knowledge = ArticleIndex([]) if config.external else index_of_draft(flow)
            with recording("try_it", flow.workspace_id, flow.pk, user.pk):
                proven = async_to_sync(_answer)(config, knowledge, keys, providers, chat, transcript, link)
    except (TurnFailed, CallFailed, ConfigurationError) as failure:
        raise UserError(failure.reason) from None
    if config.external:
        chat.tool_state = tool_state_of(chat.case_id)
        record_proven(flow.pk, config, proven | ({REPLY_PATH} if has_agent_reply(transcript) else set()))
        record_tried_tools(flow.pk, transcript)
    saved = {"transcript": transcript, "session": chat.session, "tool_state": chat.tool_state}
    Chat.objects.update_or_create(flow=flow, user=user, defaults=saved)


def _session_of(chat: Chat, external: ExternalConnection) -> AgentSession:
    session: AgentSession | None = chat.session
    if session and session.url == external.url:
        return session
    if chat.transcript and not external.adapter.sends_history:
        raise UserError(_("The agent's address has changed, so it does not know this chat. Start a new one."))
    return AgentSession(url=external.url)


def _save_late_messages(chat: Chat, config: FlowConfig, external: ExternalConnection) -> None:
    """Adds what the agent has sent since its last answer. It is kept even if the next turn fails."""
    if not (chat.transcript and external.adapter.answers_later):
        return
    key, serves_tools = keys_for(chat.flow_id, config).get(origin_of(external.url), ""), bool(config.served_connectors)
    try:
        with case_by_hand(chat.flow_id, config, chat.case_id, keep=True, state=chat.tool_state) as link:
            case = (chat.case_id, chat.session, link, serves_tools)
            agent = ExternalAgent(external, key, settings.PRIVATE_HOSTS, chat.attributes, asyncio.Event(), *case)
            asyncio.run(agent.catch_up(chat.transcript))
        chat.tool_state = tool_state_of(chat.case_id)
    except (TurnFailed, ConfigurationError) as failure:
        raise UserError(failure.reason) from None
    finally:
        chat.save(update_fields=["transcript", "session", "tool_state"])


def _may_be_traced_handoff(config: FlowConfig, turn: Transcript) -> bool:
    """Whether the agent said nothing, and its spans may yet show that it handed off."""
    return bool(
        config.external and config.external.handoff_tool and awaited_traces(turn) and not visible_messages(turn)
    )


async def _answer(
    config: FlowConfig,
    knowledge: ArticleIndex,
    keys: dict[str, str],
    providers: dict[Role, ProviderConfig],
    chat: Chat,
    transcript: Transcript,
    link: CaseLink | None,
) -> set[str]:
    """Adds the agent's answer to the transcript, and returns the connection's settings that it proved."""
    from evalsite.flows.runtime import open_runtime

    async with open_runtime(config, keys, providers, settings.TURN_TIMEOUT, knowledge=knowledge) as runtime:
        tools = runtime.tools({}, {}, state=chat.tool_state, case_id=chat.case_id)
        agent = runtime.agent(runtime.model("agent", config.model), chat.attributes, tools, chat.session, link)
        # A person is waiting on a web request, so a long rate limit is not waited out.
        runtime.throttle.patience, seconds = PAGE_PATIENCE_SECONDS, None if link else 2 * settings.TURN_TIMEOUT
        start = len(transcript)
        try:
            async with aclosing(tools), asyncio.timeout(seconds):
                await take_turn(agent, transcript, settings.TURN_TIMEOUT)
        except TimeoutError:
            raise UserError(_("The model provider is limiting requests. Try again in a minute.")) from None
        except TurnFailed:
            if not _may_be_traced_handoff(config, transcript[start:]):
                raise
        await finish_transcript(agent, transcript)
    chat.tool_state = tools.state
    return proven_by(agent)
