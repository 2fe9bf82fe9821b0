from celery import shared_task
from django.conf import settings
from django.utils import timezone

from dashboard.alerts import channels, outbox
from dashboard.forms import held_forms
from dashboard.models import Heartbeat
from deliveries.audit import checks


@shared_task
def start_heartbeats() -> None:
    for queue in settings.TASK_QUEUES:
        heartbeat.apply_async((queue,), queue=queue)


@shared_task(expires=60)
def heartbeat(queue: str) -> None:
    Heartbeat.objects.update_or_create(queue=queue, defaults={"at": timezone.now()})


@shared_task
def send_alerts() -> None:
    channels.update_listed()
    channels.assign_positional_alerts()
    outbox.queue_for_new_channels()
    outbox.queue_resolutions()
    # One task for each channel, so that a channel that hangs does not delay the others.
    for position in outbox.due_channels():
        drain_channel.delay(position)


@shared_task(expires=60)
def drain_channel(position: int) -> None:
    outbox.drain(position)


@shared_task
def guard_trail() -> None:
    """Signs and verifies the trail when the database says so. Beat forgets at each restart."""
    checks.sign_if_due()
    checks.verify_if_due()


@shared_task
def prune_held_forms() -> None:
    held_forms.prune()
