"""What surrounds every page: the navigation, the warnings, and the age of the data."""

from datetime import datetime
from functools import cached_property
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone

from accounts.models import Person
from accounts.roles import Ability
from dashboard.models import Heartbeat
from deliveries import feeds
from deliveries.health import Health
from deliveries.models import Command, Endpoint, Replay
from deliveries.schedule import RESEND_WINDOW
from gateway.models import Feed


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
        return dict.fromkeys(self.person.abilities, True) if self.person else {}

    @property
    def layout(self) -> str:
        return "layouts/part.html" if getattr(self.request, "htmx", None) else "layouts/page.html"

    @cached_property
    def endpoints(self) -> list[tuple[Endpoint, Health]]:
        return [(each, each.health(self.now)) for each in Endpoint.objects.configured()]

    @property
    def outages(self) -> list[tuple[Endpoint, Health]]:
        if Ability.SEE_HEALTH not in self.can:
            return []
        return [(endpoint, health) for endpoint, health in self.endpoints if health.is_outage]

    @cached_property
    def feeds(self) -> list[Feed]:
        return feeds.states()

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
        return Replay.objects.filter(
            state__in=[Replay.State.REQUESTED, Replay.State.PAUSED]
        ).count()

    @cached_property
    def sending_stopped_at(self) -> datetime | None:
        return Heartbeat.sending_stopped_at(self.now)

    @cached_property
    def parked(self) -> list[Command]:
        if self.person is None or Ability.SEND not in self.can:
            return []
        return list(self.person.commands.resends().filter(state=Command.State.PARKED))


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
    return {"frame": frame_of(request)}
