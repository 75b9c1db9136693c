"""The django-q2 task that finds why a topic's conversations failed. Each batch is saved, so none is read twice."""

from collections.abc import Iterable, Sequence
from functools import partial

from asgiref.sync import async_to_sync
from django.conf import settings
from django.db import transaction
from django.utils import translation

from evalsite.assistant.masked_conversations import MaskedConversation
from evalsite.assistant.real_conversations import conversation_row, masked_conversations
from evalsite.core.batches import in_batches
from evalsite.core.errors import StorableError
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.core.text import one_line
from evalsite.core.translation import NAMES_FOR_MODELS
from evalsite.flows.config import FlowConfig
from evalsite.flows.indexing.indexes import index_of_draft
from evalsite.flows.models import Flow
from evalsite.inbox.models import Conversation, Inbox
from evalsite.jobs.leases import GAVE_UP, MAX_ATTEMPTS, Lease, run_with_lease
from evalsite.knowledge.search import ArticleIndex, Question
from evalsite.llm.calls.recording import recording
from evalsite.llm.chat import ChatRequest, Json
from evalsite.llm.config import ProviderConfig, Role
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.topic_fixes.causes import Diagnosis, checked_diagnoses, diagnosis_request, evidence_in
from evalsite.topic_fixes.models import ConversationDiagnosis, DiagnosisJob
from usage.spending_cap import stop_at_cap

BATCH = 5
PASSAGES, MOST_PARTS = 2, 20
UNANSWERED = stored("cause.unanswered", "The model gave no usable answer for some conversations.")


def diagnose_failures(job_id: int) -> None:
    run_with_lease(DiagnosisJob, job_id, _run)


def _run(job: DiagnosisJob, lease: Lease[DiagnosisJob]) -> None:
    try:
        error = GAVE_UP if job.lease_attempts > MAX_ATTEMPTS else _diagnose(job, lease)
    except StorableError as failure:
        error = failure.reason
    lease.save(is_running=False, error=error)


def _diagnose(job: DiagnosisJob, lease: Lease[DiagnosisJob]) -> StoredMessage | None:
    flow, error = job.topic.flow, None
    known = set(ConversationDiagnosis.objects.filter(pk__in=job.conversation_ids).values_list("pk", flat=True))
    waiting = [pk for pk in job.conversation_ids if pk not in known]
    roles, index = model_roles_of(flow.workspace_id), index_of_draft(flow)
    ask = partial(_ask, roles.providers("operator"), roles.models["operator"])
    for number, ids in enumerate(in_batches(waiting, BATCH)):
        lease.save(percent=100 * number * BATCH // len(waiting))
        contents = _contents(ids)
        if not (conversations := masked_conversations(flow, ids)):
            continue
        stop_at_cap(flow.workspace, "operator")
        request = _request(flow, index, conversations)
        with recording("causes", flow.workspace_id, flow.pk, job.started_by_id):
            written = async_to_sync(lease.unless_lost)(ask(request))
        found = checked_diagnoses(written, conversations)
        error = UNANSWERED if len(found) < len(conversations) else error
        _save(flow, lease, contents, found)
    return error


def _request(flow: Flow, index: ArticleIndex, conversations: Sequence[MaskedConversation]) -> ChatRequest:
    config = flow.draft.config
    asked = [
        Question(one_line(" ".join(it.said_by("customer")), 1000), {None, *config.audiences}) for it in conversations
    ]
    with translation.override("en"):
        rows = [conversation_row(it) | {"evidence": list(map(str, evidence_in(it)))} for it in conversations]
    # An external agent's articles may not be here, and an empty result would then suggest that it has none.
    if config.articles or not config.external:
        for row, passages in zip(rows, index.search_now(asked), strict=True):
            row["help_centre_finds"] = [one_line(f"{it.article.name}: {it.text}", 500) for it in passages[:PASSAGES]]
    parts = [{"procedure": it.name, "when": one_line(it.when, 200)} for it in config.procedures[:MOST_PARTS]]
    parts += [{"connector": it.name, "does": one_line(it.description, 200)} for it in config.connectors[:MOST_PARTS]]
    return diagnosis_request(rows, parts, NAMES_FOR_MODELS[flow.workspace.language])


async def _ask(providers: dict[Role, ProviderConfig], model: str, request: ChatRequest) -> Json:
    from evalsite.flows.runtime import open_runtime

    async with open_runtime(FlowConfig(), {}, providers, settings.TURN_TIMEOUT) as runtime:
        return (await runtime.model("operator", model)(request)).as_batch() or {}


def _contents(ids: Iterable[int]) -> dict[int, object]:
    return dict(Conversation.objects.filter(pk__in=ids).values_list("pk", "recorded"))


@transaction.atomic
def _save(flow: Flow, lease: Lease[DiagnosisJob], read: dict[int, object], found: dict[int, Diagnosis]) -> None:
    """Leaves out a conversation that was erased or changed while the model read it."""
    Inbox.lock(flow)
    lease.save()
    unchanged = [pk for pk, content in _contents(found).items() if content == read[pk]]
    rows = [ConversationDiagnosis(conversation_id=pk, diagnosis=found[pk]) for pk in unchanged]
    ConversationDiagnosis.objects.bulk_create(rows, ignore_conflicts=True)
