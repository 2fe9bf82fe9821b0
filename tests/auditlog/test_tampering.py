import hashlib
import json
from functools import partial

import pytest
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction

from accounts.models import SYSTEM
from auditlog.models import Entry
from auditlog.trail import chain, checkpoints, trail, triggers
from auditlog.trail.faults import BrokenTrailError
from deliveries.models import Notice
from tests.auditlog.trails import (
    COLUMNS,
    cover_tracks,
    full_access,
    recompute,
    rehash,
    renumber,
    sql,
    verify,
    write_notes,
)
from tests.support.world import at_once


def edit(change, number=6):
    sql(f"UPDATE auditlog_entry SET {change} WHERE number = {number}")


def remove(which):
    sql(f"DELETE FROM auditlog_entry WHERE number {which}")


def copy(number, to):
    columns = COLUMNS.replace('"number"', str(to)).replace('"target"', "'evt_forged'")
    sql(
        f"INSERT INTO auditlog_entry ({COLUMNS}) "
        f"SELECT {columns} FROM auditlog_entry WHERE number = {number}"
    )


def swap(one, other):
    edit("number = 99", one)
    edit(f"number = {one}", other)
    edit(f"number = {other}", 99)


def steps(*each):
    return lambda: [step() for step in each]


EDIT = partial(edit, "actor_name = 'someone else'")
INSERT = steps(partial(renumber, since=6, by=1), partial(copy, 2, to=6))
REMOVE_AND_CLOSE_UP = steps(partial(remove, "= 6"), partial(renumber, since=7, by=-1))
RECOMPUTED = "The first change is from entry 5 to entry 10."
TAMPERING = {
    "edited and rehashed": (steps(EDIT, partial(rehash, 6)), "Entry 6 was edited."),
    "two edited": (steps(EDIT, partial(edit, "body = '{}'", 3)), "Entry 3 was edited."),
    "removed": (partial(remove, "= 6"), "Entry 6 was removed."),
    "first removed": (partial(remove, "= 1"), "Entry 1 was removed."),
    "removed and closed up": (REMOVE_AND_CLOSE_UP, "Entry 6 was removed."),
    "inserted": (INSERT, "Entry 6 was inserted."),
    "inserted with a good hash": (steps(INSERT, partial(rehash, 6)), "Entry 6 was inserted."),
    "inserted before the first": (partial(copy, 2, to=0), "Entry 0 was inserted."),
    "added with a good hash": (
        steps(partial(copy, 2, to=11), partial(rehash, 11)),
        "Entry 11 was inserted.",
    ),
    "neighbours swapped": (partial(swap, 6, 7), "reordered, first at entry 6."),
    "far ones swapped": (partial(swap, 2, 9), "reordered, first at entry 2."),
    "moved to the end": (partial(edit, "number = 11"), "reordered, first at entry 6."),
    "tail cut off": (partial(remove, "> 7"), "cut off from entry 8. It had reached 10."),
    "tail cut off neatly": (steps(partial(remove, "> 7"), cover_tracks), "cut off from entry 8."),
    "tail replaced": (
        steps(partial(remove, "> 7"), cover_tracks, partial(write_notes, 5)),
        RECOMPUTED,
    ),
    "emptied": (
        partial(sql, *(f"DELETE FROM auditlog_{t}" for t in ("entry", "head", "checkpointcopy"))),
        "cut off from entry 1.",
    ),
    "edited and recomputed": (steps(EDIT, recompute), RECOMPUTED),
    "inserted and recomputed": (steps(INSERT, recompute), RECOMPUTED),
    "checkpoint altered": (
        partial(sql, "UPDATE auditlog_checkpointcopy SET line = replace(line, ':4,', ':5,')"),
        "The checkpoint at entry 5 is not signed by a known key.",
    ),
}


def test_an_untouched_trail_passes(ten_entries):
    write_notes(1)
    assert verify() == (
        True,
        "The trail is intact through entry 11.\nSigned checkpoints cover it through entry 10.\n",
    )
    assert not Notice.objects.exists()


def test_an_empty_trail_passes(transactional_db):
    assert checkpoints.make() is None
    assert verify()[0]


@pytest.mark.parametrize("kind", TAMPERING)
def test_tampering_is_caught_and_located(ten_entries, kind):
    tamper, expected = TAMPERING[kind]
    with full_access():
        tamper()
    has_passed, said = verify()
    assert not has_passed
    assert expected in said
    assert Notice.objects.get().kind == Notice.Kind.TRAIL_BROKEN


def test_no_column_can_change_unnoticed(ten_entries):
    assert set(chain.COLUMNS) == {field.name for field in Entry._meta.fields}
    odd_times = {"sqlite": ["'junk'", "'2026-13-45 00:00'"], "postgresql": ["'infinity'"]}
    changes = [
        *(f"\"{name}\" = 'x'" for name in ("source", "actor_id", "actor_name", "action", "target")),
        *(
            f"\"{name}\" = 'x'"
            for name in ("request_id", "gateway_id", "digest", "previous", "hash")
        ),
        *("revises = 1", "is_reread = TRUE", "is_send = TRUE", "body = body || ' '"),
        *(f"{name} = '2026-01-01 00:00:00'" for name in ("occurred_at", "recorded_at")),
        *(f"occurred_at = {time}" for time in odd_times[connection.vendor]),
    ]
    if connection.vendor == "sqlite":
        changes += ["body = x'00ff'", "target = CAST(x'ff' AS TEXT)"]
    original = Entry.objects.get(pk=6)
    for change in changes:
        with full_access():
            edit(change)
        assert verify() == (False, "Entry 6 was edited."), change
        with full_access():
            original.save()
    assert verify()[0]


def test_the_database_refuses_to_change_the_trail(ten_entries):
    statements = [
        "UPDATE auditlog_entry SET actor_name = 'x' WHERE number = 2",
        "UPDATE auditlog_entry SET body = '{}' WHERE number = 2",
        "DELETE FROM auditlog_entry WHERE number = 10",
        "DELETE FROM auditlog_entry",
        "UPDATE auditlog_checkpointcopy SET line = ''",
        "DELETE FROM auditlog_checkpointcopy",
    ]
    if connection.vendor == "sqlite":
        statements += ["REPLACE INTO auditlog_entry SELECT * FROM auditlog_entry WHERE number = 2"]
    else:
        statements += ["TRUNCATE auditlog_entry", "TRUNCATE auditlog_checkpointcopy"]
    for statement in statements:
        with pytest.raises(DatabaseError, match="append-only"):
            sql(statement)
    assert verify()[0]


def test_lost_triggers_fail_the_check_until_migrate_puts_them_back(ten_entries):
    if connection.vendor == "sqlite":
        sql("DROP TRIGGER audit_entry_delete")
    else:
        sql("ALTER TABLE auditlog_entry DISABLE TRIGGER audit_entry_delete")
    has_passed, said = verify()
    assert not has_passed
    assert "append-only: audit_entry_delete." in said
    assert Notice.objects.count() == 1

    call_command("migrate", verbosity=0)
    assert verify()[0]


def test_the_triggers_outlive_a_rebuild_of_the_tables(transactional_db):
    call_command("migrate", "auditlog", "zero", verbosity=0)
    call_command("migrate", verbosity=0)
    assert triggers.missing(connection) == []


def test_a_recomputed_chain_is_never_signed(ten_entries):
    with full_access():
        EDIT()
        recompute()
    with pytest.raises(BrokenTrailError):
        checkpoints.make()
    assert [each.number for each in checkpoints.in_folder()] == [4, 10]


def test_checkpoints_signed_with_another_key_do_not_count(transactional_db, settings):
    ours, settings.AUDIT_SIGNING_KEYS = settings.AUDIT_SIGNING_KEYS, ["another key " * 3]
    write_notes(2)
    checkpoints.make()
    settings.AUDIT_SIGNING_KEYS = ours
    assert "The checkpoint at entry 2 is not signed by a known key" in verify()[1]

    settings.AUDIT_SIGNING_KEYS = [*ours, "another key " * 3]
    assert verify()[0]


def test_an_appended_entry_cannot_hide_a_signed_one(ten_entries):
    trail.append([trail.draft(SYSTEM, "event.noted", "evt_1", revises=6, is_reread=True)])
    assert Entry.objects.current().filter(pk=6).exists()


def test_eight_parallel_appends_to_an_empty_trail_make_one_chain(transactional_db):
    def append():
        trail.record(SYSTEM, "alert.tested")
        checkpoints.make()

    assert at_once(*[append] * 8) == [None] * 8
    assert [entry.pk for entry in Entry.objects.order_by("pk")] == list(range(1, 9))
    assert "cover it through entry 8" in verify()[1]


def test_checks_made_while_the_trail_grows_pass(ten_entries):
    def grow():
        for _ in range(20):
            write_notes(1)
            checkpoints.make()

    def check():
        return {verify()[0] for _ in range(10)}

    assert at_once(grow, check) == [None, {True}]


def test_an_entry_rolls_back_with_its_action(ten_entries):
    with transaction.atomic():
        write_notes(1)
        transaction.set_rollback(True)
    assert "intact through entry 10" in verify()[1]


def test_a_commands_own_key_is_not_taken_for_an_account_number(transactional_db):
    trail.record(
        SYSTEM, "resend.requested", key="0f8fad5b-d9cb-469f-a165-708677289501", ticket="12345678901"
    )
    assert Entry.objects.get().data == {
        "key": "0f8fad5b-d9cb-469f-a165-708677289501",
        "ticket": "12345678901",
    }


def test_the_hash_follows_the_documented_recipe(transactional_db):
    trail.record(SYSTEM, "event.noted", 'ไทย "\\\n\x01\x7f', text="x")
    entry = Entry.objects.get()

    def sha256(text):
        return hashlib.sha256(text.encode()).hexdigest()

    times = [
        round(time.timestamp() * 1000) * 1000 for time in (entry.occurred_at, entry.recorded_at)
    ]
    facts = [1, "waybill", *times, "system", "system", "event.noted", entry.target, "", ""]
    facts += [None, False, False, sha256('{"text":"x"}')]
    leaf = sha256(json.dumps(facts, ensure_ascii=False, separators=(",", ":")))
    assert entry.hash == sha256("0" * 64 + leaf)
