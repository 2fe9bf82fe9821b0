"""Verbs that report the sandbox's real state, for tests to judge by."""

from typing import Any

import msgspec

from sandbox import clock
from sandbox.control.lookups import Count, find_endpoint, find_feed, find_handler, world
from sandbox.provider.client import CLIENT_ID
from sandbox.runtime import DEFAULT_ENDPOINT, Runtime


def info() -> dict[str, Any]:
    runtime, endpoints = Runtime.current, world().gateway.endpoints.values()
    return {
        "issuer": f"{runtime.url}/oidc",
        "client_id": CLIENT_ID,
        "client_secret": runtime.keys.client_secret,
        "secret_key": runtime.keys.merchant_secret,
        "endpoints": [{"id": each.id, "name": each.name} for each in endpoints],
        "people": [msgspec.structs.asdict(each) for each in world().directory.people.values()],
    }


def now() -> str | None:
    return clock.iso(clock.now())


def endpoint(endpoint: str = DEFAULT_ENDPOINT) -> dict[str, Any]:
    found = find_endpoint(endpoint)
    return {
        "enabled": found.is_enabled,
        "gone": found.is_gone,
        "disabled_at": clock.iso(found.disabled_at),
        "last_success_at": clock.iso(found.last_success_at),
        "warnings": found.outage.warnings if found.outage else [],
    }


def deliveries(endpoint: str = DEFAULT_ENDPOINT) -> list[Any]:
    return _published(endpoint)


def actions() -> list[Any]:
    return _published("actions")


def requests() -> list[Any]:
    return _published("requests")


def events() -> list[dict[str, Any]]:
    return [event.record() for event in world().gateway.events]


def emails() -> list[dict[str, Any]]:
    return [email._asdict() | {"at": clock.iso(email.at)} for email in world().gateway.emails]


def ledger(endpoint: str = DEFAULT_ENDPOINT) -> dict[str, Any]:
    books = find_handler(endpoint).ledger
    entries = [{"event_id": entry.event_id, "amount": entry.amount} for entry in books.entries]
    return {"balance": books.balance, "entries": entries, "processed": books.processed}


def inbox_csv(endpoint: str = DEFAULT_ENDPOINT) -> str:
    return find_handler(endpoint).ledger.inbox_csv()


def webhooks() -> list[dict[str, Any]]:
    return list(world().webhooks)


def commands() -> list[dict[str, Any]]:
    return world().gateway.commands


def calls(clear: bool = False, last: Count = 0) -> list[dict[str, Any]]:
    received = list(Runtime.current.calls)[-last:]
    if clear:
        Runtime.current.calls.clear()
    return received


def _published(name: str) -> list[Any]:
    feed, gateway = find_feed(name), world().gateway
    return feed.records(feed.positions("oldest", None, gateway.now), gateway.switches)
