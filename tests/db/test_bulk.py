import pytest
from django.db import IntegrityError, transaction
from django.utils import timezone

from auditlog.models import Request, Source
from db import bulk

pytestmark = pytest.mark.usefixtures("db")

IDS = ["req_1", "1", 'a"b', "a'b", "a\\b", "100%s", "{a,b}", "คำขอ", "NULL"]


def insert(ids):
    now = timezone.now()
    bulk.insert(
        Request, [Request(source=Source.GATEWAY, request_id=i, created_at=now) for i in ids]
    )


def found(ids):
    rows = Request.objects.filter(bulk.Among("request_id", ids))
    return list(rows.values_list("request_id", flat=True))


def test_among_matches_each_string_exactly():
    insert(IDS)
    assert [found([each, "absent"]) for each in IDS] == [[each] for each in IDS]
    assert found([]) == []
    assert found([f"absent_{n}" for n in range(40_000)] + ["req_1"]) == ["req_1"]


def test_a_refused_insert_raises_djangos_error():
    with pytest.raises(IntegrityError), transaction.atomic():
        insert(["req_1", "req_1"])


def test_csv_follows_the_querysets_filter_order_and_limit():
    insert(["a%", "b,c", "d", "e"])
    rows = Request.objects.exclude(request_id="d").order_by("request_id")
    rows = rows.values_list("request_id", "source")
    assert "".join(bulk.as_csv(rows[:2])) == 'a%,gateway\r\n"b,c",gateway\r\n'
    assert "".join(bulk.as_csv(rows.none())) == ""
