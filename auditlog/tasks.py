from datetime import timedelta

from celery import shared_task
from django.utils import timezone

from auditlog.models import Request

ROUTINE_CALLS_KEPT = timedelta(days=7)
BATCH = 5000


@shared_task
def prune_routine_calls() -> None:
    old = Request.objects.filter(
        is_routine=True, created_at__lt=timezone.now() - ROUTINE_CALLS_KEPT
    )
    while Request.objects.filter(pk__in=old.values("pk")[:BATCH]).delete()[0]:
        pass
