"""Sends each notice to each channel once and in order, and keeps trying a channel that is down."""

import uuid
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.roles import Ability
from auditlog.trail import trail
from dashboard.alerts import addresses, channels, sending, services, topics
from dashboard.alerts.addresses import Address
from dashboard.alerts.failures import Failure
from dashboard.alerts.sending import MAX_BACKOFF
from dashboard.models import Alert, Channel
from deliveries import notices
from deliveries.models import Notice
from gateway import clock

LEASE_TIMEOUT = timedelta(minutes=2)
# After this many tries the alert itself may be at fault, so a later alert is tried too.
MAX_TRIES_IN_ORDER = 3
# An alert that still fails after this many later alerts were sent is dropped.
MAX_OVERTAKEN = 3


@receiver(notices.noticed)
def queue(*, notice: Notice, **kwargs: Any) -> None:
    resolves = notice.kind in topics.RESOLVING
    Alert.objects.bulk_create(
        Alert(notice=notice, channel_id=key, resolves=resolves, next_try_at=notice.at)
        for key in channels.recipient_keys()
    )


@transaction.atomic
def queue_test(person: Person, submission: uuid.UUID | None = None) -> None:
    person.require(Ability.ADMINISTER)
    if not addresses.configured():
        raise ValidationError(_("No alert channel is set. Add one to ALERT_URLS."))
    person.lock()  # so that a double click's two requests run one after the other
    occasion = submission or uuid.uuid4()
    if not notices.was_given(Notice.Kind.TEST, occasion):
        notices.give(Notice.Kind.TEST, occasion, by=str(person))
        trail.record(person, "alert.tested")


def queue_for_new_channels() -> None:
    """Tells a new or corrected channel about the problems that are still open."""
    now = timezone.now()
    missed = [
        Alert(notice=notice, channel_id=address.key, next_try_at=now)
        for address in addresses.configured()
        for notice in topics.missed_notices(address.key, now)
    ]
    Alert.objects.bulk_create(missed, ignore_conflicts=True)


def queue_resolutions() -> None:
    """Queues an alert to close each paging incident whose cause a person has dealt with."""
    keys = [each.key for each in addresses.configured() if services.keeps_incidents(each.url)]
    opened = Alert.objects.unresolved().filter(
        channel__in=keys, sent_at__isnull=False, notice__kind__in=topics.RESOLVED_BY_A_PERSON
    )
    now = timezone.now()
    resolutions = [
        Alert(notice=each.notice, channel_id=each.channel_id, resolves=True, next_try_at=now)
        for each in opened.select_related("notice")
        if topics.is_resolved(each.notice)
    ]
    Alert.objects.bulk_create(resolutions, ignore_conflicts=True)


def unsent() -> QuerySet[Alert]:
    """Returns the queued alerts of the channels that are still in ALERT_URLS."""
    listed = addresses.listed()
    keys = [address.key for address in listed]
    return Alert.objects.queued().filter(Q(channel__in=keys) | Q(position__lt=len(listed)))


def due_channels() -> list[int]:
    """Returns the position of each configured channel that has an alert to try now."""
    return [position for position, address in enumerate(addresses.configured()) if _is_due(address)]


def drain(position: int) -> None:
    """Sends the queued alerts of the channel at this position, unless another worker has it."""
    configured = addresses.configured()
    if position >= len(configured) or not _claim(configured[position]):
        return
    address = configured[position]
    if _is_due(address):
        _send_in_order(address)
    # Not in a `finally`: after a crash, the lease spaces out the next try.
    Channel.objects.filter(pk=address.key).update(lease_until=None)


def _send_in_order(address: Address) -> None:
    is_overtaken = False
    while first := _queued(address).first():
        failure = _send(first, address)
        if failure is None:
            is_overtaken = False
            continue
        row = Alert.objects.filter(pk=first.pk)
        if is_overtaken and (failure.is_refusal or first.overtaken >= MAX_OVERTAKEN):
            row.update(dropped=Alert.Dropped.REFUSED)
            sending.record_try(address, None)  # the channel itself works
            is_overtaken = False
            continue
        probe = _alert_to_probe_with(first, address)
        if probe is None or _send(probe, address):
            return
        row.update(overtaken=first.overtaken + 1)
        is_overtaken = True


def _send(alert: Alert, address: Address) -> Failure | None:
    Channel.objects.filter(pk=address.key).update(lease_until=timezone.now() + LEASE_TIMEOUT)
    return sending.send(alert, address)


def _queued(address: Address) -> QuerySet[Alert]:
    return Alert.objects.queued().filter(channel=address.key).order_by("pk")


def _alert_to_probe_with(first: Alert, address: Address) -> Alert | None:
    """Returns a later alert, to find out whether the channel is at fault or only `first` is."""
    if first.tries < MAX_TRIES_IN_ORDER:
        return None
    others = _queued(address).exclude(pk=first.pk).order_by("tries", "pk")
    return next((each for each in others if not sending.reason_to_drop(each, address)), None)


def _is_due(address: Address) -> bool:
    first = _queued(address).select_related("channel").first()
    if first is None or first.channel is None:
        return False
    has_url_changed = first.channel.fingerprint not in ("", address.fingerprint)
    is_backing_off = clock.is_in_force(first.next_try_at, timezone.now(), longest=MAX_BACKOFF)
    if has_url_changed or not first.tries or not is_backing_off:
        return True
    probe = _alert_to_probe_with(first, address)
    return probe is not None and not probe.tries


def _claim(address: Address) -> bool:
    channel, now = Channel.objects.filter(pk=address.key).first(), timezone.now()
    if channel is None or clock.is_in_force(channel.lease_until, now, longest=LEASE_TIMEOUT):
        return False
    unclaimed = Channel.objects.filter(pk=channel.pk, lease_until=channel.lease_until)
    return bool(unclaimed.update(lease_until=now + LEASE_TIMEOUT))
