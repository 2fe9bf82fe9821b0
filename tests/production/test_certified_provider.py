"""Sign-in against a provider that we did not write: npm's `oidc-provider`, in real time."""

import subprocess
import time
from pathlib import Path

import httpx
import pytest
from django.conf import settings as django_settings
from django.test import Client
from django.utils import timezone

from accounts import credentials, people, step_up
from accounts.models import SYSTEM, Credential, Person
from accounts.sign_in import provider
from auditlog.models import Entry
from tests.production.shell import hidden_fields
from tests.support import programs
from tests.support.world import MINUTE, at_once, words

pytestmark = pytest.mark.xdist_group("certified-provider")

FOLDER = Path(__file__).parent / "provider"
SECRET = "a secret+with/marks:to%encode"
STRONG = "second-factor"


@pytest.fixture(scope="module")
def issuer():
    node, port = programs.find("node"), programs.free_port()
    if not (FOLDER / "node_modules/oidc-provider").is_dir():
        pytest.skip("oidc-provider is not installed: npm ci --prefix tests/production/provider")
    command = [node, FOLDER / "server.js", port, django_settings.BASE_URL, SECRET]
    with programs.running(command, stdout=subprocess.DEVNULL):
        programs.wait_until(lambda: programs.is_listening(port), what="oidc-provider")
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(autouse=True)
def switch(issuer, settings, transactional_db):
    settings.OIDC_ISSUER = issuer
    settings.OIDC_CLIENT_ID = settings.OIDC_RP_CLIENT_ID = "waybill"
    settings.OIDC_CLIENT_SECRET, settings.STEP_UP_ACR = SECRET, STRONG

    def switch(**switches):
        httpx.post(f"{issuer}/switches", json=switches, trust_env=False).raise_for_status()

    switch()
    return switch


class Browser(Client):
    def __init__(self, subject):
        super().__init__(headers={"Host": django_settings.BASE_URL.removeprefix("http://")})
        self.subject, self.prompts = subject, 0
        self.at_provider = httpx.Client(trust_env=False)

    @property
    def person(self):
        return Person.objects.get(subject=self.subject)

    def callback_of(self, response, **answer):
        """Answers each of the provider's prompts, and confirms each of its forms."""
        url = httpx.URL(response["Location"])
        while not str(url).startswith(django_settings.BASE_URL):
            if url.path.startswith("/interaction/"):
                self.prompts += 1
                login = {"accountId": self.subject, "acr": "password"}
                page = self.at_provider.post(url, json=login | answer)
            else:
                page = self.at_provider.get(url, headers={"Accept": "text/html"})
            if page.status_code == 200:
                form = hidden_fields(page.text) | {"logout": "yes"}
                page = self.at_provider.post(url.join("/session/end/confirm"), data=form)
            url = url.join(page.headers["Location"])
        return url

    def through(self, response, **answer):
        return self.get(self.callback_of(response, **answer).raw_path.decode(), follow=True)

    def sign_in(self):
        return self.through(self.get("/auth/sign-in/"))

    def step_up(self, **answer):
        return self.through(self.post("/auth/step-up/"), **{"acr": STRONG} | answer)


def signed_in(subject, role=None):
    browser = Browser(subject)
    assert browser.sign_in().status_code == 200
    if role:
        people.grant(SYSTEM, browser.person, role)
    return browser


def is_active(token):
    url = provider.configuration()["introspection_endpoint"]
    return provider._request("POST", url, **provider._as_client({"token": token}))["active"]


def expire_access_tokens():
    Credential.objects.update(expires_at=timezone.now() - MINUTE)


@pytest.fixture
def admin():
    admin = signed_in("dao", "admin")
    assert "The mirror reads as DAO" in words(admin.through(admin.post("/system/connect/")))
    return admin


@pytest.mark.slow
def test_signing_in_makes_a_person_with_the_name_that_userinfo_gives(issuer):
    mali = signed_in("mali", "support")
    person = mali.person
    assert (person.issuer, person.name, person.email) == (issuer, "MALI", "mali@example.com")
    assert mali.get("/deliveries/").status_code == 200
    assert is_active(credentials.access_token(credentials.of_person(person)))


@pytest.mark.parametrize(
    ("forgery", "reason"),
    [
        ({"iss": "https://elsewhere.example"}, "issuer"),
        ({"aud": "another-app"}, "Audience"),
        ({"nonce": "replayed"}, "another sign-in"),
        ({"key": "unknown"}, "Signature"),
        ({"exp": 1_000_000_000}, "expired"),
    ],
)
def test_an_unsound_id_token_is_refused_with_a_plain_page(switch, forgery, reason):
    switch(forgery=forgery)
    page = Browser("mali").sign_in()
    assert page.status_code == 403
    assert reason in words(page)
    assert not Person.objects.exists()


def test_forging_with_no_change_is_not_what_gets_a_token_refused(switch):
    switch(forgery={"key": "published"})
    assert Browser("mali").sign_in().status_code == 200


@pytest.mark.parametrize("named", ["https://elsewhere.example", None])
def test_a_callback_must_name_the_issuer_that_promises_to_be_named(named):
    mali = Browser("mali")
    url = mali.callback_of(mali.get("/auth/sign-in/"))
    url = url.copy_set_param("iss", named) if named else url.copy_remove_param("iss")
    assert "another issuer" in words(mali.get(url.raw_path.decode()))


def test_each_refresh_rotates_once_however_many_ask(admin):
    spent = []
    for _ in range(3):
        spent.append(credentials.of_mirror().get().refresh_token)
        expire_access_tokens()
        [token] = set(at_once(*[lambda: credentials.access_token(credentials.of_mirror())] * 4))
        assert is_active(token)
    assert credentials.of_mirror().get().renewals == len(set(spent)) == 3
    assert not any(map(is_active, spent))


def test_a_spent_refresh_token_ends_the_grant_and_connecting_again_mends_it(admin):
    spent = credentials.of_mirror().get().refresh_token
    expire_access_tokens()
    credentials.access_token(credentials.of_mirror())
    credentials.of_mirror().update(refresh_token=spent)  # as a restore would
    expire_access_tokens()
    with pytest.raises(provider.GrantRefusedError):
        credentials.access_token(credentials.of_mirror())
    assert "Nothing is mirrored until" in words(admin.get("/system/"))

    admin.through(admin.post("/system/connect/"))
    assert is_active(credentials.access_token(credentials.of_mirror()))


def test_disconnecting_ends_the_grant_and_connecting_again_makes_a_new_one(admin):
    token = credentials.of_mirror().get().refresh_token
    assert is_active(token)
    page = words(admin.post("/system/disconnect/", follow=True))
    assert "The mirror is disconnected." in page
    assert not is_active(token)

    admin.through(admin.post("/system/connect/"))
    assert is_active(credentials.of_mirror().get().refresh_token)


def test_signing_out_ends_the_providers_session_and_leaves_the_mirror(admin):
    assert "You are signed out" in words(admin.through(admin.post("/auth/sign-out/")))
    assert admin.get("/system/").status_code == 302
    expire_access_tokens()
    assert is_active(credentials.access_token(credentials.of_mirror()))

    prompts = admin.prompts
    admin.sign_in()
    assert admin.prompts > prompts


@pytest.mark.parametrize("source", ["access_token", "id_token", "paste"])
def test_a_step_up_prompts_again_and_keeps_the_token_of_its_source(settings, source):
    settings.STEP_UP_TOKEN_SOURCE = source
    mali = signed_in("mali", "support")
    prompts = mali.prompts
    expire_access_tokens()
    page = mali.step_up()
    assert mali.prompts == prompts + 1
    if source == "paste":
        mali.post(page.wsgi_request.get_full_path(), {"token": "pasted"})
    is_right = {
        "access_token": is_active,
        "id_token": lambda token: provider.verify(token)["acr"] == STRONG,
        "paste": "pasted".__eq__,
    }
    assert is_right[source](step_up.current(mali.person).access_token)
    # This provider gives a sign-in no refresh token, and a command needs an ordinary token too.
    assert is_active(credentials.access_token(credentials.of_person(mali.person)))


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda: {"ts": int(time.time()) - 600}, "stale"),
        (lambda: {"ts": int(time.time()) + 6000}, "stale"),
        (lambda: {"acr": "password"}, "weak"),
        (lambda: {"error": "unmet_authentication_requirements"}, "weak"),
        (lambda: {"accountId": "niran"}, "other_person"),
        (lambda: {"error": "access_denied"}, "cancelled"),
    ],
)
def test_a_step_up_that_falls_short_is_refused_and_leaves_them_signed_in(answer, reason):
    mali = signed_in("mali", "support")
    page = words(mali.step_up(**answer()))
    assert "The step-up did not pass" in page
    assert "you are still signed in" in page
    assert Entry.objects.get(action="step_up.refused").data["reason"] == reason
    assert step_up.current(mali.person) is None
    assert mali.get("/deliveries/").wsgi_request.user == mali.person


def test_a_roles_claim_needs_its_scope_and_is_read_again(settings, switch):
    settings.OIDC_ROLES_CLAIM = "roles"
    switch(roles={"niran": ["lead"]})
    assert signed_in("niran").person.roles == []

    settings.OIDC_EXTRA_SCOPES = ["staff"]
    niran = signed_in("niran")
    assert niran.get("/audit/").status_code == 200
    switch(roles={"niran": ["support"]})
    Person.objects.update(roles_read_at=timezone.now() - 5 * MINUTE)
    assert niran.get("/audit/").status_code == 403
