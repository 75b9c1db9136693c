"""Takes the replies that an external agent posts for a case."""

from contextlib import suppress

from django.db import transaction
from django.db.models import Count, Max, Sum
from django.db.models.functions import Length
from django.utils import timezone

from evalsite.core.text import one_line, storable
from evalsite.flows.open_cases.actions import add_item, find_case
from evalsite.flows.open_cases.link import LOST_REPLY, Kind
from evalsite.flows.open_cases.models import LateCall, OpenCase
from evalsite.flows.open_cases.routes import Refused
from evalsite.flows.open_cases.serving import config_of
from evalsite.flows.protocols.shared.client import AgentRequest, AgentSession
from evalsite.flows.transcript import ConnectorCall, Handoff, Message, Transcript

MOST_REPLIES, MOST_CHARACTERS, MOST_AFTER_THE_END = 500, 5_000_000, 20


def receive_reply(case_id: str, turn_id: str, body: str) -> None:
    """Saves the body for the case's player. Raises Refused unless the case is open."""
    item = storable(f"{turn_id}\n{body}")
    with transaction.atomic():
        case = find_case(case_id, lock=True)
        if case.is_open:
            _save(case, item)
            return
        _keep_for_the_run(case, item)
    raise Refused(410, "case_ended", "This case has ended.")


def report_refusal(case_id: str) -> None:
    """Tells the case's player that a reply was refused, since no check may pass for want of it."""
    with suppress(Refused), transaction.atomic():
        case = find_case(case_id, lock=True)
        if not (case.is_ended or case.items.filter(kind=Kind.REPLY, body=LOST_REPLY).exists()):
            add_item(case, Kind.REPLY, LOST_REPLY)


def _save(case: OpenCase, item: str) -> None:
    so_far = case.items.filter(kind=Kind.REPLY).aggregate(count=Count("pk"), size=Sum(Length("body"), default=0))
    if so_far["count"] >= MOST_REPLIES or so_far["size"] + len(item) > MOST_CHARACTERS:
        raise Refused(413, "too_many", f"A case takes {MOST_REPLIES} replies, of {MOST_CHARACTERS} characters in all.")
    add_item(case, Kind.REPLY, item)


def _keep_for_the_run(case: OpenCase, item: str) -> None:
    """Keeps what an ended case was never shown, for its run's page."""
    if case.is_ended and case.run_id and not case.items.filter(body=item).exists() and (text := _content(case, item)):
        kept = LateCall.objects.filter(case_id=case.case_id).exclude(reply="")
        if kept.count() < MOST_AFTER_THE_END and not kept.filter(reply=text).exists():
            last_at = case.items.aggregate(at=Max("at"))["at"] or case.expires_at
            seconds = (timezone.now() - last_at).total_seconds()
            kept.create(flow_id=case.flow_id, run_id=case.run_id, case_id=case.case_id, reply=text, seconds=seconds)


def _content(case: OpenCase, item: str) -> str:
    """What checks would have seen of the body. Empty for one that only says, for example, that the turn is over."""
    external, body = config_of(case).external, item.partition("\n")[2]
    request = AgentRequest([Message(role="customer", text="")], {}, AgentSession())
    try:
        responses = external.adapter.read_callback(body, "", request) if external else []
    except ValueError:
        return one_line(body, 1000)
    return late_text([entry for response in responses for entry in response.entries])


def late_text(entries: Transcript) -> str:
    """The replies, handoffs and calls among the entries, in one line."""
    texts = [it.text or it.type for it in entries if isinstance(it, Handoff)]
    texts += [it.wording for it in entries if isinstance(it, Message) and it.role == "agent"]
    return one_line(" ".join(texts + [it.name for it in entries if isinstance(it, ConnectorCall)]), 1000)
