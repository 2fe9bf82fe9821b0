"""The audit's pages and exports claim no more than was checked."""

import csv
import io
import json
import os
import re

import pytest

from auditlog.models import Entry
from tests.auditlog.test_bundles import Desk, read
from tests.auditlog.trails import full_access, sql, verify, write_notes
from tests.support import recovery
from tests.support.world import DAY, HOUR, MINUTE, environment, waybill

FAILED = "The trail has failed its check."


def greens(response):
    """The green parts of a page, leaving out its frame."""
    content = response.text.partition('id="tabs"')[2]
    return re.findall(r'class="answer good"|href="#i-good"', content)


def edit(*numbers):
    with full_access():
        for number in numbers:
            sql(f"UPDATE auditlog_entry SET body = '{{}} ' WHERE number = {number}")
    assert not verify()[0]


@pytest.fixture
def auditor(world):
    """A signed-in auditor, with a mirrored, signed and verified trail."""
    world.sandbox.load_actions(3)
    write_notes(5)
    world.sync("actions")
    assert verify()[0]
    return world.visitor("auditor")


def test_a_failed_check_is_on_every_page_and_its_entries_are_marked(auditor):
    pages = ["/audit/", "/audit/exceptions/", "/audit/proof/"]
    assert all(greens(auditor.get(page)) for page in pages)
    edit(3, 5)
    for page in [*pages, "/audit/3/", "/audit/4/"]:
        assert f"{FAILED} Entry 3 was edited." in auditor.read(page)
        assert not greens(auditor.get(page))
    assert "no exceptions" not in auditor.read("/audit/exceptions/")
    rows = re.findall(r'<tr id="entry-(\d+)">(.*?)</tr>', auditor.get("/audit/").text, re.DOTALL)
    assert {number for number, row in rows if "Fails the check" in row} == {"3", "5"}
    marked = ["Fails the check" in auditor.read(f"/audit/{number}/") for number in (3, 4, 5)]
    assert marked == [True, False, True]


def test_a_failed_check_is_in_a_replays_chain_of_evidence(world):
    world.failed_delivery()
    world.sandbox.emit()
    replay = recovery.recover(world)
    edit(Entry.objects.get(action="replay.approved").pk)
    page = world.visitor("auditor").read(replay.get_absolute_url())
    assert FAILED in page
    assert f"approved {replay}. Fails the check" in page


def test_a_failed_check_is_on_every_download_and_the_formats_hold(auditor):
    def get(name):
        response = auditor.get(name)
        return response, b"".join(response.streaming_content)

    names = ["/export/actions.csv", "/export/actions.jsonl", "/audit/bundle.zip"]
    before = [get(name) for name in names]
    assert not any("FAILED" in response["Content-Disposition"] for response, _ in before)
    edit(3)
    after = [get(name) for name in names]
    assert all("TRAIL-FAILED" in response["Content-Disposition"] for response, _ in after)
    assert {response["Waybill-Trail-Check"] for response, _ in after} == {"failed"}

    old, new = (list(csv.reader(io.StringIO(each[0][1].decode()))) for each in (before, after))
    assert {len(row) for row in new} == {len(old[0])}
    lines = [json.loads(line) for line in after[1][1].splitlines()]
    assert {line["trail_check"] for line in lines} == {"failed"}
    assert [line["number"] for line in lines if line["is_at_fault"]] == [3]
    assert "FAILED" not in auditor.get("/export/deliveries.csv")["Content-Disposition"]


@pytest.mark.slow
def test_a_collector_is_told_and_goes_on_collecting(auditor):
    edit(3)
    for after, is_empty in [(0, False), (999, True)]:
        done = waybill("export", "actions", "--format=jsonl", "--after", after, env=environment())
        assert (done.returncode, not done.stdout) == (0, is_empty)
        assert f"{FAILED} Entry 3 was edited." in done.stderr


def test_a_bundle_that_leaves_the_fault_out_still_fails(ten_entries, tmp_path):
    desk = Desk(tmp_path)
    assert "no check of the whole trail" in desk.verify(desk.bundle(after_entry=8))[1]
    edit(3)
    has_passed, said = desk.verify(desk.bundle(after_entry=8))
    assert not has_passed
    assert "had failed its check. Entry 3 was edited." in said


def test_a_failure_found_by_a_fast_clock_is_not_forgotten(world, auditor):
    world.clock.shift(7 * HOUR)
    edit(3)
    world.clock.shift(-7 * HOUR)
    assert FAILED in auditor.read("/audit/")


def test_a_trail_that_was_not_checked_lately_earns_no_green(world, auditor):
    world.advance(3 * DAY)
    world.sync("actions")
    world.advance(MINUTE)
    world.sync("actions")
    auditor = world.visitor("auditor")
    for page in ("/audit/", "/audit/exceptions/", "/audit/proof/"):
        response = auditor.get(page, {"since": "2026-08-24 10:00"})
        assert "has not been checked lately" in response.text
        assert not greens(response)


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        ({"since": "2030-01-01", "until": "2030-12-31"}, "This period has not happened yet."),
        ({"since": "2030-01-01"}, "This period has not happened yet."),
        ({"since": "2026-08-21 10:00", "until": "2026-08-31"}, "This period has not ended yet."),
        ({"since": "2026-08-21 10:00", "until": "2026-08-21 10:00"}, "has not been read yet"),
        ({"until": "2026-08-01"}, "was not running in this period"),
    ],
)
def test_a_period_that_was_not_all_seen_is_not_called_clean(
    world, auditor, tmp_path, period, expected
):
    world.advance(1.5 * MINUTE)
    response = auditor.get("/audit/exceptions/", period)
    assert expected in response.text
    assert "There are no exceptions" not in response.text
    assert not greens(response)
    desk = Desk(tmp_path)
    assert expected in desk.verify(desk.bundle(**period))[1]


def test_an_exports_filters_are_recorded_as_they_were_typed(ten_entries, tmp_path):
    typed = "signature: key rotated, ORD-20260821-000123"
    bundle = Desk(tmp_path).bundle(q=typed)
    assert json.loads(read(bundle, "manifest.json"))["filter"] == {"q": typed}
    assert Entry.objects.latest("pk").facts["filters"] == {"q": typed}


def run_at_home(home, *arguments, **more):
    env = {"HOME": str(home), "PATH": os.environ["PATH"], **more}
    env |= {name: os.environ[name] for name in ["PYTHONPATH"] if name in os.environ}
    return waybill(*arguments, env=env, cwd=home)


@pytest.mark.parametrize(
    "command", ["verify", "verify --show-key", "export actions --format bundle", "status"]
)
def test_where_waybill_is_not_set_up_nothing_is_created(tmp_path, command):
    done = run_at_home(tmp_path, *command.split())
    assert (done.returncode, done.stdout) == (1, "")
    assert "not set up here" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_real_database_is_not_given_a_new_key(ten_entries, tmp_path, settings):
    database = {"DATABASE_URL": environment()["DATABASE_URL"]}
    assert "no signing key" in run_at_home(tmp_path, "verify", "--show-key", **database).stderr
    given = {"AUDIT_SIGNING_KEY": settings.AUDIT_SIGNING_KEYS[0]}
    assert run_at_home(tmp_path, "verify", "--show-key", **given).stdout == verify("--show-key")[1]
    assert list(tmp_path.iterdir()) == []


def test_a_key_that_signed_nothing_is_not_handed_out(ten_entries, settings):
    settings.AUDIT_SIGNING_KEYS = ["a stray key " * 3]
    has_passed, said = verify("--show-key")
    assert not has_passed
    assert "did not sign the trail" in said
