"""The ladder of warnings, and disabling and re-enabling an endpoint."""

from functools import partial

from sandbox.clock import HOUR, Instant
from sandbox.gateway import schedule
from sandbox.gateway.deliveries import Delivery, Status
from sandbox.gateway.endpoints import Endpoint, Outage
from sandbox.gateway.events import ENDPOINT_DISABLED
from sandbox.gateway.logs import SYSTEM, Caller, log_action
from sandbox.gateway.state import Email, Gateway

CONTACT = "tech@merchant.example.com"
PROVIDER = "operations@provider.example.com"
WARNINGS = {6: [CONTACT], 12: [CONTACT, PROVIDER]}
DISABLE_AFTER_HOURS = 24
DISABLE_AFTER_DELIVERIES = 50


def note_attempt(gateway: Gateway, endpoint: Endpoint, delivery: Delivery) -> None:
    if delivery.outcome.is_success:
        endpoint.last_success_at, endpoint.outage, endpoint.is_gone = gateway.now, None, False
        return
    endpoint.is_gone |= delivery.outcome.status == schedule.GONE
    endpoint.outage = endpoint.outage or _begin_outage(gateway, endpoint)
    endpoint.outage.failed_delivery_ids.add(delivery.id)
    _disable_if_due(gateway, endpoint)


def disable(gateway: Gateway, endpoint: Endpoint, caller: Caller) -> None:
    if not endpoint.is_enabled:
        return
    endpoint.disabled_at = gateway.now
    for delivery in endpoint.deliveries():
        if delivery.status is Status.PENDING:
            delivery.close(Status.CANCELED)
            endpoint.feed.put(delivery)
    log_action(gateway, caller, ENDPOINT_DISABLED, endpoint.id)


def enable(gateway: Gateway, endpoint: Endpoint, caller: Caller) -> None:
    if endpoint.is_enabled:
        return
    endpoint.enabled_at, endpoint.disabled_at = gateway.now, None
    endpoint.outage, endpoint.is_gone = None, False
    log_action(gateway, caller, "webhook.endpoint.enabled", endpoint.id)


def _begin_outage(gateway: Gateway, endpoint: Endpoint) -> Outage:
    outage = Outage(since=gateway.now)
    for hours in WARNINGS:
        warn = partial(_warn, gateway, endpoint, outage, hours)
        gateway.agenda.add(outage.since + hours * HOUR, warn, last=True)
    gateway.agenda.add(_deadline(endpoint), partial(_disable_if_due, gateway, endpoint), last=True)
    return outage


def _warn(gateway: Gateway, endpoint: Endpoint, outage: Outage, hours: int) -> None:
    if endpoint.outage is outage and endpoint.is_enabled:
        outage.warnings.append(hours)
        subject = f"{endpoint.name} has been failing for {hours} hours"
        gateway.emails += [Email(gateway.now, to, subject) for to in WARNINGS[hours]]


def _deadline(endpoint: Endpoint) -> Instant:
    return max(endpoint.last_success_at or 0, endpoint.enabled_at) + DISABLE_AFTER_HOURS * HOUR


def _disable_if_due(gateway: Gateway, endpoint: Endpoint) -> None:
    outage = endpoint.outage
    if not outage or not endpoint.is_enabled or gateway.now < _deadline(endpoint):
        return
    if len(outage.failed_delivery_ids) < DISABLE_AFTER_DELIVERIES:
        return
    outage.warnings.append(DISABLE_AFTER_HOURS)
    disable(gateway, endpoint, SYSTEM)
    subject = f"{endpoint.name} was disabled after {DISABLE_AFTER_HOURS} hours with no success"
    gateway.emails.append(Email(gateway.now, CONTACT, subject))
    if gateway.enabled_endpoints():
        gateway.emit(ENDPOINT_DISABLED, about=endpoint.id)
