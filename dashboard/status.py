"""The state of each endpoint and feed, as data: for `waybill status` and for Prometheus."""

import io
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db.models import Count
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from accounts import credentials
from auditlog.trail.standing import Standing
from dashboard.alerts import outbox
from dashboard.models import Heartbeat
from deliveries.health.rules import assess
from deliveries.mirror import feeds
from deliveries.models import Command, Endpoint
from deliveries.models.health import State
from gateway.models import Feed, SetAside


def unapplied_migrations() -> int:
    plan = io.StringIO()
    call_command("showmigrations", plan=True, stdout=plan)
    return plan.getvalue().count("[ ]")


def status(now: datetime) -> dict[str, list[dict[str, Any]]]:
    set_aside = dict(SetAside.objects.values_list("feed").annotate(Count("pk")))
    return {
        "endpoints": [_endpoint(endpoint, now) for endpoint in Endpoint.objects.configured()],
        "feeds": [_feed(feed, set_aside.get(feed.key, 0), now) for feed in feeds.states()],
    }


def _endpoint(endpoint: Endpoint, now: datetime) -> dict[str, Any]:
    health = assess(endpoint.facts, now)
    return {
        "id": endpoint.pk,
        "state": health.state.value,
        "warning_hours": health.warning_hours,
        "down_since": health.down_since,
        "last_success_at": health.last_success_at,
        "failing": health.failing,
        "disable_at": health.disable_at,
    }


def _feed(feed: Feed, set_aside: int, now: datetime) -> dict[str, Any]:
    return {
        "id": feed.key,
        "stale": feed.is_stale(now),
        "fresh_at": feed.fresh_at,
        "complete_since": feed.complete_since,
        "order": feed.order and feed.order.value,
        "pass_seconds": round(feed.pass_time.total_seconds(), 1),
        "set_aside": set_aside,
        "error": feed.error if feed.is_failing else None,
        "failing_since": feed.failing_since,
    }


class Metrics(Collector):
    """Read from the database at each scrape, so that every web process gives the same answer."""

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = timezone.now()
        yield from self._of_the_mirror(now)
        yield from self._of_our_work(now)

    def _of_the_mirror(self, now: datetime) -> Iterator[GaugeMetricFamily]:
        found = status(now)
        states = GaugeMetricFamily(
            "waybill_endpoint_state", "1 for the endpoint's state", labels=["endpoint", "state"]
        )
        for endpoint in found["endpoints"]:
            for state in State.values:
                states.add_metric([endpoint["id"], state], endpoint["state"] == state)
        yield states
        for kind, field, name, description in [
            ("endpoint", "warning_hours", "warning_hours", "The rung of the ladder reached"),
            ("endpoint", "failing", "failing", "Deliveries that failed since the last success"),
            ("endpoint", "last_success_at", "last_success_timestamp_seconds", "The last success"),
            ("endpoint", "disable_at", "disable_timestamp_seconds", "The earliest auto-disable"),
            ("feed", "stale", "stale", "1 if the feed is stale"),
            ("feed", "fresh_at", "fresh_timestamp_seconds", "Every change before this is mirrored"),
            ("feed", "set_aside", "set_aside", "Records that could not be read"),
        ]:
            gauge = GaugeMetricFamily(f"waybill_{kind}_{name}", description, labels=[kind])
            for item in found[f"{kind}s"]:
                if (value := item[field]) is not None:
                    gauge.add_metric(
                        [item["id"]], value.timestamp() if isinstance(value, datetime) else value
                    )
            yield gauge

    def _of_our_work(self, now: datetime) -> Iterator[GaugeMetricFamily]:
        silent = Heartbeat.silent_queues(now)
        queues = GaugeMetricFamily(
            "waybill_queue_silent", "1 if no tick from beat has crossed it lately", labels=["queue"]
        )
        for queue in settings.TASK_QUEUES:
            queues.add_metric([queue], queue in silent)
        yield queues

        commands, alerts = Command.objects.unanswered(), outbox.unsent()
        asked_at = commands.order_by("pk").values_list("created_at", flat=True).first() or now
        dated = alerts.filter(notice__at__lte=now).order_by("pk")
        raised_at = dated.values_list("notice__at", flat=True).first() or now
        is_connected = credentials.is_mirror_connected()
        is_trail_broken = Standing.current().look == "bad"
        for name, description, value in [
            ("commands_unanswered", "Commands with no answer", commands.count()),
            ("commands_oldest_seconds", "The age of the oldest", (now - asked_at).total_seconds()),
            ("alerts_unsent", "Alerts in the outbox", alerts.count()),
            ("alerts_oldest_seconds", "The age of the oldest", (now - raised_at).total_seconds()),
            ("mirror_connected", "1 while the mirror has a grant", is_connected),
            ("audit_broken", "1 if the trail's last check failed", is_trail_broken),
        ]:
            yield GaugeMetricFamily(f"waybill_{name}", description, value)
