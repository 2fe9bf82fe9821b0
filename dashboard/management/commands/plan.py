from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import CommandError, CommandParser
from django.utils import timezone

from dashboard.management.base import GatewayCommand
from dashboard.sentences import plans as words
from dashboard.ui import times
from deliveries.mirror import feeds
from deliveries.replays import plans
from deliveries.replays.recovery import Recovery


class Command(GatewayCommand):
    help = "Print the replays that would recover an endpoint's lost events. Sends nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("endpoint_id")
        parser.add_argument("--json", action="store_true")

    def handle(self, *, endpoint_id: str, json: bool, **options: Any) -> None:
        now, endpoint = timezone.now(), self.find_endpoint(endpoint_id)
        feed = next(feed for feed in feeds.states() if feed.key == endpoint.feed_key)
        try:
            plans.require_whole_mirror(endpoint)
        except ValidationError as error:
            raise CommandError(f"{error.message} Run `waybill sync`.") from None
        recovery = Recovery(endpoint, now)
        if json:
            self.write_json(recovery.plan.as_json())
        else:
            self.describe(recovery)
        for line in words.uncovered(recovery.uncovered):
            (self.stderr if json else self.stdout).write(line)
        if feed.fresh_at and feed.is_stale(now):
            self.stderr.write(
                f"The data is from {times.age(feed.fresh_at, now)}. Run `waybill sync`."
            )

    def describe(self, recovery: Recovery) -> None:
        if not recovery.plan.slices:
            self.stdout.write(f"{recovery.endpoint} has nothing to recover.")
            return
        self.stdout.write(f"{words.size(recovery.preview)}\n\n")
        self.write_table(
            ["After", "Before", "only_failed", "Known events", "Why"],
            [
                (
                    times.moment(part.window.after, seconds=True),
                    times.moment(part.window.before, seconds=True),
                    str(part.window.only_failed).lower(),
                    part.known_events,
                    words.only_failed_reason(part.window),
                )
                for part in recovery.plan.slices
            ],
        )
