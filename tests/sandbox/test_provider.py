import re
from base64 import urlsafe_b64encode
from hashlib import sha256

import httpx
import jwt
import pytest

from tests.sandbox.api import MILLISECOND, MINUTE, START

CALLBACK = "http://localhost:54321/auth/callback/"
VERIFIER = "v" * 50
BASIC, STRONG = "urn:sandbox:acr:basic", "urn:sandbox:acr:step-up"
STEP_UP = {"prompt": "login", "max_age": "0"}


class Browser:
    """A person's browser, and the client that it returns to."""

    def __init__(self, sandbox, http):
        self.sandbox, self.http = sandbox, http
        self.provider = http.get(f"{sandbox.issuer}/.well-known/openid-configuration").json()

    def authorize(self, **changes):
        query = {
            "client_id": "waybill",
            "response_type": "code",
            "redirect_uri": CALLBACK,
            "scope": "openid email profile",
            "state": "the-state",
            "nonce": "the-nonce",
            "code_challenge": urlsafe_b64encode(sha256(VERIFIER.encode()).digest()).decode()[:-1],
            "code_challenge_method": "S256",
        }
        query = {name: value for name, value in (query | changes).items() if value}
        return self.http.get(self.provider["authorization_endpoint"], params=query)

    def sign_in(self, person="support", **changes):
        page = self.authorize(**changes)
        assert page.status_code == 200
        return self.redeem(self.http.post(page.url, data={"person": person})).json()

    def redeem(self, redirect, verifier=VERIFIER):
        grant = {"code": returned(redirect)["code"], "code_verifier": verifier}
        return self.call("token", grant_type="authorization_code", redirect_uri=CALLBACK, **grant)

    def refresh(self, tokens):
        return self.call("token", grant_type="refresh_token", refresh_token=tokens["refresh_token"])

    def call(self, name, **data):
        auth = (self.sandbox.client_id, self.sandbox.client_secret)
        return self.http.post(self.provider[f"{name}_endpoint"], data=data, auth=auth)

    def claims(self, tokens):
        [key] = jwt.PyJWKSet.from_dict(self.http.get(self.provider["jwks_uri"]).json()).keys
        expected = {"audience": "waybill", "issuer": self.sandbox.issuer}
        any_time = {"verify_exp": False, "verify_iat": False}
        return jwt.decode(tokens["id_token"], key.key, ["RS256"], any_time, **expected)

    def userinfo(self, tokens):
        headers = {"Authorization": f"Bearer {tokens['access_token']}"}
        return self.http.get(self.provider["userinfo_endpoint"], headers=headers)


def returned(redirect):
    return httpx.URL(redirect.headers["Location"]).params


@pytest.fixture
def browser(sandbox, http):
    return Browser(sandbox, http)


def test_a_sign_in_describes_the_person_at_the_sandboxs_time(browser):
    tokens = browser.sign_in("lead")
    person = {
        "sub": "usr_01K2A7NRN8D1",
        "name": "Niran Tuayang",
        "email": "niran@example.com",
        "roles": ["lead"],
    }
    now = START.timestamp()
    times = {"iat": now, "auth_time": now, "exp": now + 900}
    assert browser.userinfo(tokens).json() == person
    assert (person | times | {"acr": BASIC, "nonce": "the-nonce"}).items() <= browser.claims(
        tokens
    ).items()


def test_pkce_and_a_registered_address_are_required(browser, http):
    assert returned(browser.authorize(code_challenge=""))["error"] == "invalid_request"
    assert browser.authorize(redirect_uri="http://localhost:54321/elsewhere/").status_code == 400
    redirect = http.post(browser.authorize().url, data={"person": "support"})
    assert browser.redeem(redirect, verifier="w" * 50).json()["error"] == "invalid_grant"


def test_cancelling_denies_access(browser, http):
    redirect = http.post(browser.authorize().url, data={"cancel": "1"})
    assert dict(returned(redirect)) == {"error": "access_denied", "state": "the-state"}


def test_a_browser_stays_signed_in_until_max_age(sandbox, browser):
    assert returned(browser.authorize(prompt="none"))["error"] == "login_required"
    browser.sign_in()
    sandbox.advance(2 * MINUTE)
    tokens = browser.redeem(browser.authorize(max_age="121")).json()
    assert browser.claims(tokens)["auth_time"] == START.timestamp()
    assert browser.authorize(max_age="119").status_code == 200


@pytest.mark.parametrize("asked", [{"prompt": "login"}, {"max_age": "0"}, {"acr_values": STRONG}])
def test_a_step_up_is_a_fresh_sign_in_that_the_gateway_accepts(
    sandbox, browser, api, delivered, asked
):
    ordinary = browser.sign_in()
    now = sandbox.advance(MINUTE)
    assert "Step up" in browser.authorize(**asked).text
    tokens = browser.sign_in(**asked)
    claims, earlier = browser.claims(tokens), browser.claims(browser.refresh(ordinary).json())
    assert (claims["auth_time"], claims["acr"]) == (now.timestamp(), STRONG)
    assert (earlier["auth_time"], earlier["acr"]) == (START.timestamp(), BASIC)
    assert api.resend(delivered, step_up=tokens["access_token"]).is_success


def test_later_tokens_do_not_inherit_a_step_up(browser, api, delivered):
    refreshed = browser.refresh(browser.sign_in(**STEP_UP))
    for reply in (refreshed, browser.redeem(browser.authorize())):
        assert api.resend(delivered, step_up=reply.json()["access_token"]).status_code == 403


def test_the_provider_can_give_a_weaker_acr(sandbox, browser):
    sandbox.behave(acr="weak")
    assert browser.claims(browser.sign_in(**STEP_UP, acr_values=STRONG))["acr"] == BASIC


def test_the_provider_can_ignore_max_age(sandbox, browser):
    sandbox.behave(max_age="ignored")
    browser.sign_in()
    sandbox.advance(10 * MINUTE)
    tokens = browser.redeem(browser.authorize(**STEP_UP, acr_values=STRONG)).json()
    assert browser.claims(tokens)["auth_time"] == START.timestamp()


def test_a_step_up_token_can_be_copied_from_a_page(browser, http, api, delivered):
    browser.sign_in()
    assert http.get("/oidc/step-up-token/").status_code == 403
    browser.sign_in(**STEP_UP)
    [token] = re.findall(r'id="step-up-token">(\w+)<', http.get("/oidc/step-up-token/").text)
    assert api.resend(delivered, step_up=token).is_success


@pytest.mark.parametrize(("switches", "seconds"), [({}, 900), ({"access_token_ttl": 60}, 60)])
def test_an_access_token_expires(sandbox, api, switches, seconds):
    sandbox.behave(**switches)
    tokens = sandbox.tokens("auditor")
    assert tokens["expires_in"] == seconds
    sandbox.advance(seconds - 0.001)
    assert api.get(bearer=tokens["access_token"]).is_success
    sandbox.advance(MILLISECOND)
    assert api.get(bearer=tokens["access_token"]).status_code == 401


def test_reusing_a_refresh_token_revokes_its_family(sandbox, browser):
    first = sandbox.tokens("admin")
    second = browser.refresh(first).json()
    assert (browser.userinfo(second).status_code, sandbox.refreshes()) == (200, 1)
    assert browser.refresh(first).json()["error"] == "invalid_grant"
    assert browser.refresh(second).json()["error"] == "invalid_grant"
    assert browser.userinfo(second).status_code == 401


def test_tokens_can_be_revoked_singly_or_by_person(sandbox, browser, api, delivered):
    one, other = sandbox.tokens("support"), sandbox.tokens("support", step_up=True)
    browser.call("revocation", token=one["refresh_token"])
    assert [browser.userinfo(each).status_code for each in (one, other)] == [401, 200]
    sandbox.revoke("support")
    assert (browser.userinfo(other).status_code, browser.refresh(other).status_code) == (401, 400)
    assert api.resend(delivered, step_up=other["id_token"]).status_code == 403


@pytest.mark.parametrize("how", ["revoked", "refreshed", "family", "person"])
def test_the_gateway_refuses_a_token_that_it_took_a_moment_ago(sandbox, browser, api, how):
    first = sandbox.tokens("admin")
    tokens = browser.refresh(first).json()
    assert api.get(bearer=tokens["access_token"]).is_success
    {
        "revoked": lambda: browser.call("revocation", token=tokens["access_token"]),
        "refreshed": lambda: browser.refresh(tokens),
        "family": lambda: browser.refresh(first),
        "person": lambda: sandbox.revoke("admin"),
    }[how]()
    assert api.get(bearer=tokens["access_token"]).status_code == 401


def test_signing_out_spares_offline_access(browser, http):
    online = browser.sign_in("admin")
    offline = browser.redeem(
        browser.authorize(scope="openid offline_access", prompt="consent")
    ).json()
    url, back = browser.provider["end_session_endpoint"], "http://127.0.0.1:9/auth/signed-out/"
    assert http.get(url, params={"post_logout_redirect_uri": f"{back}x"}).status_code == 400
    assert http.get(url, params={"post_logout_redirect_uri": back}).headers["Location"] == back
    assert [browser.refresh(each).status_code for each in (online, offline)] == [400, 200]
    assert browser.authorize().status_code == 200


def test_a_person_can_change_until_the_next_reset(sandbox, browser):
    tokens = sandbox.tokens("newcomer")
    sandbox.person("newcomer", subject="someone-else", roles=["auditor"])
    assert browser.userinfo(tokens).json()["roles"] == ["auditor"]
    assert browser.claims(sandbox.tokens("newcomer"))["sub"] == "someone-else"
    sandbox.reset(START)
    assert browser.userinfo(tokens).json()["roles"] == []
