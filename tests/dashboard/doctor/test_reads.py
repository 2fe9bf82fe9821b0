import json

import pytest
from django.core.management import call_command
from django.utils import timezone

from deliveries.health import damage, measurements
from deliveries.models import Delivery, Endpoint, FailedAttempt
from gateway.models import Feed
from tests.support import programs
from tests.support.world import ENDPOINT, HOUR, MINUTE


def test_a_gateway_as_assumed_passes_by_gets_alone_and_nothing_is_mirrored(busy, doctor):
    report = doctor()
    assert report.failures == []
    for name in ["token", "endpoint whep_A", "cursor", "action log", "request log", "clock skew"]:
        assert report.says(name, "pass")
    assert {call["method"] for call in busy.sandbox.calls()} == {"GET"}
    assert not Delivery.objects.exists()
    assert not Feed.objects.exists()


def test_an_empty_gateway_proves_nothing_and_fails_nothing(doctor):
    report = doctor()
    assert report.failures == []
    for name in ["delivery order", "status filter", "action log", "attempt numbers", "late rows"]:
        assert report.says(name, "not enough data")


def test_a_gateway_that_is_not_there_fails_once(doctor, settings):
    settings.GATEWAY_URL = f"http://127.0.0.1:{programs.free_port()}"
    assert doctor().failures == ["gateway"]


def test_an_address_with_the_version_in_it(doctor, settings):
    settings.GATEWAY_URL += "/v1"
    assert doctor().says("gateway", "fail", "without /v1")


def test_a_refused_token_fails_once(doctor, settings):
    settings.BO_OIDC_ACCESS_TOKEN = "sk_live_not_for_this"
    report = doctor()
    assert report.failures == ["token"]
    assert "not_for_this" not in report.output


def test_each_endpoint_has_its_own_line(busy, doctor, settings):
    settings.GATEWAY_ENDPOINTS = {"whep_typo": "", ENDPOINT: ""}
    report = doctor()
    assert report.failures == ["endpoint whep_typo"]
    assert report.says("endpoint whep_typo", "fail", "GATEWAY_ENDPOINTS")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"kind": "status", "status": 403}, "let this operator"),
        ({"kind": "status", "status": 400}, "GATEWAY_PAGE_SIZE"),
        ({"kind": "status", "status": 429}, "GATEWAY_READS_PER_SECOND"),
        ({"kind": "html"}, "HTTP 502"),
        ({"kind": "drop"}, "GATEWAY_TIMEOUT"),
        ({"kind": "raw", "body": "[1]"}, "not a page"),
    ],
)
@pytest.mark.parametrize(
    ("path", "name"), [("deliveries", "endpoint whep_A"), ("action-logs", "action log")]
)
def test_a_list_that_cannot_be_read_fails_alone(world, doctor, fault, words, path, name):
    world.sandbox.fault(**fault, path=path, times=None)
    report = doctor()
    assert report.failures == [name]
    assert report.says(name, "fail", words)


def test_a_delivery_of_another_shape(world, doctor):
    world.sandbox.emit(2)
    world.sandbox.put(ENDPOINT, world.sandbox.deliveries()[0] | {"status": "paused"})
    assert doctor().says("endpoint whep_A", "fail", "1 of 2 records can't be read")


def test_another_cursor_name_is_found_and_mends_sync(world, doctor, settings):
    settings.GATEWAY_PAGE_SIZE = 2
    world.sandbox.emit(3)
    world.sandbox.behave(cursor_param="starting_after")
    report = doctor()
    assert report.failures == ["cursor"]

    settings.GATEWAY_CURSOR_PARAM = report.suggestion("GATEWAY_CURSOR_PARAM")
    assert doctor().says("cursor", "pass", "`starting_after`")
    world.sync("deliveries")
    assert Delivery.objects.count() == 3


def test_a_cursor_name_that_cannot_be_guessed(busy, doctor):
    busy.sandbox.behave(cursor_param="bookmark_v2")
    assert doctor().says("cursor", "fail", "Ask the gateway for the parameter's name")


@pytest.mark.parametrize(
    ("fault", "words"), [("refuse_cursor", "refuses `cursor`"), ("cursor_loop", "circle")]
)
def test_cursors_that_lead_nowhere(busy, doctor, fault, words):
    busy.sandbox.fault(fault, times=None)
    assert doctor().says("cursor", "fail", words)


@pytest.mark.parametrize(
    ("switches", "words"),
    [
        ({}, "5 min old still resumes"),
        ({"cursor_ttl": 60}, "Cursors expire"),
        ({"cursor_kind": "offset"}, "cursors count rows"),
    ],
)
def test_a_cursor_that_the_mirror_saved_is_tried_again(busy, doctor, switches, words):
    busy.sandbox.behave(**switches)
    busy.sync("deliveries")
    busy.advance(5 * MINUTE)
    busy.sandbox.emit(3)
    assert doctor().says("saved cursors", "pass", words)


@pytest.mark.parametrize(
    ("switches", "name", "result", "words"),
    [
        ({}, "delivery order", "pass", "Newest first."),
        ({"order": "oldest"}, "delivery order", "pass", "Oldest first."),
        ({"order": "attempted"}, "delivery order", "pass", "Latest attempt first."),
        ({"order": "shuffled"}, "delivery order", "pass", "by no time that we know"),
        ({"order": "oldest"}, "action log order", "pass", "Oldest first."),
        ({"order": "shuffled"}, "request log order", "pass", "by no time that we know"),
        ({}, "status filter", "pass", "honours"),
        ({"status_filter": "ignored"}, "status filter", "pass", "ignores"),
        ({}, "page size", "pass", "50 rows a page"),
        ({"max_page_size": 20}, "page size", "pass", "GATEWAY_PAGE_SIZE=20"),
        ({}, "attempt numbers", "pass", "the last one made"),
        ({"attempt_means": "next"}, "attempt numbers", "fail", "is the next one"),
        ({}, "request id", "pass", "header"),
        ({"request_id_in": "body"}, "request id", "pass", "body"),
        ({"request_id_in": "none"}, "request id", "pass", "carries none"),
        ({"clock_skew": 20}, "clock skew", "pass", "within 30 s"),
        ({"clock_skew": 300}, "clock skew", "fail", "5 min ahead"),
        ({"clock_skew": -300}, "clock skew", "fail", "5 min behind"),
    ],
    ids=str,
)
def test_each_reading_has_its_own_diagnosis(busy, doctor, switches, name, result, words):
    busy.sandbox.behave(**switches)
    report = doctor()
    assert report.says(name, result, words)
    assert report.failures == ([name] if result == "fail" else [])


@pytest.mark.parametrize("status_filter", ["honoured", "ignored"])
def test_attempt_is_judged_though_the_first_pages_hold_no_pending_row(world, doctor, status_filter):
    world.sandbox.behave(order="oldest", attempt_means="next", status_filter=status_filter)
    world.sandbox.load(count=200, days=3)
    world.sandbox.emit(poison=500)
    if status_filter == "ignored":
        assert doctor().says("attempt numbers", "not enough data")
        world.sync("deliveries")
    assert doctor().suggestion("GATEWAY_ATTEMPT_MEANS") == "next"


@pytest.mark.parametrize(("meaning", "other", "raw"), [("next", "last", 3), ("last", "next", 2)])
def test_the_meaning_that_is_proposed_counts_attempts_truly(
    world, doctor, settings, capsys, meaning, other, raw
):
    settings.GATEWAY_ATTEMPT_MEANS = other
    world.sandbox.behave(attempt_means=meaning)
    [retried] = world.sandbox.emit(poison=500)
    [mended] = world.sandbox.emit(poison=500)
    world.sandbox.poison(mended, None)
    world.advance(MINUTE / 2)
    settings.GATEWAY_ATTEMPT_MEANS = doctor().suggestion("GATEWAY_ATTEMPT_MEANS")
    assert doctor().says("attempt numbers", "pass")

    world.sync("deliveries")
    rows = {row.event_id: (row.attempt, row.attempts_made) for row in Delivery.objects.all()}
    assert rows == {retried: (raw, 2), mended: (2, 2)}
    assert FailedAttempt.objects.get().number == 2
    call_command("export", "deliveries", "--format", "jsonl", "--status", "pending")
    assert json.loads(capsys.readouterr().out)["attempt"] == raw
    endpoint = Endpoint.objects.get()
    assert damage._retries(endpoint).by_next_attempt[:4] == [0, 0, 1, 0]
    assert measurements.gather(endpoint, Feed.objects.get(), timezone.now()).recent_failures == 3


def test_retries_off_the_documented_schedule(world, doctor):
    world.sandbox.emit(poison=500)
    [row] = world.sandbox.deliveries()
    world.sandbox.put(ENDPOINT, row | {"next_retry_at": "2026-08-21T04:00:00.000Z"})
    assert doctor().says("attempt numbers", "fail", "documented schedule")


@pytest.mark.parametrize(
    ("delay", "waited", "result", "words"),
    [
        (0, MINUTE, "pass", "The mirror has all"),
        (300, 2 * MINUTE, "pass", "at least 2 min after"),
        (3600, 30 * MINUTE, "fail", "sync --full"),
    ],
)
def test_rows_that_are_listed_late(world, doctor, delay, waited, result, words):
    world.sandbox.behave(publish_delay=delay)
    world.sandbox.emit()
    world.advance(waited)
    world.sync("deliveries")
    world.advance(HOUR)
    assert doctor().says("late rows", result, words)


@pytest.mark.parametrize("every", [2, 3, 5])
def test_empty_pages_and_small_disorder_are_no_failure(busy, doctor, every):
    busy.sandbox.behave(empty_page_every=every, disorder=20, repeats_ids=True)
    report = doctor()
    assert report.failures == []
    assert report.says("delivery order", "pass", "ewest first")
