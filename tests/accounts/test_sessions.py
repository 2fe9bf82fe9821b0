"""Several tabs and several browsers: signing in, signing out, and polls in between."""

import pytest

from accounts.sign_in import provider
from tests.support.world import HOUR, at_once, words

POLL = {"HX-Request": "true", "HX-Current-URL": "http://127.0.0.1:8000/needs-action/?endpoint="}


def signed_in(world, key="support"):
    world.person(key)
    visitor = world.visitor()
    visitor.sign_in(key)
    return visitor


def sign_out(visitor):
    return words(visitor.land(visitor.post("/auth/sign-out/")))


def is_asked_again(visitor, start="/"):
    url = start
    while url.startswith("/"):
        url = visitor.get(url)["Location"]
    return visitor.at_provider.get(url).status_code == 200


def test_three_tabs_that_open_together_each_return_to_their_page(world):
    world.person("support")
    browser, pages, redirects = world.visitor(), ["/deliveries/", "/replays/", "/incidents/"], []
    browser.key = "support"
    for page in pages:
        tab = world.visitor()  # it has none of the cookies that the others are about to be given
        redirects.append(tab.get(tab.get(page)["Location"]))
        browser.cookies.update(tab.cookies)
    assert [browser.land(each).wsgi_request.path for each in redirects] == pages


def test_a_callback_works_only_in_the_browser_that_began_it(world):
    visitor, other = world.visitor(), world.visitor()
    visitor.key = "support"
    assert other.get(visitor.through_provider(visitor.get("/"))).status_code == 403
    assert other.get("/").status_code == 302


def test_two_copies_of_a_callback_redeem_its_code_once(world):
    visitor, twin = world.visitor(), world.visitor()
    visitor.key = "support"
    callback = visitor.through_provider(visitor.get("/"))
    twin.cookies.update(visitor.cookies)
    responses = at_once(lambda: visitor.get(callback), lambda: twin.get(callback))
    assert sorted(response.status_code for response in responses) == [302, 400]


def test_an_authorization_address_keeps_its_own_query(world, monkeypatch):
    offer = provider.configuration()
    address = offer["authorization_endpoint"] + "?policy=staff"
    offer = offer | {"authorization_endpoint": address}
    monkeypatch.setattr(provider, "fresh_configuration", lambda: offer)
    assert world.visitor().get("/auth/sign-in/")["Location"].startswith(f"{address}&")


@pytest.mark.parametrize("button", [{}, {"cancel": "1"}], ids=["passed", "cancelled"])
def test_a_step_up_does_not_lengthen_the_session(world, button):
    visitor = signed_in(world)
    world.advance(11 * HOUR)
    visitor.submit("/auth/step-up/", **button)
    assert visitor.get("/").status_code == 200
    world.advance(2 * HOUR)
    assert visitor.get("/").status_code == 302


def test_a_sign_out_from_an_out_of_date_page_says_that_nothing_was_done(world):
    visitor = signed_in(world)
    visitor.handler.enforce_csrf_checks = True
    page = visitor.submit("/auth/sign-out/", {"csrfmiddlewaretoken": "x" * 64})
    assert "Nothing was done." in words(page)
    assert page.wsgi_request.user.is_authenticated


def test_a_sign_in_left_overnight_still_knows_its_page(world):
    visitor = world.visitor()
    visitor.key = "support"
    to_provider = visitor.get(visitor.get("/replays/")["Location"])
    world.advance(10 * HOUR)
    assert "/auth/sign-in/?next=/replays/" in visitor.land(to_provider).text


def test_a_poll_never_signs_in_or_navigates(world):
    here, elsewhere = signed_in(world), signed_in(world)
    sign_out(here)
    poll = elsewhere.get("/needs-action/", headers=POLL)
    assert poll.status_code == 401
    assert not {"Location", "HX-Redirect", "HX-Refresh", "HX-Location"} & set(poll.headers)
    assert "/auth/sign-in/?next=/needs-action/%3Fendpoint%3D" in poll.text


@pytest.mark.parametrize("start", ["/", "/auth/sign-in/"])
@pytest.mark.parametrize("has_polled", [True, False])
def test_after_a_sign_out_the_provider_asks_again_in_the_other_browser(world, start, has_polled):
    here, elsewhere = signed_in(world), signed_in(world)
    assert "on every device" in sign_out(here)
    if has_polled:
        elsewhere.get("/", headers=POLL)
    assert is_asked_again(elsewhere, start)

    elsewhere.sign_in("support")
    world.advance(13 * HOUR)
    assert not is_asked_again(elsewhere)


def test_a_sign_out_with_no_session_claims_only_this_browser(world):
    here = signed_in(world)
    world.advance(13 * HOUR)
    elsewhere = signed_in(world)
    page = sign_out(here)
    assert "on every device" not in page
    assert "other devices were left as they were" in page
    assert is_asked_again(here)
    assert elsewhere.get("/").status_code == 200
    assert elsewhere.get("/auth/signed-out/")["Location"] == "/"


def test_a_poll_from_someone_elses_page_brings_no_data(world):
    lead, earlier = world.visitor("lead"), world.person("support")
    poll = lead.get("/needs-action/", headers=POLL | {"Waybill-Person": str(earlier.pk)})
    assert "Someone else has signed in" in words(poll)
    assert poll["HX-Retarget"] == "#poll-refused"
