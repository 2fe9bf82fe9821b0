"""Each notice goes to each channel once, in order, and waits for a channel that is down."""

import uuid
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import receiver
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.roles import Ability
from auditlog import trail
from dashboard.alerts import channels
from dashboard.models import Alert
from dashboard.sentences.notices import describe
from deliveries import notices
from deliveries.models import Notice

LEASE = timedelta(minutes=2)
LONGEST_BACKOFF = 300


@receiver(notices.noticed)
def queue(*, notice: Notice, **kwargs: Any) -> None:
    Alert.objects.bulk_create(
        Alert(notice=notice, channel=channel, next_try_at=notice.at)
        for channel in range(len(channels.channels()))
    )


@transaction.atomic
def queue_test(person: Person, submission: uuid.UUID | None = None) -> None:
    person.require(Ability.ADMINISTER)
    if not channels.channels():
        raise ValidationError(_("No alert channel is set. Add one to ALERT_URLS."))
    person.lock()  # puts the two halves of a double click in a line
    occasion = submission or uuid.uuid4()
    if not notices.was_given(Notice.Kind.TEST, occasion):
        notices.give(Notice.Kind.TEST, occasion, by=str(person))
        trail.record(person, "alert.tested")


def unsent() -> QuerySet[Alert]:
    """Without those of a channel that has been taken out of ALERT_URLS."""
    return Alert.objects.filter(sent_at=None, channel__lt=len(channels.channels()))


def due_channels() -> list[int]:
    now = timezone.now()
    firsts = map(_first_unsent, range(len(channels.channels())))
    return [alert.channel for alert in firsts if alert and alert.next_try_at <= now]


def drain(channel: int) -> None:
    while (alert := _first_unsent(channel)) and _claim(alert) and _send(alert):
        pass


def _first_unsent(channel: int) -> Alert | None:
    return Alert.objects.filter(channel=channel, sent_at=None).order_by("pk").first()


def _claim(alert: Alert) -> bool:
    now = timezone.now()
    free = Alert.objects.filter(pk=alert.pk, sent_at=None, next_try_at__lte=now)
    return bool(free.update(next_try_at=now + LEASE, tries=alert.tries + 1))


def _send(alert: Alert) -> bool:
    with translation.override(settings.ALERT_LANGUAGE):
        message = describe(alert.notice)
    body = f"{message.text}\n\n{settings.BASE_URL}{message.path}"
    is_sent = channels.send(alert.channel, alert.notice.kind, message.title, body)
    row, now = Alert.objects.filter(pk=alert.pk), timezone.now()
    if is_sent:
        row.update(sent_at=now)
    else:
        wait = min(5 * 2 ** min(alert.tries, 10), LONGEST_BACKOFF)
        row.update(next_try_at=now + timedelta(seconds=wait))
    return is_sent
