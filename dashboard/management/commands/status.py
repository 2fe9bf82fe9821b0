from typing import Any

from django.core.management import CommandParser
from django.utils import timezone

from dashboard.management.base import GatewayCommand
from dashboard.status import status
from dashboard.ui import times
from dashboard.ui.situation import situation_of
from deliveries.mirror import feeds
from deliveries.models import Endpoint


class Command(GatewayCommand):
    help = "The state of each endpoint and feed, from the mirror."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true")

    def handle(self, *, json: bool, **options: Any) -> None:
        now = timezone.now()
        if json:
            return self.write_json(status(now))
        situations = [situation_of(endpoint, now) for endpoint in Endpoint.objects.configured()]
        self.write_table(
            ["Endpoint", "State", ""],
            [(each.endpoint, each.health.state, each.headline) for each in situations],
        )
        self.stdout.write("\n")
        return self.write_table(
            ["Feed", "Data", "As of", "Complete since", "Error"],
            [
                (
                    feed.key,
                    ("stale" if feed.fresh_at else "none yet") if feed.is_stale(now) else "fresh",
                    feed.fresh_at and times.age(feed.fresh_at, now),
                    feed.complete_since and times.moment(feed.complete_since),
                    feed.failure if feed.is_failing else None,
                )
                for feed in feeds.states()
            ],
        )
