"""The gateway's state, and the creation of events and deliveries."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

from sandbox.clock import Instant, span
from sandbox.gateway.agenda import Agenda
from sandbox.gateway.deliveries import Delivery
from sandbox.gateway.endpoints import Endpoint
from sandbox.gateway.events import ENDPOINT_DISABLED, MANDATORY_TYPES, REVERSED, SETTLED, Event
from sandbox.gateway.feeds import Feed
from sandbox.switches import Switches

CONTACT = "tech@merchant.example.com"
OBJECT_PREFIXES = {"deposit": "dep", "withdrawal": "wd"}
ID_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
# Looking up two characters at a time halves the cost of loading a large history.
ID_PAIRS = [first + second for first in ID_ALPHABET for second in ID_ALPHABET]


class Email(NamedTuple):
    at: Instant
    to: str
    subject: str


class StoredReply(NamedTuple):
    at: Instant
    fingerprint: str
    request_id: str
    status: int
    body: dict[str, Any]


@dataclass(eq=False)
class Gateway:
    now: Instant
    chance: Random
    endpoints: dict[str, Endpoint]
    switches: Switches = field(default_factory=Switches)
    agenda: Agenda = field(default_factory=Agenda)
    events: list[Event] = field(default_factory=list)
    reversible: list[Event] = field(default_factory=list)
    in_flight: set[Delivery] = field(default_factory=set)
    actions: Feed = field(default_factory=Feed)
    requests: Feed = field(default_factory=Feed)
    emails: list[Email] = field(default_factory=list)
    commands: list[dict[str, Any]] = field(default_factory=list)
    replies: dict[str, StoredReply] = field(default_factory=dict)
    key_id: str = "whk_2026a"
    # The minute of the latest list read, and the number of reads in that minute.
    reads: tuple[int, int] = (0, 0)

    @property
    def publish_at(self) -> Instant:
        """When a row that is written now will show in its list."""
        return self.now + span(self.switches.publish_delay)

    def new_id(self, prefix: str, at: Instant | None = None) -> str:
        """Returns the prefix and 26 characters: ten for the time, then sixteen seeded at random."""
        number = (at or self.now) << 80 | self.chance.getrandbits(80)
        pairs = [ID_PAIRS[number >> shift & 1023] for shift in range(120, -1, -10)]
        return f"{prefix}_{''.join(pairs)}"

    def draw(self, weights: Mapping[str, float]) -> str:
        return self.chance.choices(list(weights), list(weights.values()))[0]

    def draw_amount(self) -> int:
        """From 50 to 9,975 baht, in satang."""
        return self.chance.randrange(2, 400) * 2500

    def enabled_endpoints(self) -> list[Endpoint]:
        return [endpoint for endpoint in self.endpoints.values() if endpoint.is_enabled]

    def mail(self, subject: str, recipients: Iterable[str] = (CONTACT,)) -> None:
        self.emails += [Email(self.now, to, subject) for to in recipients]

    def emit(self, event_type: str, about: str = "") -> Event:
        event = self.new_event(event_type, self.now, about)
        listening = self.enabled_endpoints()
        for endpoint in listening:
            self.enqueue(endpoint, event)
        if not listening and event_type in MANDATORY_TYPES:
            self.mail(f"No endpoint could be sent {event_type} {event.id}")
        return event

    def new_event(self, event_type: str, first_sent_at: Instant, about: str = "") -> Event:
        at = first_sent_at - span(self.switches.event_lead)
        if event_type == REVERSED and self.reversible:
            settled = self.reversible.pop()
            subject = (settled.object_id, settled.version + 1, settled.amount)
        elif event_type == ENDPOINT_DISABLED:
            subject = (about, len(self.events) + 1, 0)
        else:
            prefix = OBJECT_PREFIXES.get(event_type.partition(".")[0], "obj")
            subject = (self.new_id(prefix, at), 1, self.draw_amount())
        event = Event(self.new_id("evt", at), event_type, len(self.events) + 1, at, *subject)
        self.events.append(event)
        if event_type == SETTLED:
            self.reversible.append(event)
        return event

    def enqueue(self, endpoint: Endpoint, event: Event, *, is_resend: bool = False) -> Delivery:
        delivery = Delivery(
            self.new_id("whd"),
            endpoint.id,
            event,
            is_resend,
            created_at=self.now,
            publish_at=self.publish_at,
            next_retry_at=self.now,
        )
        endpoint.feed.put(delivery)
        self.agenda.add(self.now, delivery)
        return delivery
