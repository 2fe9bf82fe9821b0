"""What surrounds every page: the navigation, the warnings, and the age of the data."""

from datetime import datetime
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db.models import Exists, QuerySet, Subquery
from django.http import HttpRequest
from django.utils import timezone

from accounts.models import Person
from accounts.roles import Ability
from auditlog.models import Head
from dashboard.models import Heartbeat
from dashboard.ui.times import Clock
from deliveries.health.rules import Health, assess
from deliveries.mirror import feeds
from deliveries.models import Command, DoubleCredit, Endpoint, Replay
from deliveries.models.health import State
from deliveries.schedule import RESEND_WINDOW
from gateway import clock
from gateway.models import Feed


def _waiting_replays() -> QuerySet[Replay]:
    return Replay.objects.filter(state__in=[Replay.State.REQUESTED, Replay.State.PAUSED])


def _parked_resends() -> QuerySet[Command]:
    return Command.objects.resends().filter(state=Command.State.PARKED)


def _sender_heartbeat() -> QuerySet[Heartbeat, datetime]:
    return Heartbeat.objects.filter(queue="commands").values_list("at", flat=True)


def _endpoints() -> QuerySet[Any]:
    """The rest of the frame rides along, to save four queries on every page."""
    return Endpoint.objects.annotate(
        is_replay_waiting=Exists(_waiting_replays()),
        is_resend_parked=Exists(_parked_resends()),
        is_credit_doubled=Exists(DoubleCredit.objects.unsettled()),
        sender_seen_at=Subquery(_sender_heartbeat()),
    )


def _feeds() -> QuerySet[Any]:
    return Feed.objects.annotate(last_entry=Subquery(Head.objects.values("number"))).only(
        *("revision", "fresh_at", "pass_time", "complete_since", "set_aside_at", "is_failing"),
        *("watched_since", "read_back_to", "walked_at"),
    )


class Frame:
    """Each part is looked up only if the page uses it."""

    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.now = timezone.now()
        self.stamp = ""  # of the data that the page shows, if its polls can be spared
        self.demo_url = settings.DEMO_URL
        self.backoffice_url = settings.GATEWAY_BACKOFFICE_URL

    @cached_property
    def person(self) -> Person | None:
        user = getattr(self.request, "user", None)
        return user if isinstance(user, Person) else None

    @cached_property
    def can(self) -> dict[str, bool]:
        abilities = self.person.abilities if self.person else ()
        return {ability: ability in abilities for ability in Ability}

    @cached_property
    def has_role(self) -> bool:
        return any(self.can.values())

    @property
    def layout(self) -> str:
        return "layouts/part.html" if getattr(self.request, "htmx", None) else "layouts/page.html"

    @property
    def section(self) -> str:
        """The first part of the page's address."""
        return self.request.path.split("/")[1]

    @cached_property
    def _saved_endpoints(self) -> list[Any]:
        return list(_endpoints())

    @cached_property
    def endpoints(self) -> list[tuple[Endpoint, Health]]:
        configured = Endpoint.configured_among(self._saved_endpoints)
        return [(each, assess(each.facts, self.now)) for each in configured]

    @cached_property
    def outages(self) -> list[tuple[Endpoint, Health]]:
        if not self.can[Ability.SEE_HEALTH]:
            return []
        return [(endpoint, health) for endpoint, health in self.endpoints if health.is_outage]

    @cached_property
    def disabled(self) -> set[str]:
        """The ids of the endpoints that the gateway would refuse to send to."""
        return {each.pk for each, health in self.endpoints if health.state is State.DISABLED}

    @cached_property
    def double_credits(self) -> list[DoubleCredit]:
        """Those that no one has settled."""
        is_any = any(each.is_credit_doubled for each in self._saved_endpoints)
        return list(DoubleCredit.objects.unsettled().order_by("pk")) if is_any else []

    @cached_property
    def _saved_feeds(self) -> list[Any]:
        return list(_feeds())

    @cached_property
    def feeds(self) -> list[Feed]:
        return feeds.states(self._saved_feeds)

    @property
    def revision(self) -> str:
        """Whatever a person does is in the audit trail, and whatever the gateway does in a feed."""
        news = sum(feed.revision + (feed.last_entry or 0) for feed in self._saved_feeds)
        return f"{news}-{sum(feed.is_failing for feed in self._saved_feeds)}"

    def freshness(self, prefix: str) -> "Freshness":
        return Freshness([feed for feed in self.feeds if feed.key.startswith(prefix)], self.now)

    @cached_property
    def deliveries(self) -> "Freshness":
        return self.freshness("deliveries:")

    @cached_property
    def actions(self) -> "Freshness":
        return self.freshness("actions")

    @cached_property
    def requests(self) -> "Freshness":
        return self.freshness("requests")

    @cached_property
    def replays_waiting(self) -> int:
        is_any = any(each.is_replay_waiting for each in self._saved_endpoints)
        return _waiting_replays().count() if is_any else 0

    @cached_property
    def sending_stopped_at(self) -> datetime | None:
        late = self.now - Heartbeat.SENDING_STOPPED_AFTER
        seen = [each.sender_seen_at for each in self._saved_endpoints] or _sender_heartbeat()
        at = next(iter(seen), None)
        if clock.is_ahead(at, self.now):
            return self.now  # a worker that is running writes over it within seconds
        return at if at and at < late else None

    @cached_property
    def parked(self) -> list[Command]:
        is_any = any(each.is_resend_parked for each in self._saved_endpoints)
        if not is_any or not self.can[Ability.SEND]:
            return []
        return list(_parked_resends().filter(actor=self.person).only("pk").order_by("pk"))


class Freshness:
    def __init__(self, feeds: list[Feed], now: datetime) -> None:
        times = [feed.fresh_at for feed in feeds]
        self.at = min(filter(None, times)) if times and all(times) else None
        self.is_stale = any(feed.is_stale(now) for feed in feeds)
        self.is_complete = all(feed.complete_since for feed in feeds)
        # An unreadable record may be a lost event, for as long as one could still be resent.
        self.has_unread = any(
            f.set_aside_at and now - f.set_aside_at < RESEND_WINDOW for f in feeds
        )
        self.is_reliable = self.is_complete and not self.is_stale and not self.has_unread
        self.failure = next((feed.failure for feed in feeds if feed.is_failing), None)


def frame_of(request: HttpRequest) -> Frame:
    if not hasattr(request, "frame"):
        request.frame = Frame(request)  # type: ignore[attr-defined]
    found: Frame = request.frame  # type: ignore[attr-defined]
    return found


def frame(request: HttpRequest) -> dict[str, Any]:
    return {"frame": frame_of(request), "clock": Clock()}
