"""One try at one alert: whether it opens, updates or resolves an incident, and what came of it."""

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
from dashboard.alerts.services import Outcome, Outgoing
from dashboard.models import Alert, AlertQuerySet, Channel
from dashboard.sentences.notices import Message, describe

logger = logging.getLogger(__name__)

Action = Alert.Action

MAX_BACKOFF = timedelta(minutes=5)


def send(alert: Alert, address: Address) -> Failure | None:
    """Sends the alert, or drops it with its reason. A failure leaves it waiting."""
    if reason := reason_to_drop(alert, address):
        alert.dropped = reason
        alert.save(update_fields=["dropped"])
        return None
    alert.tries += 1
    alert.save(update_fields=["tries"])
    try:
        failure = _deliver(alert, address)
    except Exception as error:  # noqa: BLE001
        # Only its type is logged, since its text may quote the URL.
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
    sent = _on_its_topic(alert).filter(sent_at__isnull=False)
    if sent.filter(resolves=True, notice__gt=alert.notice_id).exists():
        return Alert.Dropped.OUTDATED
    if alert.resolves and services.keeps_incidents(address.url) and not _openers(alert):
        return Alert.Dropped.NOTHING_OPEN
    return None


def message_of(alert: Alert) -> Message:
    """An alert that can't be put into words still goes, as a bare one."""
    try:
        message = describe(alert.notice)
    except Exception:
        logger.exception("Notice %s could not be described", alert.notice_id)
        title = _("An alert from Waybill: %s") % alert.notice.kind
        return Message(title, _("Open Waybill to see what happened."), reverse("overview"))
    if alert.resolves and alert.notice.kind in topics.ENDED_BY_A_PERSON:
        return Message(_("This has been dealt with"), message.title, message.path)
    return message


def _deliver(alert: Alert, address: Address) -> Failure | None:
    with translation.override(settings.ALERT_LANGUAGE):
        message = message_of(alert)
    openers = _openers(alert)
    if alert.resolves:
        alert.action = Action.RESOLVE
    else:
        alert.action = Action.UPDATE if openers else Action.OPEN
    alert.title = message.title
    alert.incident_key = openers[0].incident_key if openers else _key_to_open_with(alert)
    # Saved first, so that a worker that dies in the middle is followed by the same key.
    alert.save(update_fields=["action", "title", "incident_key"])

    def call(opener: Alert) -> Outcome:
        outgoing = Outgoing(
            title=message.title,
            body=f"{message.text}\n\n{settings.BASE_URL}{message.path}",
            severity=topics.severity(alert.notice),
            action=Action(alert.action),
            incident_key=opener.incident_key,
            incident_title=opener.title,
            store=opener.store,
        )
        return services.send(address.url, outgoing)

    if not openers:
        outcome = call(alert)
        alert.store = outcome.store
        return outcome.failure
    if not alert.resolves:
        return call(openers[0]).failure
    # Two alerts that each opened an incident may since have turned out to be of one outage.
    for opener in openers if services.keeps_incidents(address.url) else openers[:1]:
        if failure := call(opener).failure:
            return failure
    _on_its_topic(alert).unresolved().update(is_resolved=True)
    return None


def _key_to_open_with(alert: Alert) -> str:
    """Random, since installations may share a service. A failed try may have arrived with one."""
    tried = _on_its_topic(alert).unresolved().order_by("pk").first()
    return tried.incident_key if tried else f"waybill-{uuid.uuid4().hex}"


def _openers(alert: Alert) -> list[Alert]:
    return list(_on_its_topic(alert).unresolved().filter(sent_at__isnull=False).order_by("pk"))


def _on_its_topic(alert: Alert) -> AlertQuerySet:
    return Alert.objects.filter(channel=alert.channel_id, notice__in=topics.related(alert.notice))
