"""django-q2 tasks: deleting the cases that have ended."""

from django.db.models.functions import Now

from evalsite.flows.open_cases.actions import KEPT_AFTER_EXPIRY
from evalsite.flows.open_cases.models import OpenCase, SentMessage
from evalsite.flows.open_cases.sent_messages import KEPT_FOR
from evalsite.jobs.cascade import delete_in_batches


def delete_ended_cases() -> None:
    delete_in_batches(OpenCase.objects.filter(expires_at__lt=Now() - KEPT_AFTER_EXPIRY))
    delete_in_batches(SentMessage.objects.filter(at__lt=Now() - KEPT_FOR))
