"""Where Apprise's defaults would lose an alert, or make light of one."""

import json

import pytest
from apprise.plugins.custom_json import NotifyJSON

from dashboard.alerts import outbox
from deliveries import notices
from deliveries.models import Notice

Kind = Notice.Kind


@pytest.fixture(autouse=True)
def channel(settings, peer, db):
    settings.ALERT_URLS = f"json://{peer.address}/"


def is_sent(kind, **data):
    notices.give(kind, "once", **data)
    outbox.drain(0)
    return not outbox.unsent().exists()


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
    assert is_sent(kind)
    assert json.loads(peer.calls[0].body)["type"] == severity


@pytest.mark.parametrize("option", ["", "?redirect=yes", "?optional=yes"])
def test_a_redirect_that_would_drop_the_alert_does_not_count_as_sent(settings, peer, option):
    settings.ALERT_URLS += option
    peer.answer = lambda call: (302, {"Location": "/moved"}, []) if call.body else (200, {}, [])
    assert not is_sent(Kind.TEST, by="Anong")


def test_an_alert_too_long_for_its_service_goes_in_parts(settings, peer, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 160)
    monkeypatch.setattr(NotifyJSON, "request_rate_per_sec", 0)
    peer.answer = lambda call: (413 if len(json.loads(call.body)["message"]) > 160 else 200, {}, [])
    assert is_sent(Kind.TEST, by="word " * 60)
    assert json.loads(peer.calls[-1].body)["message"].endswith(f"{settings.BASE_URL}/")
