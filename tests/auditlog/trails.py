"""Helpers that build a trail and tamper with it."""

import io
from contextlib import contextmanager

from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone

from accounts.models import SYSTEM
from auditlog.models import Entry, Head
from auditlog.trail import chain, checkpoints, trail, triggers
from gateway.schemas import stamp

COLUMNS = ", ".join(f'"{column}"' for column in chain.COLUMNS)


def write_notes(count):
    for _ in range(count):
        trail.record(SYSTEM, "event.noted", "evt_1", text=f"ไม่พบรายการ {trail.last_number() + 1}")


def ten_entries():
    """Builds a trail of ten entries, signed at entries 4 and 10."""
    for count in (4, 6):
        write_notes(count)
        checkpoints.make()


def sql(*statements):
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


@contextmanager
def full_access():
    """Drops the triggers for the block, as a database administrator could."""
    triggers.remove(connection)
    yield
    triggers.install(connection)


def renumber(*, since, by):
    sql(
        f"UPDATE auditlog_entry SET number = number + 1000 WHERE number >= {since}",
        f"UPDATE auditlog_entry SET number = number - 1000 + {by} WHERE number > 1000",
    )


def rehash(number):
    """Makes one entry's hashes right for what it now says."""
    link = Entry.objects.get(pk=number).link
    before = Entry.objects.filter(pk=number - 1).first()
    link.previous, link.digest = before.hash if before else chain.ORIGIN, chain.digest(link.body)
    link.hash = chain.extend(link.previous, link.leaf)
    sql(
        f"UPDATE auditlog_entry SET previous = '{link.previous}', digest = '{link.digest}', "
        f"hash = '{link.hash}' WHERE number = {number}"
    )


def recompute():
    for number in range(1, trail.last_number() + 1):
        rehash(number)
    cover_tracks()


def cover_tracks():
    last = Entry.objects.order_by("number").last()
    Head.objects.update(number=last.number, hash=last.hash)
    sql("DELETE FROM auditlog_checkpointcopy")


def verify(*arguments):
    """Returns whether `waybill verify` passed, and its output."""
    out = io.StringIO()
    try:
        call_command("verify", *map(str, arguments), stdout=out)
    except CommandError as error:
        return False, str(error)
    return True, out.getvalue()


def action(record_id, at=None, **more):
    return {
        "id": record_id,
        "created_at": stamp(at or timezone.now()),
        "actor": {"id": "usr_9", "email": "nok@shop.example"},
        "action": "withdrawal.approved",
        "target": {"id": "wd_1"},
        **more,
    }
