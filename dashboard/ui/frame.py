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
from deliveries.mirror.feeds import Freshness
from deliveries.models import Command, DoubleCredit, Endpoint, Replay
from deliveries.models.health import State
from gateway import clock
from gateway.models import Feed

# These querysets are built once, since every page runs them. Each use works on a copy.
REPLAYS_NEEDING_A_LEAD = Replay.objects.filter(
    state__in=[Replay.State.REQUESTED, Replay.State.PAUSED]
)
PARKED_RESENDS = Command.objects.resends().filter(state=Command.State.PARKED)
SENDER_HEARTBEAT = Heartbeat.objects.filter(queue="commands").values_list("at", flat=True)
# The annotations save four more queries on every page.
ENDPOINTS: QuerySet[Any] = Endpoint.objects.annotate(
    any_replay_needs_a_lead=Exists(REPLAYS_NEEDING_A_LEAD),
    any_resend_is_parked=Exists(PARKED_RESENDS),
    any_credit_is_doubled=Exists(DoubleCredit.objects.unsettled()),
    sender_seen_at=Subquery(SENDER_HEARTBEAT),
)
FEEDS: QuerySet[Any] = Feed.objects.annotate(
    last_entry=Subquery(Head.objects.values("number"))
).only(
    *("revision", "fresh_at", "pass_time", "complete_since", "set_aside_at", "is_failing"),
    *("watched_since", "read_back_to", "walked_at"),
)


class Frame:
    """The data that all pages share. Each property queries only if the page uses it."""

    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.now = timezone.now()
        self.stamp = ""  # identifies the data shown, on pages that use `skip_unchanged_polls`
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
        """Returns the first segment of the path, which names a link in the navigation."""
        return self.request.path.split("/")[1]

    @cached_property
    def _saved_endpoints(self) -> list[Any]:
        return list(ENDPOINTS.all())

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
        """Returns the ids of the endpoints that the gateway would refuse to send to."""
        return {each.pk for each, health in self.endpoints if health.state is State.DISABLED}

    @cached_property
    def double_credits(self) -> list[DoubleCredit]:
        """Returns the double credits that no one has settled."""
        is_any = any(each.any_credit_is_doubled for each in self._saved_endpoints)
        return list(DoubleCredit.objects.unsettled().order_by("pk")) if is_any else []

    @cached_property
    def _saved_feeds(self) -> list[Any]:
        return list(FEEDS.all())

    @cached_property
    def feeds(self) -> list[Feed]:
        return feeds.states(self._saved_feeds)

    @property
    def revision(self) -> str:
        """Returns a value that changes with each audit entry, mirrored change or failing feed."""
        changes = sum(feed.revision + (feed.last_entry or 0) for feed in self._saved_feeds)
        return f"{changes}-{sum(feed.is_failing for feed in self._saved_feeds)}"

    def freshness(self, prefix: str) -> Freshness:
        return Freshness([feed for feed in self.feeds if feed.key.startswith(prefix)], self.now)

    @cached_property
    def deliveries(self) -> Freshness:
        return self.freshness("deliveries:")

    @cached_property
    def actions(self) -> Freshness:
        return self.freshness("actions")

    @cached_property
    def requests(self) -> Freshness:
        return self.freshness("requests")

    @cached_property
    def replays_needing_a_lead(self) -> int:
        is_any = any(each.any_replay_needs_a_lead for each in self._saved_endpoints)
        return REPLAYS_NEEDING_A_LEAD.all().count() if is_any else 0

    @cached_property
    def sending_stopped_at(self) -> datetime | None:
        """Returns the last heartbeat of the worker that sends commands, if it is overdue."""
        seen = [each.sender_seen_at for each in self._saved_endpoints] or SENDER_HEARTBEAT.all()
        at = next(iter(seen), None)
        if clock.is_ahead(at, self.now):
            return self.now  # a running worker overwrites a future heartbeat within seconds
        is_overdue = at and self.now - at > Heartbeat.SENDING_TIMEOUT
        return at if is_overdue else None

    @cached_property
    def parked(self) -> list[Command]:
        """Returns this person's resends that need a step-up."""
        is_any = any(each.any_resend_is_parked for each in self._saved_endpoints)
        if not is_any or not self.can[Ability.SEND]:
            return []
        return list(PARKED_RESENDS.filter(actor=self.person).only("pk").order_by("pk"))


def frame_of(request: HttpRequest) -> Frame:
    if not hasattr(request, "frame"):
        request.frame = Frame(request)  # type: ignore[attr-defined]
    found: Frame = request.frame  # type: ignore[attr-defined]
    return found


def frame(request: HttpRequest) -> dict[str, Any]:
    """The context processor of every page."""
    return {"frame": frame_of(request), "clock": Clock()}
