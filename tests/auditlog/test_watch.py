"""Changed and vanished records in the gateway's log, and periods in which it went unread."""

import pytest
from django.utils import timezone

from auditlog.gateway_log import coverage
from auditlog.models import RETURNED, VANISHED, Entry
from tests.auditlog.trails import action, verify
from tests.support.world import DAY, HOUR, MINUTE, START


def targets(name):
    return sorted(Entry.objects.filter(action=name).values_list("target", flat=True))


def test_both_versions_of_a_changed_record_are_kept_and_flagged(world):
    for amount in (100, 900, 900, 100):
        world.sandbox.put("actions", action("act_1", details={"amount": amount}))
        world.sync("actions")

    first, second, third = Entry.objects.filter(gateway_id="act_1").order_by("pk")
    assert [each.data["details"]["amount"] for each in (first, second, third)] == [100, 900, 100]
    auditor = world.visitor("auditor")
    assert "Later changed" in auditor.read(first.get_absolute_url())
    page = auditor.read(second.get_absolute_url())
    assert "Changed version" in page
    assert "details.amount100900" in page
    assert auditor.read("/audit/exceptions/").count("The gateway changed its record act_1.") == 2


def test_corrected_field_settings_and_microseconds_are_no_change(world, settings):
    world.sandbox.put(
        "actions", action("act_1", created_at="2026-08-21T02:00:00.123456Z", by="Nok")
    )
    world.sync("actions")
    settings.GATEWAY_ACTION_FIELDS = settings.GATEWAY_ACTION_FIELDS | {"actor_name": "by"}
    for _ in range(2):
        world.sync("actions", "--full")
    assert Entry.objects.filter(gateway_id="act_1").count() == 2
    assert Entry.objects.current().get(gateway_id="act_1").actor_name == "Nok"
    collected = world.command("export", "actions", "--format", "jsonl", "--after", "0")
    assert collected.count('"gateway_id": "act_1"') == 2
    assert "There are no exceptions" in world.visitor("auditor").read("/audit/exceptions/")


@pytest.mark.parametrize("order", ["newest", "oldest", "shuffled"])
def test_a_vanished_record_is_flagged_once_and_aged_out_ones_are_not(world, settings, order):
    settings.GATEWAY_PAGE_SIZE = 10
    world.sandbox.behave(order=order)
    world.sandbox.load_actions(40)
    world.sync("actions")
    ids = [row["id"] for row in sorted(world.sandbox.actions(), key=lambda row: row["created_at"])]
    for record_id in (*ids[:3], ids[20], ids[-1]):
        world.sandbox.remove("actions", record_id)
    for _ in range(2):
        world.sync("actions", "--full")

    assert targets(VANISHED) == sorted([ids[20], ids[-1]])
    auditor = world.visitor("auditor")
    assert f"stopped listing its record {ids[20]}" in auditor.read("/audit/exceptions/")
    assert "Vanished" in auditor.read(Entry.objects.get(gateway_id=ids[20]).get_absolute_url())
    assert verify()[0]


def test_the_background_walk_finds_it_though_no_walk_ever_met_it(world):
    world.sandbox.load_actions(30)
    world.run(MINUTE, every=MINUTE / 2)
    world.sandbox.put("actions", action("act_late"))
    world.run(MINUTE, every=MINUTE / 2)
    world.sandbox.remove("actions", "act_late")
    world.run(7 * HOUR, every=7 * HOUR)
    assert targets(VANISHED) == ["act_late"]


def test_a_walk_that_fails_half_way_flags_nothing(world, settings):
    settings.GATEWAY_PAGE_SIZE = 10
    world.sandbox.behave(order="oldest")
    world.sandbox.load_actions(30)
    world.sync("actions")
    world.sandbox.fault("status", path="action-logs", skip=1, times=None, status=503)
    world.run(7 * HOUR, every=7 * HOUR)
    world.sandbox.clear_faults()
    world.run(2 * MINUTE, every=MINUTE)
    assert coverage.of_period(None, None, timezone.now()).last_complete_walk > START
    assert targets(VANISHED) == []


def test_a_record_that_returns_is_noted_and_filed_under_its_own_period(world):
    old = action("act_2", START - 60 * DAY)
    world.sandbox.put("actions", action("act_1", START - 90 * DAY))
    world.sandbox.put("actions", old)
    world.sync("actions")
    world.sandbox.remove("actions", "act_2")
    world.sync("actions")
    world.sandbox.put("actions", old)
    world.sync("actions")

    assert targets(VANISHED) == targets(RETURNED) == ["act_2"]
    auditor = world.visitor("auditor")
    assert "1 exception" in auditor.read("/audit/exceptions/", until="2026-06-30")
    assert "No exception" in auditor.read(
        "/audit/exceptions/", since="2026-07-01", until="2026-07-31"
    )


def test_each_period_shows_its_own_unread_periods(world):
    for wait in (MINUTE, MINUTE, 3 * HOUR, MINUTE):
        world.advance(wait)
        world.sync("actions")
    auditor = world.visitor("auditor")

    page = auditor.read("/audit/", since="2026-08-21")
    assert "mirrored since 21 Aug 2026 10:01" in page
    assert "there is only what the gateway still listed" in page
    assert "The last complete walk ended at 21 Aug 2026 13:03" in page
    assert "Unread from 21 Aug 2026 10:02 to 21 Aug 2026 13:02." in page
    assert "no unread period" in auditor.read("/audit/", since="2026-08-21 13:02")

    world.advance(HOUR)
    assert "Unread since 21 Aug 2026 13:03." in auditor.read("/audit/")
    assert "no unread period" in auditor.read("/audit/", until="2026-08-21 10:01")
    assert "was not running in this period" in auditor.read("/audit/", until="2026-08-20")


def test_with_no_mirror_nothing_is_called_clean(world):
    page = world.visitor("auditor").read("/audit/exceptions/")
    assert "has never been mirrored" in page
    assert "No exception was found, but this period is not fully covered." in page
