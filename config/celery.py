"""Celery only wakes workers. What is to be done, and when, lives in database rows."""

import ssl
from typing import Any

from celery import Celery, signals

from config.startup import load_settings, require_settings
from config.workers import beat, consumer, pool_patch

settings = load_settings()

pool_patch.apply()

app = Celery("waybill")
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://localhost/",
    # With no timeouts, and with retries, publishing to a frozen Redis would hang beat or a task.
    broker_transport_options=(
        {"socket_timeout": 5, "socket_connect_timeout": 2, "max_retries": 0, "ack_emulation": False}
        if settings.REDIS_URL
        else {"polling_interval": 0.05}
    ),
    # By default, Celery accepts any certificate.
    broker_use_ssl=(
        settings.REDIS_URL.startswith("rediss://") and {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    ),
    task_publish_retry=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_ignore_result=True,
    task_queues={queue: {"routing_key": queue} for queue in settings.TASK_QUEUES},
    task_default_queue="chores",
    task_routes={
        "deliveries.tasks.read_feed": {"queue": "mirror"},
        "deliveries.tasks.send_command": {"queue": "commands"},
        "deliveries.tasks.sweep_commands": {"queue": "commands"},
    },
    worker_consumer="config.workers.consumer:Consumer",
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
    beat_scheduler="config.workers.beat:Scheduler",
    beat_schedule={
        # A queued task expires after a few of its intervals, so an outage leaves no backlog.
        task: {"task": task, "schedule": seconds, "options": {"expires": 5 * seconds + 30}}
        for task, seconds in {
            "deliveries.tasks.start_due_passes": 2,
            "deliveries.tasks.sweep_commands": 2,
            "deliveries.tasks.advance_replays": 3,
            "deliveries.tasks.watch_endpoints": 10,
            "deliveries.tasks.redact_stored_text": 5,
            "dashboard.tasks.send_alerts": 5,
            "dashboard.tasks.start_heartbeats": 10,
            "dashboard.tasks.guard_trail": 60,
            "dashboard.tasks.prune_held_forms": 3600,
            "auditlog.tasks.prune_routine_calls": 3600,
            "deliveries.tasks.prune_history": 3600,
            "accounts.tasks.clear_sessions": 3600,
        }.items()
    },
)
# Due at once, or a Waybill that has just started would report its own queues as silent.
app.conf.beat_schedule["dashboard.tasks.start_heartbeats"]["last_run_at"] = beat.NEVER
app.steps["consumer"].add(consumer.DropUnstartedTasks)
app.autodiscover_tasks()
app.set_default()


@signals.celeryd_init.connect
@signals.beat_init.connect
def refuse_to_start_without_settings(**kwargs: Any) -> None:
    require_settings()


@signals.setup_logging.connect
def leave_logging_to_django(**kwargs: Any) -> None:
    """Does nothing: Celery sets up no logging of its own once this signal has a receiver."""
