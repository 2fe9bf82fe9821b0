from celery import shared_task
from django.utils import timezone

from auditlog.gateway_log import own_reads
from auditlog.models import Request

BATCH = 5000


@shared_task
def prune_routine_calls() -> None:
    old = own_reads.expired(timezone.now())
    while Request.objects.filter(pk__in=old.values("pk")[:BATCH]).delete()[0]:
        pass
