"""What the sandbox would never issue is signed here, with a key that it is made to list."""

import json
from datetime import timedelta

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from django.utils import timezone

from accounts import people
from accounts.models import Person
from accounts.sign_in import provider
from tests.support.world import MINUTE, words

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


def answer_next(world, endpoint, body):
    path = provider.configuration()[endpoint].removeprefix(world.sandbox.url)
    world.sandbox.fault("raw", path, body=json.dumps(body), status=200)


def issue_next(world, id_token):
    key = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)
    answer_next(world, "jwks_uri", {"keys": [key]})
    answer_next(world, "token_endpoint", world.sandbox.tokens("support") | {"id_token": id_token})


@pytest.fixture
def sign_in_with(world):
    def sign_in(key=KEY, algorithm="RS256", issued=0, **changes):
        visitor = world.visitor()
        visitor.key = "support"
        to_provider = visitor.get("/auth/sign-in/")
        callback = visitor.through_provider(to_provider)
        now = timezone.now().timestamp() + issued
        claims = {
            "iss": world.sandbox.issuer,
            "aud": "waybill",
            "sub": world.cast["support"]["subject"],
            "nonce": httpx.URL(to_provider["Location"]).params["nonce"],
            "iat": now,
            "exp": now + 300,
        } | changes
        issue_next(world, jwt.encode({name: v for name, v in claims.items() if v}, key, algorithm))
        return visitor.get(callback)

    return sign_in


@pytest.mark.parametrize("changes", [{}, {"issued": 30}, {"aud": ["waybill"], "azp": "waybill"}])
def test_a_sound_token_is_accepted_even_with_some_clock_skew(sign_in_with, changes):
    assert sign_in_with(**changes).status_code == 302


def test_a_second_audience_must_be_one_that_we_trust(sign_in_with, settings):
    both = {"aud": ["waybill", "api"], "azp": "waybill"}
    assert "also for api, which OIDC_EXTRA_AUDIENCES" in words(sign_in_with(**both))
    settings.OIDC_EXTRA_AUDIENCES = ["api"]
    assert sign_in_with(**both).status_code == 302


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"iss": "https://elsewhere.example"}, "issuer"),
        ({"aud": "another-app"}, "Audience"),
        ({"aud": ["waybill", "another-app"], "azp": "another-app"}, "another application"),
        ({"nonce": "replayed"}, "another sign-in"),
        ({"nonce": None}, "another sign-in"),
        ({"exp": None}, "exp"),
        ({"issued": -600}, "expired"),
        ({"sub": "someone-else"}, "a different person"),
        ({"key": OTHER_KEY}, "Signature"),
        ({"key": None, "algorithm": "none"}, "refused"),
        ({"key": "s" * 32, "algorithm": "HS256"}, "refused"),
    ],
    ids=lambda value: value if isinstance(value, str) else next(iter(value)),
)
def test_an_unsound_token_is_refused_with_a_plain_page(sign_in_with, changes, reason):
    response = sign_in_with(**changes)
    assert response.status_code == 403
    assert reason in words(response)
    assert Person.objects.count() == 1  # the mirror's operator


@pytest.fixture
def refresh_with(world, settings):
    """Reads the roles again, from a provider that puts them in ID tokens alone."""
    person = world.person("support")
    settings.OIDC_ROLES_CLAIM = "roles"

    def refresh(subject):
        now = timezone.now().timestamp()
        claims = {"iss": world.sandbox.issuer, "aud": "waybill", "iat": now, "exp": now + 3600}
        claims |= {"sub": subject, "roles": ["lead"]}
        answer_next(world, "userinfo_endpoint", {"sub": person.subject})
        issue_next(world, subject and jwt.encode(claims, KEY, "RS256"))
        people.reread_roles(person, max_age=timedelta())
        return person.roles

    return refresh


def test_roles_come_from_a_refreshed_token_even_twice_in_one_second(world, refresh_with):
    subject = world.cast["support"]["subject"]
    assert [refresh_with(subject), refresh_with(subject)] == [["lead"], ["lead"]]


@pytest.mark.parametrize("subject", ["someone-else", None], ids=["another's", "none"])
def test_a_refresh_proves_no_roles_without_the_persons_own_new_token(world, refresh_with, subject):
    world.advance(5 * MINUTE)
    with pytest.raises(provider.GrantRefusedError):
        refresh_with(subject)
