import time
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from accounts import credentials
from dashboard.management.base import GatewayCommand
from deliveries import passes
from deliveries.mirror import account, feeds
from deliveries.tokens import shell_token
from gateway.feeds.passes import Outcome
from gateway.feeds.walker import Walk
from gateway.models import Feed


class Command(GatewayCommand):
    help = "Bring the mirror up to date with the gateway, in the foreground."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("feed", nargs="?", choices=["deliveries", "actions", "requests"])
        parser.add_argument("--full", action="store_true", help="read every page again")

    def handle(self, *, feed: str | None, full: bool, **options: Any) -> None:
        if not settings.BO_OIDC_ACCESS_TOKEN and not credentials.of_mirror().exists():
            raise CommandError(
                "There is no token to read with. Set BO_OIDC_ACCESS_TOKEN, or have an admin "
                "connect the mirror on the System page."
            )
        is_refused = bool(account.other_endpoints())
        problems, failure = [], None
        for key in [key for key in feeds.mirrors() if key.startswith(feed or "")]:
            try:
                outcomes = self.read(key, full=full)
            except Exception as error:  # noqa: BLE001
                problems.append(f"{key} did not finish: {passes.report_crash(key, error)}")
                continue
            changed = sum(outcome.changed for outcome in outcomes)
            requests = sum(outcome.requests for outcome in outcomes)
            self.stdout.write(f"{key}: {changed:,} new or changed, in {requests:,} requests")
            if failure := outcomes[-1].failure:
                problems.append(f"{key} did not finish: {failure}")
            if set_aside := sum(outcome.set_aside for outcome in outcomes):
                problems.append(
                    f"{key}: {set_aside:,} records could not be read, and were set aside. "
                    "See the System page, or run `waybill doctor`."
                )
        if failure and is_refused:
            problems = [f"Nothing was mirrored: {failure}"]  # the same for every feed
        if problems:
            raise CommandError("\n".join(problems))

    def read(self, key: str, *, full: bool) -> list[Outcome]:
        console = Console(stderr=True)
        columns = [TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()]
        with Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal
        ) as bar:
            task = bar.add_task(key, total=None)

            def show(feed: Feed) -> None:
                # The list's length is known only from an earlier walk.
                total = feed.rows_seen if feed.complete_since else None
                description = f"{key}: {feed.walk_rows:,} rows"
                bar.update(task, description=description, completed=feed.walk_rows, total=total)

            outcomes: list[Outcome] = []
            while not outcomes or outcomes[-1].has_more:
                walk = Walk.NO
                if full:
                    walk = Walk.TO_THE_END if outcomes else Walk.AFRESH
                if outcome := passes.read(key, shell_token, walk=walk, on_page=show):
                    outcomes.append(outcome)
                else:
                    bar.update(task, description=f"{key}: waiting for another pass to end")
                    time.sleep(0.2)
            return outcomes
