import pytest
from django.utils import timezone

from auditlog.models import Entry, Request
from config.celery import app
from deliveries import tasks
from deliveries.events import marks, notes
from deliveries.mirror import disables, retention
from deliveries.models import Command, Delivery, Hour, WaitingEvent
from deliveries.replays import plans, report
from tests.production.shell import COMPLETE
from tests.support import records, recovery
from tests.support.demo import clean_environment
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, at_once, waybill


@pytest.fixture(autouse=True)
def sixty_days(settings, monkeypatch):
    settings.RETENTION_DAYS = 60
    monkeypatch.setattr(retention, "BATCH", 7)
    monkeypatch.setattr(retention, "SECONDS_BETWEEN_BATCHES", 0)


def age(world, days=70):
    """One event now, which is kept as the last before the limit, and one after those days."""
    world.advance(MINUTE)
    bounds = world.sandbox.emit()
    world.advance(days * DAY)
    bounds += world.sandbox.emit()
    world.connect_mirror()
    world.sync()
    return set(bounds)


def event_ids():
    return set(Delivery.objects.values_list("event_id", flat=True))


def mirrored_requests():
    return Request.objects.filter(source="gateway")


@pytest.fixture
def history(world):
    world.sandbox.load(count=300, days=100)
    world.sandbox.load_requests(100, days=100)
    world.sandbox.load_actions(30, days=100)
    world.sync()


def test_nothing_is_pruned_by_default(world, history, settings):
    settings.RETENTION_DAYS = None
    tasks.prune_history()
    records.assert_deliveries_equal(world.sandbox)
    records.assert_logs_equal(world.sandbox)


def test_the_setting_is_off_by_default_and_never_shorter_than_planning_needs(tmp_path):
    def read(days):
        env = clean_environment(tmp_path, **COMPLETE, RETENTION_DAYS=days)
        return waybill("diffsettings", env=env, cwd=tmp_path)

    assert "RETENTION_DAYS = None" in read("").stdout
    assert "RETENTION_DAYS must be a whole number from 60" in read(59).stderr
    assert tasks.prune_history.name in app.conf.beat_schedule


def test_old_rows_go_in_batches_and_the_counts_follow_and_the_trail_stays(world, history):
    limit, entries = timezone.now() - 60 * DAY, Entry.objects.count()
    recent = set(Delivery.objects.filter(created_at__gte=limit))
    recent_requests = set(mirrored_requests().filter(created_at__gte=limit))
    assert Delivery.objects.count() - len(recent) > 10 * retention.BATCH

    tasks.prune_history()
    assert recent <= set(Delivery.objects.all())
    assert Delivery.objects.filter(created_at__lt=limit - 5 * DAY).count() == 0
    assert set(mirrored_requests()) == recent_requests
    assert not Hour.objects.filter(start__lt=limit - 5 * DAY).exists()
    records.assert_rollups_equal_a_recount()
    assert Entry.objects.count() == entries
    assert "intact" in world.command("verify")


def test_a_full_walk_does_not_bring_them_back_until_the_setting_goes(world, history, settings):
    tasks.prune_history()
    left = event_ids(), set(mirrored_requests())
    world.sandbox.put("actions", records.action("late", timezone.now() - 90 * DAY))
    world.sync("--full")
    assert (event_ids(), set(mirrored_requests())) == left
    assert Entry.objects.filter(gateway_id="act_late").exists()

    settings.RETENTION_DAYS = None
    world.sync("--full")
    records.assert_deliveries_equal(world.sandbox)
    records.assert_logs_equal(world.sandbox)
    records.assert_rollups_equal_a_recount()


def test_pruning_beside_a_pass_and_another_pruner_keeps_the_counts(world, history):
    world.sandbox.emit(200)
    assert (
        at_once(tasks.prune_history, tasks.prune_history, lambda: world.sync() and None)
        == [None] * 3
    )
    records.assert_rollups_equal_a_recount()


def test_what_never_arrived_and_what_people_did_keep_their_events_whole(world):
    resent, noted, marked, forgotten = (world.failed_delivery() for _ in range(4))
    support = world.stepped_up("support")
    world.resend(support, resent)
    world.run(MINUTE)
    notes.add_note(support, noted.event_id, "Asked about")
    marks.mark_handled(support, ENDPOINT, marked.event_id)
    bounds = age(world)

    tasks.prune_history()
    assert event_ids() == bounds | {row.event_id for row in (resent, noted, marked, forgotten)}
    assert WaitingEvent.objects.filter(event_id=forgotten.event_id).exists()
    command = Command.objects.get()
    assert command.new_delivery().status == "delivered"
    assert Request.objects.filter(request_id=command.request_id, method="POST").exists()
    records.assert_rollups_equal_a_recount()


@pytest.mark.slow
def test_a_replays_report_reads_the_same_and_its_disable_stays_over(world):
    recovery.outage(world, per_minute=0.05)
    world.advance(HOUR)
    replay = recovery.recover(world)
    world.sandbox.traffic(0)
    age(world)
    before, rows = report.report(replay, timezone.now()), Delivery.objects.count()

    tasks.prune_history()
    assert Delivery.objects.count() < rows
    assert report.report(replay, timezone.now()) == before
    assert set(replay.events.values_list("event_id", flat=True)) <= event_ids()
    assert disables.periods(world.endpoint, timezone.now()) == []


def test_an_old_failure_stays_with_its_recent_resend(world):
    made = timezone.now() - 70 * DAY
    for record in [
        records.delivery("lost", made, status="failed", attempt=11, response_status=500),
        records.delivery("again", made + 20 * DAY, event_id="evt_lost", resend=True),
        records.delivery("plain", made + HOUR),
        records.delivery("last", made + 2 * HOUR),
    ]:
        world.sandbox.put(ENDPOINT, record)
    world.sync("deliveries")
    tasks.prune_history()
    assert {row.pk for row in Delivery.objects.all()} == {"whd_lost", "whd_again", "whd_last"}


def test_an_endpoint_disabled_long_ago_keeps_its_state_and_its_plan(world):
    world.sandbox.load(count=20, days=10)
    world.sandbox.emit()
    world.advance(HOUR)
    world.sandbox.handler(mode=502)
    world.sandbox.emit(3)
    world.advance(HOUR)
    world.sandbox.disable()
    world.advance(70 * DAY)
    world.connect_mirror()
    world.sync("deliveries")

    def outlook():
        world.sync("deliveries")
        return world.health, plans.for_recovery(world.endpoint, timezone.now()).as_json()

    before, rows = outlook(), Delivery.objects.count()
    tasks.prune_history()
    assert Delivery.objects.count() < rows
    assert outlook() == before
    assert before[0].state == "disabled"
    assert before[1]["commands"]
