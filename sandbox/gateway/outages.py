"""Outage warnings, and disabling, re-enabling and deleting an endpoint."""

from functools import partial

from sandbox.clock import DAY, HOUR, Instant
from sandbox.gateway.deliveries import GONE, Delivery, Status
from sandbox.gateway.endpoints import Endpoint, Outage, Tally
from sandbox.gateway.events import ENDPOINT_DISABLED
from sandbox.gateway.logs import SYSTEM, Caller, log_action
from sandbox.gateway.state import CONTACT, Gateway

PROVIDER = "operations@provider.example.com"
WARNINGS = {6: [CONTACT], 12: [CONTACT, PROVIDER]}
DISABLE_AFTER_HOURS = 24
DISABLE_AFTER_DELIVERIES = 50
FLAKY_SHARE = 0.8


def note_attempt(gateway: Gateway, endpoint: Endpoint, delivery: Delivery) -> None:
    _keep_tally(gateway, endpoint, is_success=delivery.outcome.is_success)
    if delivery.outcome.is_success:
        endpoint.last_success_at, endpoint.outage, endpoint.is_gone = gateway.now, None, False
        return
    endpoint.is_gone |= delivery.outcome.status == GONE
    endpoint.outage = endpoint.outage or _begin_outage(gateway, endpoint)
    endpoint.outage.failed_delivery_ids.add(delivery.id)
    _disable_if_due(gateway, endpoint)


def disable(gateway: Gateway, endpoint: Endpoint, caller: Caller) -> None:
    if endpoint.is_enabled:
        _stop(gateway, endpoint)
        log_action(gateway, caller, ENDPOINT_DISABLED, endpoint.id)


def delete(gateway: Gateway, endpoint: Endpoint, caller: Caller) -> None:
    if not endpoint.is_deleted:
        _stop(gateway, endpoint)
        endpoint.is_deleted = True
        log_action(gateway, caller, "webhook.endpoint.deleted", endpoint.id)


def enable(gateway: Gateway, endpoint: Endpoint, caller: Caller) -> None:
    if endpoint.is_enabled or endpoint.is_deleted:
        return
    endpoint.enabled_at, endpoint.disabled_at = gateway.now, None
    endpoint.outage, endpoint.is_gone = None, False
    log_action(gateway, caller, "webhook.endpoint.enabled", endpoint.id)


def _stop(gateway: Gateway, endpoint: Endpoint) -> None:
    endpoint.disabled_at = endpoint.disabled_at or gateway.now
    for delivery in endpoint.deliveries():
        if delivery.status is Status.PENDING:
            delivery.close(Status.CANCELED)
            endpoint.feed.put(delivery)


def _keep_tally(gateway: Gateway, endpoint: Endpoint, *, is_success: bool) -> None:
    """Emails daily about an endpoint that mostly fails, as any success resets the warnings."""
    since, successes, failures = endpoint.tally
    if gateway.now >= since + DAY:
        if successes and (share := failures / (successes + failures)) >= FLAKY_SHARE:
            gateway.mail(f"{endpoint.name} failed {share:.0%} of a day's attempts")
        since, successes, failures = gateway.now, 0, 0
    endpoint.tally = Tally(since, successes + is_success, failures + (not is_success))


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
        gateway.mail(f"{endpoint.name} has been failing for {hours} hours", WARNINGS[hours])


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
    gateway.mail(f"{endpoint.name} was disabled after {DISABLE_AFTER_HOURS} hours with no success")
    if gateway.enabled_endpoints():
        gateway.emit(ENDPOINT_DISABLED, about=endpoint.id)
