"""The channels in ALERT_URLS: their database rows, and whether each channel works."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Max, Q, QuerySet

from dashboard.alerts import addresses, services, topics
from dashboard.alerts.addresses import Address
from dashboard.alerts.failures import Failure, Reason
from dashboard.models import Alert, Channel

MAX_UNSENT_AGE = timedelta(days=30)


@dataclass(frozen=True)
class ChannelStatus:
    """The result of a channel's last try. An untried channel has no failure and no `tried_at`."""

    address: Address
    failure: Failure | None = None
    tried_at: datetime | None = None

    @property
    def is_working(self) -> bool:
        return self.tried_at is not None and self.failure is None

    @property
    def label(self) -> str:
        return f"{addresses.listed().index(self.address) + 1}. {services.name(self.address.url)}"

    def backlog(self) -> dict[str, int]:
        queued = Alert.objects.queued().filter(channel=self.address.key)
        return queued.aggregate(queued=Count("pk"), tries=Max("tries"))


def statuses() -> list[ChannelStatus]:
    configured = addresses.configured()
    rows = Channel.objects.in_bulk([address.key for address in configured])
    statuses = []
    for address in configured:
        row = rows.get(address.key)
        # A try with a different password says nothing about the current URL.
        if row is None or row.fingerprint != address.fingerprint:
            statuses.append(ChannelStatus(address))
        else:
            failure = Failure(Reason(row.reason), row.status) if row.reason else None
            statuses.append(ChannelStatus(address, failure, row.tried_at))
    return statuses


def not_sent(now: datetime) -> QuerySet[Alert]:
    """Returns the recent alerts that were dropped, or whose channel has left ALERT_URLS."""
    keys = [address.key for address in addresses.configured()]
    has_no_channel = ~Q(channel__in=keys)
    if keys:
        has_no_channel &= Q(position=None)  # an alert with a position is about to get a channel
    recent = Alert.objects.filter(sent_at=None, notice__at__gte=now - MAX_UNSENT_AGE)
    return recent.filter(has_no_channel | ~Q(dropped=""))


def recipient_keys() -> list[str]:
    """Returns the channels' keys. A process without ALERT_URLS uses the workers' channels."""
    listed = Channel.objects.filter(is_listed=True)
    return _create_rows() or list(listed.values_list("key", flat=True))


def update_listed() -> None:
    """Stores which channels the workers have, for processes without ALERT_URLS."""
    keys = {address.key for address in addresses.configured()}
    listed = Channel.objects.filter(is_listed=True)
    if keys != set(listed.values_list("key", flat=True)):
        listed.exclude(key__in=keys).update(is_listed=False)
        Channel.objects.filter(key__in=_create_rows()).update(is_listed=True)


def assign_positional_alerts() -> None:
    """Assigns each alert that 1.0.0 queued to the channel now at its position in ALERT_URLS."""
    queued = Alert.objects.queued().filter(position__isnull=False).order_by("pk")
    if not addresses.listed() or not queued.exists():
        return
    usable = [address for address in addresses.listed() if services.is_usable(address.url)]
    with transaction.atomic():
        _create_rows()
        for alert in queued.select_for_update():
            if alert.position is not None and alert.position < len(usable):
                alert.channel_id = usable[alert.position].key
                positions = [n for n, each in enumerate(usable) if each.key == alert.channel_id]
                copies = Alert.objects.filter(notice=alert.notice_id).exclude(pk=alert.pk)
                if copies.filter(Q(position__in=positions) | Q(channel=alert.channel_id)).exists():
                    alert.delete()  # its URL was listed twice
                    continue
            alert.position = None
            alert.resolves = alert.notice.kind in topics.RESOLVING
            alert.save()


def _create_rows() -> list[str]:
    configured = addresses.configured()
    rows = [Channel(pk=each.key, service=services.name(each.url)) for each in configured]
    Channel.objects.bulk_create(rows, ignore_conflicts=True)
    return [row.key for row in rows]
