import re
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from auditlog.models import Request
from deliveries.models import Delivery, Status
from tests.support import records
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, words


def listed(visitor, url="/deliveries/", **query):
    return [row.pk for row in visitor.get(url, query).context["page"].rows]


def test_tabs_count_each_status_within_the_other_filters(world):
    world.sandbox.emit(3)
    world.sandbox.emit(2, poison=410)
    world.sandbox.emit(type="deposit.expired", poison=503)
    world.sync()
    support = world.visitor("support")
    assert "All 6 Pending 1 Delivered 3 Failed 2 Canceled 0" in support.read("/deliveries/")
    page = support.read("/deliveries/", event_type=" Deposit.Settled", status="FAILED")
    assert "All 5 Pending 0 Delivered 3 Failed 2" in page
    assert "All 2 Pending 0 Delivered 0 Failed 2" in support.read("/deliveries/", cause="gone")
    assert len(listed(support, status="failed")) == 2


def test_paging_gives_each_row_once_in_both_directions_though_times_are_tied(world):
    world.sandbox.emit(120)
    world.sync("deliveries")
    support, pages, query = world.visitor("support"), [], {}
    while query is not None:
        pages.append(support.get("/deliveries/", query).context["page"])
        query = {"after": pages[-1].after} if pages[-1].after else None
        world.advance(1)
        world.sandbox.emit()
        world.sync("deliveries")

    assert [len(page.rows) for page in pages] == [50, 50, 20]
    assert len({row.pk for page in pages for row in page.rows}) == 120
    assert listed(support, before=pages[2].before) == [row.pk for row in pages[1].rows]


@pytest.mark.parametrize(
    "query",
    [
        {"status": "exploded"},
        {"endpoint": "whep_other"},
        {"since": "31/02/2026"},
        {"response_status": "5xx"},
        {"q": "x" * 501},
        {"q": "a\x00b"},
        {"after": "garbage"},
        {"after": f"{10**30}.x"},
    ],
    ids=lambda query: next(iter(query)),
)
def test_a_filter_that_can_not_be_read_lists_nothing_and_says_so(world, query):
    [event_id] = world.sandbox.emit()
    world.sync()
    response = world.visitor("support").get("/deliveries/", query)
    assert response.status_code == 400
    assert "can't be read" in words(response)
    assert event_id not in words(response)


def test_a_day_is_a_bangkok_day_in_lists_counts_and_exports(world):
    start, tick = datetime(2026, 8, 20, 17, tzinfo=UTC), timedelta(milliseconds=1)
    times = {"A": start - tick, "B": start, "C": start + DAY - tick, "D": start + DAY}
    world.advance(2 * DAY)
    for name, at in times.items():
        world.sandbox.put(ENDPOINT, records.delivery(name, at))
    world.sync("deliveries")
    support, day = world.visitor("support"), {"since": "๒๑/๐๘/๒๕๖๙", "until": "2569-08-21"}

    assert listed(support, **day) == ["whd_C", "whd_B"]
    page = support.read("/deliveries/", **day)
    assert "All 2" in page
    assert "From 21 Aug 2026 00:00:00 up to, not including, 22 Aug 2026 00:00:00." in page
    exported = world.command(
        "export", "deliveries", "--format=jsonl", "--since=21/8/2026", "--until=21 Aug 2026"
    )
    assert [row["id"] for row in records.json_lines(exported)] == ["whd_C", "whd_B"]


def test_a_poll_gets_the_content_without_the_frame(world):
    [event_id] = world.sandbox.emit()
    world.sync()
    part = world.visitor("support").get("/deliveries/", headers={"HX-Request": "true"})
    assert event_id in words(part)
    assert b"<html" not in part.content


def test_a_poll_is_answered_with_no_page_until_there_is_news(world):
    world.sync()
    support = world.visitor("support")

    def stamp():
        return re.search(r'data-stamp="(.+?)"', support.get("/deliveries/").text)[1]

    def status(stamp):
        return support.get(
            "/deliveries/", headers={"HX-Request": "true", "Waybill-Stamp": stamp}
        ).status_code

    for news in [
        lambda: (world.sandbox.emit(), world.sync()),
        lambda: support.submit("/events/evt_X/handled/", {"endpoint": ENDPOINT}),
        lambda: world.advance(20),
    ]:
        before = stamp()
        assert status(before) == 204
        news()
        assert status(before) == 200


def test_an_empty_list_is_called_empty_only_when_the_data_is_fresh(world):
    support = world.visitor("support")
    assert "there may be more" in support.read("/needs-action/")
    world.sync()
    assert "Nothing needs action" in support.read("/needs-action/")
    world.advance(HOUR)
    assert "there may be more" in support.read("/needs-action/")


def test_needs_action_lists_what_nothing_will_retry_soonest_expiry_first(world):
    stopped = []
    for _ in range(4):
        stopped += world.sandbox.emit(poison=410)
        world.advance(8 * DAY)
    world.sandbox.emit(poison=500)
    world.sync("deliveries")
    support = world.visitor("support")
    support.submit(f"/events/{stopped[2]}/handled/", {"endpoint": ENDPOINT})
    rows = support.get("/needs-action/").context["page"].rows
    assert [row.event_id for row in rows] == [stopped[1], stopped[3]]


def test_requests_filter_by_time_path_status_and_error_code(world):
    now, error = timezone.now(), {"error": {"code": "signature_invalid"}, "status": 401}
    bodies = {"request": {"amount": 150000}, "response": {"id": "dep_1"}}
    world.sandbox.put("requests", records.request("A", now - DAY, **bodies))
    world.sandbox.put(
        "requests", records.request("B", now - MINUTE, path="/v1/pay/events", **error)
    )
    world.sync()
    support = world.visitor("support")

    def found(**query):
        return [row.request_id for row in support.get("/requests/", query).context["page"].rows]

    assert found() == ["req_B", "req_A"]
    assert (
        found(until="2026-08-20")
        == found(path="DEPOSITS")
        == found(request_id="req_A")
        == ["req_A"]
    )
    assert found(status=401) == found(error_code="Signature_Invalid") == ["req_B"]
    page = words(support.get("/search/", {"q": "req_A"}, follow=True))
    assert 'Sent{ "amount": 150000 } Came back{ "id": "dep_1" }' in page


def test_text_from_the_gateway_stays_text_on_every_page(world):
    markup = '"><img src=x onerror=alert(1)>'
    fields = {"event_type": markup, "error": markup, "response_body_excerpt": markup}
    world.sandbox.put(ENDPOINT, records.delivery(markup, status="failed", **fields))
    world.sandbox.put("actions", records.action(markup, action=markup, actor={"email": markup}))
    world.sandbox.put("requests", records.request(markup, path=markup, method=markup))
    world.sync()
    lead, row = world.visitor("lead"), Delivery.objects.get()
    lead.submit(f"/events/{row.event_id}/note/", {"text": markup})
    urls = ["/deliveries/", "/needs-action/", "/audit/", "/requests/", f"/events/{row.event_id}/"]
    for url in [*urls, row.get_absolute_url(), f"{row.get_absolute_url()}resend/"]:
        html = lead.get(url).content.decode()
        assert "&lt;img src=x" in html
        assert "<img" not in html


@pytest.mark.parametrize("name", ["plain", "a/b c", "50%25?x=1#top", "ไทย&'\""])
def test_a_row_links_to_its_own_page_whatever_its_id_holds(world, name):
    world.sandbox.put(ENDPOINT, records.delivery(name, status="failed"))
    world.sync("deliveries")
    support, row = world.visitor("support"), Delivery.objects.get()

    def follow(url):
        href = re.search(r'<td class="main"><a href="(.*?)"', support.get(url).text)[1]
        return support.get(unescape(href)).context

    assert follow("/deliveries/")["delivery"] == row
    assert follow("/needs-action/")["history"].rows == [row]


@pytest.mark.parametrize(
    ("url", "query"),
    [("/deliveries/", "q"), ("/audit/", "q"), ("/audit/", "person"), ("/requests/", "path")],
)
def test_text_too_short_for_an_index_is_refused_only_among_many_rows(
    world, monkeypatch, url, query
):
    monkeypatch.setattr("dashboard.lists.filters.MAX_SCANNED", 5)
    world.sandbox.load(count=10, days=10)
    world.sandbox.load_actions(10, days=10)
    world.sandbox.load_requests(10, days=10)
    world.sync()
    lead, refusal = world.visitor("lead"), "Type three letters or digits in a row"
    refused = lead.get(url, {query: "q_z"})
    assert (refused.status_code, refusal in refused.text) == (400, True)
    assert lead.get(url, {query: "ไม่"}).status_code == 200
    assert lead.get(url, {query: "qz", "until": "2026-08-13"}).status_code == 200


def test_two_letters_in_the_search_box_are_found_or_refused_but_never_missed(world, monkeypatch):
    world.sandbox.put(ENDPOINT, records.delivery("X", response_body_excerpt="a qz b"))
    world.sandbox.load(count=10)
    world.sync("deliveries")
    support = world.visitor("support")
    assert listed(support, "/search/", q="qz") == ["whd_X"]
    monkeypatch.setattr("dashboard.lists.filters.MAX_SCANNED", 5)
    page = support.read("/search/", q="qz")
    assert ("Type three letters" in page, "Nothing matches" in page) == (True, False)


def test_tabs_count_beyond_the_page_when_a_filter_leaves_more_than_one(world):
    world.sandbox.emit(55)
    world.sandbox.emit(2, poison=410)
    world.sync("deliveries")
    support = world.visitor("support")
    first = support.get("/deliveries/", {"since": "2026-08-21"})
    second = support.get(
        "/deliveries/", {"since": "2026-08-21", "after": first.context["page"].after}
    )
    for page in (first, second):
        assert "All 57 Pending 0 Delivered 55 Failed 2" in words(page)


def test_routine_reads_that_no_list_shows_do_not_count_against_a_short_text(world, monkeypatch):
    monkeypatch.setattr("dashboard.lists.filters.MAX_SCANNED", 1)
    world.sync()
    assert Request.objects.filter(is_routine=True).count() > 1
    assert world.visitor("support").get("/requests/", {"path": "/v1/bo"}).status_code == 200


def test_an_id_in_a_filter_finds_its_rows_in_any_letter_case(world):
    lost, also_lost, _other = world.sandbox.emit(3, poison=410)
    world.sandbox.put("requests", records.request("01K3"))
    world.sandbox.put("actions", records.action("01K4", target={"id": "wd_01K5"}))
    world.sync()
    lead, row = world.visitor("lead"), Delivery.objects.get(event_id=lost)

    def found(url, column, **query):
        return sorted(getattr(each, column) for each in lead.get(url, query).context["page"].rows)

    for spell in (str, str.lower, str.upper, lambda text: f"“{text}”"):
        for url in ("/deliveries/", "/needs-action/"):
            assert found(url, "event_id", q=spell(lost)) == [lost]
            assert found(url, "event_id", q=spell(row.pk)) == [lost]
        assert found("/requests/", "request_id", request_id=spell("req_01K3")) == ["req_01K3"]
        assert found("/audit/", "target", target=spell("wd_01K5")) == ["wd_01K5"]
        assert found("/audit/", "target", q=spell("act_01K4")) == ["wd_01K5"]
    assert found("/deliveries/", "event_id", q=f"{lost}, {also_lost}") == sorted([lost, also_lost])
    assert "the text names 1 known event" in lead.read("/deliveries/", q=f"{lost} evt_01NONE")
    for name in ("deliveries", "needs-action"):
        exported = world.command("export", name, "--format=jsonl", f"--text={lost.lower()}")
        assert [each["event_id"] for each in records.json_lines(exported)] == [lost]


def test_an_id_is_looked_up_and_not_searched_for_in_every_answer(world):
    [event_id] = world.sandbox.emit()
    world.sync("deliveries")
    support = world.visitor("support")
    with CaptureQueriesContext(connection) as queries:
        assert event_id in support.read("/deliveries/", q=event_id)
    assert not any('"response_body_excerpt" LIKE' in query["sql"] for query in queries)
    assert not any('"response_body_excerpt"::text) LIKE' in query["sql"] for query in queries)


@pytest.mark.parametrize("url", ["/deliveries/", "/needs-action/"])
def test_a_family_of_types_lists_each_of_them_and_names_them(world, url):
    for event_type in ("deposit.settled", "deposit.expired", "withdrawal.approved"):
        world.sandbox.emit(type=event_type, poison=410)
    world.sync("deliveries")
    support = world.visitor("support")
    for typed in ("deposit", "Deposit.*"):
        assert len(listed(support, url, event_type=typed)) == 2
        page = support.read(url, event_type=typed)
        assert "Of these types: deposit.expired, deposit.settled" in page
    assert len(listed(support, url, event_type="deposit.settled")) == 1
    assert listed(support, url, event_type="deposit.settle") == []


def tab_counts(visitor, **query):
    tabs = visitor.get("/deliveries/", query).context["tabs"]
    return {status: str(count) for status, _label, count in tabs if count}


def recount(rows):
    counts = {status: rows.filter(status=status).count() for status in Status.values}
    return {status: f"{count:,}" for status, count in {"": rows.count(), **counts}.items()}


@pytest.mark.slow
def test_a_period_is_counted_exactly_on_ten_thousand_rows(world, monkeypatch):
    world.sandbox.load(count=10_100, days=30, pending=178)
    world.sync("deliveries")
    support, rows = world.visitor("support"), Delivery.objects.all()
    first, last = (datetime(2026, 8, day, 4, 12, tzinfo=UTC) for day in (1, 20))
    assert tab_counts(support, since="2026-08-01 11:12") == recount(
        rows.filter(created_at__gte=first)
    )

    monkeypatch.setattr("dashboard.lists.counts.MAX_COUNTED", 100)
    for query, expected in [
        ({"since": "2026-08-01 11:12"}, rows.filter(created_at__gte=first)),
        ({"until": "2026-08-01 11:11"}, rows.filter(created_at__lt=first)),
        (
            {"since": "2026-08-01 11:12", "until": "2026-08-20 11:11", "event_type": "deposit"},
            rows.filter(
                created_at__gte=first, created_at__lt=last, event_type__startswith="deposit."
            ),
        ),
    ]:
        assert tab_counts(support, status="pending", **query) == recount(expected)
    assert tab_counts(support, response_status=200) == {}


@pytest.mark.parametrize("url", ["/deliveries/", "/needs-action/", "/audit/", "/requests/"])
def test_values_at_the_edges_get_a_page_or_a_form_error(world, url):
    world.sandbox.emit(poison=410)
    world.sync()
    lead = world.visitor("lead")
    for query in [
        {"since": "2026-08-21 11:12+23:59"},
        {"until": "2026-08-21 11:12-16:00"},
        {"until": "9999-12-31"},
        {"after": "1.a\x00b"},
        {"before": f"{10**18}.1"},
    ]:
        assert lead.get(url, query).status_code == 400, query
    for query in [
        {"since": "1970-01-01 00:00+14:00", "until": "2399-12-31 23:59:59-14:00"},
        {"after": f"1.{10**30}"},
        {"before": f"1.-{10**30}"},
        {"after": "-62135596800000000.1"},
        {"before": "253402300799999999.1"},
    ]:
        assert lead.get(url, query).status_code == 200, query
    huge = dict.fromkeys(["response_status", "status", "after_entry", "endpoint"], 10**30)
    assert lead.get(url, huge).status_code == 400
