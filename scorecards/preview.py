"""Preview a scorecard: rate one conversation with criteria that are not saved yet."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from asgiref.sync import async_to_sync
from django.conf import settings
from django.utils.translation import gettext as _

from evalsite.core.errors import ConfigurationError, UserError
from evalsite.core.text import name_key
from evalsite.core.translation import DEFAULT_LANGUAGE
from evalsite.flows.config import FlowConfig
from evalsite.flows.transcript import Message, Transcript, separate_thinking
from evalsite.llm.calls.recording import recording
from evalsite.llm.config import ProviderConfig, Role
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.workspaces.models import Workspace
from scorecards.criteria import CriteriaSet, ScorecardSnapshot
from scorecards.grade_result import GradeResult
from scorecards.grader import CriteriaGrader
from scorecards.judge import Judge, Ratings
from scorecards.judge_input import JudgeInput
from scorecards.score_formula import Assessment

CUSTOMERS = ("customer", "user", "client", "cliente", "usuário", "usuario")
AGENTS = ("agent", "assistant", "bot", "ai", "ia", "agente", "atendente", "assistente", "asistente")
# A plain "Note:" is not listed, because an agent's reply may start with it.
NOTES = ("internal note", "private note", "nota interna", "nota privada")
SPEAKER = re.compile(rf"^\s*({'|'.join(CUSTOMERS + AGENTS + NOTES)})\s*:", re.IGNORECASE | re.MULTILINE)


def pasted_transcript(text: str) -> Transcript:
    before, *parts = SPEAKER.split(text.replace("\r\n", "\n"))
    messages = [
        Message(role="customer" if name_key(speaker) in CUSTOMERS else "agent", text=said.strip())
        for speaker, said in zip(parts[::2], parts[1::2], strict=True)
        if name_key(speaker) not in NOTES
    ]
    if before.strip() or not any(message.role == "agent" and message.text for message in messages):
        raise UserError(_("Start each message with “Customer:” or “Agent:”, and give at least one of the agent's."))
    return separate_thinking(messages)


def preview_criteria(
    card: CriteriaSet, judge_input: JudgeInput, workspace: Workspace | None, user_id: int
) -> tuple[list[GradeResult], Assessment]:
    grader = CriteriaGrader(ScorecardSnapshot(**dict(card)), judge_input)
    roles = model_roles_of(workspace.pk if workspace else None)
    language = workspace.language if workspace else DEFAULT_LANGUAGE
    try:
        with recording("preview", workspace.pk if workspace else None, user_id=user_id):
            ratings = async_to_sync(_rate)(grader, roles.providers("judge"), roles.models["judge"], language)
        return grader.conclude(ratings)
    except ConfigurationError as fault:
        raise UserError(fault.reason) from None
    except TimeoutError:
        raise UserError(_("The judge did not answer in time. Try again in a minute.")) from None


@asynccontextmanager
async def open_judge(providers: dict[Role, ProviderConfig], model: str, language: str) -> AsyncIterator[Judge]:
    """Connect to a judge outside any run, for a preview or a judge test."""
    from evalsite.flows.runtime import open_runtime

    async with open_runtime(FlowConfig(), {}, providers, settings.TURN_TIMEOUT) as runtime:
        yield Judge(runtime.model("judge", model), settings.JUDGE_MAX_CHARACTERS, language)


async def _rate(grader: CriteriaGrader, providers: dict[Role, ProviderConfig], model: str, language: str) -> Ratings:
    # A person is waiting on a web request, so a long rate limit is not waited out.
    async with (
        asyncio.timeout(4 * settings.TURN_TIMEOUT),
        open_judge(providers, model, language) as judge,
        aclosing(grader.judge_input.articles),
    ):
        return await judge.rate(grader.judge_input, grader.items())
