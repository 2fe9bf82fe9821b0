from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connections
from django.db.models import F
from django.db.models.lookups import In
from django.utils import timezone

from deliveries.models import Endpoint, Hour
from gateway.compiled import compiled

HOUR = timedelta(hours=1)
ODD = 'it\'s 100% \\ "ไทย" %s'


def hours_of(since, *endpoint_ids):
    hours = Hour.objects.filter(In(F("endpoint"), endpoint_ids), start__gte=since - HOUR)
    return hours.select_related("endpoint").order_by("start", "endpoint")


@pytest.fixture
def now(transactional_db):
    now = timezone.now()
    for pk in ("whep_A", "whep_B", ODD):
        endpoint = Endpoint.objects.create(pk=pk, gathered={"of": pk})
        Hour.objects.bulk_create(Hour(endpoint=endpoint, start=now - n * HOUR) for n in range(4))
    return now


def test_it_is_built_once_for_each_number_of_arguments_and_finds_what_the_orm_finds(now):
    built = []
    quick = compiled(lambda *arguments: built.append(len(arguments)) or hours_of(*arguments))
    for ids in (["whep_A"], [ODD], ["whep_B", ODD], ["whep_B", "whep_B"], ["none"]):
        for since in (now, timezone.localtime(now) - 2 * HOUR, now + timedelta.resolution):
            found, expected = quick(since, *ids), hours_of(since, *ids)
            assert [(h.pk, h.start, h.endpoint.gathered) for h in found] == [
                (h.pk, h.start, h.endpoint.gathered) for h in expected
            ]
    assert built == [2, 3]


def test_it_keeps_no_rows(now):
    quick = compiled(lambda pk: Hour.objects.filter(endpoint=pk).values_list("start", flat=True))
    assert len(quick("whep_A")) == 4
    Hour.objects.filter(start__lt=now).delete()
    assert quick("whep_A") == [now]


def test_an_argument_that_the_orm_would_take_for_a_value_is_refused(now):
    with pytest.raises(TypeError, match="can't be used here"):
        compiled(lambda *ids: Hour.objects.filter(endpoint__in=ids))("whep_A")


def test_threads_share_neither_arguments_nor_a_connection(now):
    quick = compiled(hours_of)

    def endpoints_found(pk):
        try:
            return {hour.endpoint_id for _ in range(50) for hour in quick(now, pk)}
        finally:
            connections.close_all()

    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(endpoints_found, ["whep_A", "whep_B", ODD]))
    assert found == [{"whep_A"}, {"whep_B"}, {ODD}]
