import re

import pytest

from accounts import step_up
from auditlog.models import Entry
from tests.support.world import MINUTE, words

STRONG = "urn:sandbox:acr:step-up"


@pytest.fixture
def support(world):
    visitor = world.visitor()
    visitor.person = world.person("support")
    visitor.sign_in("support")
    world.advance(10 * MINUTE)
    return visitor


@pytest.mark.parametrize(
    ("switches", "button", "reason"),
    [
        ({"max_age": "ignored"}, {}, "stale"),
        ({"acr": "weak"}, {}, "weak"),
        ({}, {"person": "lead"}, "other_person"),
        ({}, {"cancel": "1"}, "cancelled"),
    ],
)
def test_a_step_up_that_falls_short_is_refused_and_recorded(
    world, settings, support, switches, button, reason
):
    settings.STEP_UP_ACR = STRONG
    world.sandbox.behave(**switches)
    assert "The step-up did not pass" in words(support.submit("/auth/step-up/", **button))
    assert step_up.current(support.person) is None
    assert Entry.objects.get(action="step_up.refused").data["reason"] == reason
    assert support.get("/deliveries/").wsgi_request.user == support.person


def test_a_step_up_lasts_five_minutes(world, settings, support):
    settings.STEP_UP_ACR = STRONG
    support.submit("/auth/step-up/")
    assert Entry.objects.get(action="step_up.passed").data["acr"] == STRONG
    world.advance(4 * MINUTE)
    assert step_up.current(support.person)
    world.advance(MINUTE)
    assert step_up.current(support.person) is None


@pytest.mark.parametrize("source", ["access_token", "id_token", "paste"])
def test_each_source_of_the_token_gets_a_resend_through(world, settings, source):
    settings.STEP_UP_TOKEN_SOURCE = source
    delivery, support = world.failed_delivery(), world.visitor("support")
    page = support.submit(f"/deliveries/{delivery.pk}/resend/")
    if source == "paste":
        shown = support.at_provider.get(f"{world.sandbox.issuer}/step-up-token/").text
        token = re.search(r'id="step-up-token"[^>]*>([^<]+)<', shown)[1]
        url = page.wsgi_request.get_full_path()
        assert "no spaces" in words(support.submit(url, {"token": f"Bearer {token}"}))
        support.submit(url, {"token": f" {token}\n"})
    world.run(MINUTE)
    assert world.sandbox.ledger()["processed"][delivery.event_id] == 1


def test_a_token_can_not_be_pasted_without_a_fresh_sign_in(world, settings, support):
    settings.STEP_UP_TOKEN_SOURCE = "paste"
    assert support.post("/auth/paste/", {"token": "abc"})["Location"].startswith(
        world.sandbox.issuer
    )
    assert step_up.current(support.person) is None
