"""The mirror against the sandbox over HTTP, 50 rows a page, each case in an empty database."""

import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import time_machine
from django.core.management import call_command
from django.db import connection
from django.test import override_settings
from django.utils import timezone

from deliveries import passes
from deliveries.health.rules import assess
from deliveries.mirror import feeds
from deliveries.models import Delivery, Endpoint
from deliveries.tokens import shell_token
from gateway.feeds.walker import Walk
from tests.benchmarks import processes
from tests.benchmarks.timing import ratio
from tests.support.sandbox import Sandbox

ROWS = 100_000
FEED = "deliveries:whep_A"
DLT_PEER = Path(__file__).parent / "peers" / "dlt_mirror.py"


@contextmanager
def gateway(**switches):
    """A sandbox, an empty database that this process uses meanwhile, and the settings for both."""
    usual = connection.settings_dict["NAME"]
    with connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE mirror")
    connection.close()
    connection.settings_dict["NAME"] = "mirror"
    call_command("migrate", verbosity=0)
    with tempfile.TemporaryDirectory() as folder, Sandbox.start(folder) as sandbox:
        sandbox.reset(datetime.now(UTC))
        sandbox.behave(access_token_ttl=10**7, **switches)
        told = {
            "GATEWAY_URL": sandbox.url,
            "BO_OIDC_ACCESS_TOKEN": sandbox.tokens("admin")["access_token"],
        }
        with override_settings(
            **told, GATEWAY_ENDPOINTS={"whep_A": ""}, GATEWAY_READS_PER_SECOND=0
        ):
            yield (
                sandbox,
                told
                | {
                    # dlt wants a password, though this server asks for none.
                    "DATABASE_URL": f"postgresql://postgres:unused@127.0.0.1:{connection.settings_dict['PORT']}/mirror",
                    "GATEWAY_ENDPOINTS": "whep_A",
                    "GATEWAY_READS_PER_SECOND": "0",
                    "WAYBILL_DATA_DIR": folder,
                },
            )
    connection.close()
    connection.settings_dict["NAME"] = usual
    with connection.cursor() as cursor:
        cursor.execute("DROP DATABASE mirror WITH (FORCE)")


def backfill():
    while passes.read(FEED, shell_token, walk=Walk.NO).has_more:
        pass


def beside_dlt():
    yield "Work", "Waybill", "dlt", "Ratio"
    rounds = [list(_first_and_second_walk()) for _ in range(processes.ROUNDS)]
    for name, *runs in zip(["First mirror", "Full walk, nothing changed"], *rounds, strict=True):
        ours, peer = map(processes.middle, zip(*runs, strict=True))
        yield f"{name}, {ROWS:,} rows", ours, peer, ratio(peer, ours)


def _first_and_second_walk():
    with gateway() as (sandbox, env):
        sandbox.load(count=ROWS)
        processes.waybill("status", **env)  # which leaves its bytecode
        for options in ([], ["--full"]):
            ours = processes.waybill("sync", "deliveries", *options, **env)
            yield ours, processes.run(sys.executable, "-P", DLT_PEER, **env)
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM peer_dataset.deliveries")
            assert cursor.fetchone()[0] == Delivery.objects.count() == ROWS


def routine_passes():
    """Passes 20 minutes apart, so that rows fall due, with 20 pending across four days."""
    yield "Order", "Requests in a full walk", "In a routine pass, median", "Most", "Most rows due"
    for order in ("newest", "oldest", "attempted"):
        with gateway(order=order) as (sandbox, _), time_machine.travel(sandbox.now()) as clock:
            sandbox.load(count=ROWS - 20, pending=20)
            sandbox.handler(mode="ok")
            for row in [row for row in sandbox.deliveries() if row["status"] == "pending"]:
                sandbox.poison(row["event_id"])
            sandbox.traffic(per_minute=ROWS / (30 * 24 * 60))
            backfill()
            requests, due = [], []
            for _ in range(60):
                clock.move_to(sandbox.advance(timedelta(minutes=20)))
                due.append(Delivery.objects.filter(next_retry_at__lte=timezone.now()).count())
                requests.append(passes.read(FEED, shell_token, walk=Walk.NO).requests)
            yield order, f"{ROWS // 50:,}", sorted(requests)[30], max(requests), max(due)


def busy_outage():
    """In real time, at the default read limit. Only a retry can bring the first success."""
    yield "With 20,000 pending", "Result"
    with gateway() as (sandbox, _):
        sandbox.handler(mode=502)
        sandbox.load(count=1000, days=30)
        sandbox.traffic(per_minute=20_000 / (20 * 60))
        with time_machine.travel(sandbox.advance(timedelta(hours=20))):
            sandbox.traffic(per_minute=0)
            backfill()
            assert assess(Endpoint.objects.get().facts, timezone.now()).state == "down"
            sandbox.calls(clear=True)
            with override_settings(GATEWAY_READS_PER_SECOND=10):
                noticed = _seconds_to_notice_a_mend(sandbox)
        reads = [call["monotonic"] for call in sandbox.calls()]
        yield "From the first success to its notice", f"{noticed:.0f} s"
        yield (
            "Most reads in any 5 seconds, at a limit of 10 a second",
            max(sum(start <= each < start + 5 for each in reads) for start in reads),
        )


def _seconds_to_notice_a_mend(sandbox):
    mend_at = timezone.now() + timedelta(seconds=30)
    while assess(Endpoint.objects.get().facts, timezone.now()).state == "down":
        assert timezone.now() < mend_at + timedelta(minutes=5)
        if sandbox.advance(timezone.now() - sandbox.now()) >= mend_at:
            sandbox.handler(mode="ok")
        if feeds.states()[0].is_due(timezone.now()):
            passes.read(FEED, shell_token, walk=Walk.SLOWLY)
        time.sleep(2)  # beat's tick
    successes = Delivery.objects.filter(status="delivered", last_attempt_at__gte=mend_at)
    return (timezone.now() - successes.bound("last_attempt_at", latest=False)).total_seconds()
