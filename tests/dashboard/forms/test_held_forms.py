"""A form survives every detour, and its sender is told whether anything was sent."""

import pytest
from django.contrib.sessions.models import Session
from django.core import serializers

from accounts import people
from auditlog.models import Entry
from dashboard.models import HeldForm
from deliveries.models import Command, Note
from tests.support import recovery
from tests.support.forms import form_with
from tests.support.world import HOUR, MINUTE, words

RESEND, TICKET = "Step up and resend", "ZD-2027010400123"


@pytest.fixture
def delivery(world):
    return world.failed_delivery()


@pytest.fixture
def support(world, delivery):
    """In a browser that is held to CSRF tokens."""
    world.person("support")
    visitor = world.visitor()
    visitor.handler.enforce_csrf_checks = True
    visitor.person = visitor.sign_in("support").wsgi_request.user
    return visitor


@pytest.fixture
def form(support, delivery):
    return form_with(support.get(f"/deliveries/{delivery.pk}/resend/"), RESEND)


def sign_in_again(visitor, response, **button):
    return visitor.get(visitor.through_provider(response, **button), follow=True)


def assert_kept_and_unsent(visitor, page, reason):
    """Neither then nor on a reload is anything sent, and one more press sends it."""
    assert f"Nothing was sent. {reason}" in words(page)
    assert form_with(page, RESEND)["ticket"] == TICKET
    visitor.get(page.wsgi_request.get_full_path())
    assert not Command.objects.exists()

    sent = visitor.press(page, RESEND)
    assert Command.objects.get().ticket == TICKET
    visitor.get(page.wsgi_request.get_full_path(), follow=True)
    assert Command.objects.count() == 1
    assert TICKET in words(sent)


@pytest.mark.parametrize("how", ["expired", "signed out elsewhere"])
def test_the_session_has_ended(world, support, form, how):
    if how == "expired":
        world.advance(13 * HOUR)
    else:
        people.sign_out(support.person)
    page = sign_in_again(support, form.send(support, RESEND, ticket=TICKET))
    assert_kept_and_unsent(support, page, "Your session had ended.")


def test_the_session_ends_during_the_step_up(support, form):
    callback = support.through_provider(form.send(support, RESEND, ticket=TICKET))
    Session.objects.all().delete()
    page = sign_in_again(support, support.get(callback))
    assert_kept_and_unsent(support, page, "Your session had ended.")


@pytest.mark.parametrize(
    ("button", "reason"),
    [({"cancel": "1"}, "The sign-in was cancelled"), ({"person": "lead"}, "Someone else signed")],
)
def test_the_step_up_does_not_pass(support, form, button, reason):
    page = support.land(form.send(support, RESEND, ticket=TICKET), **button)
    assert_kept_and_unsent(support, page, reason)


def test_the_step_up_takes_too_long(world, support, form):
    to_provider = form.send(support, RESEND, ticket=TICKET)
    world.advance(11 * MINUTE)
    page = support.land(to_provider)
    assert "Nothing was sent. The step-up took too long." in words(page)
    assert form_with(page, "Resend")["ticket"] == TICKET
    assert not Command.objects.exists()


@pytest.mark.parametrize("path", ["/.well-known/", "/oidc/token"])
def test_a_providers_fault_is_not_recorded_as_the_persons_failure(world, support, form, path):
    world.sandbox.fault("html", path, status=503)
    page = support.land(form.send(support, RESEND, ticket=TICKET))
    assert not Entry.objects.filter(action="step_up.refused").exists()
    assert_kept_and_unsent(support, page, "The sign-in provider gave no usable answer (HTTP 503)")


def test_the_provider_fails_while_roles_are_being_confirmed(world, settings, support, form):
    settings.OIDC_ROLES_CLAIM = "roles"
    world.sandbox.fault("html", "/oidc/", status=503, times=None)
    failed = form.send(support, RESEND, ticket=TICKET)
    assert failed.status_code == 503
    world.sandbox.clear_faults()
    page = support.get(failed.context["back"])
    assert_kept_and_unsent(support, page, "The sign-in provider gave no usable answer")


def test_another_tab_signs_in(support, form):
    support.sign_in("support", "/auth/sign-in/")
    page = support.land(form.send(support, RESEND, ticket=TICKET))
    assert_kept_and_unsent(support, page, "There has been a new sign-in")


def test_another_tab_cancels_its_own_step_up(support, form):
    first, second = (form.send(support, RESEND, ticket=ticket) for ticket in (TICKET, "Other"))
    support.land(second, cancel="1")
    support.land(first)
    assert Command.objects.get().ticket == TICKET


def test_coming_back_for_a_form_that_was_carried_out_shows_its_result(support, form):
    back = support.get(support.through_provider(form.send(support, RESEND)))["Location"]
    assert support.get(back)["Location"] == support.get(back)["Location"]
    assert support.get(back)["Location"] == Command.objects.get().get_absolute_url()


def test_a_form_from_another_site_is_not_held(support, form):
    data = form.values | {"csrfmiddlewaretoken": "x" * 64}
    refused = support.post(form.action, data, headers={"Origin": "https://elsewhere.example"})
    assert (refused.status_code, HeldForm.objects.count()) == (403, 0)


def test_a_held_form_is_for_its_own_browser_and_person(world, support, form):
    page = support.land(form.send(support, RESEND, ticket=TICKET), cancel="1")
    url = page.wsgi_request.get_full_path()
    assert TICKET not in world.visitor("support").get(url).text
    support.force_login(world.person("lead"))
    assert TICKET not in support.get(url).text


def test_a_held_note_keeps_no_secret_and_says_so(world, support, delivery):
    form = form_with(support.get(f"/events/{delivery.event_id}/"), "Save the note")
    world.advance(13 * HOUR)
    to_sign_in = form.send(support, "Save the note", text="To 123456789012 by sk_live_ZQ. Done.")
    stored = serializers.serialize("json", HeldForm.objects.all())
    assert "12345678" not in stored
    assert "sk_live" not in stored

    page = sign_in_again(support, to_sign_in)
    assert "Nothing was saved. Your session had ended. Part of what you typed" in words(page)
    support.press(page, "Save the note")
    assert Note.objects.get().text == "To ••••••••9012 by [redacted]. Done."


def test_an_approval_whose_step_up_is_cancelled_comes_back_ticked(world, delivery):
    world.sandbox.emit()
    world.sync("deliveries")
    recovery.pass_the_duplicate_test(world)
    replay, lead = recovery.ask(world), world.visitor("lead")
    form = form_with(lead.get(replay.get_absolute_url()), "Step up and approve")
    page = lead.land(form.send(lead, "Step up and approve", handler_is_safe="on"), cancel="1")
    assert "It was not approved, and nothing was sent." in words(page)
    assert recovery.state_of(replay) == "requested"
    lead.press(page, "Approve")
    assert recovery.state_of(replay) == "running"


def test_an_upload_after_the_session_ended_is_said_to_have_done_nothing(world, support):
    world.advance(13 * HOUR)
    referrer = {"Referer": "http://127.0.0.1:8000/reconcile/"}
    page = sign_in_again(support, support.post("/reconcile/", headers=referrer))
    assert page.wsgi_request.path == "/reconcile/"
    assert "Your session had ended. Nothing was done." in words(page)


def test_a_provider_that_has_gone_down_is_told_of_by_waybill(world, support):
    """Its discovery document is still cached from the sign-in."""
    sign_out = form_with(support.get("/"), "Sign out")
    world.sandbox.fault("drop", "/oidc/", times=None)
    page = support.land(sign_out.send(support, "Sign out"))
    assert "You may still be signed in there" in words(page)
    assert "on every device" in words(page)

    page = support.get("/needs-action/", follow=True)
    assert "could not be reached" in words(page)
    assert "/auth/sign-in/?next=/needs-action/" in page.text
