from celery import shared_task
from django.core.management import call_command

from accounts import oidc


@shared_task
def clear_sessions() -> None:
    call_command("clearsessions")
    oidc.prune_flows()
