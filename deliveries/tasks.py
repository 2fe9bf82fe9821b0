from celery import shared_task
from django.utils import timezone

from deliveries import passes
from deliveries.commands import dispatch
from deliveries.health import monitor
from deliveries.mirror import feeds, redacting, retention
from deliveries.receipts import staging
from deliveries.replays import gates, running
from gateway.feeds.walker import Walk


@shared_task
def start_due_passes() -> None:
    for key in passes.due(timezone.now()):
        read_feed.delay(key)


@shared_task(expires=120)
def read_feed(key: str) -> None:
    if key not in passes.due(timezone.now()):
        return
    try:
        outcome = passes.read(key, walk=Walk.SLOWLY)
    except Exception as error:  # noqa: BLE001
        passes.report_crash(key, error)
        return
    if outcome and outcome.has_more:
        read_feed.delay(key)


@shared_task
def watch_endpoints() -> None:
    monitor.watch_all(feeds.states())


@shared_task
def send_command(pk: int) -> None:
    dispatch.send(pk, gates.check_slice)


@shared_task
def sweep_commands() -> None:
    for pk in dispatch.sweep():
        send_command.delay(pk)


@shared_task
def advance_replays() -> None:
    running.advance_all()


@shared_task
def prune_history() -> None:
    staging.discard_abandoned(timezone.now())
    retention.prune(timezone.now())


@shared_task
def redact_stored_text() -> None:
    redacting.advance()
