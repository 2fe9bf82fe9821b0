"""What no sound provider would answer."""

import itertools
import json
import time

import pytest

from accounts.sign_in import provider, transport


def test_a_cookie_from_one_call_does_not_go_out_with_the_next(peer):
    peer.answer = lambda call: (200, {"Set-Cookie": "person=one"}, [b"{}"])
    for _ in range(2):
        transport.fetch("GET", f"http://{peer.address}/")
    assert [call.headers["Cookie"] for call in peer.calls] == [None, None]


def trickle():
    while True:
        time.sleep(0.05)
        yield b" "


@pytest.mark.parametrize("endless", [trickle, lambda: itertools.repeat(b" " * 65536)])
def test_a_reply_that_never_ends_is_given_up(peer, monkeypatch, endless):
    monkeypatch.setattr(transport, "TIMEOUT", 0.5 if endless is trickle else 3600)
    peer.answer = lambda call: (200, {}, endless())
    with pytest.raises(transport.NoReplyError):
        transport.fetch("GET", f"http://{peer.address}/")


def test_an_https_provider_may_not_list_a_plain_http_address(settings, monkeypatch):
    settings.OIDC_ISSUER = issuer = "https://misproxied.example"
    listed = dict.fromkeys(provider.REQUIRED_ENDPOINTS, f"{issuer}/x") | {"issuer": issuer}
    listed["token_endpoint"] = "http://misproxied.example/token"
    monkeypatch.setattr(transport, "fetch", lambda *args: (200, listed))
    with pytest.raises(provider.SignInError, match="does not use https"):
        provider.configuration()


@pytest.mark.parametrize(
    "change",
    [{"token_type": "DPoP"}, {"access_token": 7}, {"access_token": "ก\n"}, {"expires_in": 10**30}],
    ids=json.dumps,
)
def test_a_token_that_we_could_not_use_is_refused(change):
    sound = {"access_token": "abc", "token_type": "Bearer", "expires_in": 60}
    assert provider.read_tokens(sound).access_token == "abc"
    with pytest.raises(provider.SignInError):
        provider.read_tokens(sound | change)
