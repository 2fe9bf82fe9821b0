from auditlog.models import Verification
from auditlog.trail import checkpoints, trail
from config.celery import app
from dashboard.tasks import guard_trail
from deliveries.audit import checks
from deliveries.models import Notice
from tests.auditlog.trails import action, full_access, recompute, sql, verify, write_notes
from tests.support.world import DAY, HOUR, MINUTE, words


def signed():
    return [each.number for each in checkpoints.in_folder()]


def tamper():
    with full_access():
        sql("UPDATE auditlog_entry SET body = 'no longer JSON' WHERE number = 1")


def test_only_a_pass_that_added_entries_is_signed(world):
    world.sync("actions")
    assert signed() == []
    world.sandbox.put("actions", action("act_1"))
    world.sync("actions")
    world.sync("actions")
    assert signed() == [trail.last_number()]
    assert list(checkpoints.in_database()) == list(checkpoints.in_folder())


def test_the_trail_is_signed_hourly_and_checked_daily(world):
    assert "dashboard.tasks.guard_trail" in app.conf.beat_schedule
    counts = []
    for wait in (MINUTE, 59 * MINUTE, MINUTE, 23 * HOUR):
        world.clock.shift(wait)
        guard_trail()
        counts.append((len(signed()), Verification.objects.count()))
    assert counts == [(1, 1), (1, 1), (2, 1), (3, 2)]


def test_a_checkpoint_dated_in_the_future_does_not_put_off_the_next(world):
    for shift in (7 * HOUR, -7 * HOUR + MINUTE, MINUTE):
        world.clock.shift(shift)
        guard_trail()
    assert len(signed()) == 2


def test_a_broken_trail_alerts_once_a_day(world):
    tamper()
    for wait in (MINUTE, HOUR, DAY):
        world.clock.shift(wait)
        guard_trail()
        verify()
    assert [notice.data for notice in Notice.objects.all()] == [{"entry": 1}] * 2


def test_a_recomputed_chain_alerts_within_the_hour_and_does_not_stop_the_mirror(world):
    guard_trail()
    tamper()
    with full_access():
        recompute()
    world.sandbox.put("actions", action("act_1"))
    assert "1 new or changed" in world.sync("actions")

    world.clock.shift(HOUR)
    guard_trail()
    assert Notice.objects.get().kind == Notice.Kind.TRAIL_BROKEN
    assert signed() == [1]


def test_half_a_line_left_by_a_crash_is_passed_over(ten_entries, settings):
    with max(settings.AUDIT_CHECKPOINT_DIR.iterdir()).open("a") as file:
        file.write('{"number":1')
    write_notes(1)
    checkpoints.make()
    assert signed() == [4, 10, 11]
    assert verify()[0]


def test_a_folder_that_cannot_be_written_is_reported(ten_entries, settings, tmp_path, caplog):
    settings.AUDIT_CHECKPOINT_DIR = tmp_path / "unmounted"
    checkpoints.make()
    assert "could not be written" in caplog.text
    assert "The latest checkpoint is not in AUDIT_CHECKPOINT_DIR" in verify()[1]


def test_the_button_names_the_entry(world):
    auditor = world.visitor("auditor")
    assert "has not been checked yet" in auditor.read("/audit/")
    assert "The trail is intact" in words(auditor.submit("/audit/verify/"))

    tamper()
    page = auditor.submit("/audit/verify/", {"next": "/audit/proof/"})
    assert page.request["PATH_INFO"] == "/audit/proof/"
    assert "Entry 1 was edited. Open entry 1" in words(page)
    assert "no longer JSON" in auditor.read("/audit/1/")
    assert "no longer JSON" in world.command("export", "actions", "--format", "jsonl")


def test_a_long_trail_is_left_to_a_worker(world, monkeypatch):
    monkeypatch.setattr(checks, "MAX_CHECKED_IN_REQUEST", 0)
    auditor = world.visitor("auditor")
    for _ in range(2):
        assert "Checking" in words(auditor.submit("/audit/verify/"))
    guard_trail()  # as beat calls it, even if no worker was woken
    assert Verification.objects.get().finished_at
    assert "The trail is intact" in auditor.read("/audit/")


def test_a_lead_reads_the_result_but_cannot_verify(world):
    lead = world.visitor("lead")
    assert "Verify now" not in lead.read("/audit/")
    assert lead.submit("/audit/verify/").status_code == 403
