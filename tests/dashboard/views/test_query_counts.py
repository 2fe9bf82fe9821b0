"""A page's queries are few, and do not multiply with what it shows."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from deliveries.models import Delivery
from tests.support import recovery
from tests.support.world import ENDPOINT, HOUR

QUERIES = {
    "/": 9,
    "/deliveries/": 7,
    "/deliveries/?q=gone": 7,
    "/deliveries/{delivery}/": 12,
    "/deliveries/{delivery}/resend/": 16,
    "/events/{event}/": 11,
    "/needs-action/": 6,
    "/endpoints/{endpoint}/": 12,
    "/endpoints/{endpoint}/recovery/": 25,
    "/incidents/": 6,
    "/replays/": 6,
    "/replays/{replay}/": 25,
    "/requests/": 6,
    "/audit/": 8,
    "/audit/exceptions/": 16,
    "/reconcile/": 6,
    "/search/?q=21/08/2026 10:00": 28,
    "/search/?q=nothing": 22,
}


def test_each_page_makes_its_pinned_number_of_queries_however_much_it_lists(world):
    counted = []
    for isolated_failures in (2, 25):
        for _ in range(isolated_failures):
            world.sandbox.emit(poison=410)
            world.advance(HOUR)
            world.sandbox.emit()
            world.advance(HOUR)
        world.sandbox.load_actions(2 * isolated_failures, days=0.001)
        world.sandbox.load_requests(2 * isolated_failures, days=0.001)
        world.sync()
        row, replay = Delivery.objects.filter(status="failed").latest("pk"), recovery.ask(world)
        ids = {"endpoint": ENDPOINT, "delivery": row.pk, "event": row.event_id, "replay": replay.pk}
        lead = world.visitor("lead")
        counted.append({page: queries_of(lead, page.format(**ids)) for page in QUERIES})
    assert counted == [QUERIES, QUERIES]


def queries_of(visitor, url):
    with CaptureQueriesContext(connection) as queries:
        assert visitor.get(url).status_code == 200
    return len(queries)
