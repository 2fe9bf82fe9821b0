"""The sample replies from the gateway's documentation, served exactly as it prints them."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
from django.core.management import CommandError

from deliveries.models import Delivery
from tests.support.world import DAY

FAILED = "whd_01K3M8QX4C7RZ2XT5NBVKD9H0P"


def serve(world, name, path, status=200, **options):
    body = (Path(__file__).parent / "samples" / f"{name}.json").read_text()
    world.sandbox.fault(
        "raw", path, body=body, status=status, content_type="application/json", **options
    )


@pytest.fixture
def mirrored(world):
    world.advance(5 * DAY)
    serve(world, "deliveries", "/deliveries", method="GET", times=None)
    world.sync("deliveries")


@pytest.mark.usefixtures("mirrored")
def test_the_list_of_deliveries(world):
    failed, delivered = Delivery.objects.order_by("created_at")
    assert (failed.pk, failed.status, failed.attempt, failed.cause) == (
        FAILED,
        "failed",
        11,
        "timeout",
    )
    assert failed.last_attempt_at == datetime(2026, 8, 25, 0, 49, 7, 552000, UTC)
    assert (failed.response_status, failed.duration_ms) == (504, 15002)
    assert (delivered.status, delivered.attempt, delivered.error) == ("delivered", 2, "")

    support = world.visitor("support")
    assert "deposit.under_review" not in support.read("/deliveries/", status="failed")
    assert (
        "Attempt 11 of 11 timed out. Nothing will retry. It may already have been processed. "
        "Can be resent until 20 Sep 11:12." in support.read(failed.get_absolute_url())
    )


@pytest.mark.usefixtures("mirrored")
def test_the_reply_to_a_resend(world):
    serve(world, "resend", "/resend")
    [command] = world.resend(world.stepped_up("support"), Delivery.objects.get(pk=FAILED))
    world.work()
    command.refresh_from_db()
    assert (command.state, command.new_delivery_id) == (
        "accepted",
        "whd_01K3V2R8T5WYZ7XB1KDMNQH4PS",
    )


def test_the_error_envelope(world):
    serve(world, "error", "/deliveries", status=401, times=None)
    with pytest.raises(
        CommandError, match=r"Signature does not match.*req_01JQA5T8V0X2Z4B6D8F0H2J4L6"
    ):
        world.sync("deliveries")
    page = world.visitor("support").read("/deliveries/")
    assert "Signature does not match the canonical string." in page
    assert "req_01JQA5T8V0X2Z4B6D8F0H2J4L6" in page
