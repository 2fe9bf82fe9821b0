import csv
import io
import json
from datetime import date

import pytest

from auditlog.models import Entry
from dashboard.forms.audit import presets
from tests.auditlog.trails import action, write_notes
from tests.support.world import DAY, START, words

PAGES = ["", "1/", "exceptions/", "proof/", "bundle.zip", "public-key.pem"]


def listed(page):
    ids = dict(Entry.objects.values_list("pk", "gateway_id"))
    return [ids[row.pk] for row in page.context["page"].rows]


def pull(world, *options):
    lines = world.command("export", "actions", "--format", "jsonl", *options).splitlines()
    return [json.loads(line)["number"] for line in lines]


@pytest.mark.parametrize(("key", "status"), [("support", 403), ("admin", 403), ("lead", 200)])
def test_only_those_who_may_read_the_trail_can(world, key, status):
    visitor = world.visitor(key)
    assert {visitor.get(f"/audit/{page}").status_code for page in PAGES} == {status}


def test_each_filter_narrows_the_list(world):
    other = {"actor": {"id": "usr_2", "email": "lek@shop.example"}, "target": {"id": "clm_7"}}
    world.sandbox.put("actions", action("act_1", START - DAY))
    world.sandbox.put("actions", action("act_2", action="claim.opened", why="ยอดไม่ตรง", **other))
    world.sync("actions")
    auditor = world.visitor("auditor")
    for query in (
        {"person": "LEK@"},
        {"person": "usr_2"},
        {"action": "claim"},
        {"target": "clm_7"},
        {"q": "ไม่ตรง"},
        {"source": "gateway", "since": "21/08/2569"},
    ):
        assert listed(auditor.get("/audit/", query)) == ["act_2"], query
    for page in ("", "exceptions/", "bundle.zip"):
        assert auditor.get(f"/audit/{page}", {"since": "31/02/2026"}).status_code == 400


def test_presets_are_whole_months_and_quarters():
    assert [(each.since, each.until) for each in presets(date(2028, 3, 31))] == [
        (None, None),
        ("2028-03-01", "2028-03-31"),
        ("2028-02-01", "2028-02-29"),
        ("2028-01-01", "2028-03-31"),
        ("2027-10-01", "2027-12-31"),
    ]


def test_last_quarter_ends_at_midnight_in_bangkok_on_every_tab(world):
    world.sandbox.put("actions", action("act_in", created_at="2026-06-30T16:59:59.999Z"))
    world.sandbox.put("actions", action("act_out", created_at="2026-06-30T17:00:00.000Z"))
    world.sync("actions")
    auditor, query = world.visitor("auditor"), "?since=2026-04-01&amp;until=2026-06-30"
    assert f"/audit/{query}" in auditor.get("/audit/").text

    page = auditor.get(f"/audit/{query.replace('amp;', '')}")
    assert listed(page) == ["act_in"]
    assert all(f"/audit/{link}{query}" in page.text for link in ("exceptions/", "bundle.zip"))


def test_an_unknown_action_shows_whole_and_stays_text(world):
    record = action(
        "act_1", action="<b>kyc.%(x)s</b>", extra={"qr_payload": "0002", "tier": "gold"}
    )
    world.sandbox.put("actions", record)
    world.sync("actions")
    page = world.visitor("auditor").get(Entry.objects.theirs().get().get_absolute_url())
    assert "nok@shop.example did <b>kyc.%(x)s</b> to wd_1." in words(page)
    assert '"qr_payload": "[redacted]", "tier": "gold"' in words(page)
    assert "<b>kyc" not in page.text


def test_only_three_fields_of_a_review_are_kept(world):
    review = {"escalated": True, "four_eyes_required": False, "estimated_resolution_bucket": "1h"}
    world.sandbox.put("actions", action("act_1", data={"review": review | {"staff": "Somsak"}}))
    world.sync("actions")
    entry = Entry.objects.theirs().get()
    assert entry.data["data"] == {"review": review}
    page = world.visitor("auditor").read(entry.get_absolute_url())
    assert "EscalatedYesNeeds a second reviewerNoExpected to be resolved1h" in page
    assert "names and notes don't exist here" in page


def test_an_entry_keeps_the_name_that_its_actor_had(world):
    auditor = world.visitor("auditor")
    auditor.get("/export/actions.csv")
    name, auditor.person.name = auditor.person.name, "Renamed"
    auditor.person.save()
    assert f"{name} exported actions as csv." in auditor.read("/audit/")


def test_a_collector_pulls_each_entry_once_even_a_late_one(world):
    write_notes(2)
    first = pull(world, "--after", "0")
    assert pull(world, "--after", str(first[-1])) == []

    world.sandbox.put("actions", action("act_late", START - 9 * DAY))
    world.sync("actions")
    second = pull(world, "--after", str(first[-1]))
    assert first + second == list(range(1, Entry.objects.count() + 1))


def test_an_export_holds_what_the_page_did_and_not_its_own_entry(world):
    write_notes(2)
    assert pull(world, "--text", "ไม่พบรายการ") == [2, 3]


def test_csv_opens_in_excel_with_thai_and_no_formulas(world):
    name = 'ไม่พบรายการ, "ลองใหม่"\nอีกครั้ง'
    world.sandbox.put("actions", action("act_1", actor={"email": name}, target={"id": "=1+1"}))
    world.sync("actions")
    response = world.visitor("auditor").get("/export/actions.csv", {"source": "gateway"})
    data = b"".join(response.streaming_content)
    assert data.startswith(b"\xef\xbb\xbf")
    [row] = csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    assert (row["actor_name"], row["target"]) == (name, "'=1+1")


def test_the_list_makes_no_query_per_row(world, django_assert_max_num_queries):
    world.sandbox.load_actions(60)
    world.sync("actions")
    auditor = world.visitor("auditor")
    with django_assert_max_num_queries(20):
        assert len(listed(auditor.get("/audit/"))) == 50
