"""One try at sending an alert, which opens, updates or resolves an incident on its channel."""

import logging
import uuid
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from dashboard.alerts import services, topics
from dashboard.alerts.addresses import Address
from dashboard.alerts.failures import Failure, Reason
from dashboard.models import Alert, AlertQuerySet, Channel
from dashboard.sentences.notices import Message, describe

logger = logging.getLogger(__name__)

Action = Alert.Action

MAX_BACKOFF = timedelta(minutes=5)


def send(alert: Alert, address: Address) -> Failure | None:
    """Sends the alert, or drops it and stores why. After a failure the alert stays queued."""
    if reason := reason_to_drop(alert, address):
        alert.dropped = reason
        alert.save(update_fields=["dropped"])
        return None
    alert.tries += 1
    alert.save(update_fields=["tries"])
    try:
        failure = _deliver(alert, address)
    except Exception as error:  # noqa: BLE001
        # Only the error's type is logged, since its text may quote the URL.
        logger.error("Alert %s was not sent: %s", alert.pk, type(error).__name__)
        failure = Failure(Reason.ERROR)
    with transaction.atomic():
        record_try(address, failure)
        if failure:
            wait = min(timedelta(seconds=5 * 2 ** min(alert.tries - 1, 10)), MAX_BACKOFF)
            alert.next_try_at = timezone.now() + wait
            alert.save(update_fields=["next_try_at"])
        else:
            alert.sent_at = timezone.now()
            alert.save(update_fields=["sent_at", "store"])
    return failure


def record_try(address: Address, failure: Failure | None) -> None:
    Channel.objects.filter(pk=address.key).update(
        fingerprint=address.fingerprint,
        tried_at=timezone.now(),
        reason=failure.reason if failure else "",
        status=failure.status if failure else None,
    )


def reason_to_drop(alert: Alert, address: Address) -> Alert.Dropped | None:
    sent = _same_topic(alert).filter(sent_at__isnull=False)
    if sent.filter(resolves=True, notice__gt=alert.notice_id).exists():
        return Alert.Dropped.OUTDATED
    if alert.resolves and services.keeps_incidents(address.url) and not _opening_alerts(alert):
        return Alert.Dropped.NOTHING_OPEN
    return None


def message_of(alert: Alert) -> Message:
    """Returns the alert's message, or a generic one if its notice can't be described."""
    try:
        message = describe(alert.notice)
    except Exception:
        logger.exception("Notice %s could not be described", alert.notice_id)
        title = _("An alert from Waybill: %s") % alert.notice.kind
        return Message(title, _("Open Waybill to see what happened."), reverse("overview"))
    if alert.resolves and alert.notice.kind in topics.RESOLVED_BY_A_PERSON:
        return Message(_("This has been dealt with"), message.title, message.path)
    return message


def _deliver(alert: Alert, address: Address) -> Failure | None:
    with translation.override(settings.ALERT_LANGUAGE):
        message = message_of(alert)
    openers = _opening_alerts(alert)
    if alert.resolves:
        alert.action = Action.RESOLVE
    else:
        alert.action = Action.UPDATE if openers else Action.OPEN
    alert.title = message.title
    alert.incident_key = openers[0].incident_key if openers else _new_incident_key(alert)
    # Saved before sending, so that the next worker after a crash uses the same key.
    alert.save(update_fields=["action", "title", "incident_key"])

    body = f"{message.text}\n\n{settings.BASE_URL}{message.path}"
    if not openers:
        return services.send(address.url, alert, body, opener=alert)
    if not alert.resolves:
        return services.send(address.url, alert, body, opener=openers[0])
    # Several alerts may each have opened an incident before they proved to be about one outage.
    for opener in openers if services.keeps_incidents(address.url) else openers[:1]:
        if failure := services.send(address.url, alert, body, opener=opener):
            return failure
    _same_topic(alert).unresolved().update(is_resolved=True)
    return None


def _new_incident_key(alert: Alert) -> str:
    """Returns a random key, or the key of an earlier failed try, which may have arrived."""
    tried = _same_topic(alert).unresolved().order_by("pk").first()
    return tried.incident_key if tried else f"waybill-{uuid.uuid4().hex}"


def _opening_alerts(alert: Alert) -> list[Alert]:
    return list(_same_topic(alert).unresolved().filter(sent_at__isnull=False).order_by("pk"))


def _same_topic(alert: Alert) -> AlertQuerySet:
    return Alert.objects.filter(channel=alert.channel_id, notice__in=topics.related(alert.notice))
