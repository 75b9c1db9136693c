"""django-q2 tasks: sending a delivery, queueing weekly digests, and deleting old deliveries."""

from datetime import timedelta

from django.utils import timezone

from evalsite.jobs.cascade import delete_in_batches
from evalsite.jobs.leases import run_with_lease
from evalsite.notifications.deliveries import LOG_DAYS, attempt_delivery
from evalsite.notifications.digest import queue_due_digests
from evalsite.notifications.models import Delivery


def send_delivery(delivery_id: int) -> None:
    run_with_lease(Delivery, delivery_id, attempt_delivery)


def send_weekly_digests() -> None:
    queue_due_digests()


def delete_old_deliveries() -> None:
    delete_in_batches(Delivery.objects.filter(created_at__lt=timezone.now() - timedelta(days=LOG_DAYS)))
