from celery import shared_task
from django.core.management import call_command

from accounts.sign_in import flows


@shared_task
def clear_sessions() -> None:
    call_command("clearsessions")
    flows.prune()
