import csv
import io

import pytest
from django.core.management import CommandError
from django.utils import timezone

from auditlog.models import Entry
from tests.support import records
from tests.support.world import ENDPOINT, MINUTE


def cells(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def download(visitor, url, **query):
    return b"".join(visitor.get(url, query).streaming_content).decode()


def test_a_filtered_list_exports_all_of_its_rows_from_any_page(world):
    for n in range(300):
        name = "claim.open" if n % 5 < 2 else "withdrawal.approve"
        world.sandbox.put("actions", records.action(n, timezone.now() - n * MINUTE, action=name))
    world.sync("actions")
    auditor = world.visitor("auditor")
    after = auditor.get("/audit/", {"action": "claim.open"}).context["page"].after

    rows = cells(download(auditor, "/export/actions.csv", action="claim.open", after=after))
    assert sorted(row["gateway_id"] for row in rows) == sorted(
        f"act_{n}" for n in range(300) if n % 5 < 2
    )
    assert Entry.objects.get(action="export.made").data["filters"] == {"action": "claim.open"}


def test_thai_quotes_and_line_breaks_read_back_unchanged_after_one_byte_order_mark(world):
    text = 'ไม่พบรายการ, "ลองใหม่"\nอีกครั้ง'
    world.sandbox.put(ENDPOINT, records.delivery("X", response_body_excerpt=text))
    world.sandbox.load(count=2500)
    world.sync("deliveries")
    exported = download(world.visitor("support"), "/export/deliveries.csv")
    assert (exported.count("\ufeff"), exported[0]) == (1, "\ufeff")
    assert {row["id"]: row["response_body_excerpt"] for row in cells(exported)}["whd_X"] == text
    assert exported == world.command("export", "deliveries")


@pytest.mark.parametrize("text", ["=1+1", "-upstream down", "@ops", "+66", "\t=1", " =1"])
def test_formulas_stay_text_and_numbers_stay_numbers(world, text):
    world.sandbox.put(ENDPOINT, records.delivery("X", response_body_excerpt=text))
    world.sync("deliveries")
    [row] = cells(world.command("export", "deliveries"))
    assert (row["response_body_excerpt"], row["response_status"]) == (f"'{text}", "200")


def test_json_lines_keep_the_gateways_names_and_values(world):
    world.sandbox.emit(poison="timeout")
    world.sandbox.emit()
    world.sync("deliveries")
    exported = records.json_lines(world.command("export", "deliveries", "--format", "jsonl"))
    assert sorted(exported, key=lambda row: row["id"]) == sorted(
        ({k: v for k, v in row.items() if k != "object"} for row in world.sandbox.deliveries()),
        key=lambda row: row["id"],
    )


def test_a_wrong_filter_exports_nothing_and_names_the_option(world):
    with pytest.raises(CommandError, match="--since: There is no such date"):
        world.command("export", "deliveries", "--since", "2026-02-30")
    assert world.visitor("support").get("/export/deliveries.csv?status=x").status_code == 400


def test_csv_writes_each_value_as_json_lines_does(world):
    texts = ["", "\\.", "100%s", "a\\nb", "one\rtwo", '"', " ", "NULL", "ก,ข"]
    for n, text in enumerate(texts):
        at = f"2026-08-21T04:12:3{n}{['', '.999999', '.5'][n % 3]}Z"
        row = records.delivery(n, response_body_excerpt=text, resend=n % 2 == 1, created_at=at)
        world.sandbox.put(ENDPOINT, row)
    world.sync("deliveries")

    def as_cell(value):
        return (
            str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
        )

    lines = records.json_lines(world.command("export", "deliveries", "--format", "jsonl"))
    assert {line["created_at"][19:] for line in lines} == {".000Z", ".999Z", ".500Z"}
    rows = cells(world.command("export", "deliveries"))
    assert len(rows) == len(texts)
    assert rows == [{name: as_cell(value) for name, value in line.items()} for line in lines]
    assert len(cells(world.command("export", "deliveries", "--text", "100%s"))) == 1


def test_a_download_that_is_abandoned_leaves_the_database_usable(world):
    world.sandbox.load(count=4500)
    world.sync("deliveries")
    support = world.visitor("support")
    response = support.get("/export/deliveries.csv")
    assert [next(response.streaming_content).count(b"\n") for _ in range(2)] == [1, 2000]
    response.close()
    assert len(cells(download(support, "/export/deliveries.csv"))) == 4500
