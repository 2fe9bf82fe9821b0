import io

import pytest
from django.core.exceptions import PermissionDenied
from django.core.management import CommandError
from django.db import DatabaseError

from accounts.models import SYSTEM
from auditlog.models import Entry
from auditlog.trail import chain, scrubbing, trail
from gateway.schemas import canonical
from tests.auditlog.trails import action, full_access, sql, verify

SECRET = 'รหัส"hunter2'


@pytest.fixture
def leaked(world):
    world.sandbox.put("actions", action("act_1", details=[{"note": f"use {SECRET} today"}]))
    world.sync("actions")
    return Entry.objects.get(gateway_id="act_1")


@pytest.fixture
def scrub(world, monkeypatch):
    def run(*entries, secret=SECRET, reason="Ticket 7"):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{secret}\n"))
        return world.command("scrub", *map(str, entries), "--reason", reason)

    return run


def test_the_secret_goes_the_chain_holds_and_an_entry_says_so(world, leaked, scrub):
    scrub(leaked.pk, reason=f"It held {SECRET}")
    world.sync("actions", "--full")

    assert not Entry.objects.filter(body__contains="hunter2").exists()
    assert Entry.objects.get(gateway_id="act_1").data["details"] == [
        {"note": "use [redacted] today"}
    ]
    assert verify()[0]
    auditor = world.visitor("auditor")
    assert "Secret removed" in auditor.read(leaked.get_absolute_url())
    said = f"system removed a secret from entry {leaked.pk}: It held [redacted]"
    assert said in auditor.read("/audit/exceptions/")


def test_a_scrubbed_body_can_be_scrubbed_again_but_not_changed_or_put_back(leaked, scrub):
    scrub(leaked.pk)
    scrub(leaked.pk, secret=" today")
    assert verify()[0]
    with pytest.raises(DatabaseError, match="append-only"):
        leaked.save(update_fields=["body"])
    with full_access():
        leaked.save()
    assert verify() == (False, f"Entry {leaked.pk} was edited.")


def test_an_unsigned_record_of_a_scrub_excuses_nothing(leaked):
    forged = trail.draft(SYSTEM, chain.SCRUBBED, f"entry:{leaked.pk}", revises=leaked.pk)
    forged.body = canonical({"entry": leaked.pk, "digest": chain.digest("{}"), "reason": "x"})
    trail.append([forged])
    with full_access():
        sql(f"UPDATE auditlog_entry SET body = '{{}}' WHERE number = {leaked.pk}")
    assert verify() == (False, f"Entry {leaked.pk} was edited.")


def test_a_copy_of_an_earlier_scrub_does_not_undo_a_later_one(leaked, scrub):
    scrub(leaked.pk)
    half_clean, record = Entry.objects.filter(pk__gte=leaked.pk).order_by("pk")
    scrub(leaked.pk, secret=" today")
    trail.append([record])
    with full_access():
        half_clean.save()
    assert verify() == (False, f"Entry {leaked.pk} was edited.")


def test_a_scrub_does_not_cover_up_an_edit(leaked, scrub):
    with full_access():
        sql("UPDATE auditlog_entry SET body = replace(body, 'wd_1', 'wd_2')")
    with pytest.raises(CommandError, match="has been tampered with"):
        scrub(leaked.pk)


def test_a_mistake_changes_nothing(leaked, scrub):
    for entries, options, error in [
        ([leaked.pk, 1], {}, "entry 1 does not hold that text"),
        ([leaked.pk, 10**30], {}, "There is no entry"),
        ([leaked.pk], {"secret": "use"}, "at least 6 characters"),
        ([leaked.pk], {"secret": "x" * 20_000}, "at most 10,000 characters"),
        ([leaked.pk], {"reason": " "}, "Give a reason"),
    ]:
        with pytest.raises(CommandError, match=error):
            scrub(*entries, **options)
    assert Entry.objects.order_by("pk").last().body == leaked.body


def test_other_entries_with_the_secret_are_named(world, leaked, scrub):
    world.sandbox.put("actions", action("act_2", note=SECRET))
    world.sync("actions")
    with pytest.raises(CommandError, match=f"still in: entry {leaked.pk + 1}"):
        scrub(leaked.pk)


def test_an_auditor_cannot_scrub(world, leaked):
    with pytest.raises(PermissionDenied):
        scrubbing.scrub(world.person("auditor"), [leaked.pk], SECRET, reason="Ticket 7")
