"""The channels in ALERT_URLS: their rows, and what is known of whether each one works."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Max, Q, QuerySet

from dashboard.alerts import addresses, services, topics
from dashboard.alerts.addresses import Address
from dashboard.alerts.failures import Failure, Reason
from dashboard.models import Alert, Channel

UNSENT_SHOWN_FOR = timedelta(days=30)


@dataclass(frozen=True)
class Standing:
    """How the last try on a channel went. With neither a failure nor a time, it is untried."""

    address: Address
    failure: Failure | None = None
    tried_at: datetime | None = None

    @property
    def is_working(self) -> bool:
        return self.tried_at is not None and self.failure is None

    @property
    def label(self) -> str:
        return f"{addresses.listed().index(self.address) + 1}. {services.name(self.address.url)}"


def standings() -> list[Standing]:
    configured = addresses.configured()
    rows = Channel.objects.in_bulk([address.key for address in configured])
    found = []
    for address in configured:
        row = rows.get(address.key)
        # What happened with another password says nothing of this one.
        if row is None or row.fingerprint != address.fingerprint:
            found.append(Standing(address))
        else:
            failure = Failure(Reason(row.reason), row.status) if row.reason else None
            found.append(Standing(address, failure, row.tried_at))
    return found


def backlog(address: Address) -> dict[str, int]:
    waiting = Alert.objects.waiting().filter(channel=address.key)
    return waiting.aggregate(waiting=Count("pk"), tries=Max("tries"))


def not_sent(now: datetime) -> QuerySet[Alert]:
    """Recent alerts that were dropped, or whose channel is no longer in ALERT_URLS."""
    keys = [address.key for address in addresses.configured()]
    is_stranded = ~Q(channel__in=keys)
    if keys:
        is_stranded &= Q(position=None)  # else it is about to be given its channel
    recent = Alert.objects.filter(sent_at=None, notice__at__gte=now - UNSENT_SHOWN_FOR)
    return recent.filter(is_stranded | ~Q(dropped=""))


def recipients() -> list[str]:
    """The channels' keys. A shell command that lacks ALERT_URLS uses the workers' channels."""
    return _register() or list(_listed().values_list("key", flat=True))


def record_listed() -> None:
    keys = {address.key for address in addresses.configured()}
    if keys != set(_listed().values_list("key", flat=True)):
        _listed().exclude(key__in=keys).update(is_listed=False)
        Channel.objects.filter(key__in=_register()).update(is_listed=True)


def adopt_queued_by_position() -> None:
    """Gives each alert that 1.0.0 queued to the channel that is now at its place in the list."""
    queued = Alert.objects.waiting().filter(position__isnull=False).order_by("pk")
    if not addresses.listed() or not queued.exists():
        return
    usable = [address for address in addresses.listed() if services.is_usable(address.url)]
    with transaction.atomic():
        _register()
        for alert in queued.select_for_update():
            if alert.position is not None and alert.position < len(usable):
                alert.channel_id = usable[alert.position].key
                places = [n for n, each in enumerate(usable) if each.key == alert.channel_id]
                copies = Alert.objects.filter(notice=alert.notice_id).exclude(pk=alert.pk)
                if copies.filter(Q(position__in=places) | Q(channel=alert.channel_id)).exists():
                    alert.delete()  # its URL was listed twice
                    continue
            alert.position, alert.resolves = None, alert.notice.kind in topics.RESOLVING
            alert.save()


def _listed() -> QuerySet[Channel]:
    return Channel.objects.filter(is_listed=True)


def _register() -> list[str]:
    rows = [
        Channel(pk=each.key, service=services.name(each.url)) for each in addresses.configured()
    ]
    Channel.objects.bulk_create(rows, ignore_conflicts=True)
    return [row.key for row in rows]
