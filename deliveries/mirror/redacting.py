"""Redacting again the gateway's text that an earlier redaction let through.

A run goes through PLACES in turn, a batch at a time. A batch is read and redacted with no lock
held, and is then written in one short transaction with the run's new position, so the work can stop
at any moment. What people typed is never touched.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from auditlog.models import Entry, RedactionRun, Request, Source, read_body
from auditlog.trail import checkpoints, scrubbing, trail
from auditlog.trail.chain import Link
from auditlog.trail.faults import BrokenTrailError
from db import sqlite
from deliveries.models import Command, Delivery, FailedAttempt
from gateway import redaction
from gateway.feeds import set_aside
from gateway.models import Feed
from gateway.redaction import redact, redact_text
from gateway.schemas import canonical

BATCH = 200
MAX_SECONDS = 4
FAILURE_TEXTS = ("code", "message", "message_th", "detail")


@dataclass(frozen=True)
class Batch:
    """Redacted rows, and the function that writes them."""

    last: str
    """The key of the last row that was read."""

    write: Callable[[RedactionRun], None]


def advance(seconds: float = MAX_SECONDS) -> None:
    """Redacts at least one batch, and continues for about this many seconds."""
    run, _ = RedactionRun.objects.get_or_create(version=redaction.VERSION)
    if run.finished_at:
        return
    deadline, scrubbed_before = time.monotonic() + seconds, run.entries
    with sqlite.erasing():
        while run.place != "done":
            run = _do_a_batch(run)
            if time.monotonic() >= deadline:
                break
    if run.entries > scrubbed_before:
        checkpoints.make_if_sound()
    if run.place == "done" and (not run.has_removed_any or sqlite.empty_write_ahead_log()):
        RedactionRun.objects.filter(pk=run.pk).update(finished_at=timezone.now())


def _do_a_batch(seen: RedactionRun) -> RedactionRun:
    places = [*PLACES, "done"]
    place = seen.place or places[0]
    batch = PLACES[place](seen.after)
    started = time.monotonic()
    with transaction.atomic():
        run = RedactionRun.objects.select_for_update().get(pk=seen.pk)
        if (run.place, run.after) != (seen.place, seen.after):
            return run  # another worker did this one
        if batch:
            batch.write(run)
            run.place, run.after = place, batch.last
        else:
            run.place, run.after = places[places.index(place) + 1], ""
        run.save()
    if connection.vendor == "sqlite":
        # SQLite's other writers poll for the lock, so it must often be free.
        time.sleep(min(time.monotonic() - started, 1))
    return run


def _read_rows(
    rows: QuerySet[Any], rules: Mapping[str, Callable[[Any], Any]], after: str
) -> Batch | None:
    rest = rows.filter(pk__gt=after) if after else rows.all()
    found = list(rest.order_by("pk").values("pk", *rules)[:BATCH])
    if not found:
        return None
    changes = {}
    for old in found:
        new = {column: rule(old[column]) for column, rule in rules.items()}
        if old | new != old:
            changes[old["pk"]] = old, new

    def write(run: RedactionRun) -> None:
        locked = rows.select_for_update().filter(pk__in=changes).order_by("pk")
        for now in list(locked.values("pk", *rules)):
            old, new = changes[now["pk"]]
            if now == old:  # or else it has just been stored anew, by today's redaction
                run.rows += rows.filter(pk=now["pk"]).update(**new)

    return Batch(str(found[-1]["pk"]), write)


def _read_answers(rows: QuerySet[Any], after: str) -> Batch | None:
    rule = lru_cache(redact_text)  # an outage leaves the same page many times over
    return _read_rows(rows, {"response_body_excerpt": rule, "error": rule}, after)


def _read_set_aside(after: str) -> Batch | None:
    records = list(set_aside.outdated().filter(pk__gt=after or 0).order_by("pk")[:BATCH])
    if not records:
        return None
    changed = [record for record in records if set_aside.redact_again(record)]

    def write(run: RedactionRun) -> None:
        run.rows += sum(map(set_aside.save_redacted, changed))

    return Batch(str(records[-1].pk), write)


def _read_entries(after: str) -> Batch | None:
    start = int(after or 0)
    rest = Entry.objects.filter(number__gt=start).order_by("number")
    end = max(rest.values_list("number", flat=True)[:BATCH], default=None)
    if end is None:
        return None
    links: list[Link] = []
    unreadable = []
    try:
        # Our own entries hold ids, codes and what people typed, and none of the gateway's text.
        every = trail.links(after=start, through=end)
        links.extend(link for link in every if link.source == Source.GATEWAY)
    except BrokenTrailError as error:
        end = error.fault.entry
        unreadable.append(end)
    bodies = {link.number: _redact_json(link.body) for link in links}
    leaking = [link for link in links if bodies[link.number] != link.body]
    in_columns = [link.number for link in links if scrubbing.has_secret_in_columns(link)]

    def write(run: RedactionRun) -> None:
        scrubbed, tampered = scrubbing.scrub_redacted(leaking, bodies)
        run.entries += len(scrubbed)
        run.note_left("tampered", tampered + unreadable)
        run.note_left("columns", in_columns)

    return Batch(str(end), write)


def _redact_json(body: str) -> str:
    data = read_body(body)
    redacted = redact(data)
    return body if redacted == data else canonical(redacted)


def _redact_failure(failure: dict[str, Any] | None) -> dict[str, Any] | None:
    if failure is None:
        return None
    return failure | {name: redact_text(failure[name]) for name in FAILURE_TEXTS if name in failure}


def _redact_call(body: str) -> str:
    call = read_body(body)
    rules: dict[str, Callable[[Any], Any]]
    rules = {"sent": redact, "received": redact, "failure": _redact_failure}
    redacted = call | {part: rule(call[part]) for part, rule in rules.items() if part in call}
    return body if redacted == call else canonical(redacted)


PLACES: dict[str, Callable[[str], Batch | None]] = {
    "feeds": partial(_read_rows, Feed.objects.all(), {"error": _redact_failure}),
    "commands": partial(_read_rows, Command.objects.all(), {"error": _redact_failure}),
    "deliveries": partial(_read_answers, Delivery.objects.all()),
    "failed attempts": partial(_read_answers, FailedAttempt.objects.all()),
    "set aside": _read_set_aside,
    "requests": partial(
        _read_rows,
        Request.objects.exclude(source=Source.WAYBILL),
        {"body": _redact_json, "path": redact_text, "error_code": redact_text},
    ),
    "calls": partial(
        _read_rows,
        Request.objects.exclude(source=Source.GATEWAY),
        {"body": _redact_call, "error_code": redact_text},
    ),
    "trail": _read_entries,
}
