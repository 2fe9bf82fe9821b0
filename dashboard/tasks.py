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
    channels.record_listed()
    channels.adopt_queued_by_position()
    outbox.queue_for_new_channels()
    outbox.queue_resolutions()
    # A task for each channel, so that one which hangs does not hold up the others.
    for place in outbox.due_channels():
        drain_channel.delay(place)


@shared_task(expires=60)
def drain_channel(place: int) -> None:
    outbox.drain(place)


@shared_task
def guard_trail() -> None:
    """Rows say when a checkpoint or a check is due, because beat forgets at each restart."""
    checks.sign_if_due()
    checks.verify_if_due()


@shared_task
def prune_held_forms() -> None:
    held_forms.prune()
