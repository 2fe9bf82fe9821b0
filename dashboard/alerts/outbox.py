"""Each notice goes to each channel once, in order, and waits for a channel that is down."""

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
from dashboard.models import Alert, Channel
from deliveries import notices
from deliveries.models import Notice
from gateway import clock

LEASE = timedelta(minutes=2)
# After this many tries the fault may be the alert's own, so the next one is tried too.
MAX_TRIES_IN_ORDER = 3
# An alert is dropped once it has still failed after this many later ones went through.
MAX_OVERTAKEN = 3


@receiver(notices.noticed)
def queue(*, notice: Notice, **kwargs: Any) -> None:
    resolves = notice.kind in topics.RESOLVING
    Alert.objects.bulk_create(
        Alert(notice=notice, channel_id=key, resolves=resolves, next_try_at=notice.at)
        for key in channels.recipients()
    )


@transaction.atomic
def queue_test(person: Person, submission: uuid.UUID | None = None) -> None:
    person.require(Ability.ADMINISTER)
    if not addresses.configured():
        raise ValidationError(_("No alert channel is set. Add one to ALERT_URLS."))
    person.lock()  # puts the two halves of a double click in a line
    occasion = submission or uuid.uuid4()
    if not notices.was_given(Notice.Kind.TEST, occasion):
        notices.give(Notice.Kind.TEST, occasion, by=str(person))
        trail.record(person, "alert.tested")


def queue_for_new_channels() -> None:
    """A channel that is added or corrected during trouble hears of what is still wrong."""
    now = timezone.now()
    missed = [
        Alert(notice=notice, channel_id=address.key, next_try_at=now)
        for address in addresses.configured()
        for notice in topics.still_open(address.key, now)
    ]
    Alert.objects.bulk_create(missed, ignore_conflicts=True)


def queue_resolutions() -> None:
    """Closes the incidents whose cause a person has dealt with, where a service keeps them."""
    keys = [each.key for each in addresses.configured() if services.keeps_incidents(each.url)]
    opened = Alert.objects.unresolved().filter(
        channel__in=keys, sent_at__isnull=False, notice__kind__in=topics.ENDED_BY_A_PERSON
    )
    resolutions = [
        Alert(
            notice=each.notice,
            channel_id=each.channel_id,
            resolves=True,
            next_try_at=timezone.now(),
        )
        for each in opened.select_related("notice")
        if topics.is_dealt_with(each.notice)
    ]
    Alert.objects.bulk_create(resolutions, ignore_conflicts=True)


def unsent() -> QuerySet[Alert]:
    """Without those of a channel that has been taken out of ALERT_URLS."""
    listed = addresses.listed()
    keys = [address.key for address in listed]
    return Alert.objects.waiting().filter(Q(channel__in=keys) | Q(position__lt=len(listed)))


def due_channels() -> list[int]:
    """The places in ALERT_URLS of the channels that have something to try."""
    return [place for place, address in enumerate(addresses.configured()) if _is_due(address)]


def drain(place: int) -> None:
    """The place only says which channel to wake. Its alerts are found by its address."""
    for address in addresses.configured()[place : place + 1]:
        if _claim(address):
            # A worker that dies keeps the lease, and so waits before it tries again.
            if _is_due(address):
                _send_in_order(address)
            Channel.objects.filter(pk=address.key).update(lease_until=None)


def _send_in_order(address: Address) -> None:
    has_gone_through = False
    while first := _waiting(address).first():
        failure = _try(first, address)
        if failure is None:
            has_gone_through = False
            continue
        row = Alert.objects.filter(pk=first.pk)
        if has_gone_through and (failure.is_refusal or first.overtaken >= MAX_OVERTAKEN):
            row.update(dropped=Alert.Dropped.REFUSED)
            sending.record_try(address, None)  # the channel has just taken another
            has_gone_through = False
            continue
        other = _next_after(first, address)
        if other is None or _try(other, address):
            return
        row.update(overtaken=first.overtaken + 1)
        has_gone_through = True


def _try(alert: Alert, address: Address) -> Failure | None:
    Channel.objects.filter(pk=address.key).update(lease_until=timezone.now() + LEASE)
    return sending.send(alert, address)


def _waiting(address: Address) -> QuerySet[Alert]:
    return Alert.objects.waiting().filter(channel=address.key).order_by("pk")


def _next_after(first: Alert, address: Address) -> Alert | None:
    """The alert that will show whether it is the first one that fails, or the channel."""
    if first.tries < MAX_TRIES_IN_ORDER:
        return None
    others = _waiting(address).exclude(pk=first.pk).order_by("tries", "pk")
    return next((each for each in others if not sending.reason_to_drop(each, address)), None)


def _is_due(address: Address) -> bool:
    first = _waiting(address).select_related("channel").first()
    if first is None or first.channel is None:
        return False
    is_mended = first.channel.fingerprint not in ("", address.fingerprint)
    is_backing_off = clock.is_waiting(
        first.next_try_at, timezone.now(), longest=sending.MAX_BACKOFF
    )
    if is_mended or not first.tries or not is_backing_off:
        return True
    other = _next_after(first, address)
    return other is not None and not other.tries


def _claim(address: Address) -> bool:
    channel, now = Channel.objects.filter(pk=address.key).first(), timezone.now()
    if channel is None or clock.is_waiting(channel.lease_until, now, longest=LEASE):
        return False
    free = Channel.objects.filter(pk=channel.pk, lease_until=channel.lease_until)
    return bool(free.update(lease_until=now + LEASE))
