"""Where Apprise's defaults would lose an alert, or make light of one."""

import json

import pytest

from dashboard.alerts import channels
from deliveries.models import Notice

Kind = Notice.Kind


@pytest.fixture(autouse=True)
def channel(settings, peer):
    settings.ALERT_URLS = f"json://{peer.address}/"


@pytest.mark.parametrize(
    ("kind", "severity"),
    [
        (Kind.DOWN, "failure"),
        (Kind.DEGRADED, "warning"),
        (Kind.ALL_CLEAR, "success"),
        (Kind.TEST, "info"),
    ],
)
def test_an_alert_says_how_grave_it_is(peer, kind, severity):
    assert channels.send(0, kind, "Title", "Body")
    assert json.loads(peer.calls[0].body)["type"] == severity


def test_a_redirect_that_would_drop_the_alert_does_not_count_as_sent(peer):
    peer.answer = lambda call: (302, {"Location": "/moved"}, []) if call.body else (200, {}, [])
    assert not channels.send(0, Kind.DOWN, "Title", "Body")


def test_an_alert_too_long_for_its_service_goes_in_parts(peer):
    service = channels.channels()[0][0]
    service.body_maxlen, service.request_rate_per_sec = 160, 0
    peer.answer = lambda call: (413 if len(json.loads(call.body)["message"]) > 160 else 200, {}, [])
    assert channels.send(0, Kind.DOWN, "Title", "word " * 60 + "the-link")
    assert json.loads(peer.calls[-1].body)["message"].endswith("the-link")
