"""Text that an earlier redaction stored: it is cleaned, and is never taken for a change."""

import hashlib
import json

import pytest
from django.db import connection
from django.utils import timezone
from django.utils.dateparse import parse_datetime

from accounts.models import SYSTEM
from auditlog.models import Entry, RedactionRun, Request
from auditlog.trail import scrubbing, trail
from config.celery import app
from dashboard.doctor import stored_text
from dashboard.doctor.findings import Result
from deliveries import tasks
from deliveries.mirror import redacting
from deliveries.models import Command, Delivery, FailedAttempt
from gateway import redaction
from gateway.errors import Failure
from gateway.models import Feed, SetAside
from gateway.schemas import canonical
from gateway.truncation import cut_record
from tests.auditlog.trails import action, full_access, sql, verify
from tests.gateway.redaction.error_pages import KEY_LINES
from tests.gateway.redaction.test_secrets import stored_bytes
from tests.support import records
from tests.support.world import ENDPOINT, at_once

LEAK = "refused: DB_PASS=Zq1"
CLEAN = "refused: DB_PASS=[redacted]"
# What the gateway gives, and what 1.0.0 made of it.
AS_1_0_0_STORED = [
    (LEAK, LEAK),
    ("Invalid signature: timestamp too old", "Invalid signature: [redacted]"),
    ("time 1755749553, ORD-20260821-000123", "time ••••••9553, ORD-••••••••-••0123"),
    ('token: bad, DB_PASS="Zq1" pin=12', 'token: [redacted]"Zq1" pin=12'),
    ({"created": 1755749553, "pin": 12}, {"created": "••••••9553", "pin": 12}),
    ({"ORD-20260821-000123": [LEAK]}, {"ORD-••••••••-••0123": [LEAK]}),
    (f"token: bad -----BEGIN PRIVATE KEY-----\n{KEY_LINES}", f"token: [redacted]\n{KEY_LINES}"),
    ("Bearer authentication failed", "[redacted] failed"),
]


def stored_earlier(world, given, stored, name="act_1", **columns):
    record = action(name, note=given, amount=100)
    world.sandbox.put("actions", record)
    body = record | {"note": stored}
    entry = Entry(
        source="gateway",
        gateway_id=name,
        occurred_at=parse_datetime(record["created_at"]),
        actor_id="usr_9",
        actor_name="nok@shop.example",
        action=record["action"],
        body=canonical(cut_record(body)),
        **{"target": "wd_1"} | columns,
    )
    trail.append([entry])
    return record, entry


def accusations(world):
    world.sync("actions", "--full")
    return world.visitor("auditor").read("/audit/exceptions/").count("The gateway changed")


@pytest.mark.parametrize("has_run", [False, True])
def test_better_redaction_is_no_change_and_a_real_change_still_is(world, has_run):
    pairs = enumerate(AS_1_0_0_STORED)
    given = [stored_earlier(world, *pair, name=f"act_{n}")[0] for n, pair in pairs]
    if has_run:
        tasks.redact_stored_text()

    assert accusations(world) == accusations(world) == 0
    assert Entry.objects.theirs().count() == len(given)
    for record in given:
        world.sandbox.put("actions", record | {"amount": 900})
    assert accusations(world) == len(given)


@pytest.mark.parametrize("has_run", [False, True])
def test_a_change_made_before_the_first_read_by_the_new_rule_is_seen(world, has_run):
    changes = [
        (f"{LEAK} and paid twice", LEAK),
        ("accepted: DB_PASS=Zq1", LEAK),
        ("Invalid signature: too old\nPaid twice", "Invalid signature: [redacted]"),
        ("time 1755740000", "time ••••••9553"),
        ("paid twice", "[redacted]"),
        ({"pin": 12, "more": 1}, {"pin": 12}),
        ([LEAK, LEAK], [LEAK]),
        ([LEAK, 1], [LEAK, "1"]),
        ([LEAK, 1], [LEAK, True]),
    ]
    for number, pair in enumerate(changes):
        stored_earlier(world, *pair, name=f"act_{number}")
    if has_run:
        tasks.redact_stored_text()
    assert accusations(world) == len(changes)


def test_once_read_by_the_new_rule_a_change_in_what_the_old_one_hid_is_seen(world):
    record, _ = stored_earlier(world, "Bad token: too old", "Bad token: [redacted]")
    assert accusations(world) == 0
    world.sandbox.put("actions", record | {"note": "Bad token: too new"})
    assert accusations(world) == 1


def test_a_record_that_was_cut_is_no_change_under_a_later_rule(world):
    given = {"lines": [LEAK, *["x" * 50] * 300], "page": f"{LEAK} {'y ' * 40_000}"}
    record, entry = stored_earlier(world, given, given)
    assert "[cut]" in entry.data
    assert accusations(world) == 0
    world.sandbox.put("actions", record | {"note": given | {"page": given["page"] + "z"}})
    assert accusations(world) == 1


def test_a_changed_version_lists_only_the_fields_that_the_gateway_changed(world):
    record, _ = stored_earlier(world, "Bad token: too old", "Bad token: [redacted]")
    world.sandbox.put("actions", record | {"amount": 900})
    world.sync("actions")
    page = world.visitor("auditor").read(Entry.objects.theirs().latest("pk").get_absolute_url())
    assert "amount100900" in page
    assert "Bad token: [redacted]" not in page


def test_what_a_person_scrubbed_never_comes_back(world, settings):
    note = f"door code Zqdoor, {LEAK}"
    record, entry = stored_earlier(world, note, note)
    scrubbing.scrub(SYSTEM, [entry.pk], "Zqdoor", reason="Ticket 7")
    tasks.redact_stored_text()
    assert accusations(world) == 0

    settings.GATEWAY_ACTION_FIELDS = settings.GATEWAY_ACTION_FIELDS | {"target": "note"}
    assert accusations(world) == 0
    assert Entry.objects.current().theirs().get().target == f"door code [redacted], {CLEAN}"
    for count, change in enumerate([{"amount": 900}, {"note": "now Zqdoor"}], start=1):
        world.sandbox.put("actions", record | change)
        assert accusations(world) == accusations(world) == count
    assert not Entry.objects.theirs().filter(body__contains="Zq").exists()
    assert not scrubbing.entries_containing("Zqdoor").exists()
    assert verify()[0]


def test_the_scrubs_are_signed_and_are_one_exception(world):
    for number in range(3):
        stored_earlier(world, "pin=7", "pin=7", name=f"act_{number}")
    trail.record(SYSTEM, "event.noted", "evt_1", text="DB_PASS=typed")
    tasks.redact_stored_text()

    assert [entry.data["note"] for entry in Entry.objects.theirs()] == ["pin=[redacted]"] * 3
    assert Entry.objects.get(action="event.noted").data == {"text": "DB_PASS=typed"}
    assert verify()[0]
    auditor = world.visitor("auditor")
    page = auditor.read("/audit/exceptions/")
    assert "There is 1 exception" in page
    assert "removed secrets from 3 entries" in page
    assert auditor.read("/audit/", action="entry.scrubbed").count("removed a secret from") == 3


def test_what_cannot_be_scrubbed_is_left_and_named(world):
    _, edited = stored_earlier(world, LEAK, LEAK)
    _, in_column = stored_earlier(world, LEAK, LEAK, name="act_2", target="pin=1234")
    with full_access():
        sql(
            f"UPDATE auditlog_entry SET body = replace(body, '100', '1') WHERE number = {edited.pk}"
        )
    assert stored_text.redacted_again().result is Result.UNSURE
    tasks.redact_stored_text()

    assert verify() == (False, f"Entry {edited.pk} was edited.")
    assert [entry.revises for entry in Entry.objects.scrubs()] == [in_column.pk]
    finding = stored_text.redacted_again()
    assert finding.result is Result.UNSURE
    assert f"can't be changed: {in_column.pk}." in finding.text
    assert f"tampered with: {edited.pk}." in finding.text
    card = world.visitor("admin").get("/system/").text.split('id="redaction"')[1]
    for said in (finding.advice, card):
        assert all(word in said for word in ("backups", "bundles", "checkpoints", "VACUUM"))
    assert accusations(world) == 0


def test_a_new_installation_has_nothing_to_report(world):
    assert tasks.redact_stored_text.name in app.conf.beat_schedule
    tasks.redact_stored_text()
    assert stored_text.redacted_again().result is Result.PASS
    assert 'id="redaction"' not in world.visitor("admin").get("/system/").text


@pytest.fixture
def leaks_everywhere(world):
    delivery = world.failed_delivery()
    world.resend(world.stepped_up("support"), delivery, ticket="DB_PASS=typed")
    failure = Failure(code="refused", message=LEAK, detail=LEAK, request_id="1234567890").as_json()
    for model in (Delivery, FailedAttempt):
        model.objects.update(response_body_excerpt=LEAK, error=LEAK)
    for model in (Feed, Command):
        model.objects.update(error=failure)
    now = timezone.now()
    for source, body in [
        ("gateway", {"x": LEAK}),
        ("waybill", {"received": LEAK, "failure": failure}),
    ]:
        Request.objects.create(source=source, created_at=now, body=canonical(body))
    set_aside_earlier({"id": "whd_1", "x": LEAK})
    for number in range(5):
        stored_earlier(world, LEAK, LEAK, name=f"act_{number}")


def set_aside_earlier(record):
    body, now = canonical(record), timezone.now()
    SetAside.objects.create(
        feed_id=f"deliveries:{ENDPOINT}",
        digest=hashlib.sha256(body.encode()).hexdigest(),
        body=body,
        first_seen_at=now,
        seen_at=now,
    )


def assert_all_done_once():
    assert RedactionRun.current().finished_at
    assert Entry.objects.scrubs().count() == RedactionRun.current().entries == 5
    assert set(Delivery.objects.values_list("response_body_excerpt", "error")) == {(CLEAN, CLEAN)}
    command = Command.objects.get()
    assert (command.ticket, command.error["request_id"]) == ("DB_PASS=typed", "1234567890")
    assert verify()[0]


def test_it_goes_on_from_wherever_it_stopped(leaks_everywhere, monkeypatch):
    monkeypatch.setattr(redacting, "BATCH", 2)
    save = RedactionRun.save
    saves = iter(range(10_000))

    def save_or_die(run, **options):
        if next(saves) % 2:
            raise SystemExit
        save(run, **options)

    monkeypatch.setattr(RedactionRun, "save", save_or_die)
    deaths = 0
    while not RedactionRun.current().finished_at:
        try:
            redacting.advance(seconds=0)
        except SystemExit:
            deaths += 1
    assert deaths > len(redacting.PLACES)
    assert_all_done_once()
    if connection.vendor == "sqlite":
        sql("VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)")
    assert b"DB_PASS=Zq1" not in stored_bytes()


def test_two_workers_do_each_batch_once(leaks_everywhere, monkeypatch):
    monkeypatch.setattr(redacting, "BATCH", 2)
    assert at_once(*[lambda: redacting.advance(seconds=60)] * 2) == [None, None]
    redacting.advance()
    assert_all_done_once()


def test_it_runs_again_only_when_the_version_rises(world, monkeypatch):
    tasks.redact_stored_text()
    _, entry = stored_earlier(world, LEAK, LEAK)
    tasks.redact_stored_text()
    assert not Entry.objects.scrubs().exists()
    monkeypatch.setattr(redaction, "VERSION", redaction.VERSION + 1)
    tasks.redact_stored_text()
    assert Entry.objects.scrubs().get().revises == entry.pk


@pytest.mark.parametrize("has_run", [False, True])
def test_records_set_aside_do_not_double(world, has_run):
    world.sync("deliveries")
    for number, (given, stored) in enumerate([*AS_1_0_0_STORED, ("plain", "plain")]):
        record = records.delivery(f"n{number}", status="retrying", note=given)
        world.sandbox.put(ENDPOINT, record)
        set_aside_earlier(record | {"note": stored})
    if has_run:
        tasks.redact_stored_text()
    for _ in range(2):
        world.sync("deliveries", "--full")  # which fails if it sets a new record aside

    notes = [json.loads(record.body)["note"] for record in SetAside.objects.all()]
    assert len(notes) == len(AS_1_0_0_STORED) + 1
    assert CLEAN in notes
    assert "Invalid signature: timestamp too old" in notes


def test_records_set_aside_that_differ_only_in_a_secret_become_one(world):
    world.sync("deliveries")
    for secret in ("Zq1", "Zq2"):
        set_aside_earlier({"note": f"pin={secret}"})
    tasks.redact_stored_text()
    assert SetAside.objects.get().body == '{"note":"pin=[redacted]"}'
